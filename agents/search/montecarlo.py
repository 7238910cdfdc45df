"""Rounds that the heuristic plays out on sampled deals: `montecarlo`, and the odds of each bid."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.core.agent import BatchAgent
from ohhell_agents.hidden.sampler import MAX_SAMPLES, Sampler, draw, new_samplers, prepare, redeal
from ohhell_agents.hidden.views import seed_for, views_of
from ohhell_agents.scripted.heuristic_v1 import (
    HeuristicAgent,
    Notes,
    best_bid,
    choose_move,
    new_notes,
    value_bids,
)
from ohhell_env import OhHellError, Rules
from ohhell_env.deals import game_seed
from ohhell_env.engine.dealing import has_final_bid, has_hidden_bid, place_bid, rewind
from ohhell_env.engine.moves import apply_move, is_legal, list_legal, round_points
from ohhell_env.engine.rewards import margin
from ohhell_env.engine.spec import Spec, Specs, spec_of
from ohhell_env.engine.state import BID, MAX_MOVES, OVER, REBID, GameRecord, Games, new_games
from ohhell_env.errors import in_range
from ohhell_env.jit.kernel import kernel, wide

DEFAULT_DEALS = 160
ODDS_DEALS = 4000  # which gives each chance to within 1.6 points, 19 times in 20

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


@kernel(heavy=True)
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
        _deal_for_the_bids(spec, games[_DEALT], games[_SCRATCH], sampler, notes[0])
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
def _deal_for_the_bids(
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


@kernel
def fill_hidden_bids(spec: Spec, game: GameRecord, notes: Notes) -> None:
    """Makes each bid that seat 0 cannot see the one that the heuristic would make on that hand."""
    turn = game.turn
    for seat in range(1, spec.players):
        if has_hidden_bid(spec, game, seat):
            game.turn = seat  # with no hook, every seat has the same legal bids
            game.bids[seat] = choose_move(spec, game, notes) - spec.first_bid
            game.turn = turn


@kernel
def play_out(spec: Spec, game: GameRecord, notes: Notes) -> None:
    """Finishes the round with the heuristic in every seat."""
    while game.phase != OVER:
        apply_move(spec, game, choose_move(spec, game, notes))


def chances_of_making(
    rules: Rules, observation: Mapping[str, Any], seed: int | None = 0
) -> dict[int, float]:
    """For each legal bid's action, the share of deals in which the seat then takes that many.

    The deals are drawn to suit the earlier bids. It is empty unless the seat is to bid.
    """
    views = views_of(rules, *HeuristicAgent(rules).checked_single(observation))
    if views["phase"].item() not in (BID, REBID):
        return {}
    actions = views["legal"][0, : views["legal_count"].item()].tolist()
    samplers, made = new_samplers(), np.zeros(len(actions), np.int64)
    samplers["seed"] = game_seed(seed)
    _count_made(spec_of(rules), views, samplers, new_notes(), new_games(2), made)
    return dict(zip(actions, (made / ODDS_DEALS).tolist(), strict=True))


@kernel(heavy=True)
def _count_made(
    specs: Specs,
    views: Games,
    samplers: NDArray[Any],
    notes: NDArray[Any],
    games: Games,
    made: NDArray[np.int64],
) -> None:
    spec, view, dealt, game = specs[0], views[0], games[0], games[1]
    prepare(spec, view, samplers[0])  # before the first card, some deal always fits
    games[0] = view
    for _ in range(ODDS_DEALS):
        _deal_for_the_bids(spec, dealt, game, samplers[0], notes[0])
        for slot in range(len(made)):
            games[1], bid = dealt, wide(view.legal[slot])
            while game.phase != OVER:
                # In an auction's second pass too, the seat keeps to this bid if it may.
                keeps = game.turn == 0 and is_legal(game, bid)
                apply_move(spec, game, bid if keeps else wide(choose_move(spec, game, notes[0])))
            made[slot] += game.tricks[0] == bid - spec.first_bid
