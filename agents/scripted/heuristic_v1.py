"""The frozen player `heuristic-v1`, which makes the move that best keeps its bid within reach.

Each card gets two chances of taking a trick: one if its holder tries to win with it, and one if
the holder tries not to. Their sums are the most and the fewest tricks that the hand can be steered
to. Every kernel here is for the seat to act, and reads no other hand.

The constants were fitted to win in self-play, over a mix of rule sets from 2 to 12 players. So they
are weights that play well together, and not measured frequencies.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ohhell_agents.core.agent import BatchAgent
from ohhell_agents.hidden.views import views_of
from ohhell_env.engine import Floats, Games, Integers, Spec, Specs, State
from ohhell_env.engine.dealing import has_final_bid, left_of
from ohhell_env.engine.moves import is_legal
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import (
    CALL,
    INVERSION,
    MAX_KINDS,
    MAX_MOVES,
    NOTHING,
    PLAY,
    SUIT_COUNT,
    UNNAMED,
)
from ohhell_env.engine.tricks import led_suit, takes_lead, trump_suit
from ohhell_env.engine.viewing import count_unseen
from ohhell_env.jit.kernel import kernel, outlined, wide

MOST, FEWEST = range(2)  # what the holder aims for
OFF_LEAD, ON_LEAD = range(2)  # whether the holder leads to the next trick

# A player's working notes, which its kernels pass to each other.
NOTES = np.dtype(
    [
        ("density", np.float64),  # `_none_of(k * density)`: that a seat has none of k unseen cards
        ("chances", np.float64, (MAX_KINDS, 2, 2)),  # [card, lead, aim], for the cards held
        ("mean", np.float64, (2, 2)),  # [lead, aim]: of the whole hand's tricks
        ("variance", np.float64, (2, 2)),
        ("spread", np.float64),
        ("exceeds", np.float64, (2, MAX_MOVES + 1)),  # [aim, n]: of n tricks or more
        ("bid_values", np.float64, MAX_MOVES),
        ("in_suit", np.int64, SUIT_COUNT),  # unseen cards
        ("before", np.int16, MAX_KINDS),  # unseen cards of the suit that the pack lists earlier
        ("unseen", np.int8, MAX_KINDS),
    ],
    align=True,
)

Notes: TypeAlias = Any  # one NOTES record, or an array of one, which is how Python passes it
_Place: TypeAlias = tuple[int, int, float, int]  # what a card's four kinds of cover amount to


class _Weights(NamedTuple):
    """How one kind of card fares under one aim."""

    threat: float  # of each stronger card in play, which is lessened by the next four:
    below: float  # each weaker card of the suit in the hand
    above: float  # each stronger one
    rounds: float  # each time that the suit can go round
    spare: float  # each card of another suit in the hand
    ruff: float  # of each seat that may trump it
    escape: float  # of each weaker card that could be played instead
    hunger: float  # how much the other seats' bids matter


_TRUMP_MOST = _Weights(1.5, 7.1, 2.1, 0.74, 0.5, 0.0, 0.0, 0.88)
_TRUMP_FEWEST = _Weights(1.7, 0.036, 1.6, 1.8, 0.0, 0.0, 0.0, 0.84)
_SIDE_MOST = _Weights(6.0, 0.057, 0.0, 0.081, 1.4, 1.2, 0.0, 0.69)
_SIDE_FEWEST = _Weights(0.65, 0.21, 0.0, 0.022, 0.028, 1.1, 1.0, 0.84)
_FOLLOWING = 1.6  # how fast the risk of a ruff falls with the length of the suit
_SHORTENING = 2.1  # how much each earlier round of a suit adds to the risk of a ruff
_LED_AT_ONCE = 0.23  # the chance that another seat leads a given side suit
_LED_LATER = 0.087  # how fast that grows with the tricks left, when the card should win
_CAUGHT_LATER = 0.26  # and when it should not
_TWIN = 0.4  # how much of a stronger card a copy is, when copies cancel
_BID_SPREAD = 2.0  # these two scale the variance of a hand's tricks
_PLAY_SPREAD = 6.5
_DOUBT = 0.0023  # added to that variance, so that even a certain hand prefers a margin of safety
_OVERTAKES = 0.95  # the danger from a later seat that wants tricks and is free to play higher
_OVERTAKES_ANYWAY = 0.75  # and from one that has its bid
_RUFFS = 0.087  # the same two, for a seat that could trump
_RUFFS_ANYWAY = 0.042


def new_notes() -> Notes:
    return np.zeros(1, NOTES)


@outlined
def rate_hand(spec: Spec, game: State, notes: Notes) -> None:
    """Counts the cards, and notes each held card's chances in the tricks after the open one."""
    _count_cards(spec, game, notes)
    seat, rivals, trump = game.turn, spec.players - 1, trump_suit(game)
    held, hunger = game.held[seat], _hunger(spec, game)
    in_play = notes.density * rivals
    ruffers = rivals * (1 - _none_of(notes.in_suit[trump] * notes.density))
    later = held - 1 - (game.phase == PLAY)  # the tricks that come after the next
    led = 1 - (1 - _LED_AT_ONCE) * _none_of(_LED_LATER * later)
    caught = 1 - (1 - _LED_AT_ONCE) * _none_of(_CAUGHT_LATER * later)
    for lead in range(2):
        for aim in range(2):
            notes.mean[lead, aim] = notes.variance[lead, aim] = 0
    notes.spread = _PLAY_SPREAD if game.phase == PLAY else _BID_SPREAD
    for slot in range(held):
        card = wide(game.hands[seat, slot])
        suit = spec.suit[game.trump, card]
        below, above = _suit_mates(spec, game, card)
        rounds = notes.in_suit[suit] * notes.density
        threats = _stronger(spec, game, notes, card) * in_play
        place = (below, above, rounds, held - 1 - below - above)
        if suit == trump:
            most = _chance(_TRUMP_MOST, threats, 0.0, place, hunger)
            fewest = min(most, _chance(_TRUMP_FEWEST, threats, 0.0, place, hunger))
            _note(notes, card, OFF_LEAD, most, fewest)
            _note(notes, card, ON_LEAD, most, fewest)
        else:
            ruffs = ruffers * _none_of(_FOLLOWING * rounds / (1 + _SHORTENING * above))
            most = _chance(_SIDE_MOST, threats, ruffs, place, hunger)
            fewest = min(most, _chance(_SIDE_FEWEST, threats, ruffs, place, hunger))
            _note(notes, card, OFF_LEAD, most * led, fewest * caught)
            _note(notes, card, ON_LEAD, most, fewest)


