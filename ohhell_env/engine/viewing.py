"""Writes what one seat may know, and turns that back into a view by replaying it.

Most of a step's time goes on writing. So those loops take their numbers from look-up tables, and
their offsets from local variables: the compiler reads a record's field again after each write.

A view is a game record in which the observer is seat 0 and the other hands are unknown, as are
hidden bids, which stay NOTHING. Features, the heuristic and the deal sampler all start from one.
The moves of a round from somewhere else are replayed too, with at most one hand known.
"""

from typing import Any

import numpy as np

from ohhell_env.actions import TRUMPS
from ohhell_env.cards import JOKER_SUIT
from ohhell_env.engine import Floats, Games, Integers, Spec, Specs, State
from ohhell_env.engine.dealing import bids_are_hidden, name_trump, open_round, place_bid
from ohhell_env.engine.moves import apply_move, is_legal, list_legal
from ohhell_env.engine.spec import TURN_UP
from ohhell_env.engine.state import BID, CALL, NOTHING, OVER, PLAY, REBID, SUIT_COUNT, UNNAMED
from ohhell_env.engine.tricks import play_card
from ohhell_env.jit.kernel import kernel, unsigned, wide
from ohhell_env.observation import PHASES, SCORE_SCALE

FITS, TOO_MANY_COPIES, DEALER_HELD_BACK, NO_DEAL = range(4)  # what `replay` finds

_PHASE_COUNT, _TRUMP_COUNT = len(PHASES), len(TRUMPS)
_ONE = np.float32(1)
_BITS = (np.arange(2**SUIT_COUNT)[:, None] >> np.arange(SUIT_COUNT) & 1).astype(np.float32)


@kernel
def write_observation(spec: Spec, game: State, observer: int, out: Floats) -> None:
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
def _write_seats(spec: Spec, game: State, relative: Integers, out: Floats) -> None:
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
def _write_plays(spec: Spec, game: State, observer: int, out: Floats) -> None:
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
def _write_hand(spec: Spec, game: State, seat: int, out: Floats, at_plane: int) -> None:
    hand, has_copies = game.hands[unsigned(seat)], spec.decks > 1
    for slot in range(game.held[unsigned(seat)]):
        place = unsigned(at_plane + hand[slot])
        out[place] = out[place] + _ONE if has_copies else _ONE


@kernel
def write_mask(game: State, observer: int, out: Integers) -> None:
    for action in range(len(out)):
        out[action] = 0
    last = game.legal_count - 1
    if observer == game.turn and last >= 0:
        # The processor can predict the size of a hand, but not how much of it may be played.
        for slot in range(max(last, game.held[unsigned(observer)]) + 1):
            out[unsigned(game.legal[unsigned(min(slot, last))])] = 1


@kernel
def write_states(specs: Specs, games: Games, out: Floats) -> None:
    """For each game, seat 0's observation and then the other seats' hands."""
    spec = specs[0]
    for table in range(len(games)):
        write_observation(spec, games[table], wide(0), out[table])
        for seat in range(1, spec.players):
            at_hand = spec.observation_size + (seat - 1) * spec.kinds
            _write_hand(spec, games[table], seat, out[table], at_hand)


@kernel
def read_views(specs: Specs, observations: Floats, views: Games, may_be_over: bool) -> int:
    """Fills a view for each observation. Returns the first that is impossible, or NOTHING."""
    for row in range(len(observations)):
        if not _read_view(specs[0], observations[row], views[row]) or (
            views[row].phase == OVER and not may_be_over
        ):
            return row
    return NOTHING


@kernel
def dealer_holds_shown(spec: Spec, game: State) -> Any:
    """Whether the shown card was dealt to the dealer, rather than left out of play."""
    return game.shown != NOTHING and game.size * spec.players == spec.cards


@kernel
def count_unseen(spec: Spec, game: State, seat: int, out: Integers) -> None:
    """For each card, the copies that `seat` neither holds nor knows to be out of play."""
    for card in range(spec.kinds):
        out[card] = spec.decks
    for slot in range(game.held[seat]):
        out[game.hands[seat, slot]] -= 1
    for play in range(game.plays):
        out[game.log_cards[play]] -= 1
    if game.shown != NOTHING and not dealer_holds_shown(spec, game):
        out[game.shown] -= 1


@kernel
def dealers_known_card(spec: Spec, game: State) -> Any:
    """The shown card while the dealer is known to hold it, or else NOTHING."""
    if not dealer_holds_shown(spec, game):
        return NOTHING
    for play in range(game.plays):
        if game.log_seats[play] == game.dealer and game.log_cards[play] == game.shown:
            return NOTHING
    return game.shown


@kernel
def _marked(seen: Floats, start: int, length: int) -> int:
    """Which place of a one-hot part is set, or NOTHING."""
    found = NOTHING
    for place in range(length):
        if seen[unsigned(start + place)] > 0.5:
            found = place
    return found


@kernel
def _whole(value: float, limit: int) -> int:
    """The nearest integer if that is from 0 to `limit`, and otherwise (NaN too) NOTHING."""
    return int(value + 0.5) if -0.5 < value < limit + 0.5 else NOTHING


