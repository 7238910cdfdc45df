"""Self-play training."""

from typing import TYPE_CHECKING

import lazy_loader

from ohhell_agents.training.config import ALGORITHMS, Settings
from ohhell_agents.training.run import train

if TYPE_CHECKING:
    from ohhell_agents.training.algorithms.base import Algorithm
    from ohhell_agents.training.algorithms.dmc import DMC
    from ohhell_agents.training.algorithms.mmd import MMD
    from ohhell_agents.training.algorithms.nfsp import NFSP
    from ohhell_agents.training.algorithms.ppo import PPO
    from ohhell_agents.training.imitation.run import imitate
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
        "algorithms.base": ["Algorithm"],
        **{f"algorithms.{name}": [name.upper()] for name in ALGORITHMS},
        "imitation.run": ["imitate"],
        "rollout": ["Batch", "Rollout", "Turn"],
    },
)
