"""Samples the hidden hands in proportion to how well they explain the moves that were seen.

A seat's moves depend on its own hand alone. So each hand in a pool of uniform deals is weighted by
itself, and the likely hands of different deals are then put together where no card clashes.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.hidden.rollouts import RolloutAgent
from ohhell_agents.hidden.sampler import Sampler, draw, new_samplers, prepare, redeal
from ohhell_env import OhHellError
from ohhell_env.engine.dealing import bids_are_hidden, rewind
from ohhell_env.engine.moves import LONGEST_ROUND, apply_move, list_legal, list_moves
from ohhell_env.engine.spec import Specs, spec_of
from ohhell_env.engine.state import (
    MAX_KINDS,
    Floats,
    GameRecord,
    Games,
    Integers,
    new_games,
)
from ohhell_env.engine.viewing import count_unseen, write_mask, write_observation
from ohhell_env.jit.kernel import kernel, wide

_POOL, THOROUGH_POOL = 3, 6  # uniform deals for each deal that is wanted
_WIDER = 3  # further pools, for one seat alone
# The likelihood of a move that the rollout agent would never make: where it is a guess at the
# others, and where it is the very agent that plays.
_SLIP, _EXACT_SLIP = 0.008, 0.003
_RULED_OUT = 0.05  # of a seat's likeliest hand: below this, a hand's later moves are not asked
_STIRRING = 2  # light, since a search needs fair deals but not independent ones
_SWEEPS, _TRIES = 3, 24  # times that each seat is offered other hands, and how many each time
_GRAIN = 2**16  # of a random share; `draw` has no finer one


class Sample(NamedTuple):
    games: Games
    hands: Integers  # (deals, players): the same number in a column is the same sampled hand


class Posterior:
    """The deals behind one view.

    With a `sharpness`, a move's likelihood is the agent's probability raised to that power and
    normalised. With None, it is whether the agent makes that move.
    """

    def __init__(
        self, agent: RolloutAgent, view: Games, seed: int, sharpness: float | None
    ) -> None:
        self._agent, self._sharpness, self._specs = agent, sharpness, spec_of(agent.rules)
        self._view, self._samplers, self._scratch = view.copy(), new_samplers(), new_games(1)
        self._samplers["seed"] = seed
        self._moves, self._seats = np.zeros((2, LONGEST_ROUND), np.int64)
        count = _begin(self._specs, self._view, self._samplers, self._moves, self._seats)
        if count < 0:
            raise OhHellError("no deal fits this observation, so it cannot have come from a game")
        # The rivals' first moves, then their second ones and so on, as places in the history.
        seats = self._seats[:count]
        order = np.tril(seats[:, None] == seats, -1).sum(axis=1)
        self._waves = [np.flatnonzero((order == n) & (seats > 0)) for n in set(order[seats > 0])]
        self._hidden_bids = 0
        if bids_are_hidden(self._specs[0], view[0]):
            self._waves, self._hidden_bids = [], count

    def sample(self, count: int, thorough: bool = False) -> Sample:
        """A `thorough` sample looks longer for the rare hands that explain a surprising move."""
        pool = self._uniform(
            count * (THOROUGH_POOL if thorough else _POOL) if self._waves else count
        )
        players = self._agent.rules.players
        if not self._waves:
            self._make_hidden_bids(pool)
            return Sample(pool, np.arange(count).repeat(players).reshape(count, players))
        log_weights = self._weigh(pool, self._waves)
        # Whole deals are the start, and all there is where the stock is too small to mix hands.
        whole = _cumulative(log_weights.sum(axis=0))
        hands = np.searchsorted(whole, (np.arange(count) + 0.5) / count).repeat(players)
        if thorough:
            pool, log_weights = self._widened(pool, log_weights, count)
        deals = Sample(new_games(count), hands.reshape(count, players))
        spare = np.empty((2, MAX_KINDS), np.int8)
        _mix(self._specs, pool, _cumulative(log_weights), self._samplers, spare, *deals)
        return deals

    def _uniform(self, count: int) -> Games:
        pool = new_games(count)
        _deal(self._specs, self._view, self._samplers, pool)
        return pool

    def _widened(self, pool: Games, log_weights: Any, count: int) -> tuple[Games, Any]:
        """With more hands for the seat whose weight lies on the fewest, if they are too few."""
        weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
        effective = weights.sum(axis=1) ** 2 / np.square(weights).sum(axis=1)
        if effective[seat := effective.argmin()] >= count / 2:
            return pool, log_weights
        more = self._uniform(_WIDER * len(pool))
        waves = [steps[self._seats[steps] == seat] for steps in self._waves]
        added = np.full((len(weights), len(more)), -np.inf)
        added[seat] = self._weigh(more, list(filter(len, waves)))[seat]
        return np.concatenate([pool, more], dtype=pool.dtype), np.hstack([log_weights, added])

    def _make_hidden_bids(self, games: Games) -> None:
        """Makes each bid that the observer cannot see the rollout agent's own."""
        rows, first_bid = np.arange(len(games)), self._specs["first_bid"].item()
        for step, seat in enumerate(self._seats[: self._hidden_bids]):
            seen, masks = self._seen_at(games, rows, np.full(len(games), step))
            games["bids"][:, seat] = self._agent.actions(seen, masks) - first_bid

    def _seen_at(self, games: Games, rows: Integers, steps: Integers) -> tuple[Floats, Any]:
        seen, masks = self._agent.blank_rows(len(rows))
        _replay(self._specs, games, rows, steps, self._moves, self._scratch, seen, masks)
        return seen, masks

    def _weigh(self, pool: Games, waves: list[Any]) -> NDArray[np.float64]:
        """Each hand's log likelihood, as (players, pool)."""
        log_weights = np.zeros((self._agent.rules.players, len(pool)))
        slip = _EXACT_SLIP if self._sharpness is None else _SLIP
        for steps in waves:
            so_far = log_weights[self._seats[steps]]
            alive = so_far >= so_far.max(axis=1, keepdims=True) + np.log(_RULED_OUT)
            places, rows = map(np.ascontiguousarray, np.nonzero(alive))
            seen, masks = self._seen_at(pool, rows, steps[places])
            likelihoods, free = np.ones(len(rows)), np.count_nonzero(masks, axis=1) > 1
            if free.any():
                made = self._moves[steps[places[free]]]
                likelihoods[free] = self._likelihoods(seen[free], masks[free], made)
            means = np.bincount(places, likelihoods) / alive.sum(axis=1)
            factors = means[:, None].repeat(len(pool), axis=1)
            factors[alive] = likelihoods
            log_weights[self._seats[steps]] += np.log(factors + slip)
        return log_weights

    def _likelihoods(self, observations: Floats, masks: NDArray[np.int8], made: Integers) -> Any:
        if self._sharpness is None:
            return self._agent.actions(observations, masks) == made
        sharp = self._agent.probabilities(observations, masks) ** self._sharpness
        return sharp[np.arange(len(made)), made] / sharp.sum(axis=1)


