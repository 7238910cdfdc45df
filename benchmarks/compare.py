"""How often `compare` calls equals better or worse, and how soon it settles a clear gap.

python -m benchmarks.compare [--trials 2000]
"""

import time
from collections.abc import Callable, Iterator

import numpy as np
import tyro

from ohhell_agents import compare, play_match
from ohhell_agents.evaluation.compare import Margins, judge, looks_for
from ohhell_env import Rules

RULES = Rules(players=3, hand_sizes=[2])
GAMES = 10_000
Draw = Callable[[], tuple[Margins, Margins]]


def wrong_verdicts(draw: Draw, trials: int) -> float:
    """The share of them, for margins whose true gain is 0."""
    wrong = 0
    for _ in range(trials):
        a, b = draw()
        for games in (looks := looks_for(a.shape[1], 100)):
            result = judge(a[:, :games], b[:, :games], RULES, 0, len(looks))
            if result.verdict != "undecided" or result.needs_seeds:
                break
        wrong += result.verdict != "undecided"
    return wrong / trials


def equals(random: np.random.Generator) -> Iterator[tuple[str, Draw]]:
    def runs(count: int, spread: float) -> Margins:
        return random.normal(0, spread, (count, 1)) + random.normal(0, 3, (count, GAMES))

    def rare_losses(chance: float) -> Draw:
        return lambda: (12 * (chance - (random.random((1, GAMES)) < chance)), np.zeros((1, GAMES)))

    def real(first: str, second: str) -> Draw:
        """Deals drawn from a long match, in which the first agent is given back its deficit."""
        a, b = (play_match(each, "heuristic", RULES, 50_000).margins for each in (first, second))
        print(f"({first} and {second} differ on {np.mean(a != b):.1%} of deals)")
        both = np.array([[a - a.mean()], [b - b.mean()]])
        return lambda: tuple(both[..., random.integers(len(a), size=GAMES)])

    yield "two agents", lambda: (runs(1, 0), runs(1, 0))
    yield "a loss on 3% of deals", rare_losses(0.03)
    yield "a loss on 0.5% of deals", rare_losses(0.005)
    yield "5 runs and 5", lambda: (runs(5, 1), runs(5, 1))
    yield "2 runs that differ and 10 that do not", lambda: (runs(2, 1), runs(10, 0))
    yield "3 runs and an agent", lambda: (runs(3, 0.3), runs(1, 0))
    yield "a policy that seldom slips, and its best moves", real("generalist@0.3", "generalist")


def main(trials: int = 2000) -> None:
    """Prints the shares of wrong verdicts, and then a time."""
    for name, draw in equals(np.random.default_rng(0)):
        print(f"{wrong_verdicts(draw, trials):6.1%}  {name}", flush=True)
    compare("expert", "casual", games=2)  # which loads the kernels
    start, result = time.perf_counter(), compare("expert", "casual")
    seconds = time.perf_counter() - start
    print(f"{result.sentence('expert', 'casual')} {result.games} deal sequences, {seconds:.1f} s")


if __name__ == "__main__":
    tyro.cli(main)
