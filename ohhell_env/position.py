"""A position: what one seat knows of the round, as plain JSON data and as text."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from ohhell_env.display.text import TASKS, TRUMP_WORDS, counted
from ohhell_env.rounds import Round

Position: TypeAlias = dict[str, Any]

KEYS = ("seat", "dealer", "round", "hand", "turned", "moves", "scores")  # the rest follow from them


def describe_position(now: Round, seat: int, legal: Sequence[str], shift: int = 0) -> Position:
    """`shift` is added to every seat's number."""
    now, players = now.seen_by(seat), len(now.scores)

    def number(each: int) -> int:
        return (each + shift) % players

    def by_seat(values: Sequence[Any]) -> list[Any]:
        return [values[(each - shift) % players] for each in range(players)]

    return {
        "seat": number(seat),
        "dealer": number(now.dealer),
        "round": now.index,
        "hand": list(now.dealt[seat]),
        "turned": now.shown,
        "moves": [move.name for move in now.moves],
        "scores": by_seat(now.scores),
        "legal": list(legal),
        "phase": now.phase,
        "turn": None if now.turn is None else number(now.turn),
        "movers": [number(move.seat) for move in now.moves],
        "trump": now.trump,
        "bids": by_seat(now.bids),
        "tricks": by_seat(now.tricks),
        "trick": [play.card for play in now.trick],
        "held": list(now.hands[seat]),
    }


def in_brief(position: Position) -> Position:
    """A finished round, as later positions recall it."""
    return {key: position[key] for key in (*KEYS, "bids", "tricks")}


def position_text(position: Position) -> str:
    """A position for a person, a log or a language model. `action_id` reads its legal moves."""
    seat, turn, scores = position["seat"], position["turn"], position["scores"]
    turned = f" ({position['turned']} was turned up)" if position["turned"] else ""
    made = [f"seat {s} {m}" for s, m in zip(position["movers"], position["moves"], strict=True)]
    lines = [
        f"Oh Hell, round {position['round'] + 1}, {counted(len(position['hand']), 'card')} each.",
        f"You are seat {seat}, and seat {position['dealer']} dealt.",
        f"Trump: {TRUMP_WORDS[position['trump']]}{turned}",
        *(
            f"Seat {each}: bid {'-' if bid is None else bid}, took {tricks}, score {scores[each]}"
            for each, (bid, tricks) in enumerate(
                zip(position["bids"], position["tricks"], strict=True)
            )
        ),
        f"Moves so far: {', '.join(made) or 'none'}",
        *([f"This trick: {' '.join(position['trick'])}"] if position["trick"] else []),
        f"Your cards: {' '.join(position['held']) or 'none'}",
    ]
    if turn is None:
        lines.append("The round is over.")
    elif turn != seat:
        lines.append(f"Seat {turn} is to {TASKS[position['phase']]}.")
    else:
        lines.append(f"You are to {TASKS[position['phase']]}.")
        lines.append(f"Answer with one of: {', '.join(position['legal'])}")
    return "\n".join(lines)
