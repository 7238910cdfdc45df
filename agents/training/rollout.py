"""Plays at many tables, and keeps the learner's decisions. Every algorithm starts here.

An episode is one seat's round, or its whole game. Rounds are the default, since they barely affect
each other, and a game's score buries each decision in twelve rounds of luck. No table outlives its
rollout, so a checkpoint has no games.
"""

import dataclasses
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

from ohhell_agents.core.arena import CALLER, Arena
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.models.base import Model
from ohhell_agents.models.inputs import Inputs, Past, Remember
from ohhell_agents.models.layout import game_unit, payoffs_of
from ohhell_env import OhHellError, Rules, Step, VectorEnv, layout_of
from ohhell_env.engine import Flags, Floats, Integers
from ohhell_env.errors import quoted


class Rounds:
    """The one loop that plays rounds side by side, for rollouts, branches and reports.

    It has a table for each of `rounds`, which are places in the rules' schedule of hand sizes.

    `seating` is as in `Arena`, and `scores` are the standings that each round starts from. With
    `whole_games`, each table plays on from there to the end of its game.
    """

    def __init__(
        self,
        rules: Rules,
        rounds: Integers,
        seed: Any,
        reward: str = "relative",
        entrants: Sequence[Entrant] = (),
        seating: ArrayLike = CALLER,
        scores: ArrayLike = 0,
        whole_games: bool = False,
        keep_last_views: bool = False,
    ) -> None:
        self.rules, self.whole_games = rules, whole_games
        self.rewards = np.zeros((len(rounds), rules.players), np.float32)  # of finished rounds
        self.bids_made, self.final_scores = np.zeros((2, *self.rewards.shape), np.int64)
        # With `keep_last_views`: some tables, the rounds that ended there, and the seats' views.
        self.endings: list[tuple[Integers, Integers, Floats]] = []
        self.round, self._keeps_views = rounds.copy(), keep_last_views
        tables = VectorEnv(len(rounds), rules, reward, seed, skip_forced=True, reuse_arrays=True)
        tables.keep_last_views = keep_last_views
        self.arena = Arena(tables, entrants, seating)
        self.arena.reset(first_round=rounds, scores=scores)
        self.play()

    def play(self, actions: Integers | None = None) -> None:
        """Makes a move at each of the `waiting` tables, and lets the entrants answer."""
        arena, moves = self.arena, None
        if actions is not None:
            moves = np.zeros(len(arena.active), np.int64)
            moves[self.waiting] = actions
        for step in arena.play(moves):
            if len(ended := np.flatnonzero(step.round_over)):
                self._end_rounds(step, ended)
        self.waiting: Integers = np.flatnonzero(arena.active)  # for the caller's move

    def _end_rounds(self, step: Step, tables: Integers) -> None:
        self.rewards[tables] += step.rewards[tables]
        self.bids_made[tables] += step.bids[tables] == step.tricks[tables]
        self.final_scores[tables] = step.scores[tables]
        self.arena.active[tables] = self.whole_games and ~step.game_over[tables]
        if self._keeps_views:
            self.endings.append((tables, self.round[tables], self.arena.tables.last_views(tables)))
        self.round[tables] += 1

    def decisions(self, wanted: Flags | slice = slice(None)) -> tuple[Any, ...]:
        """Copies of the observations, masks and games at the `wanted` ones of `waiting`."""
        step, games = self.arena.step, self.arena.tables.games
        return tuple(each.take(self.waiting[wanted], 0) for each in (*step[:2], games))


LAST = -1  # in `next_steps`: the seat had no further choice in its episode


class Turn(NamedTuple):
    """The decisions that wait for the learner at one moment of a rollout."""

    inputs: Inputs
    episode_draws: Tensor  # uniform from 0 to 1, and the same all through an episode


@dataclasses.dataclass(frozen=True)
class Batch:
    """Some of the learner's decisions. Each tensor has a row for each."""

    inputs: Inputs
    actions: Tensor
    rewards: Tensor  # from each decision to its episode's end; a made bid or a win is about 1
    extras: dict[str, Tensor]

    def __len__(self) -> int:
        return len(self.actions)

    def take(self, steps: Tensor) -> "Batch":
        """The decisions that these indices, or these booleans, pick."""
        steps = steps.nonzero()[:, 0] if steps.dtype == torch.bool else steps
        steps = steps.to(self.actions.device)
        extras = {name: values.index_select(0, steps) for name, values in self.extras.items()}
        actions, rewards = (each.index_select(0, steps) for each in (self.actions, self.rewards))
        return Batch(self.inputs.take(steps), actions, rewards, extras)

    @staticmethod
    def join(parts: Sequence["Batch"]) -> "Batch":
        """Several batches as one."""
        return Batch(
            Inputs.join([part.inputs for part in parts]),
            torch.cat([part.actions for part in parts]),
            torch.cat([part.rewards for part in parts]),
            _join_extras([part.extras for part in parts]),
        )


