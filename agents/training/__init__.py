"""Self-play training."""

from typing import TYPE_CHECKING

import lazy_loader

from ohhell_agents.training.run import imitate, train
from ohhell_agents.training.settings import ALGORITHMS, Settings

if TYPE_CHECKING:
    from ohhell_agents.training.algorithms import DMC, MMD, NFSP, PPO, Algorithm
    from ohhell_agents.training.rollout import Batch, Rollout, Turn

__all__ = [
    "ALGORITHMS",
    "DMC",
    "MMD",
    "NFSP",
    "PPO",
    "Algorithm",
    "Batch",
    "Rollout",
    "Settings",
    "Turn",
    "imitate",
    "train",
]

__getattr__, _, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "algorithms": ["Algorithm", *map(str.upper, ALGORITHMS)],
        "rollout": ["Batch", "Rollout", "Turn"],
    },
)


def __dir__() -> list[str]:
    return __all__
