"""Search without peeking: every move is played out by the heuristic on the same sampled deals."""

import hashlib
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.agent import BatchAgent
from ohhell_agents.scripted.chances import Notes, has_final_bid, new_notes
from ohhell_agents.scripted.heuristic import best_bid, choose_move, value_bids
from ohhell_agents.scripted.sampler import (
    MAX_SAMPLES,
    Sampler,
    draw,
    new_samplers,
    prepare,
    redeal,
)
from ohhell_agents.views import views_of
from ohhell_env import OhHellError, Rules
from ohhell_env.engine.bidding import place_bid
from ohhell_env.engine.dealing import open_round
from ohhell_env.engine.kernel import kernel, wide
from ohhell_env.engine.moves import apply_move, list_legal, round_points
from ohhell_env.engine.spec import Spec, Specs, spec_of
from ohhell_env.engine.state import MAX_MOVES, NOTHING, OVER, GameRecord, Games, new_games
from ohhell_env.errors import in_range
from ohhell_env.seeds import game_seed

DEFAULT_DEALS = 160

_DEALT, _SCRATCH = range(2)  # the two game records that a search works in
_TOTAL = np.dtype([("move", np.int64), ("margin", np.int64)])  # summed over the deals so far
_STIRRING = 2  # light, since a search needs fair deals but not independent ones
_PATIENCE = 24  # deals drawn before any one will do, however odd it makes the bids look
_BID_SLACK = 0.07  # a bid that gives up this share of its prize is e times less likely
_GRAIN = 2**20  # of a random chance


class MonteCarloAgent(BatchAgent):
    """Takes the move with the best margin for the round, over `deals` deals that fit its view.

    A move depends on the seed and the observation alone, not on the batch or on earlier calls.
    """

    def __init__(self, rules: Rules, seed: int | None = 0, deals: int = DEFAULT_DEALS) -> None:
        super().__init__(rules)
        self.deals = in_range("montecarlo's number of deals", deals, 1, MAX_SAMPLES)
        self._key = game_seed(seed).to_bytes(8, "little")

    def choose(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8]
    ) -> NDArray[np.int64]:
        specs, views = spec_of(self.rules), views_of(self.rules, observations)
        samplers, notes, games = new_samplers(), new_notes(), new_games(2)
        totals = np.zeros(MAX_MOVES, _TOTAL)
        actions = np.empty(len(views), np.int64)
        # One call a row, so that Ctrl-C is heard during a long batch.
        for row, observation in enumerate(observations):
            digest = hashlib.blake2b(observation.tobytes(), digest_size=8, key=self._key).digest()
            samplers["seed"] = int.from_bytes(digest, "little")
            actions[row] = _search(specs, views[row:], self.deals, samplers, notes, games, totals)
            if actions[row] == NOTHING:
                raise OhHellError(f"no deal fits row {row}, so it cannot have come from a game")
        return actions


@kernel
def _search(
    specs: Specs,
    views: Games,
    deals: int,
    samplers: NDArray[Any],
    notes: NDArray[Any],
    games: Games,
    totals: NDArray[Any],
) -> Any:
    """The best move in the first view, or NOTHING when no deal fits it."""
    spec, view, sampler = specs[0], views[0], samplers[0]
    running = wide(view.legal_count)
    if running == 1:
        return view.legal[0]
    if not prepare(spec, view, sampler):
        return NOTHING
    # The heuristic's own choice goes first, and so wins ties.
    favourite = choose_move(spec, view, notes[0])
    for slot in range(running):
        totals[slot].move, totals[slot].margin = view.legal[slot], 0
        if view.legal[slot] == favourite:
            totals[slot].move, totals[0].move = totals[0].move, favourite
    games[_DEALT] = view
    for deal in range(1, deals + 1):
        _deal_for_the_bids(spec, games[_DEALT], games[_SCRATCH], sampler, notes[0])
        for slot in range(running):
            games[_SCRATCH] = games[_DEALT]
            totals[slot].margin += _play_out(spec, games[_SCRATCH], totals[slot].move, notes[0])
        # Half of the moves drop out at each of three stages, so the close ones get the deals.
        if deal >= 16 and deal in (deals // 8, deals // 4, deals // 2):
            _sort(totals, running)
            running = max(min(running, 3), (running + 1) // 2)
    _sort(totals, running)
    return totals[0].move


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
def _play_out(spec: Spec, game: GameRecord, move: int, notes: Notes) -> Any:
    """Seat 0's margin for the round after `move`, times the number of other seats."""
    apply_move(spec, game, move)
    while game.phase != OVER:
        apply_move(spec, game, choose_move(spec, game, notes))
    margin = spec.players * round_points(spec, game, wide(0))
    for seat in range(spec.players):
        margin -= round_points(spec, game, seat)
    return margin


@kernel
def _deal_for_the_bids(
    spec: Spec, game: GameRecord, scratch: GameRecord, sampler: Sampler, notes: Notes
) -> None:
    """Redeals until the hands suit the bids that were made, and asks less after each failure."""
    for attempt in range(1, _PATIENCE + 1):
        redeal(spec, game, sampler, wide(_STIRRING))
        _rewind(spec, game, scratch)
        if _bids_are_credible(spec, game, scratch, sampler, notes, (attempt / _PATIENCE) ** 2):
            return


@kernel
def _rewind(spec: Spec, game: GameRecord, out: GameRecord) -> None:
    """Sets `out` to the start of the game's round, but with its trump settled."""
    out.round, out.dealer = game.round, game.dealer
    open_round(spec, out, game.shown)
    out.trump = game.trump
    for seat in range(spec.players):
        out.held[seat] = game.held[seat]
        for slot in range(game.held[seat]):
            out.hands[seat, slot] = game.hands[seat, slot]
    for play in range(game.plays):
        seat = game.log_seats[play]
        out.hands[seat, out.held[seat]] = game.log_cards[play]
        out.held[seat] += 1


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
            if draw(sampler, wide(_GRAIN)) >= chance * _GRAIN:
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