@dataclasses.dataclass(frozen=True)
class Rollout(Batch):
    """Whole episodes, in the order that the decisions were made. Forced moves are left out."""

    next_steps: Tensor  # the same seat's next decision, or LAST

    def targets(self, values: Tensor) -> Tensor:
        """Each seat's reward before its next decision, plus that decision's value."""
        between = self.rewards - self.rewards[self.next_steps]
        return torch.where(self.next_steps == LAST, self.rewards, between + values[self.next_steps])

    def advantages(self, values: Tensor, gae_lambda: float, cut: Tensor | None = None) -> Tensor:
        """Generalised advantage estimates along each episode, with no discount.

        At the decisions that `cut` picks, their value stands in for the rest of the episode.
        """
        # LAST points to one more step, which has no error and is its own successor.
        errors = functional.pad(self.targets(values) - values, (0, 1))
        successors = functional.pad(self.next_steps, (0, 1), value=LAST)
        if cut is not None:
            errors[:-1][cut], successors[:-1][cut] = 0, LAST
        advantages, later, weight = errors[:-1].clone(), successors[:-1], gae_lambda
        while (later != LAST).any():
            advantages += weight * errors[later]
            later, weight = successors[later], weight * gae_lambda
        return advantages


class Episodes(Rounds):
    """A random round at each table, or a whole game.

    With `opponents`, the learner has one seat at each, and every other seat draws one of them.
    Masks are at least `actions` wide, so that those of several rule sets can be joined.
    """

    def __init__(
        self,
        rules: Rules,
        count: int,
        reward: str,
        seed: int,
        opponents: Sequence[Entrant] = (),
        weights: Sequence[float] = (),
        whole_games: bool = False,
        keep_last_views: bool = False,
        actions: int = 0,
    ) -> None:
        self._actions = actions
        random, shape = np.random.default_rng(seed), (count, rules.players)
        own_seats = random.integers(rules.players, size=count)
        rounds = random.integers(len(rules.hand_sizes), size=count) * (not whole_games)
        self.units = payoffs_of(rules).unit[np.array(rules.hand_sizes)[rounds], None]
        if whole_games:
            self.units[:] = 1 if reward == "win" else game_unit(rules)
        # Made-up standings teach a model that reads the running scores to pay them no heed.
        scores = (random.random(shape) * rounds[:, None] * self.units).astype(np.int64)
        seating = np.full(shape, CALLER)
        if opponents:
            chances = np.divide(weights, sum(weights)) if weights else None
            seating = random.choice(len(opponents), shape, p=chances)
            seating[np.arange(count), own_seats] = CALLER
        super().__init__(
            rules, rounds, seed, reward, opponents, seating, scores, whole_games, keep_last_views
        )

    def encode(self, model: Model) -> tuple[Inputs, Integers]:
        """The waiting decisions, and their episodes."""
        encode = model.encode_in_game if self.whole_games else model.encode
        inputs = widened(encode(self.rules, *self.decisions()), self._actions)
        return inputs, self.waiting * self.rules.players + self.arena.step.seat[self.waiting]

    def returns(self) -> Floats:
        """Each episode's rewards so far, scaled."""
        return np.asarray((self.rewards / self.units).ravel(), np.float32)

    def margins_against(self, opponent: int) -> Floats:
        """For each finished game that it sat in, the learner's score less its seats' mean."""
        seating, scores = self.arena.seating, self.final_scores
        met = (seating == opponent).any(1)
        theirs = scores[met].mean(1, where=seating[met] == opponent)
        return np.asarray(scores[seating == CALLER][met] - theirs)


