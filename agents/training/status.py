from ohhell_agents.training.run_folder import Report as Report
from ohhell_agents.training.run_folder import Status as Status
