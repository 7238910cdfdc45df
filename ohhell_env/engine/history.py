"""A round's moves in the order in which they were made."""

from typing import Any

from ohhell_env.engine.bidding import first_bidder
from ohhell_env.engine.spec import Spec
from ohhell_env.engine.state import BID, CALL, MAX_CARDS, NOTHING, REBID, GameRecord, Integers
from ohhell_env.jit.kernel import kernel, wide
from ohhell_env.rules import MAX_PLAYERS

LONGEST_ROUND = 2 * MAX_PLAYERS + MAX_CARDS  # in moves


@kernel
def list_moves(spec: Spec, game: GameRecord, seats: Integers, actions: Integers) -> int:
    """Writes who made each move so far, and its action. Returns how many there are."""
    is_auction = game.declarer != NOTHING
    count = _list_pass(spec, game, wide(BID), seats, actions, wide(0))
    if is_auction and game.phase > CALL:
        for call in range(spec.first_call, spec.actions):
            if spec.calls[call - spec.first_call] == game.trump:
                seats[count], actions[count] = game.declarer, call
        count = _list_pass(spec, game, wide(REBID), seats, actions, count + 1)
    for play in range(game.plays):
        seats[count + play], actions[count + play] = game.log_seats[play], game.log_cards[play]
    return wide(count + game.plays)


@kernel
def _list_pass(
    spec: Spec, game: GameRecord, phase: int, seats: Integers, actions: Integers, count: int
) -> Any:
    bids = game.first_bids if phase == BID and game.declarer != NOTHING else game.bids
    for place in range(spec.players):
        seat = (first_bidder(spec, game) + place) % spec.players
        if phase == game.phase and seat == game.turn:
            break
        if phase == BID or seat != game.declarer:
            seats[count], actions[count] = seat, spec.first_bid + bids[seat]
            count += 1
    return count
