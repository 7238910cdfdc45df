"""The scripted player `heuristic-v1`. It is frozen: a better one goes in a new folder."""
