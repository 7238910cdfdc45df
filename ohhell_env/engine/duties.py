"""Which cards a seat may play. Each rule of that kind is a duty to play one of some suits.

A seat must meet the first duty that its hand can. So one list says what is legal, why a card is
not, and what a card proves: its seat held no suit of the duties before the one that it meets.
"""

from typing import Any

from ohhell_env.cards import JOKER_SUIT
from ohhell_env.engine.spec import Spec
from ohhell_env.engine.state import NOTHING, GameRecord
from ohhell_env.engine.tricks import lay_card, led_suit, trump_suit
from ohhell_env.jit.kernel import kernel, unsigned

DUTIES = (
    "you must follow {suit}",
    "you cannot follow suit, so you must play a trump",
    "you may not lead a trump until one has been played",
)
_FOLLOW, _TRUMP, _SPARE_TRUMPS = range(_COUNT := len(DUTIES))
_PLAIN_SUITS = 2**JOKER_SUIT - 1


@kernel
def suits_due(spec: Spec, game: GameRecord, duty: int) -> Any:
    """A bit for each suit that meets a duty of the seat to act. It is 0 if the duty is not on."""
    led = led_suit(spec, game)
    if led == NOTHING:
        spares = duty == _SPARE_TRUMPS and spec.break_trump != 0 and _trump_is_unbroken(spec, game)
        return _PLAIN_SUITS - (1 << game.trump) if spares else 0
    if duty == _FOLLOW:
        return 1 << led
    return (duty == _TRUMP and spec.must_trump != 0) << trump_suit(game)


@kernel
def _trump_is_unbroken(spec: Spec, game: GameRecord) -> Any:
    unbroken = game.trump < JOKER_SUIT  # with no trump suit, there is none to break
    for play in range(game.plays):
        unbroken &= spec.suit[game.trump, game.log_cards[play]] != game.trump
    return unbroken


@kernel
def binding_duty(spec: Spec, game: GameRecord) -> int:
    """The duty that the seat to act must meet, or NOTHING if it may play any card."""
    seat, suits, held = unsigned(game.turn), spec.suit[unsigned(game.trump)], 0
    for slot in range(game.held[seat]):
        held |= 1 << suits[unsigned(game.hands[seat, slot])]
    for duty in range(_COUNT):
        if suits_due(spec, game, duty) & held:
            return duty
    return NOTHING


@kernel
def play_card(spec: Spec, game: GameRecord, card: int) -> None:
    """Lays `card`, and notes the voids that it proves. It reads no hand, so it can replay a log."""
    suit = spec.suit[unsigned(game.trump), unsigned(card)]
    for duty in range(_COUNT):
        due = suits_due(spec, game, duty)
        if due >> suit & 1:
            break
        game.voids[unsigned(game.turn)] |= due
    lay_card(spec, game, card)