class _FinalObservations:
    """Every episode's final observation of each round, for a model with memory."""

    def __init__(self, groups: Sequence[Episodes], model: Model) -> None:
        rules, sizes = groups[0].rules, [len(group.rewards) for group in groups]
        shape = (sum(sizes), rules.players, len(rules.hand_sizes), layout_of(rules).size)
        self._views = torch.zeros(shape, device=model.device)
        self._groups, self._model = dict(zip(groups, self._views.split(sizes), strict=True)), model
        self._by_episode = self._views.flatten(0, 1)
        self._reached: dict[Remember, tuple[Tensor, Tensor]] = {}

    def past(self, episodes: Integers) -> Past:
        """That of the waiting decisions."""
        for group, views in self._groups.items():
            while group.endings:
                tables, rounds, seen = map(self._model.tensor, group.endings.pop())
                views[tables, :, rounds] = seen
        finished = np.concatenate([group.round[group.waiting] for group in self._groups])
        tensor = self._model.tensor
        return Past(self._by_episode, tensor(episodes), tensor(finished), self._reached)


class Stopwatch:
    """Where a run's time goes."""

    def __init__(self) -> None:
        parts = "engine", "features", "inference", "update", "reports", "other"
        self.seconds, self._last = dict.fromkeys(parts, 0.0), time.perf_counter()

    def lap(self, part: str) -> None:
        """Charges the time since the last lap to `part`."""
        now = time.perf_counter()
        self.seconds[part] += now - self._last
        self._last = now


Choices: TypeAlias = tuple[Tensor, dict[str, Tensor]]  # actions, and extras
Actor: TypeAlias = Callable[[Turn], Choices]


@torch.no_grad()
def collect(groups: Sequence[Episodes], model: Model, act: Actor, stopwatch: Stopwatch) -> Rollout:
    """Plays every group's episodes to their ends."""
    firsts = np.cumsum([0, *(group.rewards.size for group in groups)])
    first_episode = dict(zip(groups, firsts, strict=False))
    draws = torch.rand(firsts[-1], device=model.device)
    finals = _FinalObservations(groups, model) if model.memory_size else None
    turns, episodes, choices, extras, earlier = [], [], [], [], []
    while playing := [group for group in groups if len(group.waiting)]:
        stopwatch.lap("engine")
        parts, numbers = zip(*(group.encode(model) for group in playing), strict=True)
        turns.append(Inputs.join(parts))
        waiting = list(zip(playing, numbers, strict=True))
        episodes.append(np.concatenate([first_episode[group] + own for group, own in waiting]))
        earlier += [group.returns()[own] for group, own in waiting if group.whole_games]
        if finals:
            turns[-1] = dataclasses.replace(turns[-1], past=finals.past(episodes[-1]))
        stopwatch.lap("features")
        chosen, kept = _checked(act(Turn(turns[-1], draws[episodes[-1]])), len(turns[-1]))
        if past := turns[-1].past:
            past.reached = None  # an algorithm may keep these inputs until the weights have moved
        choices.append(chosen)
        extras.append(kept)
        moves = np.split(chosen.numpy(force=True), np.cumsum([len(part) for part in parts])[:-1])
        stopwatch.lap("inference")
        for group, own in zip(playing, moves, strict=True):
            group.play(own)

    episode = np.concatenate(episodes)
    rewards = np.concatenate([group.returns() for group in groups])[episode]
    rollout = Rollout(
        Inputs.join(turns),
        torch.cat(choices),
        model.tensor(rewards - np.concatenate(earlier) if earlier else rewards),
        _join_extras(extras),
        model.tensor(_next_steps(episode)),
    )
    stopwatch.lap("features")
    return rollout


def widened(inputs: Inputs, actions: int) -> Inputs:
    if (missing := actions - inputs.masks.shape[1]) <= 0:
        return inputs
    return dataclasses.replace(inputs, masks=functional.pad(inputs.masks, (0, missing)))


def _checked(answer: Choices, count: int) -> Choices:
    actions, extras = answer
    for name, values in {"actions": actions, **extras}.items():
        if not isinstance(values, Tensor) or values.shape[:1] != (count,):
            found = quoted(tuple(values.shape) if isinstance(values, Tensor) else values)
            raise OhHellError(f"act must give {name} as a tensor of {count} rows, not {found}")
    return answer


def _join_extras(parts: Sequence[dict[str, Tensor]]) -> dict[str, Tensor]:
    if odd := {name for part in parts for name in part.keys() ^ parts[0].keys()}:
        raise OhHellError(f"the extra {quoted(min(odd))} must be given for every decision, or none")
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def _next_steps(episodes: Integers) -> Integers:
    order = np.argsort(episodes, kind="stable")
    same_episode = episodes[order[:-1]] == episodes[order[1:]]
    next_steps = np.full(len(episodes), LAST)
    next_steps[order[:-1][same_episode]] = order[1:][same_episode]
    return next_steps
