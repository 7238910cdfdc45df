"""Reference tasks, and comparisons of training algorithms on them."""

from ohhell_agents.benchmark.trial import Trial

__all__ = ["Trial"]
