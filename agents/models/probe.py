"""A network's logits for some fixed decisions, which tell whether a class is the one in a file.

A class's name cannot tell, since it may be renamed, or edited under the same name.
"""

import contextlib
import copy
import functools
from collections.abc import Iterator

import numpy as np
import torch

from ohhell_agents.models.agent import PolicyWithMemory
from ohhell_agents.models.base import Model
from ohhell_agents.models.files import Probe
from ohhell_env import Game, Rules, VectorEnv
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
    """The legal moves' logits, and any memories. The model and torch's generator are unchanged."""
    observations, masks = _decisions(rules)
    state = copy.deepcopy(model.network.state_dict())  # running statistics may learn from any call
    with drawing_from(0):
        policy, memories = model.policy(rules), []
        if isinstance(policy, PolicyWithMemory):
            kept = [np.zeros((16, policy.size), np.float32)]
            for views in last_views(rules):
                kept.append(policy.remember(kept[-1], views))
            memories = [np.concatenate(kept)]
        logits = policy(observations, masks, *memories)
    model.network.load_state_dict(state)
    # Early in training the logits may hardly depend on the memories.
    return np.concatenate([logits[masks != 0], *(each[15::16, :1024].ravel() for each in memories)])


@contextlib.contextmanager
def drawing_from(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed % 2**64)
        yield


@functools.lru_cache(maxsize=8)
def last_views(rules: Rules) -> Floats:
    """(3, 16, size): those of three rounds in turn, for 16 seats. They too never change."""
    views = []
    for seed in range(16):
        game = Game(rules, seed)
        while game.rounds_finished < 3 and not game.over:
            game.step((legal := game.legal_actions())[seed % len(legal)])
        views.append([game.last_views(index % game.rounds_finished)[0] for index in range(3)])
    return np.array(views).swapaxes(0, 1).copy()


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
