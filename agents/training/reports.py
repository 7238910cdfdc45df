"""Measures the policy against a fixed baseline as it learns, and says when to."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from ohhell_agents.core.entrant import Entrant
from ohhell_agents.evaluation.duplicate import games_within
from ohhell_agents.evaluation.lineup import deal_seeds
from ohhell_agents.evaluation.statistics import interval_from_sums, mean_interval
from ohhell_agents.loading import load
from ohhell_agents.models.agent import policy_agent
from ohhell_agents.models.base import Model
from ohhell_agents.training.ranks import World
from ohhell_agents.training.rollout import Episodes, Rounds
from ohhell_agents.training.run_folder import Report
from ohhell_env import Rules
from ohhell_env.engine.rewards import win_shares

BASELINE = "heuristic"
AGAINST = "margin_against_"  # and an opponent's name
REPORT_SEED = 20_000_003  # of deals that nobody will also choose for a final figure

_MOVES_A_STEP = 0.4  # in a report, for each step since the last: under a twentieth of the time
_FEWEST_MOVES, _MOST_MOVES = 20_000, 330_000
_STEPS_A_REPORT, _MOST_REPORTS = 125_000, 10
_TIME_SHARE, _GRACE = 0.035, 2.0  # that optional reports may take, and seconds on top of that

Sums = list[list[float]]  # as in `Counts.margins`


class Schedule:
    """Reports come after 1, 2, 4… batches, since the rise is early, and then evenly spaced.

    Those that the user did not `ask` for are left out while they would take too much of the time.
    """

    def __init__(self, asked: int | None, steps: float) -> None:
        self._count = asked or int(max(1, min(steps / _STEPS_A_REPORT, _MOST_REPORTS)))
        self._required = asked or 1
        self._start, self._spent, self._latest = time.monotonic(), 0.0, 0.0

    def is_due(self, before: float, progress: float, batches: int, world: World) -> bool:
        if passed_mark(before, progress, self._required):
            return True
        is_early = progress * self._count < 0.6 and batches.bit_count() == 1
        if not (is_early or passed_mark(before, progress, self._count)):
            return False
        allowed = _GRACE + _TIME_SHARE * (time.monotonic() - self._start)
        too_slow = self._spent + 2 * self._latest > allowed  # with this report and the last of all
        return not world.all_reduce(torch.tensor([int(too_slow)]))

    def spend(self, seconds: float) -> None:
        self._spent, self._latest = self._spent + seconds, seconds


def passed_mark(before: float, progress: float, marks: int) -> bool:
    """Whether one of so many evenly spaced marks lies between two shares of the budget."""
    return int(progress * marks) > int(before * marks)


def report_games(steps: int, rules: Rules) -> int:
    """The deal sequences for a report that comes this many steps after the last."""
    return games_within(min(max(int(steps * _MOVES_A_STEP), _FEWEST_MOVES), _MOST_MOVES), rules)


def measure(model: Model, rules: Rules, games: int, world: World, whole_games: bool) -> Report:
    """A duplicate match, whose deals are shared between the ranks."""
    metrics, own = np.zeros((3, games)), slice(world.rank, None, world.size)
    if len(seeds := deal_seeds(REPORT_SEED, games)[own]):
        # Where it can, it plays a game's rounds side by side, which takes far fewer batches.
        shape = (len(seeds), 1 if whole_games else len(rules.hand_sizes), rules.players)
        game, rounds, seats = np.indices(shape).reshape(3, -1)
        policy = Entrant("in training", policy_agent(model.policy(rules), rules), waits=whole_games)
        entrants = [Entrant(BASELINE, load(BASELINE, rules)), policy]
        seating = np.arange(rules.players) == seats[:, None]
        played = Rounds(rules, rounds, seeds[game], "relative", entrants, seating, 0, whole_games)
        metrics[0, own] = played.rewards[seating].reshape(shape).sum(1, float).mean(1)
        made = played.bids_made[seating].reshape(shape).sum(1)
        metrics[1, own] = made.mean(1) / len(rules.hand_sizes)
        if whole_games:
            metrics[2, own] = win_shares(played.final_scores)[seating].reshape(shape).mean((1, 2))
    margins, accuracies, wins = world.all_reduce(torch.from_numpy(metrics)).numpy()
    margin, spread = mean_interval(margins)
    match = {"margin": margin, "margin_ci95": spread, "bid_accuracy": float(accuracies.mean())}
    return match | ({"win_rate": float(wins.mean())} if whole_games else {})


def tally_margins(sums: Sums, groups: Sequence[Episodes], world: World) -> Sums:
    """Adds all ranks' games to `Counts.margins`. Matches would be slow, with slow opponents."""
    new = torch.zeros(max(len(group.arena.entrants) for group in groups), 3, dtype=torch.float64)
    for group in groups:
        for index in range(len(group.arena.entrants)):
            margins = group.margins_against(index)
            new[index] += torch.from_numpy(margins[:, None] ** [0, 1, 2]).sum(0)
    return (world.all_reduce(new) + torch.tensor(sums or 0, dtype=new.dtype)).tolist()


def margins_against(names: Sequence[str], sums: Sums) -> dict[str, float]:
    """A report's metrics for each opponent that has been met at least twice."""
    metrics = {}
    for index, (name, each) in enumerate(zip(names, sums, strict=False)):
        if each[0] > 1:
            key = AGAINST + name + f" ({index + 1})" * (names.count(name) > 1)
            metrics[key], metrics[f"{key}_ci95"] = interval_from_sums(*each)
    return metrics


@contextlib.contextmanager
def tensorboard_log(folder: Path, steps: int) -> Iterator[Callable[[Report], None]]:
    """Logs reports if TensorBoard is installed, and hides any old ones that came after `steps`."""
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:  # also if only a folder of logs goes by that name
        yield lambda report: None
        return

    def log(report: Report) -> None:
        for name, value in report.items():
            writer.add_scalar(name, value, report["steps"])
        writer.flush()

    with SummaryWriter(str(folder / "tensorboard"), purge_step=steps + bool(steps)) as writer:
        yield log
