"""Trainers that learn nothing, for testing what surrounds them."""

import contextlib
import os
import random
import signal
import sys

import torch

from ohhell_agents.training import PPO

trials = []  # every one that a trainer was given


class Mine(PPO):
    pass


def watchful(trial):
    trials.append(trial)
    assert torch.get_num_threads() == trial.threads
    for steps in range(1, trial.steps + 1):
        if trial.due(steps):
            trial.report(steps, "random")
    return "random"


def improving(trial):
    """Random at half time, and the heuristic at the end."""
    trials.append(trial)
    trial.report(trial.steps // 2, "random")
    trial.report(trial.steps, "heuristic")
    return "heuristic"


def erratic(trial):
    """Good from even seeds only, and never reports."""
    trials.append(trial)
    return "random" if trial.seed % 2 else "heuristic"


def interrupted(trial):
    """Stops once in seed 1, and then goes on from a checkpoint that is behind its last report."""
    trials.append(trial)
    checkpoint = trial.folder / "checkpoint"
    if not checkpoint.exists():
        trial.report(10, "random")
        checkpoint.touch()
        if trial.seed == 1:
            trial.report(60, "random")
            raise KeyboardInterrupt
    trial.report(50, "heuristic")
    trial.report(trial.steps, "heuristic")
    return "heuristic"


class Diverging(PPO):
    def penalty(self, log_probs, batch):
        return log_probs.sum() * float("nan")


def silent(trial):
    return "random"


def unlucky(trial):
    if trial.seed == 1:
        sys.exit("bad luck")
    return "heuristic"


def killed(trial):
    """Its process dies in seed 3, once."""
    if trial.seed == 3 and not (trial.folder / "died").exists():
        (trial.folder / "died").touch()
        os._exit(9)
    return "heuristic"


def swallowing(trial):
    """Catches a real Ctrl-C once, as many training loops do, and returns what it has."""
    with contextlib.suppress(KeyboardInterrupt):
        if not (trial.folder / "stopped").exists():
            (trial.folder / "stopped").touch()
            signal.raise_signal(signal.SIGINT)
        return "heuristic"
    return "random"


def boasting(trial):
    trial.report(trial.steps, "heuristic")
    return "random"


def modest(trial):
    trial.report(trial.steps, "random")
    return "heuristic"


def quitting(trial):
    trial.report(trial.steps // 10, "random")
    return "random"


def unseeded(trial):
    (trial.folder / "drawn").write_text(str(random.random()))
    return "random"


def failing(trial):
    return 1 / 0


def forgetful(trial):
    return None
