from ohhell_agents.training.settings import read_options as read_options