@kernel
def chance_of_at_least(notes: Notes, tricks: int, lead: int, aim: int, without: int) -> Any:
    """Of `tricks` or more from a rated hand, less the card `without` unless that is NOTHING."""
    if tricks <= 0:
        return 1.0
    gone = 0.0 if without == NOTHING else notes.chances[without, lead, aim]
    excess = notes.mean[lead, aim] - gone - tricks + 0.5
    variance = notes.variance[lead, aim] - gone * (1 - gone)
    # A cheap S-curve, which is exact for one card when `spread` is 1.
    return 0.5 + 0.5 * excess / math.sqrt(excess * excess + notes.spread * variance + _DOUBT)


@kernel
def chance_now(spec: Spec, game: State, notes: Notes, card: int) -> Any:
    """That `card` takes the open trick, for a rated hand."""
    if not takes_lead(spec, game, card):
        return 0.0
    suit, trump = spec.suit[game.trump, card], trump_suit(game)
    led = suit if game.plays == game.trick_start else led_suit(spec, game)
    stronger = _stronger(spec, game, notes, card)
    is_void = _none_of(notes.in_suit[led] * notes.density)
    can_beat = must_beat = can_ruff = 0.0
    if suit == led:
        can_beat = 1 - _none_of(stronger * notes.density)
        must_beat = can_beat * _none_of((notes.in_suit[led] - stronger) * notes.density)
    if led != trump:
        trumps = stronger if suit == trump else notes.in_suit[trump]
        can_ruff = 1 - _none_of(trumps * notes.density)
    chance, seat = 1.0, left_of(spec, wide(game.turn))
    while seat != game.leader:
        wants_tricks = game.bids[seat] != game.tricks[seat]
        ruffs = can_ruff * (_RUFFS if wants_tricks else _RUFFS_ANYWAY)
        if spec.must_trump:
            ruffs = can_ruff
        if game.voids[seat] >> trump & 1:
            ruffs = 0.0
        if game.voids[seat] >> led & 1:
            chance *= 1 - ruffs
        else:
            overtakes = (can_beat - must_beat) * (_OVERTAKES if wants_tricks else _OVERTAKES_ANYWAY)
            chance *= 1 - must_beat - overtakes - is_void * ruffs
        seat = left_of(spec, seat)
    return chance


