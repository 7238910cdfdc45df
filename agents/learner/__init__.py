"""One learner against loaded opponents, as Gymnasium environments."""

from typing import TYPE_CHECKING

from ohhell_env.lazy import lazy_exports

if TYPE_CHECKING:
    from ohhell_agents.learner.opponents import Pool
    from ohhell_agents.learner.rllib import for_rllib
    from ohhell_agents.learner.single import LearnerEnv
    from ohhell_agents.learner.vector import LearnerVectorEnv

__all__ = ["LearnerEnv", "LearnerVectorEnv", "Pool", "for_rllib"]

__getattr__ = lazy_exports(
    __name__,
    {
        "LearnerEnv": "single",
        "LearnerVectorEnv": "vector",
        "Pool": "opponents",
        "for_rllib": "rllib",
    },
)
