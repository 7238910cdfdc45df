"""Search without peeking: every move is played out by the heuristic on the same sampled deals."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.core.agent import BatchAgent
from ohhell_agents.hidden.sampler import (
    MAX_SAMPLES,
    Sampler,
    draw,
    new_samplers,
    prepare,
    redeal,
)
from ohhell_agents.hidden.views import views_of
from ohhell_agents.scripted.heuristic_v1.agent import best_bid, choose_move, value_bids
from ohhell_agents.scripted.heuristic_v1.chances import Notes, new_notes
from ohhell_agents.search.playouts import fill_hidden_bids, play_out, seed_for
from ohhell_env import OhHellError, Rules
from ohhell_env.deals import game_seed
from ohhell_env.engine.bidding import has_final_bid, place_bid
from ohhell_env.engine.dealing import rewind
from ohhell_env.engine.moves import apply_move, list_legal, round_points
from ohhell_env.engine.rewards import margin
from ohhell_env.engine.spec import Spec, Specs, spec_of
from ohhell_env.engine.state import MAX_MOVES, GameRecord, Games, new_games
from ohhell_env.errors import in_range
from ohhell_env.jit.kernel import kernel, wide

DEFAULT_DEALS = 160

_DEALT, _SCRATCH = range(2)  # the two game records that a search works in
_TOTAL = np.dtype([("move", np.int64), ("margin", np.int64)])  # summed over the deals so far
_DEALS_A_CALL = 64  # Ctrl-C is heard only between calls to a kernel
_STIRRING = 2  # light, since a search needs fair deals but not independent ones
_PATIENCE = 24  # deals drawn before any one will do, however odd it makes the bids look
_BID_SLACK = 0.07  # a bid that gives up this share of its prize is e times less likely
_LENIENCE = 16  # a bid up to this many times less likely than the best always passes
_GRAIN = 2**16  # of a random chance; `draw` has no finer one


class MonteCarloAgent(BatchAgent):
    """Takes the move with the best margin for the round, over `deals` deals that fit its view.

    A move depends on the seed and the observation alone, not on the batch or on earlier calls.
    """

    def __init__(self, rules: Rules, seed: int | None = 0, deals: int = DEFAULT_DEALS) -> None:
        super().__init__(rules)
        self.deals = in_range("montecarlo's number of deals", deals, 1, MAX_SAMPLES)
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        self._seed = game_seed(seed)

    def choose(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8]
    ) -> NDArray[np.int64]:
        specs, views = spec_of(self.rules), views_of(self.rules, observations, masks)
        totals = np.zeros(MAX_MOVES, _TOTAL)
        samplers, notes, games = new_samplers(), new_notes(), new_games(2)
        actions = np.empty(len(views), np.int64)
        for row, observation in enumerate(observations):
            samplers["seed"] = seed_for(observation, self._seed)
            running = _begin(specs, views[row:], samplers, notes, games, totals)
            if not running:
                raise OhHellError(f"no deal fits row {row}, so it cannot have come from a game")
            for done in range(0, self.deals if running > 1 else 0, _DEALS_A_CALL):
                running = _search(specs, done, self.deals, running, samplers, notes, games, totals)
            actions[row] = totals[0]["move"]
        return actions


@kernel
def _begin(
    specs: Specs,
    views: Games,
    samplers: NDArray[Any],
    notes: NDArray[Any],
    games: Games,
    totals: NDArray[Any],
) -> Any:
    """Sets up a search of the first view. Returns its number of moves, or 0 if no deal fits it."""
    spec, view = specs[0], views[0]
    running = wide(view.legal_count)
    if running > 1 and not prepare(spec, view, samplers[0]):
        return 0
    # The heuristic's own choice goes first, and so wins ties.
    favourite = choose_move(spec, view, notes[0])
    for slot in range(running):
        totals[slot].move, totals[slot].margin = view.legal[slot], 0
        if view.legal[slot] == favourite:
            totals[slot].move, totals[0].move = totals[0].move, favourite
    games[_DEALT] = view
    return running


@kernel
def _search(
    specs: Specs,
    done: int,
    deals: int,
    running: int,
    samplers: NDArray[Any],
    notes: NDArray[Any],
    games: Games,
    totals: NDArray[Any],
) -> int:
    """Plays out the next few of `deals` deals, and returns how many moves are still running."""
    spec, sampler = specs[0], samplers[0]
    for deal in range(done + 1, min(done + _DEALS_A_CALL, deals) + 1):
        deal_for_the_bids(spec, games[_DEALT], games[_SCRATCH], sampler, notes[0])
        for slot in range(running):
            games[_SCRATCH] = games[_DEALT]
            totals[slot].margin += _margin_after(spec, games[_SCRATCH], totals[slot].move, notes[0])
        # Half of the moves drop out at each of three stages, so the close ones get the deals.
        if deal >= 16 and deal in (deals // 8, deals // 4, deals // 2):
            _sort(totals, running)
            running = max(min(running, 3), (running + 1) // 2)
        if deal == deals:
            _sort(totals, running)
    return running


@kernel
def _sort(totals: NDArray[Any], count: int) -> None:
    """A stable insertion sort, highest margin first. Numba's own sorts allocate."""
    for end in range(1, count):
        for slot in range(end, 0, -1):
            upper, lower = totals[slot - 1], totals[slot]
            if lower.margin > upper.margin:
                upper.move, lower.move = lower.move, upper.move
                upper.margin, lower.margin = lower.margin, upper.margin


