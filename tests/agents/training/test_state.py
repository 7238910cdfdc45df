"""Whatever a user's code keeps, a resumed run ends as an unbroken one does, or is refused."""

import collections
import itertools
import logging
import random
import threading

import numpy as np
import pytest
import torch
from torch import nn

from ohhell_agents import BatchAgent
from ohhell_agents.training import PPO, train
from ohhell_env import OhHellError
from tests.agents.training.runs import SMALL, interrupt, metrics, policy_bytes, tiny
from tests.agents.training.test_own_code import ACTIONS, SIZE


class Average:
    def __init__(self):
        self.mean, self.count = np.zeros(1), np.int64(0)

    def add(self, value):
        self.count += 1
        self.mean += (value - self.mean) / self.count


class Hoarder(PPO):
    """All that it keeps goes into its loss."""

    def __init__(self, model, settings):
        super().__init__(model, settings)
        self.weight, self._average, self.tensor = 1.0, Average(), torch.zeros(2)
        self.recent = self.alias = collections.deque(maxlen=2)
        self.tally = collections.defaultdict(list)
        self.generators = random.Random(1), np.random.default_rng(1), torch.Generator()
        self.register_buffer("fine", torch.ones((), dtype=torch.float64), persistent=False)
        self.log, self.lock = logging.getLogger("hoarder"), threading.Lock()
        self.aside = [torch.ones(1, requires_grad=True)]
        self.own = torch.optim.Adam(self.aside, 0.1)
        self.schedule = torch.optim.lr_scheduler.ExponentialLR(self.own, 0.5)

    def learn(self, rollout):
        self.weight /= 2
        self.options["clip"] *= 0.9
        self._average.add(float(rollout.rewards.abs().mean()))
        self.tensor += 0.1
        self.fine /= 3
        self.recent.append(rollout.take(torch.arange(9)))
        self.tally[len(self.tally) % 2, "key"].append(b"x")
        self.late = getattr(self, "late", torch.ones(1, dtype=torch.bfloat16)) * 1.5
        self.own.zero_grad()
        self.aside[0].square().sum().backward()
        self.own.step()
        self.schedule.step()
        python, numpy, own = self.generators
        self.total = sum(
            float(each)
            for each in (
                *(self.weight, self._average.mean[0], self.tensor[1], self.fine, self.late),
                *(self.alias[0].rewards.sum(), len(self.tally[0, "key"]), self.aside[0].item()),
                *(python.random(), numpy.random(), torch.rand((), generator=own)),
                *(random.random(), np.random.rand()),  # noqa: NPY002
            )
        )
        return super().learn(rollout) | {"total": self.total}

    def penalty(self, log_probs, batch):
        return self.total * log_probs.exp().square().mean()


class Cooling(nn.Module):
    def __init__(self, rules):
        super().__init__()
        self.layer, self.dropout = nn.Linear(SIZE, ACTIONS), nn.Dropout(0.5)
        self.noise = 1.0

    def forward(self, observations):
        if self.training:
            self.noise, self.dropout.p = self.noise * 0.9, self.dropout.p * 0.9
            self.where = observations.device, observations.shape
            observations = observations + self.noise * torch.randn_like(observations)
        return self.layer(self.dropout(observations))


class Declared(Cooling):
    def get_extra_state(self):
        return {"noise": self.noise, "tags": ("a", 1)}

    def set_extra_state(self, state):
        self.noise = state["noise"]


class Dice(BatchAgent):
    def __init__(self):
        super().__init__(SMALL)
        self.random = np.random.default_rng(0)

    def choose(self, observations, masks):
        return (masks * self.random.uniform(1, 2, masks.shape)).argmax(1)


class Counting(PPO):
    def __init__(self, model, settings):
        super().__init__(model, settings)
        self.counter = itertools.count()


class Sampling(PPO):
    def learn(self, rollout):
        self.last = torch.distributions.Normal(0, 1)
        return super().learn(rollout)


class SamplingAndSaving(Sampling):
    def get_extra_state(self):
        return None

    def set_extra_state(self, state):
        self.last = None


OWN = {"width": None, "card_width": None}


@pytest.mark.parametrize(
    "changes",
    [
        lambda: {"algo": Hoarder},
        lambda: {"algo": Hoarder, "workers": 2},
        lambda: {"algo": SamplingAndSaving},
        lambda: {"model": Cooling, **OWN},
        lambda: {"model": Declared, "opponents": ("past",), **OWN},
        lambda: {"opponents": (Dice(),)},
    ],
    ids=["algorithm", "two ranks", "excused", "model", "extra state", "opponent"],
)
def test_resuming_twice_ends_as_an_unbroken_run_does(tmp_path, changes):
    whole, broken = train(tiny(tmp_path / "whole", **changes())), tmp_path / "broken"
    interrupt(tiny(broken, **changes()))
    interrupt(tiny(broken, resume=True, **changes()))
    train(tiny(broken, resume=True, **changes()))
    assert metrics(broken)[-1].get("total") == metrics(whole)[-1].get("total")
    assert policy_bytes(broken) == policy_bytes(whole)


@pytest.mark.parametrize(
    ("algo", "cause"),
    [(Counting, "count in algorithm.counter"), (Sampling, "Normal in algorithm.last")],
)
def test_what_cannot_be_kept_is_named(tmp_path, algo, cause):
    interrupt(tiny(tmp_path, algo=algo))
    before = policy_bytes(tmp_path)
    with pytest.raises(OhHellError, match=f"cannot hold the {cause}.*get_extra_state"):
        train(tiny(tmp_path, algo=algo, resume=True))
    assert policy_bytes(tmp_path) == before


def test_a_model_that_was_edited_meanwhile_is_refused(tmp_path, monkeypatch):
    interrupt(tiny(tmp_path, model=Cooling, **OWN))
    monkeypatch.setattr(Cooling, "forward", lambda self, seen: self.layer(seen).tanh())
    with pytest.raises(OhHellError, match="--init"):
        train(tiny(tmp_path, model=Cooling, resume=True, **OWN))
