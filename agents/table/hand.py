"""Advice on a hand that is being played somewhere else, from what a person types of it."""

import re
from collections.abc import Sequence
from typing import Any

from ohhell_agents.core.entrant import Entrant
from ohhell_agents.external.bot import replies_to
from ohhell_agents.loading import AgentSpec
from ohhell_agents.search.champion import ChampionAgent
from ohhell_agents.search.montecarlo import chances_of_making
from ohhell_env import OhHellError, Rules, actions_of
from ohhell_env.conversion import observation_from, replay_publicly
from ohhell_env.errors import in_range
from ohhell_env.files import whole_number
from ohhell_env.game import Observation
from ohhell_env.rounds import Round
from ohhell_env.text import TRUMP_WORDS, counted


class Hand:
    """A position in each round that fits it. `cards` are as they were dealt, or those left."""

    def __init__(
        self,
        rules: Rules,
        cards: Sequence[str],
        turned: str | None,
        bids: Sequence[str],
        played: Sequence[str],
        round: int | None,
        scores: Sequence[str],
    ) -> None:
        self._rules, actions = rules, actions_of(rules)
        self._turned = None if str(turned).lower() in ("none", "") else turned
        self._scores = [whole_number(word) for word in _words(scores)] or None
        cards = [actions.name(actions.card(word)) for word in _words(cards)]
        played = [actions.name(actions.card(word)) for word in _words(played)]
        moves = [*(_bidding_move(rules, word) for word in _words(bids)), *played]
        sizes = [len(cards), len(cards) + len(played) // rules.players]
        if not set(cards) & set(played):  # if nothing fits, the likelier size's mistake is told
            sizes.reverse()
        fits, mistakes = {}, []
        for index in _rounds_of(rules, sizes, round):
            try:
                fits[index] = self._read(index, cards, moves)
            except OhHellError as error:
                counting = "; the bids count as moves, and seat 0 bid first"
                mistakes.append(f"{error}{counting * str(error).startswith('move ')}")
        if not fits:
            raise OhHellError(mistakes[0])
        self._rounds, self._observations = zip(*map(fits.get, sorted(fits)), strict=True)
        self._numbers = " or ".join(str(now.index + 1) for now in self._rounds)
        self.legal = [actions.name(a) for a in self._observations[0]["action_mask"].nonzero()[0]]
        if len({(now.hand_size, now.trump) for now in self._rounds}) > 1:
            raise self._ask_for_the_round("their trumps or hand sizes differ")

    def advice(self, agent: AgentSpec, seed: int) -> dict[str, Any]:
        """The agent's reply as `ohhell bot` gives it, with the `chances` of making any bids."""
        # A search's answer varies with its sample, and only the standings make the round matter.
        if agent.name.is_search and self._scores and len(self._rounds) > 1:
            raise self._ask_for_the_round("the scores count for more in a later one")
        observations = self._observations[: 1 if agent.name.is_search else None]
        reply, *others = (self._reply(agent, seed, seen) for seen in observations)
        if any(other != reply for other in others):
            raise self._ask_for_the_round("this agent's advice differs between them")
        if chances := chances_of_making(self._rules, observations[0], seed):
            reply["chances"] = {actions_of(self._rules).name(bid): chances[bid] for bid in chances}
        return reply

    def summary(self) -> str:
        """How what was typed has been understood."""
        rules, now = self._rules, self._rounds[0]
        place = f"You are bidder {now.turn + 1} of {rules.players}"
        place += ", the dealer" if now.turn == now.dealer else ""
        if now.phase == "play":
            place += f"; you bid {now.bids[now.turn]} and have taken {now.tricks[now.turn]}"
        return (
            f"Round {self._numbers} of {len(rules.hand_sizes)}, "
            f"{counted(now.hand_size, 'card')}. Trump: {TRUMP_WORDS[now.trump]}. {place}."
        )

    def _read(self, index: int, hand: list[str], moves: list[str]) -> tuple[Round, Observation]:
        rules, dealer, turned = self._rules, self._rules.players - 1, self._turned
        now = replay_publicly(rules, dealer, index, turned, moves)
        if now.turn is None:
            raise OhHellError("the round is over, so there is no move to advise on")
        if len(hand) < now.hand_size:
            plays = (play for trick in now.finished_tricks for play in trick.plays)
            hand = hand + [card for seat, card in plays if seat == now.turn]
        seen = observation_from(rules, now.turn, dealer, index, hand, turned, moves, self._scores)
        return now, seen

    def _reply(self, spec: AgentSpec, seed: int, seen: Observation) -> dict[str, Any]:
        agent, names = spec.load(self._rules, seed), actions_of(self._rules).names
        if not isinstance(agent, ChampionAgent):
            return replies_to(Entrant(str(spec), agent), self._rules, [seen])[0]
        first, *others = estimates = agent.advice(seen)
        others.sort(key=lambda move: (estimates[move].win_cost, estimates[move].cost))
        return {
            "move": names[first],
            "sure": all(estimates[move].clear for move in others),
            "estimates": {names[move]: estimates[move]._asdict() for move in (first, *others)},
        }

    def _ask_for_the_round(self, reason: str) -> OhHellError:
        return OhHellError(f"this could be round {self._numbers}, and {reason}; give --round")


def _words(arguments: Sequence[str]) -> list[str]:
    return re.findall(r"[^\s,;]+", " ".join(arguments))


def _bidding_move(rules: Rules, word: str) -> str:
    if word.lower() in ("x", "?"):
        return "bid ?"
    return f"trump {word}" if rules.trump == "auction" and not word.isdigit() else f"bid {word}"


def _rounds_of(rules: Rules, sizes: Sequence[int], number: int | None) -> list[int]:
    """The indices of the rounds with one of `sizes`, in that order."""
    schedule = rules.hand_sizes
    if number is not None:
        index = in_range("--round", number, 1, len(schedule)) - 1
        if schedule[index] not in sizes:
            raise OhHellError(
                f"round {number} has a hand size of {schedule[index]}, but yours is {sizes[0]}"
            )
        return [index]
    if not set(sizes) & set(schedule):
        raise OhHellError(
            f"no round of these rules has your hand size of {sizes[0]}; they have "
            f"{', '.join(map(str, sorted(set(schedule))))}, and --rules chooses others"
        )
    return [i for size in dict.fromkeys(sizes) for i, dealt in enumerate(schedule) if dealt == size]