@kernel
def _margin_after(spec: Spec, game: GameRecord, move: int, notes: Notes) -> Any:
    """Seat 0's margin for the round after `move`, times the number of other seats."""
    apply_move(spec, game, move)
    play_out(spec, game, notes)
    total = 0
    for seat in range(spec.players):
        total += round_points(spec, game, seat)
    # Whole numbers, so that equal moves tie exactly.
    own = round_points(spec, game, wide(0))
    return round(margin(wide(own), total, wide(spec.players)) * (spec.players - 1))


@kernel
def deal_for_the_bids(
    spec: Spec, game: GameRecord, scratch: GameRecord, sampler: Sampler, notes: Notes
) -> None:
    """Redeals until the hands suit the bids that were made, and asks less after each failure."""
    for attempt in range(1, _PATIENCE + 1):
        redeal(spec, game, sampler, wide(_STIRRING))
        rewind(spec, game, scratch)
        scratch.trump = game.trump  # so that only the bids that stand are replayed
        if _bids_are_credible(spec, game, scratch, sampler, notes, (attempt / _PATIENCE) ** 2):
            break
    fill_hidden_bids(spec, game, notes)


@kernel
def _bids_are_credible(
    spec: Spec, game: GameRecord, start: GameRecord, sampler: Sampler, notes: Notes, doubt: float
) -> bool:
    """Replays the bidding. Each rival's bid passes by chance, less often the worse it looks."""
    for _ in range(spec.players):
        seat = wide(start.turn)
        bid = max(0, game.bids[seat])
        if seat != 0 and has_final_bid(spec, game, seat):
            list_legal(spec, start)
            value_bids(spec, start, notes)
            loss = notes.bid_values[best_bid(spec, start, notes)] - notes.bid_values[bid]
            chance = doubt + math.exp(-loss / (_BID_SLACK * _prize(spec, game, bid)))
            if draw(sampler, wide(_GRAIN)) >= _LENIENCE * chance * _GRAIN:
                return False
        place_bid(spec, start, bid)
    return True


@kernel
def _prize(spec: Spec, game: GameRecord, bid: int) -> Any:
    """How much the play can change what a bid pays, and at least 1."""
    points = spec.points[game.size, bid]
    highest = lowest = points[0]
    for tricks in range(1, game.size + 1):
        highest, lowest = max(highest, points[tricks]), min(lowest, points[tricks])
    return max(1, highest - lowest)
