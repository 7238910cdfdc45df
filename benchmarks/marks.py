"""How often `champion` wrongly calls a move clearly worse, and whether the cost it shows is fair.

    python -m benchmarks.marks [--marks 300]

The positions are drawn from whole games. A search of its own checks each mark. It goes on until the
sign of the difference is beyond doubt, or until it has played 10,240 deals.
"""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import tyro
from scipy.stats import binomtest

from ohhell_agents import load
from ohhell_agents.evaluation.statistics import mean_interval, with_interval
from ohhell_agents.hidden.views import views_of
from ohhell_agents.search.champion import standard_errors
from ohhell_env import Game
from ohhell_env.game import Observation

STAGE, STAGES, SETTLED = 512, 20, 4.0  # the last in standard errors


@dataclass(frozen=True)
class Options:
    champion: str = "champion"
    table: tuple[str, ...] = ("casual", "expert", "heuristic", "strong")
    """Who plays the games, repeated around a larger table."""
    rules: str = "river"
    marks: int = 300
    seed: int = 0


def positions(options: Options) -> Iterator[Observation]:
    """One in twenty of the real choices, so that few come from the same round."""
    chooser = random.Random(options.seed)
    agents = [load(name, options.rules, options.seed) for name in options.table]
    while True:
        game = Game(options.rules, chooser.getrandbits(32), skip_forced=True)
        while not game.over:
            if chooser.random() < 0.05:
                yield game.observe()
            game.step(agents[game.turn % len(agents)].act(game.observe()))


def check(champion: Any, seen: Observation, moves: list[int], seeds: Iterator[int]) -> Any:
    """For each move after the first: its cost in points, and whether it is really no worse."""
    view, running = views_of(champion.rules, seen["observation"][None]), np.arange(len(moves))
    gains, variances = np.zeros((2, len(moves)))
    for stage in range(STAGES):
        chosen = np.array(moves)[running]
        found = champion.appraiser.measure(view, chosen, next(seeds), STAGE, thorough=True)
        if not stage:  # whether there are later stages depends on the result, which would bias it
            costs = (found.margins[0] - found.margins).mean(axis=1)
        gains[running] += found.gains.mean(axis=1)
        variances[running] += standard_errors(found.gains, found.hands) ** 2
        running = running[(gains**2 <= SETTLED**2 * variances)[running]]
        if len(running) == 1:
            break
    return costs[1:], gains[1:] >= 0


def main(options: Options) -> None:
    champion: Any = load(options.champion, options.rules, options.seed)
    seeds, excess, shown = itertools.count(), list[float](), list[float]()
    moves = false = 0
    for seen in positions(options):
        estimates = champion.estimates(seen)
        moves += len(estimates) - 1
        if marked := {move: each for move, each in estimates.items() if each.clear}:
            costs, wrong = check(champion, seen, [next(iter(estimates)), *marked], seeds)
            shown += [each.cost for each in marked.values()]
            # A position's marks share their deals, so they count as one value.
            excess.append(float(np.mean(shown[-len(marked) :] - costs)))
            false += int(wrong.sum())
        if len(shown) >= options.marks:
            break
    most = binomtest(false, len(shown), alternative="less").proportion_ci().high
    print(f"{len(shown)} of {moves} moves were marked, in {len(excess)} positions.")
    print(f"{false} marks were false, so the rate is below {most:.2%} (95%).")
    print(f"The mean cost shown was {np.mean(shown):.2f} points.")
    print(f"It exceeded the check's by {with_interval(*mean_interval(excess), 2)}.")


if __name__ == "__main__":
    main(tyro.cli(Options))
