"""`ohhell advise`: ranks the moves of a hand that is being played somewhere else."""

import json
import sys
from dataclasses import dataclass
from typing import Any

from ohhell_agents.cli import ModelName
from ohhell_agents.loading import resolve
from ohhell_agents.runtime.console import Console, write_out
from ohhell_agents.search.montecarlo import ODDS_DEALS
from ohhell_env import load_rules
from ohhell_env.errors import printable


@dataclass
class Options:
    """Rank your legal moves in a hand at a real table. It must be your turn."""

    #: Your cards, such as "as kh 10d" or A♠,K♥: as they were dealt, or those that you have left.
    hand: tuple[str, ...]
    #: The card that was shown for trump, if any.
    turned: str | None = None
    #: The bids so far, in order. Write x for one that is hidden, and an auction's trump by name.
    bids: tuple[str, ...] = ()
    #: Every card played this round, yours too, in order.
    played: tuple[str, ...] = ()
    #: The round's number, from 1. It is asked for if the rounds that fit differ in what matters.
    round: int | None = None
    #: Everyone's totals before this round, starting with the first bidder's.
    scores: tuple[str, ...] = ()
    #: A preset's name, or the path of a TOML or JSON rules file.
    rules: str = "river"
    #: The size of the table, you included, if it differs from the rules'.
    players: int | None = None
    #: The agent that advises. champion says what each move costs, and how sure it is.
    agent: str = "champion"
    model: ModelName = None
    #: Fixes the simulation, and the agent's own random choices.
    seed: int = 0
    #: Print one line of JSON, with the move as `ohhell bot` would give it.
    json: bool = False


def run(options: Options) -> None:
    from ohhell_agents.table.hand import Hand

    changes = {} if options.players is None else {"players": options.players}
    rules = load_rules(options.rules, **changes)
    typed = options.hand, options.turned, options.bids, options.played
    hand = Hand(rules, *typed, options.round, options.scores)
    advice = hand.advice(resolve(options.agent, options.model), options.seed)
    if options.json:
        write_out(sys.stdout, json.dumps(advice) + "\n")
        return
    chances = advice.get("chances", {})
    legal = sorted(hand.legal, key=lambda move: -chances.get(move, 0))
    if "estimates" in advice:
        columns, notes = _cost_columns(advice), _how_sure(advice)
    else:
        shares = advice.get("probabilities") or {move: move == advice["move"] for move in legal}
        legal.sort(key=lambda move: -shares[move])
        columns, notes = {printable(options.agent): {m: f"{shares[m]:.0%}" for m in legal}}, []
    if chances:
        columns["chance to make it"] = {move: f"{chances[move]:.0%}" for move in legal}
        source = f"{ODDS_DEALS:,} deals played by heuristic"
        notes.append(f"The chances of making a bid come from {source}.")
    paragraphs = hand.summary(), _table(columns), "\n".join(notes)
    Console().out("\n\n".join(filter(None, paragraphs)), highlight=False)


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
    doubt = f"but these may be as good: {', '.join(close)}"
    return [
        f"The advice is {first}, {doubt if close else 'and every other move is clearly worse'}.",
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
