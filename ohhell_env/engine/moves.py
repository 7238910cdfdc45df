"""The flow of a game: which actions are legal, what one does, and the moves made so far."""

from typing import Any

from ohhell_env.engine import Integers, Spec, State
from ohhell_env.engine.dealing import (
    deal,
    first_bidder,
    first_dealer,
    hooked_bid,
    left_of,
    name_trump,
    place_bid,
)
from ohhell_env.engine.state import BID, CALL, MAX_CARDS, NOTHING, OVER, PLAY, REBID, SUIT_COUNT
from ohhell_env.engine.tricks import binding_duty, play_card, suits_due
from ohhell_env.jit.kernel import kernel, unsigned, wide
from ohhell_env.rules import MAX_PLAYERS

LONGEST_ROUND = 2 * MAX_PLAYERS + MAX_CARDS  # in moves
_EVERY_SUIT = 2**SUIT_COUNT - 1


@kernel
def list_legal(spec: Spec, game: State) -> None:
    """Fills `game.legal` for the seat to act."""
    count = 0
    if game.phase == PLAY:
        count = _list_cards(spec, game)
    elif game.phase == CALL:
        for action in range(spec.first_call, spec.actions):
            game.legal[count] = action
            count += 1
    elif game.phase != OVER:
        hooked = hooked_bid(spec, game)
        for bid in range(game.size + 1):
            game.legal[count] = spec.first_bid + bid
            count += bid != hooked
    game.legal_count = count


@kernel
def _list_cards(spec: Spec, game: State) -> int:
    hand, suits = game.hands[unsigned(game.turn)], spec.suit[unsigned(game.trump)]
    duty, count = binding_duty(spec, game), 0
    allowed = _EVERY_SUIT if duty == NOTHING else suits_due(spec, game, duty)
    for slot in range(game.held[unsigned(game.turn)]):
        # Writing every card and counting only some avoids a branch that cannot be predicted.
        card = game.legal[unsigned(count)] = hand[slot]
        count += allowed >> suits[unsigned(card)] & 1
    return _drop_copies(game, count) if spec.decks > 1 else count


@kernel
def _drop_copies(game: State, count: int) -> int:
    kept = 0
    for slot in range(count):
        card, is_new = game.legal[slot], True
        for earlier in range(kept):
            is_new &= game.legal[earlier] != card
        game.legal[kept] = card
        kept += is_new
    return kept


@kernel
def is_legal(game: State, action: int) -> bool:
    found = False
    for slot in range(game.legal_count):
        found |= game.legal[slot] == action
    return found


@kernel
def round_points(spec: Spec, game: State, seat: int) -> Any:
    """What `seat` scores for a finished round."""
    return spec.points[game.size, game.bids[seat], game.tricks[seat]]


@kernel
def apply_move(spec: Spec, game: State, action: int) -> None:
    """Makes a legal move. A round's last card scores the round and leaves it on the table."""
    if action < spec.first_bid:
        _remove_from_hand(game, action)
        play_card(spec, game, action)
    elif action < spec.first_call:
        place_bid(spec, game, action - spec.first_bid)
    else:
        name_trump(spec, game, wide(spec.calls[action - spec.first_call]))
    if game.phase == OVER:
        for seat in range(spec.players):
            game.scores[seat] += round_points(spec, game, seat)
    list_legal(spec, game)


@kernel
def apply_choice(spec: Spec, game: State, action: int, skip_forced: bool) -> None:
    """Makes a legal move and, if asked, the forced moves that follow it.

    A round opens with a real choice of bids, so forced moves never run on into the next round.
    """
    while True:
        apply_move(spec, game, action)
        if not skip_forced or game.legal_count != 1:
            return
        action = game.legal[0]


@kernel
def _remove_from_hand(game: State, card: int) -> None:
    hand, held = game.hands[unsigned(game.turn)], game.held[unsigned(game.turn)]
    found = 0
    for slot in range(held):  # to the end, since a branch out of it could not be predicted
        if hand[slot] == card:
            found = slot
    hand[found] = hand[unsigned(held - 1)]


@kernel
def start_game(spec: Spec, game: State, seed: Any, first_round: int) -> None:
    game.seed, game.round = seed, first_round
    for seat in range(spec.players):
        game.scores[seat] = 0
    first_deal(spec, game, wide(NOTHING))


@kernel
def first_deal(spec: Spec, game: State, dealer: int) -> None:
    """For a record with its seed, round and scores. `dealer` is round 0's, or else NOTHING."""
    dealer = first_dealer(spec, game.seed) if dealer == NOTHING else dealer
    game.dealer = (dealer + game.round) % spec.players
    start_round(spec, game)


@kernel
def start_round(spec: Spec, game: State) -> None:
    deal(spec, game)
    list_legal(spec, game)


@kernel
def next_round(spec: Spec, game: State) -> None:
    game.round += 1
    game.dealer = left_of(spec, wide(game.dealer))
    start_round(spec, game)


@kernel
def is_last_round(spec: Spec, game: State) -> Any:
    return game.round == spec.rounds - 1


@kernel
def list_moves(spec: Spec, game: State, seats: Integers, actions: Integers) -> int:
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
    spec: Spec, game: State, phase: int, seats: Integers, actions: Integers, count: int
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
