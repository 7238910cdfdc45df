"""`ohhell advise`: ranks the moves of a hand that is being played somewhere else."""

import json
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ohhell_agents.loading import SEARCHES, load
from ohhell_agents.runtime.console import Console, write_out
from ohhell_env import OhHellError, Rules, load_rules
from ohhell_env.actions import actions_of
from ohhell_env.errors import in_range, printable
from ohhell_env.io.files import whole_number

if TYPE_CHECKING:
    from ohhell_agents.search.estimates import Estimate
    from ohhell_env.game import Observation
    from ohhell_env.rounds import Round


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
    """The round's number, from 1. It is asked for if the rounds that fit differ in what matters."""
    scores: tuple[str, ...] = ()
    """Everyone's totals before this round, starting with the first bidder's."""
    rules: str = "river"
    """A preset's name, or the path of a TOML or JSON rules file."""
    players: int | None = None
    """The size of the table, you included, if it differs from the rules'."""
    agent: str = "champion"
    """The agent that advises. champion says what each move costs, and how sure it is."""
    model: str | None = None
    """The class of your own network, as module:Class, if the agent is a policy that needs it."""
    seed: int = 0
    """Fixes the simulation, and the agent's own random choices."""
    json: bool = False
    """Print one line of JSON, with the move as `ohhell bot` would give it."""


class _Reading(NamedTuple):
    """One way to take what was typed."""

    now: "Round"
    observation: "Observation"


def run(options: Options) -> None:
    from ohhell_agents.core.entrant import Entrant
    from ohhell_agents.external.bot import reply_to
    from ohhell_agents.search.champion import ChampionAgent
    from ohhell_agents.search.odds import DEALS, chances_of_making

    changes = {} if options.players is None else {"players": options.players}
    rules = load_rules(options.rules, **changes)
    readings, names = _readings(options, rules), actions_of(rules).names
    if len({(each.now.hand_size, each.now.trump) for each in readings}) > 1:
        raise _ask_for_the_round(readings, "their trumps or hand sizes differ")

    def reply(reading: _Reading) -> dict[str, Any]:
        agent = load(options.agent, rules, options.seed, model=options.model)
        if isinstance(agent, ChampionAgent):
            return _with_costs(agent.advice(reading.observation), names)
        return reply_to(Entrant(options.agent, agent), rules, reading.observation)

    # A search's answer varies with its sample, and only the standings make the round matter to it.
    is_search = options.agent.partition(":")[0] in SEARCHES
    if is_search and options.scores and len(readings) > 1:
        raise _ask_for_the_round(readings, "the scores count for more in a later one")
    advice, *others = map(reply, readings[:1] if is_search else readings)
    if any(other != advice for other in others):
        raise _ask_for_the_round(readings, "this agent's advice differs between them")

    observation = readings[0].observation
    found = chances_of_making(rules, observation, options.seed)
    chances = {names[action]: chance for action, chance in found.items()}
    if options.json:
        write_out(sys.stdout, json.dumps(advice | ({"chances": chances} if chances else {})) + "\n")
        return
    legal = [names[action] for action in observation["action_mask"].nonzero()[0]]
    legal.sort(key=lambda move: -chances.get(move, 0))
    if "estimates" in advice:
        columns, notes = _cost_columns(advice), _how_sure(advice)
    else:
        shares = advice.get("probabilities") or {move: move == advice["move"] for move in legal}
        legal.sort(key=lambda move: -shares[move])
        columns, notes = {printable(options.agent): {m: f"{shares[m]:.0%}" for m in legal}}, []
    if chances:
        columns["chance to make it"] = {move: f"{chances[move]:.0%}" for move in legal}
        notes.append(f"The chances of making a bid come from {DEALS:,} deals played by heuristic.")
    paragraphs = _summary(rules, readings), _table(columns), "\n".join(notes)
    Console().out("\n\n".join(filter(None, paragraphs)), highlight=False)


def _with_costs(estimates: "dict[int, Estimate]", names: Sequence[str]) -> dict[str, Any]:
    first, *others = estimates
    others.sort(key=lambda move: (estimates[move].win_cost, estimates[move].cost))
    return {
        "move": names[first],
        "sure": all(estimates[move].clear for move in others),
        "estimates": {names[move]: estimates[move]._asdict() for move in (first, *others)},
    }


