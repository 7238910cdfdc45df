"""Sampled deals with one agent in every seat: how they end, and how well they explain the past."""

from typing import Any, NamedTuple

import numpy as np

from ohhell_agents.core.entrant import Entrant
from ohhell_agents.hidden.sampler import GRAIN, LIGHT, Sampler, Samplers, deal, draw, sampler_for
from ohhell_env import Rules, actions_of, layout_of
from ohhell_env.engine import Doubles, Floats, Games, Integers, Specs, State
from ohhell_env.engine.dealing import bids_are_hidden, rewind
from ohhell_env.engine.moves import LONGEST_ROUND, apply_choice, apply_move, list_legal, list_moves
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import OVER, new_games
from ohhell_env.engine.viewing import count_unseen, write_mask, write_observation
from ohhell_env.jit.kernel import kernel, wide

_POOL, THOROUGH_POOL = 3, 6  # uniform deals for each deal that is wanted
_WIDER = 3  # further pools, for one seat alone
# The likelihood of a move that the rollout agent would never make: where it is a guess at the
# others, and where it is the very agent that plays.
_SLIP, _EXACT_SLIP = 0.008, 0.003
_RULED_OUT = 0.05  # of a seat's likeliest hand: below this, a hand's later moves are not asked
_SWEEPS, _TRIES = 3, 24  # times that each seat is offered other hands, and how many each time


class RolloutAgent:
    """The agent that a search takes every seat to be. Its answers are what a search costs."""

    def __init__(self, entrant: Entrant, rules: Rules) -> None:
        self._entrant, self.rules = entrant, rules
        self._salt = np.random.default_rng(0).integers(2**63, size=layout_of(rules).size)
        self.asked = 0  # the decisions so far, in which a batch's equal rows count once
        self.memories: Any = None  # if the agent has them: each seat's, by places from the dealer

    def actions(self, observations: Floats, masks: Integers) -> Integers:
        first, inverse = self._distinct(observations)
        memories = self.memories
        if memories is not None:
            dealers = observations[first, layout_of(self.rules).slices["dealer"]].argmax(axis=1)
            memories = memories[-dealers % self.rules.players]
        return self._entrant.answers(observations, masks, first, memories=memories)[inverse]

    def probabilities(self, observations: Floats, masks: Integers) -> Any:
        """Only for one of our own agents."""
        first, inverse = self._distinct(observations)
        agent: Any = self._entrant.agent
        return agent.probabilities_batch(observations[first], masks[first])[inverse]

    def _distinct(self, observations: Floats) -> tuple[Integers, Integers]:
        hashes = observations.view(np.int32) @ self._salt
        _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
        self.asked += len(first)
        return first, inverse


def observe(rules: Rules, games: Games, rows: Integers) -> tuple[Floats, Integers]:
    """The observation and mask of the seat to act, in each of these `rows` of `games`."""
    observations = np.empty((len(rows), layout_of(rules).size), np.float32)
    masks = np.empty((len(rows), len(actions_of(rules))), np.int8)
    _observe(spec_of(rules), games, rows, observations, masks)
    return observations, masks


@kernel
def _observe(specs: Specs, games: Games, rows: Integers, seen: Floats, masks: Integers) -> None:
    for index in range(len(rows)):
        game = games[rows[index]]
        write_observation(specs[0], game, wide(game.turn), seen[index])
        write_mask(game, wide(game.turn), masks[index])


def roll_out(agent: RolloutAgent, games: Games, actions: Integers) -> None:
    """Makes each game's action and finishes its round."""
    specs, rows, actions = spec_of(agent.rules), np.arange(len(games)), actions.astype(np.int64)
    while len(rows := advance(specs, games, rows, actions)):
        actions[rows] = agent.actions(*observe(agent.rules, games, rows))


@kernel
def advance(specs: Specs, games: Games, rows: Integers, actions: Integers) -> Integers:
    """Makes the game's action in each of `rows`, and keeps the rows whose rounds go on."""
    left = 0
    for index in range(len(rows)):
        row = rows[left] = rows[index]
        apply_choice(specs[0], games[row], actions[row], True)
        left += games[row].phase != OVER
    return rows[:left]


class Sample(NamedTuple):
    games: Games
    hands: Integers  # (deals, players): the same number in a column is the same sampled hand


