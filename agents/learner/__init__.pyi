from .encoding import as_agent as as_agent
from .encoding import for_rllib as for_rllib
from .networks import SlotActor as SlotActor
from .networks import SlotCritic as SlotCritic
from .opponents import Pool as Pool
from .sb3 import for_sb3 as for_sb3
from .single import LearnerEnv as LearnerEnv
from .vector import LearnerVectorEnv as LearnerVectorEnv
