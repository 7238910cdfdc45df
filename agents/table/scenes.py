"""What the page is told about the table."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ohhell_agents.table.moments import Moment, tell, with_symbol
from ohhell_env.display.text import (
    TRUMP_WORDS,
    cancelled,
    cards_on_table,
    ends_game,
    heading,
    leaders,
    status,
)
from ohhell_env.rounds import Round
from ohhell_env.rules import Rules


def scene(
    rules: Rules, moment: Moment, names: Sequence[str], open_seats: Collection[int]
) -> dict[str, Any]:
    """A moment as JSON, with the hands of `open_seats` alone."""
    position = moment.position
    last = position.finished_tricks[-1] if position.finished_tricks else None
    game_over = ends_game(rules, position)
    laid = dict(position.trick)
    return {
        "heading": heading(rules, position),
        "told": tell(rules, moment, names, with_symbol),
        "status": status(rules, position, names),
        "round": position.index,
        "handSize": position.hand_size,
        "phase": position.phase,
        "dealer": position.dealer,
        "declarer": position.declarer,
        "turn": position.turn,
        "mover": moment.seat,
        "move": moment.move,
        "shown": position.shown,
        "trump": position.trump,
        "trumpWords": TRUMP_WORDS[position.trump],
        "carried": position.carried,
        "trick": cards_on_table(position),
        "cancelled": cancelled(rules, cards_on_table(position)),
        "trickOver": last is not None and not position.trick,
        "lastTrick": last and last._asdict() | {"cancelled": cancelled(rules, last.plays)},
        "leaders": leaders(position) if game_over else None,
        "seats": [
            {
                "bid": position.bids[seat],
                "tricks": position.tricks[seat],
                "score": position.scores[seat],
                "sealed": seat in position.sealed,
                "held": position.hand_size - len(position.finished_tricks) - (seat in laid),
                "hand": hand if seat in open_seats else None,
            }
            for seat, hand in enumerate(position.hands)
        ],
    }


def score_sheet(finished_rounds: Iterable[Round]) -> list[dict[str, Any]]:
    return [
        {"bids": past.bids, "tricks": past.tricks, "points": past.points, "scores": past.scores}
        for past in finished_rounds
    ]
