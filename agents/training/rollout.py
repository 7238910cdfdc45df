"""Plays a round at many tables, and keeps the learner's decisions. Every algorithm starts here.

An episode is one seat's round. Rounds barely affect each other, and a whole game's score would bury
each decision in twelve rounds of luck. No table outlives its rollout, so a checkpoint has no games.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ohhell_agents.arena import CALLER, Arena, Entrant
from ohhell_agents.models.base import Model
from ohhell_agents.models.inputs import Inputs
from ohhell_agents.models.payoffs import payoffs_of
from ohhell_agents.training.stopwatch import Stopwatch
from ohhell_env import OhHellError, Rules, VectorEnv
from ohhell_env.engine.state import Integers
from ohhell_env.errors import quoted

LAST = -1  # in `next_steps`: the seat had no further choice in its round


class Turn(NamedTuple):
    """The decisions that wait for the learner at one moment of a rollout."""

    inputs: Inputs
    episode_draws: Tensor  # uniform from 0 to 1, and the same all through an episode


@dataclasses.dataclass(frozen=True)
class Batch:
    """Some of the learner's decisions. Each tensor has a row for each."""

    inputs: Inputs
    actions: Tensor
    rewards: Tensor  # what the episode ended with, scaled so that a made bid is worth about 1
    extras: dict[str, Tensor]

    def __len__(self) -> int:
        return len(self.actions)

    def take(self, steps: Tensor) -> "Batch":
        extras = {name: values[steps] for name, values in self.extras.items()}
        return Batch(self.inputs.take(steps), self.actions[steps], self.rewards[steps], extras)

    @staticmethod
    def join(parts: Sequence["Batch"]) -> "Batch":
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

    def advantages(self, values: Tensor, gae_lambda: float) -> Tensor:
        """Generalised advantage estimates along each episode, with no discount."""
        errors = (
            torch.where(self.next_steps == LAST, self.rewards, values[self.next_steps]) - values
        )
        # LAST points to one more step, which has no error and is its own successor.
        errors = functional.pad(errors, (0, 1))
        successors = functional.pad(self.next_steps, (0, 1), value=LAST)
        advantages, later, weight = errors[:-1].clone(), self.next_steps, gae_lambda
        while (later != LAST).any():
            advantages += weight * errors[later]
            later, weight = successors[later], weight * gae_lambda
        return advantages


class Tables:
    """One round at each of some tables. With an `opponent`, the learner has one seat at each."""

    def __init__(
        self, rules: Rules, count: int, reward: str, seed: int, opponent: Entrant | None = None
    ) -> None:
        self.rules, random = rules, np.random.default_rng(seed)
        seating = np.full((count, rules.players), 0 if opponent else CALLER)
        seating[np.arange(count), random.integers(rules.players, size=count)] = CALLER
        env = VectorEnv(count, rules, reward, seed, skip_forced=True)
        self.arena = Arena(env, [opponent] if opponent else [], seating)
        self.rewards = np.zeros(seating.shape, np.float32)
        self._rounds = random.integers(len(rules.hand_sizes), size=count)
        self._units = payoffs_of(rules).unit[np.array(rules.hand_sizes)[self._rounds], None]
        # Made-up standings teach a model that reads the running scores to pay them no heed.
        self._scores = random.random(seating.shape) * self._rounds[:, None] * self._units

    def play(self, actions: Integers | None) -> Self:
        """Deals, or makes a move at each waiting table, and then lets the opponent move."""
        arena, moves = self.arena, None
        if actions is None:
            arena.reset(first_round=self._rounds)
            arena.tables.games["scores"][:, : self.rules.players] = self._scores
        else:
            moves = np.zeros(len(arena.active), np.int64)
            moves[arena.active] = actions
        for step in arena.play(moves):
            ended = np.flatnonzero(step.round_over)
            self.rewards[ended] = step.rewards[ended] / self._units[ended]
            arena.active[ended] = False
        return self

    def encode(self, model: Model, actions: int) -> tuple[Inputs, Integers]:
        """The waiting decisions, with masks that are `actions` wide, and their episodes."""
        rows, step = np.flatnonzero(self.arena.active), self.arena.step
        seen: tuple[Any, ...] = (step.observation, step.action_mask, self.arena.tables.games)
        inputs = model.encode(self.rules, *(each.take(rows, axis=0) for each in seen))
        if missing := actions - inputs.masks.shape[1]:
            inputs = dataclasses.replace(inputs, masks=functional.pad(inputs.masks, (0, missing)))
        return inputs, rows * self.rules.players + step.seat[rows]


Actor: TypeAlias = Callable[[Turn], tuple[Tensor, dict[str, Tensor]]]


@torch.no_grad()
def collect(
    groups: Sequence[Tables],
    model: Model,
    act: Actor,
    actions: int,
    stopwatch: Stopwatch,
) -> Rollout:
    """Plays every group's round to its end. `actions` is the most that any of their rules has."""
    firsts = np.cumsum([0, *(group.rewards.size for group in groups)])
    first_episode = dict(zip(groups, firsts, strict=False))
    draws = torch.rand(firsts[-1], device=model.device)
    turns, episodes, choices, extras = [], [], [], []
    playing = list(groups)
    moves: Sequence[Integers | None] = [None] * len(groups)
    while playing := [g for g in map(Tables.play, playing, moves) if g.arena.active.any()]:
        stopwatch.lap("engine")
        parts, numbers = zip(*(group.encode(model, actions) for group in playing), strict=True)
        turns.append(Inputs.join(parts))
        episodes.append(
            np.concatenate([first_episode[g] + n for g, n in zip(playing, numbers, strict=True)])
        )
        stopwatch.lap("features")
        chosen, kept = _checked(act(Turn(turns[-1], draws[episodes[-1]])), len(turns[-1]))
        choices.append(chosen)
        extras.append(kept)
        moves = np.split(chosen.numpy(force=True), np.cumsum([len(part) for part in parts])[:-1])
        stopwatch.lap("inference")

    episode = np.concatenate(episodes)
    rewards = np.concatenate([group.rewards.ravel() for group in groups])[episode]
    rollout = Rollout(
        Inputs.join(turns),
        torch.cat(choices),
        model.tensor(rewards),
        _join_extras(extras),
        model.tensor(_next_steps(episode)),
    )
    stopwatch.lap("features")
    return rollout


def _checked(
    answer: tuple[Tensor, dict[str, Tensor]], count: int
) -> tuple[Tensor, dict[str, Tensor]]:
    actions, extras = answer
    for name, values in {"actions": actions, **extras}.items():
        if not isinstance(values, Tensor) or values.shape[:1] != (count,):
            found = quoted(tuple(values.shape) if isinstance(values, Tensor) else values)
            raise OhHellError(f"act must give {name} as a tensor of {count} rows, not {found}")
    return answer


def _join_extras(parts: Sequence[dict[str, Tensor]]) -> dict[str, Tensor]:
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def _next_steps(episodes: Integers) -> Integers:
    order = np.argsort(episodes, kind="stable")
    same_episode = episodes[order[:-1]] == episodes[order[1:]]
    next_steps = np.full(len(episodes), LAST)
    next_steps[order[:-1][same_episode]] = order[1:][same_episode]
    return next_steps
