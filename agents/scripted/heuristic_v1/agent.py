"""A club player for every rule set. It makes the move that best keeps its bid within reach."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.core.agent import FLOAT32, INT8, BatchAgent, as_array
from ohhell_agents.hidden.views import obey_masks, views_of
from ohhell_agents.scripted.heuristic_v1.certainties import fewest_tricks, most_tricks
from ohhell_agents.scripted.heuristic_v1.chances import (
    FEWEST,
    MOST,
    OFF_LEAD,
    ON_LEAD,
    Notes,
    chance_now,
    chance_of_at_least,
    new_notes,
    rate_hand,
)
from ohhell_env.engine.moves import is_legal
from ohhell_env.engine.spec import Spec, Specs, spec_of
from ohhell_env.engine.state import (
    CALL,
    NOTHING,
    PLAY,
    UNNAMED,
    Floats,
    GameRecord,
    Games,
    Integers,
    new_games,
)
from ohhell_env.engine.viewing import read_views
from ohhell_env.jit.kernel import for_fixed_types, kernel, outlined, wide

_BIRD_IN_HAND = 0.0053  # the extra worth of a wanted trick now, over the hope of one later


class HeuristicAgent(BatchAgent):
    """Counts cards and steers for the tricks that pay best. It makes no random choice."""

    def reseed(self, seed: int) -> None:
        """There is nothing to start afresh."""

    def choose(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8]
    ) -> NDArray[np.int64]:
        seen, allowed = as_array(observations, FLOAT32), as_array(masks, INT8)
        views, actions = new_games(len(masks)), np.empty(len(masks), np.int64)
        if not _choose_moves(spec_of(self.rules), seen, allowed, views, new_notes(), actions):
            views_of(self.rules, seen, allowed)  # raises, and says what is wrong
        return actions


@for_fixed_types
@kernel
def _choose_moves(
    specs: Specs, seen: Floats, masks: Integers, views: Games, notes: NDArray[Any], out: Integers
) -> bool:
    """It reads the views too, since each call into a kernel costs as much as a move."""
    if read_views(specs, seen, views, False) != NOTHING:
        return False
    if obey_masks(specs, views, masks) != NOTHING:
        return False
    for row in range(len(views)):
        out[row] = choose_move(specs[0], views[row], notes[0])
    return True


@outlined
def choose_move(spec: Spec, game: GameRecord, notes: Notes) -> Any:
    """The action for the seat to act. It reads that seat's hand and what is public, no more."""
    if game.legal_count == 1:
        return game.legal[0]
    if game.phase == PLAY:
        return _choose_card(spec, game, notes)
    if game.trump == UNNAMED:
        return _choose_in_auction(spec, game, notes)
    return spec.first_bid + _weigh_bids(spec, game, notes)


@outlined
def value_bids(spec: Spec, game: GameRecord, notes: Notes) -> None:
    """Notes the points to be expected from each bid, under the scoring in force."""
    rate_hand(spec, game, notes)
    lead, exceeds = ON_LEAD if game.turn == game.leader else OFF_LEAD, notes.exceeds
    for aim in range(2):
        for tricks in range(game.size + 1):
            exceeds[aim, tricks] = chance_of_at_least(notes, tricks, lead, aim, wide(NOTHING))
        exceeds[aim, game.size + 1] = 0
    _note_bid_values(spec, game, notes)


@outlined
def _note_bid_values(spec: Spec, game: GameRecord, notes: Notes) -> None:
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
def best_bid(spec: Spec, game: GameRecord, notes: Notes) -> Any:
    """The legal bid that `value_bids` put highest."""
    best = game.legal[0] - spec.first_bid
    for slot in range(1, game.legal_count):
        bid = game.legal[slot] - spec.first_bid
        if notes.bid_values[bid] > notes.bid_values[best]:
            best = bid
    return best


@outlined
def _weigh_bids(spec: Spec, game: GameRecord, notes: Notes) -> Any:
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
def _choose_in_auction(spec: Spec, game: GameRecord, notes: Notes) -> Any:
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
def _choose_card(spec: Spec, game: GameRecord, notes: Notes) -> Any:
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
def _chance_of_exactly(game: GameRecord, notes: Notes, tricks: int, lead: int, played: int) -> Any:
    """That the rest of the hand can take this many tricks, and need take no more."""
    enough = chance_of_at_least(notes, tricks, lead, wide(MOST), played)
    if tricks + 1 >= game.held[game.turn]:
        return enough
    return enough - chance_of_at_least(notes, tricks + 1, lead, wide(FEWEST), played)


@kernel
def _target(spec: Spec, game: GameRecord, bid: int) -> Any:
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
