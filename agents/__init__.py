"""Everything that plays Oh Hell: scripted and trained agents, evaluation and training."""

from typing import TYPE_CHECKING

import gymnasium
import lazy_loader

from ohhell_agents.core.agent import Agent, BatchAgent
from ohhell_agents.core.names import BUILT_IN
from ohhell_agents.loading import load

if TYPE_CHECKING:
    from ohhell_agents.evaluation.duplicate import play_match
    from ohhell_agents.evaluation.exact import nash_conv
    from ohhell_agents.evaluation.tournament import play_tournament
    from ohhell_agents.hidden.sampler import sample_games
    from ohhell_agents.learner.single import LearnerEnv
    from ohhell_agents.learner.vector import LearnerVectorEnv
    from ohhell_agents.models.saving import save_policy

__all__ = [
    "BUILT_IN",
    "Agent",
    "BatchAgent",
    "LearnerEnv",
    "LearnerVectorEnv",
    "load",
    "nash_conv",
    "play_match",
    "play_tournament",
    "sample_games",
    "save_policy",
]

__getattr__, _, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "evaluation.duplicate": ["play_match"],
        "evaluation.exact": ["nash_conv"],
        "evaluation.tournament": ["play_tournament"],
        "hidden.sampler": ["sample_games"],
        "learner.single": ["LearnerEnv"],
        "learner.vector": ["LearnerVectorEnv"],
        "models.saving": ["save_policy"],
    },
)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


gymnasium.register(
    "OhHell-v0",
    entry_point="ohhell_agents.learner.single:LearnerEnv",
    vector_entry_point="ohhell_agents.learner.vector:LearnerVectorEnv",
    # With no wrapper round it, assigning to `env.opponents` reaches the environment.
    order_enforce=False,
    disable_env_checker=True,
)