@kernel
def _none_of(expected: float) -> float:
    """The chance of no event where this many are expected: close to exp(-expected), and cheaper."""
    return max(0.0, 1 - expected / 8) ** 8


@kernel
def _count_cards(spec: Spec, game: State, notes: Notes) -> None:
    count_unseen(spec, game, wide(game.turn), notes.unseen)
    for suit in range(SUIT_COUNT):
        notes.in_suit[suit] = 0
    suits, hidden = spec.suit[game.trump], 0
    for card in range(spec.kinds):
        index = np.uint8(suits[card])  # unsigned, to skip the test for a negative index
        notes.before[card] = notes.in_suit[index]
        notes.in_suit[index] += notes.unseen[card]
        hidden += notes.unseen[card]
    share = game.held[game.turn] / hidden
    notes.density = share * (1 + share)


@kernel
def unseen_around(spec: Spec, game: State, notes: Notes, card: int) -> tuple[int, int, int]:
    """The unseen cards of a card's suit that are weaker, the same and stronger."""
    before, copies = wide(notes.before[card]), wide(notes.unseen[card])
    after = notes.in_suit[spec.suit[game.trump, card]] - before - copies
    return (after, copies, before) if game.trump == INVERSION else (before, copies, after)


@kernel
def _stronger(spec: Spec, game: State, notes: Notes, card: int) -> Any:
    """How many unseen cards of its own suit could keep `card` from winning."""
    _, copies, stronger = unseen_around(spec, game, notes, card)
    return stronger + _TWIN * copies * spec.cancel


@kernel
def _suit_mates(spec: Spec, game: State, card: int) -> tuple[int, int]:
    """How many weaker and how many stronger cards of the same suit the hand holds."""
    suits, ranks, hand = spec.suit[game.trump], spec.rank[game.trump], game.hands[game.turn]
    suit, rank, below, above = suits[card], ranks[card], 0, 0
    for slot in range(game.held[game.turn]):
        other = np.uint8(hand[slot])
        below += (suits[other] == suit) & (ranks[other] < rank)
        above += (suits[other] == suit) & (ranks[other] > rank)
    return below, above


@kernel
def _hunger(spec: Spec, game: State) -> Any:
    """The tricks that the other seats still want, as a multiple of their fair share."""
    fair, wanted = game.held[game.turn] / spec.players, 0.0
    for seat in range(spec.players):
        if seat != game.turn:
            need = max(0, game.bids[seat] - game.tricks[seat])
            wanted += need if has_final_bid(spec, game, seat) else fair
    return wanted / (fair * (spec.players - 1))


@kernel
def _chance(weights: _Weights, threats: float, ruffs: float, place: _Place, hunger: float) -> float:
    below, above, rounds, spare = place
    cover = weights.below * below + weights.above * above
    cover += weights.rounds * rounds + weights.spare * spare
    dangers = weights.threat * threats / (1 + cover) + weights.ruff * ruffs
    return _none_of(dangers * (1 + weights.hunger * (hunger - 1)) + weights.escape * below)


@kernel
def _note(notes: Notes, card: int, lead: int, most: float, fewest: float) -> None:
    for aim, chance in ((MOST, most), (FEWEST, fewest)):
        notes.chances[card, lead, aim] = chance
        notes.mean[lead, aim] += chance
        notes.variance[lead, aim] += chance * (1 - chance)


