"""What the page is told about the table."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ohhell_agents.table.moments import last_move, tell, with_symbol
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
    rules: Rules, moment: Round, names: Sequence[str], open_seats: Collection[int]
) -> dict[str, Any]:
    """A moment as JSON, with the hands of `open_seats` alone."""
    mover, move = last_move(moment)
    last = moment.finished_tricks[-1] if moment.finished_tricks else None
    game_over = ends_game(rules, moment)
    laid = dict(moment.trick)
    return {
        "heading": heading(rules, moment),
        "told": tell(rules, moment, names, with_symbol),
        "status": status(rules, moment, names),
        "round": moment.index,
        "handSize": moment.hand_size,
        "phase": moment.phase,
        "dealer": moment.dealer,
        "declarer": moment.declarer,
        "turn": moment.turn,
        "mover": mover,
        "move": move,
        "shown": moment.shown,
        "trump": moment.trump,
        "trumpWords": TRUMP_WORDS[moment.trump],
        "carried": moment.carried,
        "trick": cards_on_table(moment),
        "cancelled": cancelled(rules, cards_on_table(moment)),
        "trickOver": last is not None and not moment.trick,
        "lastTrick": last and last._asdict() | {"cancelled": cancelled(rules, last.plays)},
        "leaders": leaders(moment) if game_over else None,
        "seats": [
            {
                "bid": moment.bids[seat],
                "tricks": moment.tricks[seat],
                "score": moment.scores[seat],
                "sealed": seat in moment.sealed,
                "held": moment.hand_size - len(moment.finished_tricks) - (seat in laid),
                "hand": hand if seat in open_seats else None,
            }
            for seat, hand in enumerate(moment.hands)
        ],
    }


def score_sheet(finished_rounds: Iterable[Round]) -> list[dict[str, Any]]:
    return [
        {"bids": past.bids, "tricks": past.tricks, "points": past.points, "scores": past.scores}
        for past in finished_rounds
    ]
