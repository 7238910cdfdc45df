"""`ohhell advise`: ranks the moves of a hand that is being played somewhere else."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ohhell_agents.runtime.console import Console
from ohhell_env import OhHellError, Rules, load_rules
from ohhell_env.actions import actions_of
from ohhell_env.errors import in_range, printable
from ohhell_env.io.lenient import whole_number

if TYPE_CHECKING:
    from ohhell_env.game import Observation


@dataclass
class Options:
    """Rank your legal moves in a hand at a real table. It must be your turn."""

    hand: tuple[str, ...]
    """Your cards, such as "as kh 10d" or A♠,K♥: as they were dealt, or those that you have left."""
    turned: str | None = None
    """The card that was shown for trump, if any."""
    bids: tuple[str, ...] = ()
    """The bids so far, in order. Write x for one that is hidden, and an auction's trump by name."""
    played: tuple[str, ...] = ()
    """Every card played this round, yours too, in order."""
    round: int | None = None
    """The round's number, from 1. By default it is the first round with this many cards."""
    scores: tuple[str, ...] = ()
    """Everyone's totals before this round, starting with the first bidder's."""
    rules: str = "river"
    """A preset's name, or the path of a TOML or JSON rules file."""
    players: int | None = None
    """The size of the table, you included, if it differs from the rules'."""
    agent: str = "expert"
    """The agent that advises."""
    model: str | None = None
    """The class of your own network, as module:Class, if the agent is a policy that needs it."""
    seed: int = 0
    """Fixes the simulation, and the agent's own random choices."""


def run(options: Options) -> None:
    from ohhell_agents.loading import load
    from ohhell_agents.search.odds import DEALS, chances_of_making

    changes = {} if options.players is None else {"players": options.players}
    rules = load_rules(options.rules, **changes)
    observation, summary = _position(options, rules)
    agent = load(options.agent, rules, options.seed, model=options.model)
    names = actions_of(rules).names
    if hasattr(agent, "probabilities"):
        probabilities = agent.probabilities(observation)
    else:
        chosen = actions_of(rules).name(agent.act(observation))
        probabilities = [name == chosen for name in names]
    chances = chances_of_making(rules, observation, options.seed)
    legal = observation["action_mask"].nonzero()[0].tolist()
    legal.sort(key=lambda action: (-float(probabilities[action]), -chances.get(action, 0)))

    adviser = printable(options.agent).rjust(4)
    width = max(len(names[action]) for action in legal) + 4
    lines = [summary, "", f"{'move':{width}}{adviser}{'  chance to make it' if chances else ''}"]
    for action in legal:
        chance = f"{chances[action]:19.0%}" if chances else ""
        lines.append(f"{names[action]:{width}}{probabilities[action]:{len(adviser)}.0%}{chance}")
    if chances:
        lines += ["", f"The chances come from {DEALS:,} deals, played out by heuristic."]
    Console().out("\n".join(lines), highlight=False)


def _position(options: Options, rules: Rules) -> "tuple[Observation, str]":
    """The user's observation, and a line that says how what was typed has been understood."""
    from ohhell_env.conversion import observation_from, replay_publicly
    from ohhell_env.display.text import TRUMP_WORDS, heading

    actions = actions_of(rules)
    hand, played = (
        [actions.name(actions.card(word)) for word in _words(cards)]
        for cards in (options.hand, options.played)
    )
    # Cards that were played are missing from a hand that was typed as it stands now.
    gone = 0 if set(hand) & set(played) else len(played) // rules.players
    index, dealer = _round_index(rules, len(hand) + gone, options.round), rules.players - 1
    moves = [*(_bidding_move(rules, word) for word in _words(options.bids)), *played]
    turned = None if str(options.turned).lower() in ("none", "") else options.turned
    scores = [whole_number(word) for word in _words(options.scores)] or None
    try:
        now = replay_publicly(rules, dealer, index, turned, moves)
        if now.turn is None:
            raise OhHellError("the round is over, so there is no move to advise on")
        if gone:
            plays = (play for trick in now.finished_tricks for play in trick.plays)
            hand += [card for seat, card in plays if seat == now.turn]
        seen = observation_from(rules, now.turn, dealer, index, hand, turned, moves, scores)
    except OhHellError as error:
        counting = "; the bids count as moves, and seat 0 bid first"
        raise OhHellError(f"{error}{counting * str(error).startswith('move ')}") from None
    place = f"You are bidder {now.turn + 1} of {rules.players}"
    place += ", the dealer" if now.turn == dealer else ""
    if now.phase == "play":
        place += f"; you bid {now.bids[now.turn]} and have taken {now.tricks[now.turn]}"
    return seen, f"{heading(rules, now)}. Trump: {TRUMP_WORDS[now.trump]}. {place}."


def _words(arguments: Sequence[str]) -> list[str]:
    return re.findall(r"[^\s,;]+", " ".join(arguments))


def _bidding_move(rules: Rules, word: str) -> str:
    if word.lower() in ("x", "?"):
        return "bid ?"
    return f"trump {word}" if rules.trump == "auction" and not word.isdigit() else f"bid {word}"


def _round_index(rules: Rules, size: int, number: int | None) -> int:
    if number is not None:
        index = in_range("--round", number, 1, len(rules.hand_sizes)) - 1
        if (dealt := rules.hand_sizes[index]) != size:
            raise OhHellError(f"round {number} has a hand size of {dealt}, but yours is {size}")
        return index
    if size not in rules.hand_sizes:
        sizes = ", ".join(map(str, sorted(set(rules.hand_sizes))))
        raise OhHellError(
            f"no round of these rules has your hand size of {size}; they have {sizes}, "
            "and --rules chooses others"
        )
    return rules.hand_sizes.index(size)
