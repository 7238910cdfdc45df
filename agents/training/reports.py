"""Measures the policy against a fixed baseline as it learns, and draws the curves."""

import contextlib
import importlib.util
import io
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from matplotlib.figure import Figure

from ohhell_agents.evaluation.duplicate import games_within, play_match
from ohhell_agents.policy.agent import PolicyAgent
from ohhell_agents.training.status import Report
from ohhell_agents.training.trainer import Trainer
from ohhell_env import Rules
from ohhell_env.files import write_atomically

REPORTS = 20  # evenly spaced over a run's budget
BASELINE = "heuristic"
CURVES_NAME = "curves.png"

_DEALS = 20_000_003  # a seed that nobody will also choose for a final figure
MATCH_DECISIONS = 200_000  # about how many a report's match takes
_PANELS = ("entropy", "value_loss", "imitation_loss")


def measure(trainer: Trainer, figures: dict[str, float]) -> Report:
    """One line of metrics.jsonl. A run on mixed rules is measured under `river`."""
    rules, counts = trainer.settings.fixed_rules or Rules(), trainer.counts
    agent = PolicyAgent(trainer.network, rules)
    # A short run should not spend most of its time being measured.
    decisions = min(MATCH_DECISIONS, max((trainer.settings.steps or math.inf) / 10, 20_000))
    match = play_match(agent, BASELINE, rules, games_within(int(decisions), rules), _DEALS)
    spent = trainer.stopwatch.seconds
    return {
        "steps": counts.steps,
        "seconds": round(counts.seconds, 2),
        **{name: getattr(match, name) for name in ("margin", "margin_ci95", "bid_accuracy")},
        **figures,
        "memory_mb": round(psutil.Process().memory_info().rss / 1e6),
        **{f"time_{part}": round(spent[part] / sum(spent.values()), 3) for part in sorted(spent)},
    }


def draw_curves(reports: Sequence[Report], folder: Path) -> None:
    def column(name: str) -> Any:
        return np.array([report.get(name, np.nan) for report in reports])

    panels = [name for name in _PANELS if name in reports[-1]]
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    axes = figure.subplot_mosaic([["margin", "margin", name] for name in panels], sharex=True)
    steps, margin, spread = column("steps") / 1e6, column("margin"), column("margin_ci95")
    axes["margin"].axhline(0, color="grey", linewidth=0.8)
    axes["margin"].fill_between(steps, margin - spread, margin + spread, alpha=0.25, linewidth=0)
    for name, panel in axes.items():
        panel.plot(steps, column(name), marker=".")
        panel.set_title(name.replace("_", " "), loc="left")
        panel.grid(alpha=0.3)
    axes["margin"].set_title(f"margin against {BASELINE}, points a game (95%)", loc="left")
    figure.supxlabel("decisions learned from (millions)", fontsize="medium")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    write_atomically(folder / CURVES_NAME, picture.getvalue())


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
