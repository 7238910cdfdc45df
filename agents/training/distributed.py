from ohhell_agents.training.ranks import World as World