@kernel
def _read_view(spec: Spec, seen: Floats, view: State) -> bool:
    view.round = _whole(seen[spec.at_round] * spec.rounds, spec.rounds - 1)
    view.dealer = _marked(seen, spec.at_dealer, spec.players)
    if view.round == NOTHING or view.dealer == NOTHING:
        return False
    shown = _marked(seen, spec.at_shown, spec.kinds) if spec.turn_up else NOTHING
    if (shown == NOTHING) == (spec.round_trump[view.round] == TURN_UP):
        return False
    open_round(spec, view, shown)
    for seat in range(spec.players):
        view.scores[seat] = round(seen[spec.at_scores + seat] * SCORE_SCALE)
    phase = _marked(seen, spec.at_phase, _PHASE_COUNT)
    turn = _marked(seen, spec.at_turn, spec.players)
    _replay_bids(spec, seen, view, phase, turn)
    while view.phase == PLAY:
        card = _whole(seen[spec.at_log_cards + view.plays] * spec.kinds, spec.kinds) - 1
        if card < 0:
            break
        play_card(spec, view, card)
    is_over = view.phase == OVER and phase == NOTHING
    if not is_over and (view.phase != phase or view.turn != turn):
        return False
    if not _read_hand(spec, seen, view) or not _fits_the_deck(spec, view):
        return False
    view.legal_count = 0
    if view.turn == 0:
        list_legal(spec, view)
    return True


@kernel
def _fits_the_deck(spec: Spec, view: State) -> bool:
    count_unseen(spec, view, wide(0), view.unseen)
    fits = True
    for card in range(spec.kinds):
        fits &= 0 <= view.unseen[card] <= spec.decks  # too many copies can wrap round
    return fits


@kernel
def _replay_bids(spec: Spec, seen: Floats, view: State, phase: int, turn: int) -> None:
    while view.phase != PLAY and (view.phase != phase or view.turn != turn):
        if view.phase == CALL:
            trump = _marked(seen, spec.at_trump, _TRUMP_COUNT)
            if trump == NOTHING:
                return
            name_trump(spec, view, trump)
        elif view.phase in (BID, REBID):
            part = spec.at_first_bids if view.trump == UNNAMED else spec.at_bids
            bid = _marked(seen, unsigned(part + view.turn * (spec.peak + 1)), view.size + 1)
            is_hidden = phase == BID and bids_are_hidden(spec, view) and view.turn != 0
            if (bid == NOTHING) != is_hidden:
                return
            place_bid(spec, view, bid)


@kernel
def _read_hand(spec: Spec, seen: Floats, view: State) -> Any:
    held = 0
    for card in range(spec.kinds):
        if seen[spec.at_hand + card] > 0.5:
            for _ in range(_whole(np.float64(seen[spec.at_hand + card]), spec.decks)):
                if held == view.held[0]:
                    return False
                view.hands[0, held] = card
                held += 1
    return held == view.held[0]


@kernel
def replay(
    specs: Specs, games: Games, start: tuple[int, int, int, int], hand: Integers, actions: Integers
) -> tuple[int, int, int, int]:
    """Opens a round, and makes moves until one is impossible.

    `start` has the observer, who is dealt `hand`, and the dealer, the round and the shown card. Any
    other seat is handed each card as it plays it. Returns how many moves it made, the last seat to
    try, and whether some deal fits them all, or why not, with the card at fault.
    """
    spec, game, seat = specs[0], games[0], wide(NOTHING)
    observer, game.dealer, game.round, shown = start
    open_round(spec, game, shown)
    list_legal(spec, game)
    for slot in range(len(hand)):
        game.hands[observer, slot] = hand[slot]
    for made in range(len(actions)):
        seat, action = wide(game.turn), actions[made]
        if game.phase == PLAY and seat != observer and action < spec.first_bid:
            game.hands[seat, 0] = game.legal[0] = action
            game.legal_count = not game.voids[seat] >> spec.suit[game.trump, action] & 1
        if not is_legal(game, action):
            return made, seat, wide(FITS), wide(NOTHING)
        apply_move(spec, game, action)
    if observer == NOTHING:
        return len(actions), seat, wide(FITS), wide(NOTHING)
    verdict, card = _check_hidden_hands(spec, game, observer)
    return len(actions), seat, wide(verdict), wide(card)


@kernel
def _check_hidden_hands(spec: Spec, game: State, observer: int) -> tuple[int, int]:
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
def _hands_can_be_filled(spec: Spec, game: State, observer: int, known: int) -> Any:
    """Hall's condition: seats that all lack some suits must find their cards in the others."""
    for lacking in range(1, 2**SUIT_COUNT):
        wanted = 0
        for seat in range(spec.players):
            if seat != observer and game.voids[seat] & lacking == lacking:
                wanted += game.held[seat] - (seat == game.dealer and known != NOTHING)
        for card in range(spec.kinds if wanted else 0):
            wanted -= game.unseen[card] * (~lacking >> spec.suit[game.trump, card] & 1)
        if wanted > 0:
            return False
    return True
