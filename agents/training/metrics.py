"""Measures the policy against a fixed baseline as it learns."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from ohhell_agents.core.entrant import Entrant
from ohhell_agents.evaluation.duplicate import games_within
from ohhell_agents.evaluation.lineup import deal_seeds, name_of
from ohhell_agents.evaluation.statistics import interval_from_sums, mean_interval
from ohhell_agents.loading import AgentLike, load
from ohhell_agents.models.agent import policy_agent
from ohhell_agents.models.base import Model
from ohhell_agents.training.distributed import World
from ohhell_agents.training.rollout import Tables
from ohhell_agents.training.rounds import Rounds
from ohhell_agents.training.status import Report
from ohhell_env import Rules
from ohhell_env.engine.rewards import win_shares

BASELINE = "heuristic"
AGAINST = "margin_against_"  # and an opponent's name
REPORT_SEED = 20_000_003  # of deals that nobody will also choose for a final figure

_MOVES_A_STEP = 0.4  # in a report, for each step since the last: under a twentieth of the time
_FEWEST_MOVES, _MOST_MOVES = 20_000, 330_000


def report_games(steps: int, rules: Rules) -> int:
    """The deal sequences for a report that comes this many steps after the last."""
    return games_within(min(max(int(steps * _MOVES_A_STEP), _FEWEST_MOVES), _MOST_MOVES), rules)


def measure(
    model: Model, rules: Rules, games: int, world: World, whole_games: bool
) -> dict[str, float]:
    """A duplicate match, whose deals are shared between the ranks."""
    figures, own = np.zeros((3, games)), slice(world.rank, None, world.size)
    if len(seeds := deal_seeds(REPORT_SEED, games)[own]):
        # Where it can, it plays a game's rounds side by side, which takes far fewer batches.
        shape = (len(seeds), 1 if whole_games else len(rules.hand_sizes), rules.players)
        game, rounds, seats = np.indices(shape).reshape(3, -1)
        entrants = [
            Entrant(BASELINE, load(BASELINE, rules)),
            Entrant("in training", policy_agent(model.policy(rules), rules)),
        ]
        seating = np.arange(rules.players) == seats[:, None]
        played = Rounds(rules, rounds, seeds[game], "relative", entrants, seating, 0, whole_games)
        figures[0, own] = played.rewards[seating].reshape(shape).sum(1, float).mean(1)
        made = played.bids_made[seating].reshape(shape).sum(1)
        figures[1, own] = made.mean(1) / len(rules.hand_sizes)
        if whole_games:
            figures[2, own] = win_shares(played.final_scores)[seating].reshape(shape).mean((1, 2))
    margins, accuracies, wins = world.all_reduce(torch.from_numpy(figures)).numpy()
    margin, spread = mean_interval(margins)
    match = {"margin": margin, "margin_ci95": spread, "bid_accuracy": float(accuracies.mean())}
    return match | ({"win_rate": float(wins.mean())} if whole_games else {})


def tally_margins(
    sums: list[list[float]], groups: Sequence[Tables], world: World
) -> list[list[float]]:
    """Adds all ranks' games to `Counts.margins`. Matches would be slow, with slow opponents."""
    new = torch.zeros(max(len(group.arena.entrants) for group in groups), 3, dtype=torch.float64)
    for group in groups:
        for index in range(len(group.arena.entrants)):
            new[index] += torch.from_numpy(group.margins_against(index)[:, None] ** [0, 1, 2]).sum(
                0
            )
    return (world.all_reduce(new) + torch.tensor(sums or 0, dtype=new.dtype)).tolist()


def margins_against(opponents: Sequence[AgentLike], sums: list[list[float]]) -> dict[str, float]:
    """A report's figures for each opponent that has been met at least twice."""
    names, figures = list(map(name_of, opponents)), {}
    for index, (name, each) in enumerate(zip(names, sums, strict=False)):
        if each[0] > 1:
            key = AGAINST + name + f" ({index + 1})" * (names.count(name) > 1)
            figures[key], figures[f"{key}_ci95"] = interval_from_sums(*each)
    return figures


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