def _cost_columns(advice: dict[str, Any]) -> dict[str, dict[str, str]]:
    chances, costs, verdicts = {}, {}, {}
    for move, each in advice["estimates"].items():
        chances[move] = f"{each['win_chance']:.1%}"
        costs[move] = f"{each['cost']:z.1f} ± {each['cost_ci95']:.1f}"
        verdicts[move] = "clearly worse" if each["clear"] else "too close to call"
    costs[advice["move"]], verdicts[advice["move"]] = "", "advised"
    return {"verdict": verdicts, "points lost": costs, "chance to win": chances}


def _how_sure(advice: dict[str, Any]) -> list[str]:
    first, *others = advice["estimates"]
    if not others:
        return [f"{first} is your only move."]
    close = [move for move in others if not advice["estimates"][move]["clear"]]
    return [
        f"The advice is {first}, but these may be as good: {', '.join(close)}."
        if close
        else f"The advice is {first}, and every other move is clearly worse.",
        "Points lost are against that move, with 95% intervals. To win means the whole game.",
    ]


def _table(columns: dict[str, dict[str, str]]) -> str:
    """The moves come in the order of the first column."""
    moves = list(next(iter(columns.values())))
    lines = [move.ljust(max(map(len, moves)) + 2).ljust(4) for move in ("move", *moves)]
    for title, cells in columns.items():
        texts = [title, *(cells[move] for move in moves)]
        width = max(map(len, texts)) + 2
        lines = [line + text.rjust(width) for line, text in zip(lines, texts, strict=True)]
    return "\n".join(lines)


def _readings(options: Options, rules: Rules) -> list[_Reading]:
    """Every round that fits. The hand may be as it was dealt, or what is left of it."""
    actions = actions_of(rules)
    hand, played = (
        [actions.name(actions.card(word)) for word in _words(cards)]
        for cards in (options.hand, options.played)
    )
    moves = [*(_bidding_move(rules, word) for word in _words(options.bids)), *played]
    sizes = [len(hand), len(hand) + len(played) // rules.players]
    if not set(hand) & set(played):  # if nothing fits, the likelier size's mistake is the one told
        sizes.reverse()
    readings, mistakes = [], []
    for index in _rounds_of(rules, sizes, options.round):
        try:
            readings.append(_read(options, rules, index, hand, moves))
        except OhHellError as error:
            counting = "; the bids count as moves, and seat 0 bid first"
            mistakes.append(f"{error}{counting * str(error).startswith('move ')}")
    if not readings:
        raise OhHellError(mistakes[0])
    return sorted(readings, key=lambda reading: reading.now.index)


def _read(
    options: Options, rules: Rules, index: int, hand: list[str], moves: list[str]
) -> _Reading:
    from ohhell_env.conversion import observation_from, replay_publicly

    turned = None if str(options.turned).lower() in ("none", "") else options.turned
    scores, dealer = [whole_number(word) for word in _words(options.scores)], rules.players - 1
    now = replay_publicly(rules, dealer, index, turned, moves)
    if now.turn is None:
        raise OhHellError("the round is over, so there is no move to advise on")
    if len(hand) < now.hand_size:
        plays = (play for trick in now.finished_tricks for play in trick.plays)
        hand = hand + [card for seat, card in plays if seat == now.turn]
    seen = observation_from(rules, now.turn, dealer, index, hand, turned, moves, scores or None)
    return _Reading(now, seen)


def _ask_for_the_round(readings: Sequence[_Reading], reason: str) -> OhHellError:
    return OhHellError(f"this could be round {_numbers(readings)}, and {reason}; give --round")


def _numbers(readings: Sequence[_Reading]) -> str:
    return " or ".join(str(reading.now.index + 1) for reading in readings)


def _summary(rules: Rules, readings: Sequence[_Reading]) -> str:
    """How what was typed has been understood."""
    from ohhell_env.display.text import TRUMP_WORDS, counted

    now = readings[0].now
    assert now.turn is not None
    place = f"You are bidder {now.turn + 1} of {rules.players}"
    place += ", the dealer" if now.turn == now.dealer else ""
    if now.phase == "play":
        place += f"; you bid {now.bids[now.turn]} and have taken {now.tricks[now.turn]}"
    return (
        f"Round {_numbers(readings)} of {len(rules.hand_sizes)}, "
        f"{counted(now.hand_size, 'card')}. Trump: {TRUMP_WORDS[now.trump]}. {place}."
    )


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
