"""Comparisons of training methods, on our reference tasks or on yours."""

from ohhell_agents.benchmark.sweep import FailedRunsError, run
from ohhell_agents.benchmark.tasks import TASKS, Task
from ohhell_agents.benchmark.trials import Trial

__all__ = ["TASKS", "FailedRunsError", "Task", "Trial", "run"]
