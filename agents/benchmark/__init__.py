"""Comparisons of training algorithms, on our reference tasks or on yours."""

from ohhell_agents.benchmark.suite import FailedRunsError, run
from ohhell_agents.benchmark.tasks import TASKS, Task
from ohhell_agents.benchmark.trial import Trial

__all__ = ["TASKS", "FailedRunsError", "Task", "Trial", "run"]
