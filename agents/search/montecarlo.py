"""Rounds that the heuristic plays out on sampled deals: `montecarlo`, and the odds of each bid."""

import itertools
import math
from typing import Any

import numpy as np

from ohhell_agents.hidden.sampler import GRAIN, LIGHT, Sampler, Samplers, draw, redeal, sampler_for
from ohhell_agents.hidden.views import legal_moves, seed_for, views_of
from ohhell_agents.scripted.heuristic_v1 import (
    HeuristicAgent,
    Notes,
    best_bid,
    choose_move,
    new_notes,
    value_bids,
)
from ohhell_env import Rules
from ohhell_env.deals import game_seed
from ohhell_env.engine import Floats, Games, Integers, Spec, Specs, State
from ohhell_env.engine.dealing import has_final_bid, has_hidden_bid, place_bid, rewind
from ohhell_env.engine.moves import apply_move, is_legal, list_legal, round_points
from ohhell_env.engine.rewards import margin
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import BID, OVER, REBID
from ohhell_env.errors import in_range
from ohhell_env.game import Observation
from ohhell_env.jit.kernel import kernel, wide

DEFAULT_DEALS, MAX_DEALS = 160, 1_000_000
ODDS_DEALS = 4000  # which gives each chance to within 1.6 points, 19 times in 20

_DEALS_A_CALL = 64  # Ctrl-C is heard only between calls to a kernel
_PATIENCE = 24  # deals drawn before any one will do, however odd it makes the bids look
_BID_SLACK = 0.07  # a bid that gives up this share of what is at stake is e times less likely
_LENIENCE = 16  # a bid up to this many times less likely than the best always passes