def _cumulative(log_weights: NDArray[np.float64]) -> NDArray[np.float64]:
    totals = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True)).cumsum(axis=-1)
    return np.asarray(totals / totals[..., -1:])


@kernel
def _begin(
    specs: Specs, views: Games, samplers: NDArray[Any], moves: Integers, seats: Integers
) -> int:
    """Readies the sampler and lists the round's moves. Returns how many, or -1 if no deal fits."""
    if not prepare(specs[0], views[0], samplers[0]):
        return -1
    redeal(specs[0], views[0], samplers[0], wide(_STIRRING))
    return list_moves(specs[0], views[0], seats, moves)


@kernel
def _deal(specs: Specs, views: Games, samplers: NDArray[Any], out: Games) -> None:
    for row in range(len(out)):
        out[row] = views[0]
        redeal(specs[0], out[row], samplers[0], wide(_STIRRING))


@kernel
def _replay(
    specs: Specs,
    pool: Games,
    rows: Integers,
    steps: Integers,
    moves: Integers,
    scratch: Games,
    observations: Floats,
    masks: NDArray[np.int8],
) -> None:
    """Writes what the seat to act saw in each of `rows` of the pool, after `steps` of the moves."""
    spec, game = specs[0], scratch[0]
    scratch[0] = pool[0]
    for index in range(len(rows)):
        rewind(spec, pool[rows[index]], game)
        list_legal(spec, game)
        for step in range(steps[index]):
            apply_move(spec, game, moves[step])
        write_observation(spec, game, wide(game.turn), observations[index])
        write_mask(game, wide(game.turn), masks[index])


@kernel
def _mix(
    specs: Specs,
    pool: Games,
    cumulative: NDArray[np.float64],
    samplers: NDArray[Any],
    spare: NDArray[np.int8],
    out: Games,
    hands: Integers,
) -> None:
    """Gibbs sampling: each rival in turn draws by weight a hand that the others leave room for."""
    spec, sampler, unseen, free = specs[0], samplers[0], spare[0], spare[1]
    count_unseen(spec, pool[0], wide(0), unseen)
    for row in range(len(out)):
        out[row] = pool[hands[row, 0]]
        game = out[row]
        for card in range(spec.kinds):
            free[card] = unseen[card]
        for seat in range(1, spec.players):
            _count(game, seat, free, wide(-1))
        for _ in range(_SWEEPS):
            for seat in range(1, spec.players):
                _count(game, seat, free, wide(1))
                for _ in range(_TRIES):
                    share = (draw(sampler, wide(_GRAIN)) + 0.5) / _GRAIN
                    other = np.searchsorted(cumulative[seat], share)
                    if _has_room(pool[other], seat, unseen, free, sampler):
                        hands[row, seat] = other
                        for slot in range(game.held[seat]):
                            game.hands[seat, slot] = pool[other].hands[seat, slot]
                        break
                _count(game, seat, free, wide(-1))


@kernel
def _count(game: GameRecord, seat: int, free: NDArray[np.int8], change: int) -> None:
    for slot in range(game.held[seat]):
        free[game.hands[seat, slot]] += change


@kernel
def _has_room(
    game: GameRecord, seat: int, unseen: NDArray[np.int8], free: NDArray[np.int8], sampler: Sampler
) -> bool:
    """Whether the seat's cards are all free, taking each to be any one of its unseen copies."""
    for slot in range(game.held[seat]):
        card, taken = game.hands[seat, slot], 0
        for earlier in range(slot):
            taken += game.hands[seat, earlier] == card
        if draw(sampler, wide(unseen[card] - taken)) >= free[card] - taken:
            return False
    return True
