"""Bids, the hook, and the auction for trump."""

from typing import Any

from ohhell_env.engine.spec import Spec
from ohhell_env.engine.state import BID, CALL, NOTHING, PLAY, REBID, UNNAMED, GameRecord
from ohhell_env.jit.kernel import kernel, wide


@kernel
def left_of(spec: Spec, seat: int) -> int:
    return seat + 1 if seat + 1 < spec.players else 0


@kernel
def first_bidder(spec: Spec, game: GameRecord) -> int:
    """It opens each pass of the bidding, which goes on to the left."""
    return left_of(spec, wide(game.dealer))


@kernel
def place_in_bidding(spec: Spec, game: GameRecord, seat: int) -> Any:
    """0 for the first bidder, and so on."""
    return wide(spec.relative_seat[first_bidder(spec, game), seat])


@kernel
def open_bidding(spec: Spec, game: GameRecord) -> None:
    game.phase, game.turn, game.bids_left = BID, first_bidder(spec, game), spec.players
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
def has_hidden_bid(spec: Spec, game: GameRecord, seat: int) -> Any:
    """Whether `seat` has made a bid that the other seats do not know yet."""
    return bids_are_hidden(spec, game) and _has_had_its_turn(spec, game, seat)


@kernel
def has_final_bid(spec: Spec, game: GameRecord, seat: int) -> Any:
    """Whether `seat` has made the bid that it will play for, and the others know it."""
    if game.phase == PLAY or game.trump == UNNAMED or bids_are_hidden(spec, game):
        return game.phase == PLAY
    return seat == game.declarer or _has_had_its_turn(spec, game, seat)


@kernel
def _has_had_its_turn(spec: Spec, game: GameRecord, seat: int) -> Any:
    return place_in_bidding(spec, game, wide(seat)) < place_in_bidding(spec, game, wide(game.turn))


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
    _pass_turn_to(spec, game, first_bidder(spec, game))


@kernel
def _pass_turn_to(spec: Spec, game: GameRecord, seat: int) -> None:
    bid_stands = game.phase == REBID and seat == game.declarer
    game.turn = left_of(spec, seat) if bid_stands else seat
