"""A run's state, and the batch of self-play that moves it on."""

import numpy as np
import torch
from torch import Tensor, nn

from ohhell_agents.policy.files import find_policy
from ohhell_agents.policy.loading import load_network
from ohhell_agents.policy.network import Network, fastest_dtype
from ohhell_agents.training.algorithm import Algorithm
from ohhell_agents.training.dmc import DMC
from ohhell_agents.training.nfsp import NFSP
from ohhell_agents.training.ppo import PPO
from ohhell_agents.training.rollout import play_rounds
from ohhell_agents.training.seating import Host
from ohhell_agents.training.settings import Settings
from ohhell_agents.training.status import Counts
from ohhell_agents.training.stopwatch import Stopwatch
from ohhell_agents.training.team import Team
from ohhell_env import OhHellError

_ALGORITHMS: dict[str, type[Algorithm]] = {"ppo": PPO, "dmc": DMC, "nfsp": NFSP}
_OPTIMISER = "optimiser."

# Fitting the tells: cards of prior belief in no effect, the step size, and the pull back to 1.
_TELL_PRIOR, _TELL_RATE, _TELL_DECAY = 30, 0.3, 0.002
_TELL_LIMITS = (0.01, 10)


class Trainer:
    def __init__(self, settings: Settings, team: Team, from_init: bool) -> None:
        self.settings, self.team, self.counts = settings, team, Counts()
        self.dtype, self.stopwatch = fastest_dtype(team.device), Stopwatch()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(settings.seed)
            self.network = _initial_network(settings, from_init)
            self.algorithm = _ALGORITHMS[settings.algo](self.network, settings, team)
        self.host = Host(settings, self.network)
        self._modules = nn.ModuleDict({**self.algorithm.modules, "pool": self.host.pool})

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""
        if self.settings.steps is not None:
            return min(self.counts.steps / self.settings.steps, 1.0)
        return min(self.counts.seconds / (60 * (self.settings.minutes or 0)), 1.0)

    def learn_batch(self) -> tuple[int, dict[str, float]]:
        """Plays and learns from one batch. Returns this rank's decisions, and figures to log."""
        random = np.random.default_rng([self.settings.seed, self.team.rank, self.counts.batches])
        self.algorithm.random, self.algorithm.progress = random, self.progress
        self.stopwatch.lap("other")
        seatings, choose = self.host.seatings(random), self.algorithm.choose
        experience = play_rounds(seatings, self.network, choose, self.dtype, random, self.stopwatch)
        figures = self.algorithm.learn(experience)
        self._fit_tells(self.team.sum(torch.from_numpy(experience.tell_tally)))
        self.stopwatch.lap("update")
        self.counts.batches += 1
        return len(experience), figures

    def tensors(self) -> dict[str, Tensor]:
        moments = self.algorithm.optimiser.tensors()
        return self._modules.state_dict() | {_OPTIMISER + k: v for k, v in moments.items()}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        moments = {name: tensors[name] for name in tensors if name.startswith(_OPTIMISER)}
        self._modules.load_state_dict({k: v for k, v in tensors.items() if k not in moments})
        self.algorithm.optimiser.restore(
            {k.removeprefix(_OPTIMISER): v for k, v in moments.items()}
        )

    def _fit_tells(self, tally: Tensor) -> None:
        """Iterative scaling: each factor moves toward explaining the cards really held."""
        held, expected = tally.to(self.network.device) + _TELL_PRIOR
        rate, factors = _TELL_RATE * (1 - self.progress), self.network.tell_factors
        factors.mul_((held / expected) ** rate).pow_(1 - _TELL_DECAY * rate).clamp_(*_TELL_LIMITS)


def _initial_network(settings: Settings, from_init: bool) -> Network:
    fresh = Network(settings.shape)  # made either way, so that the helpers' weights are the same
    if settings.init is None or not from_init:
        return fresh
    network = load_network(find_policy(settings.init))
    if network.shape != settings.shape:
        raise OhHellError(f"init has the {network.shape}, so it cannot train as {settings.shape}")
    return network
