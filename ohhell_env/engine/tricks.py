"""Tricks: which cards a seat may play, which card is best, and who takes the trick.

Each rule on what may be played is a duty to play one of some suits, and a seat must meet the first
that its hand can. So one list says what is legal, why a card is not, and what a card proves: its
seat held no suit of the duties before the one that it meets.
"""

from typing import Any

from ohhell_env.cards import JOKER_SUIT
from ohhell_env.engine import Spec, State
from ohhell_env.engine.dealing import left_of
from ohhell_env.engine.state import NOTHING, OVER
from ohhell_env.jit.kernel import kernel, unsigned, wide

_FOLLOWS, _TRUMPS = 32, 64  # each above every rank


@kernel
def trump_suit(game: State) -> Any:
    """With no trump suit, the joker's own suit counts as trump."""
    return min(game.trump, JOKER_SUIT)


@kernel
def led_suit(spec: Spec, game: State) -> Any:
    """The suit to follow, or NOTHING for the seat that leads."""
    if game.plays == game.trick_start:
        return NOTHING
    lead = game.log_cards[unsigned(game.trick_start)]
    return wide(spec.suit[unsigned(game.trump), unsigned(lead)])


@kernel
def strength(spec: Spec, game: State, card: int, led: int) -> Any:
    """Of two cards in a trick, the stronger wins. A card that cannot win has strength 0."""
    place = unsigned(game.trump), unsigned(card)
    suit, rank = spec.suit[place], spec.rank[place]
    if suit == trump_suit(game):
        return _TRUMPS + rank
    return _FOLLOWS + rank if suit == led else 0


@kernel
def winning_play(spec: Spec, game: State, start: int, end: int) -> int:
    """The best of the log's plays `start` to `end - 1`, or NOTHING when none can win."""
    led = spec.suit[game.trump, game.log_cards[start]] if start < end else NOTHING
    best, best_strength = NOTHING, 0
    for play in range(start, end):
        card = wide(game.log_cards[unsigned(play)])
        power = strength(spec, game, card, led)
        if spec.cancel:
            for other in range(start, end):
                if other != play and game.log_cards[other] == card:
                    power = 0
        if power > best_strength:
            best, best_strength = play, power
    return best


@kernel
def takes_lead(spec: Spec, game: State, card: int) -> Any:
    """Whether `card`, played now, would be the best of the trick so far."""
    game.log_cards[game.plays] = card  # past the log's end, so the game is unchanged
    return winning_play(spec, game, wide(game.trick_start), game.plays + 1) == game.plays


@kernel
def lay_card(spec: Spec, game: State, card: int) -> None:
    """Adds the card of the seat to act to the trick, and settles a full one."""
    seat, play = unsigned(game.turn), unsigned(game.plays)
    game.log_cards[play], game.log_seats[play] = card, seat
    game.plays += 1
    game.held[seat] -= 1
    game.turn = left_of(spec, wide(seat))
    if game.turn == game.leader:
        _settle_trick(spec, game)


@kernel
def _settle_trick(spec: Spec, game: State) -> None:
    best = winning_play(spec, game, wide(game.trick_start), wide(game.plays))
    tricks_left = game.held[game.leader]
    winner = NOTHING
    if best != NOTHING:
        winner = game.log_seats[best]
    elif tricks_left == 0:
        winner = game.leader
    game.winners[game.size - tricks_left - 1] = winner
    game.trick_start = game.plays
    game.carried += 1
    if winner != NOTHING:
        game.tricks[winner] += game.carried
        game.carried = 0
        game.turn = game.leader = winner
    if tricks_left == 0:
        game.phase = OVER


DUTIES = (
    "you must follow {suit}",
    "you cannot follow suit, so you must play a trump",
    "you may not lead a trump until one has been played",
)
_FOLLOW, _TRUMP, _SPARE_TRUMPS = range(_COUNT := len(DUTIES))
_PLAIN_SUITS = 2**JOKER_SUIT - 1


@kernel
def suits_due(spec: Spec, game: State, duty: int) -> Any:
    """A bit for each suit that meets a duty of the seat to act. It is 0 if the duty is not on."""
    led = led_suit(spec, game)
    if led == NOTHING:
        spares = duty == _SPARE_TRUMPS and spec.break_trump != 0 and _trump_is_unbroken(spec, game)
        return _PLAIN_SUITS - (1 << game.trump) if spares else 0
    if duty == _FOLLOW:
        return 1 << led
    return (duty == _TRUMP and spec.must_trump != 0) << trump_suit(game)


@kernel
def _trump_is_unbroken(spec: Spec, game: State) -> Any:
    unbroken = game.trump < JOKER_SUIT  # with no trump suit, there is none to break
    for play in range(game.plays):
        unbroken &= spec.suit[game.trump, game.log_cards[play]] != game.trump
    return unbroken


@kernel
def binding_duty(spec: Spec, game: State) -> int:
    """The duty that the seat to act must meet, or NOTHING if it may play any card."""
    seat, suits, held = unsigned(game.turn), spec.suit[unsigned(game.trump)], 0
    for slot in range(game.held[seat]):
        held |= 1 << suits[unsigned(game.hands[seat, slot])]
    for duty in range(_COUNT):
        if suits_due(spec, game, duty) & held:
            return duty
    return NOTHING


@kernel
def play_card(spec: Spec, game: State, card: int) -> None:
    """Lays `card`, and notes the voids that it proves. It reads no hand, so it can replay a log."""
    suit = spec.suit[unsigned(game.trump), unsigned(card)]
    for duty in range(_COUNT):
        due = suits_due(spec, game, duty)
        if due >> suit & 1:
            break
        game.voids[unsigned(game.turn)] |= due
    lay_card(spec, game, card)
