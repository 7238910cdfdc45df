"""Examples for the reader to learn from. No policy ever sees the answers."""

from typing import Any, NamedTuple

import numpy as np

from ohhell_agents.models.cards_v1.beliefs import Belief, form_belief, new_belief
from ohhell_agents.models.cards_v2.evidence import (
    ANSWERS,
    BANDS_SHAPE,
    CAN_TRUMP,
    ONLY,
    SEAT_WIDTH,
    SEVERAL,
    SUIT_WIDTH,
    VOID,
    describe_evidence,
    suit_row,
)
from ohhell_agents.models.compiled import add
from ohhell_agents.models.layout import payoffs_of
from ohhell_env import Rules
from ohhell_env.engine.spec import Spec, Specs, spec_of
from ohhell_env.engine.state import Floats, GameRecord, Games
from ohhell_env.engine.tricks import trump_suit
from ohhell_env.jit.kernel import kernel, wide


class Examples(NamedTuple):
    suits: Floats  # (decisions, opponents × suits, suit width)
    seats: Floats  # (decisions, opponents, seat width)
    truth: Floats  # (decisions, opponents × suits, ANSWERS)


def examples_of(rules: Rules, views: Games, games: Games, factors: Floats) -> Examples:
    """`games` are the true games behind `views`."""
    specs, opponents = spec_of(rules), rules.players - 1
    rows = opponents * specs["suits"].item()
    shapes = ((rows, SUIT_WIDTH), (opponents, SEAT_WIDTH), (rows, ANSWERS))
    out = Examples(*(np.zeros((len(views), *shape), np.float32) for shape in shapes))
    _fill(specs, views, games, payoffs_of(rules).table, new_belief(), factors, *out)
    return out


@kernel
def _fill(
    specs: Specs,
    views: Games,
    games: Games,
    payoffs: Floats,
    scratch: Any,
    factors: Floats,
    suits: Floats,
    seats: Floats,
    truth: Floats,
) -> None:
    bands = np.empty(BANDS_SHAPE, np.uint8)
    spec, belief = specs[0], scratch[0]
    for index in range(len(views)):
        view = views[index]
        form_belief(spec, view, factors, belief)
        suit_rows, seat_rows = describe_evidence(spec, view, belief, payoffs[view.size], bands)
        add(suits[index], suit_rows)
        add(seats[index], seat_rows)
        for seat in range(1, spec.players):
            _answer(spec, games[index], belief, bands, seat, truth[index])


@kernel
def _answer(
    spec: Spec, game: GameRecord, belief: Belief, bands: Any, seat: int, truth: Floats
) -> None:
    owner = (seat + game.turn) % spec.players
    for suit in range(spec.suits):
        row, length, trumps = truth[suit_row(spec, seat, suit)], 0, 0
        for slot in range(game.held[owner]):
            card = game.hands[owner, slot]
            trumps += spec.suit[game.trump, card] == trump_suit(game)
            if spec.suit[game.trump, card] == suit:
                _count(belief, bands, seat, wide(card), row)
                length += 1
        row[VOID], row[SEVERAL] = length == 0, length > 1
        row[ONLY], row[CAN_TRUMP] = length == game.held[owner], trumps > 0


@kernel
def _count(belief: Belief, bands: Any, seat: int, card: int, row: Floats) -> None:
    """A card's copies can lie in two bands, and the one that is held could be any of them."""
    start, total = belief.place[card], 0.0
    for place in range(start, start + belief.copies[card]):
        total += belief.chance[seat, place]
    for place in range(start, start + belief.copies[card]):
        row[bands[seat, place]] += belief.chance[seat, place] / max(total, 1e-30)
