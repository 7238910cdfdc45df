"""Measures the policy against a fixed baseline as it learns."""

import contextlib
import importlib.util
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import psutil

from ohhell_agents.arena import Arena, Entrant
from ohhell_agents.evaluation.duplicate import games_within
from ohhell_agents.evaluation.lineup import deal_seeds
from ohhell_agents.evaluation.statistics import mean_interval
from ohhell_agents.loading import load
from ohhell_agents.models.agent import PolicyAgent
from ohhell_agents.training.status import Report
from ohhell_agents.training.trainer import Trainer
from ohhell_env import VectorEnv

BASELINE = "heuristic"

_DEALS = 20_000_003  # a seed that nobody will also choose for a final figure
_MOVES_A_STEP = 0.2  # in a report, for each step since the last: under a twentieth of the time
_MOST_MOVES = 200_000


def measure(trainer: Trainer, figures: dict[str, float]) -> Report:
    """One line of metrics.jsonl."""
    counts, spent = trainer.counts, trainer.stopwatch.seconds
    steps = (
        counts.steps - (counts.reports[-1]["steps"] if counts.reports else 0)
    ) / trainer.world.size
    match = _match(
        trainer, games_within(min(int(steps * _MOVES_A_STEP), _MOST_MOVES), trainer.rules)
    )
    trainer.stopwatch.lap("reports")
    return {
        **{name: value for name, value in figures.items() if math.isfinite(value)},
        "steps": counts.steps,
        "seconds": round(counts.seconds, 2),
        **match,
        "memory_mb": round(psutil.Process().memory_info().rss / 1e6),
        **{f"time_{part}": round(time / sum(spent.values()), 3) for part, time in spent.items()},
    }


def warm_up(trainer: Trainer) -> None:
    """Has what a report needs compiled, before the budget's clock starts."""
    _match(trainer, 1)


def _match(trainer: Trainer, games: int) -> dict[str, float]:
    """A duplicate match with its rounds played side by side, which takes far fewer batches."""
    rules = trainer.rules
    shape = (games, len(rules.hand_sizes), rules.players)
    game, rounds, seats = np.indices(shape).reshape(3, -1)
    entrants = [
        Entrant(BASELINE, load(BASELINE, rules)),
        Entrant("in training", PolicyAgent(trainer.model.policy(rules), rules)),
    ]
    tables = VectorEnv(
        len(game), rules, "relative", deal_seeds(_DEALS, games)[game], skip_forced=True
    )
    arena = Arena(tables, entrants, np.arange(rules.players) == seats[:, None])
    arena.reset(first_round=rounds)
    margins, rows = np.zeros(len(game)), np.arange(len(game))
    for step in arena.play():
        margins += step.rewards[rows, seats]
        arena.active &= ~step.round_over
    margin, spread = mean_interval(margins.reshape(shape).sum(1).mean(1))
    accuracy = float((arena.step.bids == arena.step.tricks)[rows, seats].mean())
    return {"margin": margin, "margin_ci95": spread, "bid_accuracy": accuracy}


@contextlib.contextmanager
def tensorboard_log(folder: Path, steps: int) -> Iterator[Callable[[Report], None]]:
    """Logs reports if TensorBoard is installed, and hides any that were logged after `steps`."""
    if importlib.util.find_spec("tensorboard") is None:
        yield lambda report: None
        return
    from torch.utils.tensorboard import SummaryWriter

    def log(report: Report) -> None:
        for name, value in report.items():
            writer.add_scalar(name, value, report["steps"])
        writer.flush()

    with SummaryWriter(str(folder / "tensorboard"), purge_step=steps + 1) as writer:
        yield log
