"""A run's state, and the rollout and update that move it on."""

import contextlib
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from ohhell_agents import training
from ohhell_agents.models.names import find_policy
from ohhell_agents.models.registry import build_model, load_weights
from ohhell_agents.runtime.imports import import_callable, users_code
from ohhell_agents.training.algorithms.base import Algorithm
from ohhell_agents.training.config import ALGORITHMS, Settings
from ohhell_agents.training.distributed import World
from ohhell_agents.training.opponents import SNAPSHOTS, Matchmaker
from ohhell_agents.training.optimizer import Optimizer
from ohhell_agents.training.rollout import collect
from ohhell_agents.training.status import Counts
from ohhell_agents.training.stopwatch import Stopwatch
from ohhell_env import OhHellError, Rules
from ohhell_env.actions import TRUMPS, actions_of
from ohhell_env.engine.state import MAX_KINDS, MAX_MOVES

_OPTIMIZER = "optimizer."
_MOST_ACTIONS = MAX_KINDS + MAX_MOVES + len(TRUMPS)


class Trainer:
    def __init__(self, settings: Settings, world: World, from_init: bool) -> None:
        self.settings, self.world = settings, world
        self.counts, self.stopwatch = Counts(), Stopwatch()
        self.rules = settings.fixed_rules or Rules()  # a mix is measured under river
        self._actions = len(actions_of(self.rules)) if settings.fixed_rules else _MOST_ACTIONS
        self._label, kind = f"the algorithm {settings.algo_name}", _algorithm_class(settings)
        with seeded(settings.seed, world.device):
            self.model = build_model(settings.model, self.rules, settings.shape, kind.needs_values)
            if settings.init is not None and from_init:
                load_weights(self.model, find_policy(settings.init))
            with users_code(self._label):
                self.algorithm = kind(self.model, settings).to(world.device).eval()
        self.algorithm.optimizer = Optimizer(self.algorithm, settings, world)
        self._matchmaker = Matchmaker(settings, self.model)
        self._state = nn.ModuleDict({"algorithm": self.algorithm, "pool": self._matchmaker.pool})

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""
        if self.settings.steps is not None:
            return min(self.counts.steps / self.settings.steps, 1.0)
        return min(self.counts.seconds / (60 * (self.settings.minutes or 0)), 1.0)

    def learn_batch(self) -> tuple[int, dict[str, float]]:
        """Plays and learns from one rollout. Returns this rank's decisions, and figures to log."""
        random = np.random.default_rng([self.settings.seed, self.world.rank, self.counts.batches])
        algorithm, model = self.algorithm, self.model
        algorithm.progress = self.progress
        self.stopwatch.lap("other")
        with seeded(int(random.integers(2**63)), self.world.device), users_code(self._label):
            groups = self._matchmaker.seat(random)
            rollout = collect(groups, model, algorithm.act, self._actions, self.stopwatch)
            figures = algorithm.train().learn(rollout) or {}
            algorithm.eval()
            logged = {name: float(torch.as_tensor(each).detach()) for name, each in figures.items()}
            side_losses = []
            for loss in model.side_losses(rollout.inputs, self.settings.minibatches):
                algorithm.optimizer.step(loss, self.progress)
                side_losses.append(loss.item())
            if side_losses:
                logged["side_loss"] = float(np.mean(side_losses))
        model.fit(rollout.inputs, self.progress, self.world.all_reduce)
        self.stopwatch.lap("update")
        return len(rollout), logged

    def advance(self, steps: int, seconds: float) -> None:
        """Counts a batch that all ranks have finished."""
        snapshot = int(self.progress * SNAPSHOTS)
        self.counts.batches += 1
        self.counts.steps += steps
        self.counts.seconds += seconds
        if int(self.progress * SNAPSHOTS) > snapshot:
            self._matchmaker.remember(snapshot)

    def tensors(self) -> dict[str, Tensor]:
        moments = self.algorithm.optimizer.tensors()
        return self._state.state_dict() | {_OPTIMIZER + k: v for k, v in moments.items()}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        moments = {name: tensors[name] for name in tensors if name.startswith(_OPTIMIZER)}
        self._state.load_state_dict({k: v for k, v in tensors.items() if k not in moments})
        self.algorithm.optimizer.restore(
            {k.removeprefix(_OPTIMIZER): v for k, v in moments.items()}
        )


def _algorithm_class(settings: Settings) -> type[Algorithm]:
    found: object = settings.algo
    if isinstance(found, str):
        found = getattr(training, found.upper()) if found in ALGORITHMS else import_callable(found)
    if not (isinstance(found, type) and issubclass(found, Algorithm)):
        raise OhHellError(
            f"{settings.algo_name} must be a subclass of ohhell_agents.training.Algorithm"
        )
    return found


@contextlib.contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seeds only the generators that we use, and leaves the caller's as they were."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        yield
