"""A round up to its first card: the deal, the bids, the hook and the auction for trump.

A deal follows from the game's seed and the round's number alone.
"""

from typing import Any

import numpy as np

from ohhell_env.engine import Spec, State
from ohhell_env.engine.spec import TURN_UP
from ohhell_env.engine.state import BID, CALL, NOTHING, PLAY, REBID, UNNAMED
from ohhell_env.jit.kernel import kernel, outlined, unsigned, wide


@kernel
def left_of(spec: Spec, seat: int) -> int:
    return seat + 1 if seat + 1 < spec.players else 0


@kernel
def first_bidder(spec: Spec, game: State) -> int:
    """It opens each pass of the bidding, which goes on to the left."""
    return left_of(spec, wide(game.dealer))


@kernel
def place_in_bidding(spec: Spec, game: State, seat: int) -> Any:
    """0 for the first bidder, and so on."""
    return wide(spec.relative_seat[first_bidder(spec, game), seat])


@kernel
def open_bidding(spec: Spec, game: State) -> None:
    game.phase, game.turn, game.bids_left = BID, first_bidder(spec, game), spec.players
    game.declarer = NOTHING
    for seat in range(spec.players):
        game.bids[seat] = game.first_bids[seat] = NOTHING


@kernel
def has_hook(spec: Spec, game: State) -> Any:
    """Whether the hook holds in this round."""
    return spec.hook != 0 and game.size >= spec.hook_from


@kernel
def bids_are_hidden(spec: Spec, game: State) -> Any:
    """Whether a seat knows no bid but its own."""
    return spec.simultaneous != 0 and game.phase == BID


@kernel
def has_hidden_bid(spec: Spec, game: State, seat: int) -> Any:
    """Whether `seat` has made a bid that the other seats do not know yet."""
    return bids_are_hidden(spec, game) and _has_had_its_turn(spec, game, seat)


@kernel
def has_final_bid(spec: Spec, game: State, seat: int) -> Any:
    """Whether `seat` has made the bid that it will play for, and the others know it."""
    if game.phase == PLAY or game.trump == UNNAMED or bids_are_hidden(spec, game):
        return game.phase == PLAY
    return seat == game.declarer or _has_had_its_turn(spec, game, seat)


@kernel
def _has_had_its_turn(spec: Spec, game: State, seat: int) -> Any:
    return place_in_bidding(spec, game, wide(seat)) < place_in_bidding(spec, game, wide(game.turn))


@kernel
def hooked_bid(spec: Spec, game: State) -> Any:
    """The bid that the seat to act may not make. It is negative when every bid is allowed."""
    if game.bids_left > 1 or not has_hook(spec, game) or game.trump == UNNAMED:
        return NOTHING
    others = 0
    for seat in range(spec.players):
        if seat != game.turn:
            others += game.bids[seat]
    return game.size - others


@kernel
def place_bid(spec: Spec, game: State, bid: int) -> None:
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
def name_trump(spec: Spec, game: State, trump: int) -> None:
    game.trump, game.phase, game.bids_left = trump, REBID, spec.players - 1
    _pass_turn_to(spec, game, first_bidder(spec, game))


@kernel
def _pass_turn_to(spec: Spec, game: State, seat: int) -> None:
    bid_stands = game.phase == REBID and seat == game.declarer
    game.turn = left_of(spec, seat) if bid_stands else seat


# Each seed has separate streams of random numbers: one for each round, and these two.
_FIRST_DEALER, _NEXT_GAME = 1000, 1001
_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@kernel
def scramble(seed: Any, counter: int) -> Any:
    """The SplitMix64 generator's output number `counter`, as a uint64."""
    bits = np.uint64(seed) + np.uint64(np.int64(counter + 1)) * _GOLDEN_GAMMA
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def random_below(seed: Any, counter: int, limit: int) -> Any:
    """A number from 0 to `limit - 1`. The bias is below `limit` parts in 2**48."""
    bits = scramble(seed, counter) >> np.uint64(16)
    return np.int64(bits * np.uint64(limit) >> np.uint64(48))


@kernel
def next_seed(seed: Any) -> Any:
    """The seed of the game that follows this one at the same table."""
    return scramble(seed, _NEXT_GAME)


@kernel
def first_dealer(spec: Spec, seed: Any) -> Any:
    return random_below(scramble(seed, _FIRST_DEALER), 0, spec.players)


@kernel
def open_round(spec: Spec, game: State, shown: int) -> None:
    """Sets up all that is public at the start of round `game.round`, dealt by `game.dealer`."""
    game.size = spec.hand_sizes[game.round]
    game.shown = shown
    game.trump = spec.round_trump[game.round]
    if game.trump == TURN_UP:
        game.trump = spec.suit[UNNAMED, shown]  # the joker's own suit stands for no trump
    game.leader = game.dealer if spec.dealer_leads else left_of(spec, wide(game.dealer))
    game.plays = game.trick_start = game.carried = 0
    for seat in range(spec.players):
        game.held[seat] = game.size
        game.tricks[seat] = game.voids[seat] = 0
    open_bidding(spec, game)


@outlined
def deal(spec: Spec, game: State) -> None:
    """Shuffles, deals and opens round `game.round`."""
    stream, size = scramble(game.seed, wide(game.round)), spec.hand_sizes[game.round]
    stock = game.log_cards  # free until the first card is played
    for place in range(spec.cards):
        stock[place] = spec.pack[place]
    dealt = 0
    for seat in range(spec.players):
        for slot in range(size):
            drawn = unsigned(dealt + random_below(stream, dealt, spec.cards - dealt))
            game.hands[seat, slot] = stock[drawn]
            stock[drawn] = stock[dealt]
            dealt += 1
    shown = NOTHING
    if spec.round_trump[game.round] == TURN_UP:
        if dealt < spec.cards:
            shown = stock[dealt + random_below(stream, dealt, spec.cards - dealt)]
        else:
            shown = game.hands[game.dealer, size - 1]
    open_round(spec, game, wide(shown))


@kernel
def rewind(spec: Spec, game: State, out: State) -> None:
    """Sets `out` to the start of the game's round, with every card back in its hand."""
    out.round, out.dealer = game.round, game.dealer
    open_round(spec, out, game.shown)
    for seat in range(spec.players):
        out.held[seat] = game.held[seat]
        for slot in range(game.held[seat]):
            out.hands[seat, slot] = game.hands[seat, slot]
    for play in range(game.plays):
        seat = game.log_seats[play]
        out.hands[seat, out.held[seat]] = game.log_cards[play]
        out.held[seat] += 1