@kernel
def fewest_tricks(spec: Spec, game: State, notes: Notes) -> Any:
    """For the rated hand of the seat that is bidding."""
    hand, trump = game.hands[game.turn], trump_suit(game)
    suits, ranks = spec.suit[game.trump], spec.rank[game.trump]
    fewest, stopped_suits, all_win_if_led, all_win = 0, 0, True, True
    for slot in range(game.size):
        card = wide(hand[slot])
        _, copies, threats = unseen_around(spec, game, notes, card)
        if suits[card] == trump:
            # Each unseen trump can beat only one of those that are at least as high as this.
            as_high = 0
            for other in hand[: game.size]:
                as_high += suits[other] == trump and ranks[other] >= ranks[card]
            fewest = max(fewest, as_high - threats - copies)
        else:
            threats += notes.in_suit[trump]
        all_win_if_led &= threats + copies * spec.cancel == 0
        all_win &= threats + copies == 0
        stopped_suits |= (threats + copies == 0) << suits[card]
    # With a winner in every suit that can be led, there is no discarding the first of them.
    stops_all = True
    for suit in range(SUIT_COUNT):
        stops_all &= notes.in_suit[suit] == 0 or stopped_suits >> suit & 1 == 1
    if (all_win_if_led and game.turn == game.leader) or (all_win and stops_all):
        return wide(game.size)
    return max(fewest, wide(stops_all))


