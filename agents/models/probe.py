"""A network's logits for some fixed decisions, which tell whether a class is the one in a file.

A class's name cannot tell, since it may be renamed, or edited under the same name.
"""

import contextlib
import copy
import functools
from collections.abc import Iterator

import numpy as np
import torch

from ohhell_agents.models.base import Model
from ohhell_agents.models.files import Probe
from ohhell_env import Rules, VectorEnv
from ohhell_env.engine.state import Floats, Integers

# Shares of the largest value. The second is for 16-bit floats, and a GPU's rounding of float32.
_TOLERANCE, _COARSE_TOLERANCE = 5e-4, 3e-2
_NOISE_MARGIN = 4


def take_probe(model: Model, rules: Rules) -> Probe:
    """Its tolerance also covers a network that does not repeat itself."""
    logits = probe_logits(model, rules)
    in_16_bits = not (logits.view(np.uint32) % 2**13).any()
    share = _COARSE_TOLERANCE if in_16_bits or model.device.type != "cpu" else _TOLERANCE
    values, again = np.arcsinh([logits, probe_logits(model, rules)])
    tolerance = share * abs(values).max() + _NOISE_MARGIN * abs(values - again).max()
    return Probe(tuple(logits.tolist()), float(tolerance))


def probe_logits(model: Model, rules: Rules) -> Floats:
    """Those of the legal moves. The model and torch's generator are left as they were."""
    observations, masks = _decisions(rules)
    state = copy.deepcopy(model.network.state_dict())  # running statistics may learn from any call
    with drawing_from(0):
        logits = model.policy(rules)(observations, masks)
    model.network.load_state_dict(state)
    return np.asarray(logits[masks != 0])


@contextlib.contextmanager
def drawing_from(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed % 2**64)
        yield


@functools.lru_cache(maxsize=8)
def _decisions(rules: Rules) -> tuple[Floats, Integers]:
    """64 from all through a game. Stored probes depend on them, so they never change."""
    tables, seen = VectorEnv(4, rules, seed=0, skip_forced=True), []
    step = tables.reset(first_round=np.arange(4) * len(rules.hand_sizes) // 4)
    for move in range(16 * 7):
        if move % 7 == 0:
            seen.append((step.observation.copy(), step.action_mask.copy()))
        counts = step.action_mask.cumsum(1)
        step = tables.step((counts > move % counts[:, -1:]).argmax(1))
    observations, masks = map(np.concatenate, zip(*seen, strict=True))
    return observations, masks