class Posterior:
    """The deals behind one view, in proportion to how well they explain the moves that were seen.

    A seat's moves depend on its own hand alone. So each hand in a pool of uniform deals is weighted
    by itself, and the likely hands of different deals are then put together where no card clashes.

    With a `sharpness`, a move's likelihood is the agent's probability raised to that power and
    normalised. With None, it is whether the agent makes that move.
    """

    def __init__(
        self, agent: RolloutAgent, view: Games, seed: int, sharpness: float | None
    ) -> None:
        self._agent, self._sharpness, self._specs = agent, sharpness, spec_of(agent.rules)
        self._view, self._samplers = view, sampler_for(agent.rules, view, seed)
        self._view = self._uniform(1)  # with some value for each hidden bid, so that it replays
        self._moves, self._seats = np.zeros((2, LONGEST_ROUND), np.int64)
        count = list_moves(self._specs[0], self._view[0], self._seats, self._moves)
        # The rivals' first moves, then their second ones and so on, as places in the history.
        seats = self._seats[:count]
        order = np.tril(seats[:, None] == seats, -1).sum(axis=1)
        self._waves = [np.flatnonzero((order == n) & (seats > 0)) for n in set(order[seats > 0])]
        self._hidden_bids = 0
        if bids_are_hidden(self._specs[0], view[0]):
            self._waves, self._hidden_bids = [], count

    def sample(self, count: int, thorough: bool = False) -> Sample:
        """A `thorough` sample looks longer for the rare hands that explain a surprising move."""
        players = self._agent.rules.players
        if not self._waves:
            self._make_hidden_bids(games := self._uniform(count))
            return Sample(games, np.arange(count).repeat(players).reshape(count, players))
        pool = self._uniform(count * (THOROUGH_POOL if thorough else _POOL))
        log_weights = self._weigh(pool, self._waves)
        # Whole deals are the start, and all there is where the stock is too small to mix hands.
        whole = _cumulative(log_weights.sum(axis=0))
        hands = np.searchsorted(whole, (np.arange(count) + 0.5) / count).repeat(players)
        if thorough:
            pool, log_weights = self._widened(pool, log_weights, count)
        deals = Sample(new_games(count), hands.reshape(count, players))
        _mix(self._specs, pool, _cumulative(log_weights), self._samplers, *deals)
        return deals

    def _uniform(self, count: int) -> Games:
        pool = new_games(count)
        deal(self._specs, self._view, self._samplers, LIGHT, pool)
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
        """What the seat to act saw in each of `rows` of `games`, after `steps` of the moves."""
        earlier = games.take(rows)
        _replay(self._specs, games, rows, steps, self._moves, earlier)
        return observe(self._agent.rules, earlier, np.arange(len(rows)))

    def _weigh(self, pool: Games, waves: list[Any]) -> Doubles:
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

    def _likelihoods(self, observations: Floats, masks: Integers, made: Integers) -> Any:
        if self._sharpness is None:
            return self._agent.actions(observations, masks) == made
        sharp = self._agent.probabilities(observations, masks) ** self._sharpness
        return sharp[np.arange(len(made)), made] / sharp.sum(axis=1)


def _cumulative(log_weights: Doubles) -> Doubles:
    totals = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True)).cumsum(axis=-1)
    return np.asarray(totals / totals[..., -1:])


@kernel
def _replay(
    specs: Specs, pool: Games, rows: Integers, steps: Integers, moves: Integers, out: Games
) -> None:
    for index in range(len(rows)):
        rewind(specs[0], pool[rows[index]], out[index])
        list_legal(specs[0], out[index])
        for step in range(steps[index]):
            apply_move(specs[0], out[index], moves[step])


@kernel
def _mix(
    specs: Specs, pool: Games, cumulative: Doubles, samplers: Samplers, out: Games, hands: Integers
) -> None:
    """Gibbs sampling: each rival in turn draws by weight a hand that the others leave room for."""
    spec, sampler, unseen = specs[0], samplers[0], pool[0].unseen
    count_unseen(spec, pool[0], wide(0), unseen)
    for row in range(len(out)):
        out[row] = pool[hands[row, 0]]
        game, free = out[row], out[row].unseen
        count_unseen(spec, game, wide(0), free)
        for seat in range(1, spec.players):
            _count(game, seat, free, wide(-1))
        for _ in range(_SWEEPS):
            for seat in range(1, spec.players):
                _count(game, seat, free, wide(1))
                for _ in range(_TRIES):
                    share = (draw(sampler, wide(GRAIN)) + 0.5) / GRAIN
                    other = np.searchsorted(cumulative[seat], share)
                    if _has_room(pool[other], seat, unseen, free, sampler):
                        hands[row, seat] = other
                        for slot in range(game.held[seat]):
                            game.hands[seat, slot] = pool[other].hands[seat, slot]
                        break
                _count(game, seat, free, wide(-1))


@kernel
def _count(game: State, seat: int, free: Integers, change: int) -> None:
    for slot in range(game.held[seat]):
        free[game.hands[seat, slot]] += change


@kernel
def _has_room(game: State, seat: int, unseen: Integers, free: Integers, sampler: Sampler) -> bool:
    """Whether the seat's cards are all free, taking each to be any one of its unseen copies."""
    for slot in range(game.held[seat]):
        card, taken = game.hands[seat, slot], 0
        for earlier in range(slot):
            taken += game.hands[seat, earlier] == card
        if draw(sampler, wide(unseen[card] - taken)) >= free[card] - taken:
            return False
    return True
