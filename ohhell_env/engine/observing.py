"""Writes what one seat may know. `ohhell_env.observation` has the layout.

Most of a step's time goes here. So the loops take their numbers from look-up tables, and their
offsets from local variables: the compiler reads a record's field again after each write.
"""

from typing import Any

import numpy as np

from ohhell_env.cards import JOKER_SUIT
from ohhell_env.engine.bidding import bids_are_hidden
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
from ohhell_env.jit.kernel import kernel, unsigned, wide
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
    relative = spec.relative_seat[unsigned(observer)]
    if game.phase != OVER:
        out[spec.at_phase + unsigned(game.phase)] = 1
        out[spec.at_turn + relative[unsigned(game.turn)]] = 1
    out[spec.at_round] = game.round / spec.rounds
    out[spec.at_hand_size + unsigned(game.size - 1)] = 1
    out[spec.at_dealer + relative[unsigned(game.dealer)]] = 1
    out[spec.at_leader + relative[unsigned(game.leader)]] = 1
    if game.trump != UNNAMED:
        out[spec.at_trump + unsigned(game.trump)] = 1
    if game.shown != NOTHING:
        out[spec.at_shown + unsigned(game.shown)] = 1
    if spec.cancel:
        out[spec.at_carried] = game.carried / spec.peak
    _write_seats(spec, game, relative, out)
    if bids_are_hidden(spec, game):
        for place in range(spec.peak + 1, spec.players * (spec.peak + 1)):
            out[spec.at_bids + unsigned(place)] = 0
    _write_plays(spec, game, observer, out)
    _write_hand(spec, game, observer, out, wide(spec.at_hand))


@kernel
def _write_seats(spec: Spec, game: GameRecord, relative: Integers, out: Floats) -> None:
    at_scores, at_tricks, at_bids = spec.at_scores, spec.at_tricks, spec.at_bids
    at_voids, suits, peak = spec.at_voids, unsigned(spec.suits), np.float32(spec.peak)
    bid_count = unsigned(spec.peak + 1)
    for seat in range(spec.players):
        row, bid, voids = relative[seat], game.bids[seat], game.voids[seat]
        out[at_scores + row] = np.float32(game.scores[seat]) / np.float32(SCORE_SCALE)
        out[at_tricks + row] = np.float32(game.tricks[seat]) / peak
        if bid != NOTHING:
            out[at_bids + row * bid_count + unsigned(bid)] = 1
        if game.first_bids[seat] != NOTHING:
            out[spec.at_first_bids + row * bid_count + unsigned(game.first_bids[seat])] = 1
        first, bits = at_voids + row * suits, _BITS[unsigned(voids)]
        if suits < JOKER_SUIT:
            for suit in range(spec.suits):
                out[first + unsigned(suit)] = bits[suit]
            continue
        for suit in range(JOKER_SUIT):  # of fixed length, so it compiles to one copy
            out[first + unsigned(suit)] = bits[suit]
        if suits > JOKER_SUIT:
            out[first + unsigned(JOKER_SUIT)] = bits[JOKER_SUIT]


@kernel
def _write_plays(spec: Spec, game: GameRecord, observer: int, out: Floats) -> None:
    at_cards, at_seats = spec.at_log_cards, spec.at_log_seats
    at_played, at_trick, trick_start = spec.at_played, spec.at_trick, game.trick_start
    seat_code, has_copies = spec.seat_code[unsigned(observer)], spec.decks > 1
    for play in range(game.plays):
        card = unsigned(game.log_cards[play])
        place = (at_played if play < trick_start else at_trick) + card
        out[place] = out[place] + _ONE if has_copies else _ONE
        out[at_cards + play] = spec.card_code[card]
        out[at_seats + play] = seat_code[unsigned(game.log_seats[play])]


@kernel
def _write_hand(spec: Spec, game: GameRecord, seat: int, out: Floats, at_plane: int) -> None:
    hand, has_copies = game.hands[unsigned(seat)], spec.decks > 1
    for slot in range(game.held[unsigned(seat)]):
        place = unsigned(at_plane + hand[slot])
        out[place] = out[place] + _ONE if has_copies else _ONE


@kernel
def write_mask(game: GameRecord, observer: int, out: Integers) -> None:
    for action in range(len(out)):
        out[action] = 0
    last = game.legal_count - 1
    if observer == game.turn and last >= 0:
        # The processor can predict the size of a hand, but not how much of it may be played.
        for slot in range(max(last, game.held[unsigned(observer)]) + 1):
            out[unsigned(game.legal[unsigned(min(slot, last))])] = 1


@kernel
def write_state(spec: Spec, game: GameRecord, out: Floats) -> None:
    """Seat 0's observation, and then the other seats' hands."""
    write_observation(spec, game, wide(0), out)
    for seat in range(1, spec.players):
        _write_hand(spec, game, seat, out, spec.observation_size + (seat - 1) * spec.kinds)
