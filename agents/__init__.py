"""Everything that plays Oh Hell: scripted and trained agents, evaluation and training."""

from typing import TYPE_CHECKING

from ohhell_agents.agent import Agent, BatchAgent
from ohhell_agents.loading import BUILT_IN, load
from ohhell_env.lazy import lazy_exports

if TYPE_CHECKING:
    from ohhell_agents.scripted.sampler import sample_games

__all__ = [
    "BUILT_IN",
    "Agent",
    "BatchAgent",
    "load",
    "sample_games",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "sample_games": "scripted.sampler",
    },
)