@kernel
def most_tricks(spec: Spec, game: State, notes: Notes) -> Any:
    """For the rated hand of the seat that is bidding."""
    if spec.cancel:  # any card may be the one left standing
        return wide(game.size)
    trump, rivals = trump_suit(game), spec.players - 1
    can_get_lead, top_trumps = game.turn == game.leader, notes.in_suit[trump]
    for card in game.hands[game.turn, : game.size]:
        weaker, _, stronger = unseen_around(spec, game, notes, wide(card))
        can_get_lead |= weaker > 0 or spec.suit[game.trump, card] == trump
        if spec.suit[game.trump, card] == trump:
            top_trumps = min(top_trumps, stronger)
    # The top trumps that the stock has no room for are dealt, and fall at best all together.
    stock = -rivals * game.size
    for suit in range(SUIT_COUNT):
        stock += notes.in_suit[suit]
    return (game.size - (max(0, top_trumps - stock) + rivals - 1) // rivals) * can_get_lead


_BIRD_IN_HAND = 0.0053  # the extra worth of a wanted trick now, over the hope of one later


class HeuristicAgent(BatchAgent):
    """Counts cards and steers for the tricks that pay best. It makes no random choice."""

    def reseed(self, seed: int) -> None:
        """There is nothing to start afresh."""

    def choose(self, observations: Floats, masks: Integers) -> Integers:
        views, actions = views_of(self.rules, observations, masks), np.empty(len(masks), np.int64)
        _choose_moves.unchecked(spec_of(self.rules), views, actions)
        return actions


@kernel
def _choose_moves(specs: Specs, views: Games, out: Integers) -> None:
    notes = np.empty(1, NOTES)  # the loop keeps it alive, which its record alone would not
    for row in range(len(views)):
        out[row] = choose_move(specs[0], views[row], notes[0])


@outlined
def choose_move(spec: Spec, game: State, notes: Notes) -> Any:
    """The action for the seat to act. It reads that seat's hand and what is public, no more."""
    if game.legal_count == 1:
        return game.legal[0]
    if game.phase == PLAY:
        return _choose_card(spec, game, notes)
    if game.trump == UNNAMED:
        return _choose_in_auction(spec, game, notes)
    return spec.first_bid + _weigh_bids(spec, game, notes)


@outlined
def value_bids(spec: Spec, game: State, notes: Notes) -> None:
    """Notes the points to be expected from each bid, under the scoring in force."""
    rate_hand(spec, game, notes)
    lead, exceeds = ON_LEAD if game.turn == game.leader else OFF_LEAD, notes.exceeds
    for aim in range(2):
        for tricks in range(game.size + 1):
            exceeds[aim, tricks] = chance_of_at_least(notes, tricks, lead, aim, wide(NOTHING))
        exceeds[aim, game.size + 1] = 0
    _note_bid_values(spec, game, notes)


@outlined
def _note_bid_values(spec: Spec, game: State, notes: Notes) -> None:
    exceeds = notes.exceeds
    for bid in range(game.size + 1):
        points, target = spec.points[game.size, bid], _target(spec, game, bid)
        value = points[target] * (exceeds[MOST, target] - exceeds[FEWEST, target + 1])
        for tricks in range(game.size + 1):
            if tricks != target:
                aim = MOST if tricks < target else FEWEST
                value += points[tricks] * (exceeds[aim, tricks] - exceeds[aim, tricks + 1])
        notes.bid_values[bid] = value


@kernel
def best_bid(spec: Spec, game: State, notes: Notes) -> Any:
    """The legal bid that `value_bids` put highest."""
    best = game.legal[0] - spec.first_bid
    for slot in range(1, game.legal_count):
        bid = game.legal[slot] - spec.first_bid
        if notes.bid_values[bid] > notes.bid_values[best]:
            best = bid
    return best


@outlined
def _weigh_bids(spec: Spec, game: State, notes: Notes) -> Any:
    """Values the bids, and returns the best, or the one that stands for a seat naming trump."""
    value_bids(spec, game, notes)
    bid = game.bids[game.turn] if game.phase == CALL else best_bid(spec, game, notes)
    fewest, most = fewest_tricks(spec, game, notes), most_tricks(spec, game, notes)
    if fewest <= bid <= most:
        return bid
    # The estimates give everything some chance. Where that has misled them, certainty overrules.
    exceeds = notes.exceeds
    for tricks in range(game.size + 1):
        exceeds[FEWEST, tricks] = min(exceeds[FEWEST, tricks], exceeds[MOST, tricks])
        if not fewest < tricks <= most:
            exceeds[FEWEST, tricks] = exceeds[MOST, tricks] = tricks <= fewest
    _note_bid_values(spec, game, notes)
    return bid if game.phase == CALL else best_bid(spec, game, notes)


@kernel
def _choose_in_auction(spec: Spec, game: State, notes: Notes) -> Any:
    """Bids for the best trump, since only a winning bid stands; or names the best for that bid."""
    best, best_value = NOTHING, -math.inf
    for call in range(spec.first_call, spec.actions):
        if game.phase == CALL and not is_legal(game, call):
            continue
        game.trump = spec.calls[call - spec.first_call]
        bid = _weigh_bids(spec, game, notes)
        if notes.bid_values[bid] > best_value:
            best = call if game.phase == CALL else spec.first_bid + bid
            best_value = notes.bid_values[bid]
    game.trump = UNNAMED
    return best


@kernel
def _choose_card(spec: Spec, game: State, notes: Notes) -> Any:
    rate_hand(spec, game, notes)
    need = _target(spec, game, wide(game.bids[game.turn])) - game.tricks[game.turn]
    at_stake = 1 + game.carried
    best, best_value = NOTHING, -math.inf
    for slot in range(game.legal_count):
        card = wide(game.legal[slot])
        wins = chance_now(spec, game, notes, card)
        value = (1 - wins) * _chance_of_exactly(game, notes, need, wide(OFF_LEAD), card)
        if wins > 0 and need >= at_stake:
            after_winning = _chance_of_exactly(game, notes, need - at_stake, wide(ON_LEAD), card)
            value += wins * (after_winning + _BIRD_IN_HAND)
        if value > best_value or (value == best_value and card < best):  # `legal` has no order
            best, best_value = card, value
    return best


@kernel
def _chance_of_exactly(game: State, notes: Notes, tricks: int, lead: int, played: int) -> Any:
    """That the rest of the hand can take this many tricks, and need take no more."""
    enough = chance_of_at_least(notes, tricks, lead, wide(MOST), played)
    if tricks + 1 >= game.held[game.turn]:
        return enough
    return enough - chance_of_at_least(notes, tricks + 1, lead, wide(FEWEST), played)


@kernel
def _target(spec: Spec, game: State, bid: int) -> Any:
    """The best-paid number of tricks still within reach.

    Among equals it is the farthest from the bid: a seat that has missed upsets the others most
    by missing widely.
    """
    points, taken = spec.points[game.size, bid], game.tricks[game.turn]
    best = wide(taken)
    for tricks in range(taken + 1, taken + game.carried + game.held[game.turn] + 1):
        farther = abs(tricks - bid) > abs(best - bid)
        if points[tricks] > points[best] or (points[tricks] == points[best] and farther):
            best = tricks
    return best
