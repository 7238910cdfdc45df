"""Everything that plays Oh Hell: scripted and trained agents, evaluation and training."""

import gymnasium
import lazy_loader

# The public names are listed in `__init__.pyi`. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

gymnasium.register(
    "OhHell-v0",
    entry_point="ohhell_agents.learner.single:LearnerEnv",
    vector_entry_point="ohhell_agents.learner.vector:LearnerVectorEnv",
    # With no wrapper round it, assigning to `env.opponents` reaches the environment.
    order_enforce=False,
    disable_env_checker=True,
)
