"""One learner against loaded opponents, as Gymnasium environments."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from ohhell_agents.learner.encoding import as_agent, for_rllib
    from ohhell_agents.learner.networks import SlotActor, SlotCritic
    from ohhell_agents.learner.opponents import Pool
    from ohhell_agents.learner.sb3 import for_sb3 as for_sb3
    from ohhell_agents.learner.single import LearnerEnv
    from ohhell_agents.learner.vector import LearnerVectorEnv

# `for_sb3` is left out, since it needs an extra.
__all__ = [
    "LearnerEnv",
    "LearnerVectorEnv",
    "Pool",
    "SlotActor",
    "SlotCritic",
    "as_agent",
    "for_rllib",
]

__getattr__, _, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "encoding": ["as_agent", "for_rllib"],
        "networks": ["SlotActor", "SlotCritic"],
        "opponents": ["Pool"],
        "sb3": ["for_sb3"],
        "single": ["LearnerEnv"],
        "vector": ["LearnerVectorEnv"],
    },
)


def __dir__() -> list[str]:
    return __all__
