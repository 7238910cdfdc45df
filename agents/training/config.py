from ohhell_agents.training.settings import ALGORITHMS as ALGORITHMS
from ohhell_agents.training.settings import Settings as Settings
