"""Measures the policy against a fixed baseline as it learns."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

from ohhell_agents.entrant import Entrant
from ohhell_agents.evaluation.duplicate import games_within
from ohhell_agents.evaluation.lineup import deal_seeds
from ohhell_agents.evaluation.statistics import mean_interval
from ohhell_agents.loading import load
from ohhell_agents.models.agent import PolicyAgent
from ohhell_agents.models.base import Model
from ohhell_agents.training.distributed import World
from ohhell_agents.training.rounds import Rounds
from ohhell_agents.training.status import Report
from ohhell_env import Rules

BASELINE = "heuristic"
REPORT_SEED = 20_000_003  # of deals that nobody will also choose for a final figure

_MOVES_A_STEP = 0.4  # in a report, for each step since the last: under a twentieth of the time
_FEWEST_MOVES, _MOST_MOVES = 20_000, 330_000


def report_games(steps: int, rules: Rules) -> int:
    """The deal sequences for a report that comes this many steps after the last."""
    return games_within(min(max(int(steps * _MOVES_A_STEP), _FEWEST_MOVES), _MOST_MOVES), rules)


def measure(model: Model, rules: Rules, games: int, world: World) -> dict[str, float]:
    """A duplicate match, whose deals are shared between the ranks."""
    figures, own = np.zeros((2, games)), slice(world.rank, None, world.size)
    if len(seeds := deal_seeds(REPORT_SEED, games)[own]):
        # All of a game's rounds are played side by side, which takes far fewer batches.
        shape = (len(seeds), len(rules.hand_sizes), rules.players)
        game, rounds, seats = np.indices(shape).reshape(3, -1)
        entrants = [
            Entrant(BASELINE, load(BASELINE, rules)),
            Entrant("in training", PolicyAgent(model.policy(rules), rules)),
        ]
        seating = np.arange(rules.players) == seats[:, None]
        played = Rounds(rules, rounds, seeds[game], entrants=entrants, seating=seating)
        made = played.arena.step.bids == played.arena.step.tricks
        figures[0, own] = played.rewards[seating].reshape(shape).sum(1, float).mean(1)
        figures[1, own] = made[seating].reshape(shape).mean((1, 2))
    margins, accuracies = world.all_reduce(torch.from_numpy(figures)).numpy()
    margin, spread = mean_interval(margins)
    return {"margin": margin, "margin_ci95": spread, "bid_accuracy": float(accuracies.mean())}


@contextlib.contextmanager
def tensorboard_log(folder: Path, from_steps: int) -> Iterator[Callable[[Report], None]]:
    """Logs reports if TensorBoard is installed, and hides any old ones from `from_steps` on."""
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:  # also if only a folder of logs goes by that name
        yield lambda report: None
        return

    def log(report: Report) -> None:
        for name, value in report.items():
            writer.add_scalar(name, value, report["steps"])
        writer.flush()

    with SummaryWriter(str(folder / "tensorboard"), purge_step=from_steps) as writer:
        yield log
