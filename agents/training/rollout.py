"""Plays a round at many tables, and keeps the learner's decisions. Every algorithm starts here.

An episode is one seat's round. Rounds barely affect each other, and a whole game's score would bury
each decision in twelve rounds of luck. No table outlives its rollout, so a checkpoint has no games.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ohhell_agents.arena import CALLER
from ohhell_agents.entrant import Entrant
from ohhell_agents.models.base import Model
from ohhell_agents.models.inputs import Inputs
from ohhell_agents.models.payoffs import payoffs_of
from ohhell_agents.training.rounds import Rounds
from ohhell_agents.training.stopwatch import Stopwatch
from ohhell_env import OhHellError, Rules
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
        """The decisions that these indices, or these booleans, pick."""
        steps = steps.nonzero()[:, 0] if steps.dtype == torch.bool else steps
        steps = steps.to(self.actions.device)
        extras = {name: values.index_select(0, steps) for name, values in self.extras.items()}
        actions, rewards = (each.index_select(0, steps) for each in (self.actions, self.rewards))
        return Batch(self.inputs.take(steps), actions, rewards, extras)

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


class Tables(Rounds):
    """A random round at each table. With an `opponent`, the learner has one seat at each."""

    def __init__(
        self, rules: Rules, count: int, reward: str, seed: int, opponent: Entrant | None = None
    ) -> None:
        random = np.random.default_rng(seed)
        seating = np.full((count, rules.players), 0 if opponent else CALLER)
        seating[np.arange(count), random.integers(rules.players, size=count)] = CALLER
        rounds = random.integers(len(rules.hand_sizes), size=count)
        self.units = payoffs_of(rules).unit[np.array(rules.hand_sizes)[rounds], None]
        # Made-up standings teach a model that reads the running scores to pay them no heed.
        scores = (random.random(seating.shape) * rounds[:, None] * self.units).astype(np.int64)
        super().__init__(rules, rounds, seed, reward, [*filter(None, [opponent])], seating, scores)

    def encode(self, model: Model, actions: int) -> tuple[Inputs, Integers]:
        """The waiting decisions, with masks that are `actions` wide, and their episodes."""
        inputs = model.encode(self.rules, *self.decisions())
        if missing := actions - inputs.masks.shape[1]:
            inputs = dataclasses.replace(inputs, masks=functional.pad(inputs.masks, (0, missing)))
        return inputs, self.waiting * self.rules.players + self.arena.step.seat[self.waiting]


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
    while playing := [group for group in groups if len(group.waiting)]:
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
        for group, own in zip(playing, moves, strict=True):
            group.play(own)

    episode = np.concatenate(episodes)
    rewards = np.concatenate([(g.rewards / g.units).ravel() for g in groups], dtype=np.float32)
    rollout = Rollout(
        Inputs.join(turns),
        torch.cat(choices),
        model.tensor(rewards[episode]),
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
