from ohhell_agents.training.ranks import using_device as using_device
