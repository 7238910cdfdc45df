"""Fits the factors of `beliefs.py` to the cards that were really held in training."""

import numpy as np
import torch
from torch import Tensor

from ohhell_agents.models.cards_v1.beliefs import TELL_CLASSES, new_belief, tally_tells
from ohhell_env import Rules
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import Floats, Games

_SAMPLE = 16  # one decision in this many is enough
# Cards of prior belief in no effect, the step size, and the pull back to 1.
_PRIOR, _RATE, _DECAY = 30, 0.3, 0.002
_LIMITS = (0.01, 10)


def tally_sample(rules: Rules, views: Games, games: Games, factors: Floats) -> Tensor:
    """For each class of tell, the cards really held and those that the beliefs expected."""
    tally, sample = np.zeros((2, TELL_CLASSES), np.float32), views[: len(views) // _SAMPLE]
    tally_tells(spec_of(rules), sample, games, factors, new_belief(), tally)
    return torch.from_numpy(tally)


def fit_tells(factors: Tensor, tally: Tensor, progress: float) -> None:
    """Iterative scaling: each factor moves toward explaining the cards really held."""
    held, expected = tally.to(factors.device) + _PRIOR
    rate = _RATE * (1 - progress)
    factors.mul_((held / expected) ** rate).pow_(1 - _DECAY * rate).clamp_(*_LIMITS)
