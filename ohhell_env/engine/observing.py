"""Writes what one seat may know. `ohhell_env.observation` has the layout."""

import numpy as np

from ohhell_env.engine.kernel import kernel
from ohhell_env.engine.spec import Spec
from ohhell_env.engine.state import NOTHING, OVER, UNNAMED, Floats, GameRecord, Integers
from ohhell_env.observation import SCORE_SCALE

_ONE = np.float32(1)


@kernel
def relative_seat(spec: Spec, seat: int, observer: int) -> int:
    return seat - observer if seat >= observer else seat - observer + int(spec.players)


@kernel
def _put(out: Floats, place: int, value: float) -> None:
    out[np.uint64(place)] = value  # an unsigned index skips the test for a negative one


@kernel
def _count(out: Floats, place: int) -> None:
    out[np.uint64(place)] += _ONE


@kernel
def write_observation(spec: Spec, game: GameRecord, observer: int, out: Floats) -> None:
    for place in range(len(out)):
        out[place] = 0
    if game.phase != OVER:
        _put(out, spec.at_phase + game.phase, 1.0)
        _put(out, spec.at_turn + relative_seat(spec, game.turn, observer), 1.0)
    _put(out, spec.at_round, game.round / spec.rounds)
    _put(out, spec.at_hand_size + game.size - 1, 1.0)
    _put(out, spec.at_dealer + relative_seat(spec, game.dealer, observer), 1.0)
    _put(out, spec.at_leader + relative_seat(spec, game.leader, observer), 1.0)
    if game.trump != UNNAMED:
        _put(out, spec.at_trump + game.trump, 1.0)
    if game.shown != NOTHING:
        _put(out, spec.at_shown + game.shown, 1.0)
    if spec.cancel:
        _put(out, spec.at_carried, game.carried / spec.peak)
    for slot in range(game.held[observer]):
        _count(out, spec.at_hand + game.hands[observer, slot])
    _write_seats(spec, game, observer, out)
    _write_plays(spec, game, observer, out)


@kernel
def _write_seats(spec: Spec, game: GameRecord, observer: int, out: Floats) -> None:
    bid_width = spec.peak + 1
    for seat in range(spec.players):
        row = relative_seat(spec, seat, observer)
        _put(out, spec.at_scores + row, game.scores[seat] / SCORE_SCALE)
        _put(out, spec.at_tricks + row, game.tricks[seat] / spec.peak)
        bid = game.bids[seat]
        _put(out, spec.at_bids + row * bid_width + max(bid, 0), 1.0 * (bid != NOTHING))
        if game.first_bids[seat] != NOTHING:
            _put(out, spec.at_first_bids + row * bid_width + game.first_bids[seat], 1.0)
        for suit in range(spec.suits):
            _put(out, spec.at_voids + row * spec.suits + suit, 1.0 * (game.voids[seat] >> suit & 1))


@kernel
def _write_plays(spec: Spec, game: GameRecord, observer: int, out: Floats) -> None:
    per_card, per_seat = 1 / spec.kinds, 1 / spec.players
    for play in range(game.plays):
        card, seat = game.log_cards[play], relative_seat(spec, game.log_seats[play], observer)
        _count(out, (spec.at_played if play < game.trick_start else spec.at_trick) + card)
        _put(out, spec.at_log_cards + play, (card + 1) * per_card)
        _put(out, spec.at_log_seats + play, (seat + 1) * per_seat)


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
    write_observation(spec, game, np.int64(0), out)  # type: ignore[arg-type]
    for seat in range(1, spec.players):
        start = spec.observation_size + (seat - 1) * spec.kinds
        for slot in range(game.held[seat]):
            _count(out, start + game.hands[seat, slot])
