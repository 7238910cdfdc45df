"""One learner against loaded opponents, as Gymnasium environments."""

from typing import TYPE_CHECKING

from ohhell_env.lazy import lazy_exports

if TYPE_CHECKING:
    from ohhell_agents.learner.encoding import as_agent
    from ohhell_agents.learner.opponents import Pool
    from ohhell_agents.learner.rllib import for_rllib
    from ohhell_agents.learner.sb3 import for_sb3 as for_sb3
    from ohhell_agents.learner.single import LearnerEnv
    from ohhell_agents.learner.vector import LearnerVectorEnv

# `for_sb3` is left out, since it needs an extra.
__all__ = ["LearnerEnv", "LearnerVectorEnv", "Pool", "as_agent", "for_rllib"]

__getattr__ = lazy_exports(
    __name__,
    {
        "LearnerEnv": "single",
        "LearnerVectorEnv": "vector",
        "Pool": "opponents",
        "as_agent": "encoding",
        "for_rllib": "rllib",
        "for_sb3": "sb3",
    },
)
