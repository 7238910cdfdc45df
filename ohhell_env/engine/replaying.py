"""Plays through a round from somewhere else, in which at most one hand is known."""

from typing import Any

from ohhell_env.engine.moves import apply_move, is_legal
from ohhell_env.engine.spec import Spec, Specs
from ohhell_env.engine.state import NOTHING, PLAY, SUIT_COUNT, GameRecord, Games, Integers
from ohhell_env.engine.viewing import count_unseen, dealers_known_card
from ohhell_env.jit.kernel import kernel, wide

FITS, TOO_MANY_COPIES, DEALER_HELD_BACK, NO_DEAL = range(4)


@kernel
def replay(specs: Specs, games: Games, observer: int, actions: Integers) -> tuple[int, int]:
    """Makes moves until one is impossible. Returns how many it made, and the last seat to try.

    A seat whose hand is unknown is handed each card as it plays it.
    """
    spec, game, seat = specs[0], games[0], wide(NOTHING)
    for made in range(len(actions)):
        seat, action = wide(game.turn), actions[made]
        if game.phase == PLAY and seat != observer and action < spec.first_bid:
            game.hands[seat, 0] = game.legal[0] = action
            game.legal_count = not game.voids[seat] >> spec.suit[game.trump, action] & 1
        if not is_legal(game, action):
            return made, seat
        apply_move(spec, game, action)
    return len(actions), seat


@kernel
def check_hidden_hands(specs: Specs, games: Games, observer: int) -> tuple[int, int]:
    """Whether some deal fits all that `observer` has seen, or why not, with the card at fault."""
    spec, game = specs[0], games[0]
    count_unseen(spec, game, observer, game.unseen)
    known = wide(dealers_known_card(spec, game))
    if known != NOTHING and game.dealer != observer:
        game.unseen[known] -= 1
    for card in range(spec.kinds):
        if not 0 <= game.unseen[card] <= spec.decks:  # too many copies can wrap round
            return TOO_MANY_COPIES, card
    if known != NOTHING and game.dealer != observer:
        is_void = game.voids[game.dealer] >> spec.suit[game.trump, known] & 1
        if is_void or game.held[game.dealer] == 0:
            return DEALER_HELD_BACK, known
    return FITS if _hands_can_be_filled(spec, game, observer, known) else NO_DEAL, known


@kernel
def _hands_can_be_filled(spec: Spec, game: GameRecord, observer: int, known: int) -> Any:
    """Hall's condition: seats that all lack some suits must find their cards in the others."""
    for lacking in range(1, 2**SUIT_COUNT):
        spare = 0
        for card in range(spec.kinds):
            spare += game.unseen[card] * (~lacking >> spec.suit[game.trump, card] & 1)
        for seat in range(spec.players):
            if seat != observer and game.voids[seat] & lacking == lacking:
                spare -= game.held[seat] - (seat == game.dealer and known != NOTHING)
        if spare < 0:
            return False
    return True