class MonteCarloAgent(HeuristicAgent):
    """Takes the move with the best margin for the round, over `deals` deals that fit its view.

    A move depends on the seed and the observation alone, not on the batch or on earlier calls.
    """

    def __init__(self, rules: Rules, seed: int | None = 0, deals: int = DEFAULT_DEALS) -> None:
        super().__init__(rules)
        self.deals = in_range("montecarlo's number of deals", deals, 1, MAX_DEALS)
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        self._seed = game_seed(seed)

    def choose(self, observations: Floats, masks: Integers) -> Integers:
        views = views_of(self.rules, observations, masks)
        actions = super().choose(observations, masks)
        for row in np.flatnonzero(views["legal_count"] > 1):
            seed = seed_for(observations[row], self._seed)
            actions[row] = self._search(views[row : row + 1], actions[row], seed)
        return actions

    def _search(self, view: Games, favourite: int, seed: int) -> int:
        # The heuristic's own choice goes first, and so wins ties.
        moves = legal_moves(view)
        moves[moves == favourite], moves[0] = moves[0], favourite
        samplers, margins = sampler_for(self.rules, view, seed), np.zeros_like(moves)
        given = spec_of(self.rules), samplers, new_notes(), view.take([0, 0])
        # Half of the moves drop out at each of three stages, so the close ones get the deals.
        stages = [self.deals // part for part in (8, 4, 2) if self.deals // part >= 16]
        for start, end in itertools.pairwise([0, *stages, self.deals]):
            for done in range(start, end, _DEALS_A_CALL):
                margins += _sum_margins.unchecked(*given, moves, min(_DEALS_A_CALL, end - done))
            kept = (-margins).argsort(kind="stable")[: max(3, (len(moves) + 1) // 2)]
            moves, margins = moves[kept], margins[kept]
        return int(moves[0])


@kernel(heavy=True)
def _sum_margins(
    specs: Specs, samplers: Samplers, notes: Notes, games: Games, moves: Integers, deals: int
) -> Integers:
    """Each move's, over the sampler's next deals. `games` are two copies of its view to work in."""
    margins = np.zeros(len(moves), np.int64)
    for _ in range(deals):
        _deal_for_the_bids(specs[0], games[0], games[1], samplers[0], notes[0])
        for slot in range(len(moves)):
            games[1] = games[0]
            margins[slot] += _margin_after(specs[0], games[1], moves[slot], notes[0])
    return margins


@kernel
def _margin_after(spec: Spec, game: State, move: int, notes: Notes) -> Any:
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
    spec: Spec, game: State, scratch: State, sampler: Sampler, notes: Notes
) -> None:
    """Redeals until the hands suit the bids that were made, and asks less after each failure."""
    for attempt in range(1, _PATIENCE + 1):
        redeal(spec, game, sampler, wide(LIGHT))
        rewind(spec, game, scratch)
        scratch.trump = game.trump  # so that only the bids that stand are replayed
        if _bids_are_credible(spec, game, scratch, sampler, notes, (attempt / _PATIENCE) ** 2):
            break
    fill_hidden_bids(spec, game, notes)


@kernel
def _bids_are_credible(
    spec: Spec, game: State, start: State, sampler: Sampler, notes: Notes, doubt: float
) -> bool:
    """Replays the bidding. Each rival's bid passes by chance, less often the worse it looks."""
    for _ in range(spec.players):
        seat = wide(start.turn)
        bid = max(0, game.bids[seat])
        if seat != 0 and has_final_bid(spec, game, seat):
            list_legal(spec, start)
            value_bids(spec, start, notes)
            loss = notes.bid_values[best_bid(spec, start, notes)] - notes.bid_values[bid]
            prize = max(1, np.ptp(spec.points[game.size, bid, : game.size + 1]))
            chance = doubt + math.exp(-loss / (_BID_SLACK * prize))
            if draw(sampler, wide(GRAIN)) >= _LENIENCE * chance * GRAIN:
                return False
        place_bid(spec, start, bid)
    return True


@kernel
def fill_hidden_bids(spec: Spec, game: State, notes: Notes) -> None:
    """Makes each bid that seat 0 cannot see the one that the heuristic would make on that hand."""
    turn = game.turn
    for seat in range(1, spec.players):
        if has_hidden_bid(spec, game, seat):
            game.turn = seat  # with no hook, every seat has the same legal bids
            game.bids[seat] = choose_move(spec, game, notes) - spec.first_bid
            game.turn = turn


@kernel
def play_out(spec: Spec, game: State, notes: Notes) -> None:
    """Finishes the round with the heuristic in every seat."""
    while game.phase != OVER:
        apply_move(spec, game, choose_move(spec, game, notes))


def chances_of_making(rules: Rules, observation: Observation, seed: int = 0) -> dict[int, float]:
    """For each legal bid's action, the share of deals in which the seat then takes that many.

    The deals are drawn to suit the earlier bids. It is empty unless the seat is to bid.
    """
    view = views_of(rules, *HeuristicAgent(rules).checked_single(observation))
    if view["phase"].item() not in (BID, REBID):
        return {}
    samplers, bids = sampler_for(rules, view, game_seed(seed)), legal_moves(view)
    made = _count_made(spec_of(rules), samplers, new_notes(), view.take([0, 0]), bids, ODDS_DEALS)
    return dict(zip(bids.tolist(), (made / ODDS_DEALS).tolist(), strict=True))


@kernel(heavy=True)
def _count_made(
    specs: Specs, samplers: Samplers, notes: Notes, games: Games, bids: Integers, deals: int
) -> Integers:
    spec, game, made = specs[0], games[1], np.zeros(len(bids), np.int64)
    for _ in range(deals):
        _deal_for_the_bids(spec, games[0], game, samplers[0], notes[0])
        for slot in range(len(bids)):
            games[1], bid = games[0], bids[slot]
            while game.phase != OVER:
                # In an auction's second pass too, the seat keeps to this bid if it may.
                keeps = game.turn == 0 and is_legal(game, bid)
                apply_move(spec, game, bid if keeps else wide(choose_move(spec, game, notes[0])))
            made[slot] += game.tricks[0] == bid - spec.first_bid
    return made
