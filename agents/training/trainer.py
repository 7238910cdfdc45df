"""A run's state, and the rollout and update that move it on."""

import numpy as np
import torch
from torch import nn

from ohhell_agents.models.critic import Critic
from ohhell_agents.models.names import find_policy
from ohhell_agents.models.registry import build_model, load_weights
from ohhell_agents.runtime.imports import import_callable, users_code
from ohhell_agents.training.algorithms.base import Algorithm
from ohhell_agents.training.algorithms.dmc import DMC
from ohhell_agents.training.algorithms.mmd import MMD
from ohhell_agents.training.algorithms.nfsp import NFSP
from ohhell_agents.training.algorithms.ppo import PPO
from ohhell_agents.training.attributes import Attributes
from ohhell_agents.training.config import Settings
from ohhell_agents.training.devices import seeded
from ohhell_agents.training.distributed import World
from ohhell_agents.training.metrics import measure, tally_margins
from ohhell_agents.training.opponents import SNAPSHOTS, Matchmaker
from ohhell_agents.training.optimizer import Optimizer, Pace
from ohhell_agents.training.rollout import Tables, collect
from ohhell_agents.training.status import Counts
from ohhell_agents.training.stopwatch import Stopwatch
from ohhell_env import OhHellError, Rules
from ohhell_env.actions import TRUMPS, actions_of
from ohhell_env.engine.state import MAX_KINDS, MAX_MOVES

_BUILT_IN = {kind.__name__.lower(): kind for kind in (PPO, DMC, NFSP, MMD)}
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
            if self.model.memory_size and not settings.whole_games:
                raise OhHellError(
                    f"the model {settings.model_name} remembers earlier rounds, and an episode of "
                    "one round has none; train it with --episode game"
                )
            if settings.whole_games and isinstance(self.model.critic, Critic):
                self.model.critic.read_standings()
            with users_code(self._label):
                self.algorithm = kind(self.model, settings).to(world.device).eval()
            self._matchmaker = Matchmaker(settings, self.model, world.size)
        pace = Pace(settings.learning_rate, settings.weight_decay, settings.optimizer)
        self.optimizer = self.algorithm.optimizer = Optimizer(self.algorithm, pace, world)
        self.modules = nn.ModuleDict({"algorithm": self.algorithm, "pool": self._matchmaker.pool})
        with users_code(self._label):
            kept = {**self.modules, **self._matchmaker.users_agents}
            self.attributes = Attributes(kept, world.device)

    def warm_up(self) -> None:
        """Has the kernels of rollouts and reports compiled, before workers and the clock start."""
        with seeded(self.settings.seed, self.world.device), users_code(self._label):
            whole = self.settings.whole_games
            tables = Tables(self.rules, 1, self.settings.reward, 0, whole_games=whole)
            tables.encode(self.model, self._actions)
            self._matchmaker.warm_up(self.rules)
            measure(self.model, self.rules, 1, World(self.world.device), whole)

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""
        return self.settings.share_spent(self.counts.steps, self.counts.seconds)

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
            self.optimizer.keep_up(self.progress)
            algorithm.eval()
            logged = {name: float(torch.as_tensor(each).detach()) for name, each in figures.items()}
            side_losses = []
            for loss in model.side_losses(rollout.inputs, self.settings.minibatches):
                self.optimizer.step(loss, self.progress)
                side_losses.append(loss.item())
            if side_losses:
                logged["side_loss"] = float(np.mean(side_losses))
        if self.settings.whole_games and self.settings.opponents:
            self.counts.margins = tally_margins(self.counts.margins, groups, self.world)
        self.optimizer.average_weights()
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
            self._matchmaker.keep(snapshot)


def _algorithm_class(settings: Settings) -> type[Algorithm]:
    found: object = settings.algo
    if isinstance(found, str):
        found = _BUILT_IN.get(found) or import_callable(found)
    if not (isinstance(found, type) and issubclass(found, Algorithm)):
        raise OhHellError(
            f"{settings.algo_name} must be a subclass of ohhell_agents.training.Algorithm"
        )
    return found
