"""Self-play training."""

from ohhell_agents.training.run import train
from ohhell_agents.training.settings import ALGORITHMS, Settings

__all__ = ["ALGORITHMS", "Settings", "train"]
