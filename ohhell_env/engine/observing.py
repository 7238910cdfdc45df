"""Writes what one seat may know. `ohhell_env.observation` has the layout.

Most of a step's time goes here. So the loops take their numbers from look-up tables, and their
offsets from local variables: the compiler reads a record's field again after each write.
"""

from typing import Any

import numpy as np

from ohhell_env.cards import JOKER_SUIT
from ohhell_env.engine.kernel import kernel, wide
from ohhell_env.engine.spec import Spec
from ohhell_env.engine.state import (
    NOTHING,
    OVER,
    SUIT_COUNT,
    UNNAMED,
    Floats,
    GameRecord,
    Integers,
)
from ohhell_env.observation import SCORE_SCALE

_ONE = np.float32(1)
_BITS = (np.arange(2**SUIT_COUNT)[:, None] >> np.arange(SUIT_COUNT) & 1).astype(np.float32)


@kernel
def relative_seat(spec: Spec, seat: int, observer: int) -> Any:
    """How many places `seat` is to the left of `observer`."""
    return np.int64(spec.relative_seat[observer, seat])


@kernel
def write_observation(spec: Spec, game: GameRecord, observer: int, out: Floats) -> None:
    for place in range(len(out)):
        out[place] = 0
    relative = spec.relative_seat[observer]
    if game.phase != OVER:
        out[spec.at_phase + game.phase] = 1
        out[spec.at_turn + relative[game.turn]] = 1
    out[spec.at_round] = game.round / spec.rounds
    out[spec.at_hand_size + game.size - 1] = 1
    out[spec.at_dealer + relative[game.dealer]] = 1
    out[spec.at_leader + relative[game.leader]] = 1
    if game.trump != UNNAMED:
        out[spec.at_trump + game.trump] = 1
    if game.shown != NOTHING:
        out[spec.at_shown + game.shown] = 1
    if spec.cancel:
        out[spec.at_carried] = game.carried / spec.peak
    _write_seats(spec, game, relative, out)
    _write_plays(spec, game, observer, out)
    _write_hand(game, observer, out, spec.at_hand)


@kernel
def _write_seats(spec: Spec, game: GameRecord, relative: Integers, out: Floats) -> None:
    at_scores, at_tricks, at_bids = spec.at_scores, spec.at_tricks, spec.at_bids
    at_voids, suits, peak = spec.at_voids, spec.suits, spec.peak
    for seat in range(spec.players):
        row, bid, voids = relative[seat], game.bids[seat], game.voids[seat]
        out[at_scores + row] = np.float32(game.scores[seat]) / np.float32(SCORE_SCALE)
        out[at_tricks + row] = np.float32(game.tricks[seat]) / np.float32(peak)
        out[at_bids + row * (peak + 1) + max(bid, 0)] = bid != NOTHING
        if game.first_bids[seat] != NOTHING:
            out[spec.at_first_bids + row * (peak + 1) + game.first_bids[seat]] = 1
        for suit in range(JOKER_SUIT):
            out[at_voids + row * suits + suit] = _BITS[voids, suit]
        if suits > JOKER_SUIT:
            out[at_voids + row * suits + JOKER_SUIT] = _BITS[voids, JOKER_SUIT]


@kernel
def _write_plays(spec: Spec, game: GameRecord, observer: int, out: Floats) -> None:
    at_cards, at_seats, seat_code = spec.at_log_cards, spec.at_log_seats, spec.seat_code[observer]
    finished, open_trick = (np.int32(0), game.trick_start), (game.trick_start, game.plays)
    for at_plane, (start, end) in ((spec.at_played, finished), (spec.at_trick, open_trick)):
        for play in range(start, end):
            card = game.log_cards[play]
            out[at_plane + card] += _ONE
            out[at_cards + play] = spec.card_code[card]
            out[at_seats + play] = seat_code[game.log_seats[play]]


@kernel
def _write_hand(game: GameRecord, seat: int, out: Floats, at_plane: int) -> None:
    for slot in range(game.held[seat]):
        out[at_plane + game.hands[seat, slot]] += _ONE


@kernel
def write_mask(game: GameRecord, observer: int, out: Integers) -> None:
    for action in range(len(out)):
        out[action] = 0
    if observer == game.turn:
        for slot in range(game.legal_count):
            out[game.legal[slot]] = 1


@kernel
def write_state(spec: Spec, game: GameRecord, out: Floats) -> None:
    """Seat 0's observation, and then the other seats' hands."""
    write_observation(spec, game, wide(0), out)
    for seat in range(1, spec.players):
        _write_hand(game, seat, out, spec.observation_size + (seat - 1) * spec.kinds)
