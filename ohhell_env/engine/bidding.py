"""Bids, the hook, and the auction for trump."""

from typing import Any

from ohhell_env.engine.spec import Spec
from ohhell_env.engine.state import BID, CALL, NOTHING, PLAY, REBID, UNNAMED, GameRecord
from ohhell_env.jit.kernel import kernel, wide


@kernel
def left_of(spec: Spec, seat: int) -> int:
    return seat + 1 if seat + 1 < spec.players else 0


@kernel
def open_bidding(spec: Spec, game: GameRecord) -> None:
    game.phase, game.turn, game.bids_left = BID, game.leader, spec.players
    game.declarer = NOTHING
    for seat in range(spec.players):
        game.bids[seat] = game.first_bids[seat] = NOTHING


@kernel
def has_hook(spec: Spec, game: GameRecord) -> Any:
    """Whether the hook holds in this round."""
    return spec.hook != 0 and game.size >= spec.hook_from


@kernel
def bids_are_hidden(spec: Spec, game: GameRecord) -> Any:
    """Whether a seat knows no bid but its own."""
    return spec.simultaneous != 0 and game.phase == BID


@kernel
def hooked_bid(spec: Spec, game: GameRecord) -> Any:
    """The bid that the seat to act may not make. It is negative when every bid is allowed."""
    if game.bids_left > 1 or not has_hook(spec, game) or game.trump == UNNAMED:
        return NOTHING
    others = 0
    for seat in range(spec.players):
        if seat != game.turn:
            others += game.bids[seat]
    return game.size - others


@kernel
def place_bid(spec: Spec, game: GameRecord, bid: int) -> None:
    seat, first_pass_of_auction = wide(game.turn), game.trump == UNNAMED
    game.bids[seat] = bid
    if first_pass_of_auction:
        game.first_bids[seat] = bid
        if game.declarer == NOTHING or bid > game.bids[game.declarer]:
            game.declarer = seat
    game.bids_left -= 1
    if game.bids_left > 0:
        _pass_turn_to(spec, game, left_of(spec, seat))
    elif first_pass_of_auction:
        game.phase, game.turn = CALL, game.declarer
    else:
        game.phase, game.turn = PLAY, game.leader


@kernel
def name_trump(spec: Spec, game: GameRecord, trump: int) -> None:
    game.trump, game.phase, game.bids_left = trump, REBID, spec.players - 1
    _pass_turn_to(spec, game, wide(game.leader))


@kernel
def _pass_turn_to(spec: Spec, game: GameRecord, seat: int) -> None:
    bid_stands = game.phase == REBID and seat == game.declarer
    game.turn = left_of(spec, seat) if bid_stands else seat
