"""Whether good play must mix on the exact tasks: `python -m benchmarks.mixing`.

CFR+ gives a mixed policy. Rounding it a little at a time gives a good deterministic one, and
integer programming gives the best one where the game is small enough.
"""

import time
from typing import Any

import numpy as np
import pyspiel
from scipy import optimize, sparse

from ohhell_agents import load, nash_conv
from ohhell_agents.benchmark.tasks import TASKS
from ohhell_agents.evaluation.exact import gains, payoffs
from ohhell_agents.evaluation.game_tree import GameTree, game_tree
from ohhell_env import Rules, to_openspiel
from ohhell_env.engine import Doubles, Flags
from ohhell_env.jit.kernel import kernel

ITERATIONS, ROUNDINGS, AFTER_EACH = 100, 6, 25


class Solver:
    """CFR+ (Tammelin, 2014) over the moves that are still `allowed`.

    With more than two players it need not converge, but its NashConv shows whether it has.
    """

    def __init__(self, tree: GameTree) -> None:
        self.tree, count = tree, len(tree.actions)
        self.regrets, self.allowed = np.zeros(count), np.ones(count, bool)
        self.sequences, self.set_of = tree.sequences_of(np.arange(len(tree.sets)))

    def solve(self, iterations: int) -> Doubles:
        """The average plan."""
        plan, total = np.ones(len(self.regrets)), np.zeros(len(self.regrets))
        _follow(self.tree.sets, self.regrets, self.allowed, plan)
        for iteration in range(1, iterations + 1):
            for seat in range(self.tree.rules.players):
                _add_regrets(
                    self.tree.sets, seat, payoffs(self.tree, plan), self.allowed, self.regrets
                )
                _follow(self.tree.sets, self.regrets, self.allowed, plan)
            total += iteration**2 * plan
        return np.asarray(total / total.max())

    def fix(self, plan: Doubles, share: float, at_bids: bool) -> None:
        """Leaves only the likeliest move at the `share` of mixed choices that are least mixed."""
        sets, starts = self.tree.sets, self.tree.sets["first"]
        order = np.lexsort((-plan[self.sequences], self.set_of))
        best = self.sequences[order[starts - self.tree.rules.players]]
        certainty = plan[best] / np.maximum(plan[sets["parent"]], 1e-300)
        undecided = np.add.reduceat(self.allowed, starts, dtype=int) > 1
        undecided &= ((sets["level"] == 0) == at_bids) & (plan[sets["parent"]] > 0)
        if undecided.any():
            bar = min(np.quantile(certainty[undecided & (certainty <= 1.001)], 1 - share), 0.99)
            fixed = undecided & (certainty >= bar)
            self.allowed[self.sequences[fixed[self.set_of]]] = False
            self.allowed[best[fixed]] = True


@kernel
def _matched(regrets: Doubles, allowed: Flags, first: int, count: int, slot: int) -> float:
    total, options = 0.0, 0
    for other in range(first, first + count):
        total, options = total + regrets[other] * allowed[other], options + allowed[other]
    return float(allowed[first + slot] * (regrets[first + slot] / total if total else 1 / options))


@kernel
def _follow(sets: Any, regrets: Doubles, allowed: Flags, plan: Doubles) -> None:
    for index in range(len(sets)):
        first, count = sets[index].first, sets[index].count
        for slot in range(count):
            share = _matched(regrets, allowed, first, count, slot)
            plan[first + slot] = plan[sets[index].parent] * share


@kernel
def _add_regrets(sets: Any, seat: int, values: Doubles, allowed: Flags, regrets: Doubles) -> None:
    for index in range(len(sets) - 1, -1, -1):
        if sets[index].seat == seat:
            first, count, value = sets[index].first, sets[index].count, 0.0
            for slot in range(count):
                value += values[first + slot] * _matched(regrets, allowed, first, count, slot)
            for move in range(first, first + count):
                regrets[move] = max(regrets[move] + values[move] - value, 0.0)
            values[sets[index].parent] += value


def by_rounding(solver: Solver, plan: Doubles) -> float:
    """The bids are fixed first, so that the play can adapt to them."""
    for at_bids in (True, False):
        for left in range(ROUNDINGS, 0, -1):
            solver.fix(plan, 1 / left, at_bids)
            plan = solver.solve(AFTER_EACH)
    assert np.isin(plan.round(9), (0, 1)).all()
    return float(gains(solver.tree, plan).sum())


def by_integer_programming(tree: GameTree) -> float:
    """For each seat, the deterministic plan whose worst case is best (Koller et al., 1994)."""
    sets, count, deals = tree.sets, len(tree.actions), len(tree.ends)
    sequences, rows = tree.sequences_of(np.arange(len(sets)))
    # A row for each empty sequence, which is 1, and one for each set: its moves less its parent.
    flow = sparse.lil_array((len(sets) + 2, count))
    flow[np.r_[0, 1, rows + 2], np.r_[0, 1, sequences]] = 1
    flow[np.arange(len(sets)) + 2, sets["parent"]] = -1
    chance = np.repeat(tree.deals.probability, np.diff(tree.ends, prepend=0)) * deals
    total = 0.0
    for seat, other in ((0, 1), (1, 0)):
        own_rows = np.r_[0, 1, sets["seat"]] == seat
        own = np.r_[0, 1, sets["seat"][rows]] == seat
        margins = chance * (tree.points[:, seat] - tree.points[:, other])
        pay = sparse.csr_array(
            (margins, (tree.leaves[:, other], tree.leaves[:, seat])), (count,) * 2
        )
        mine, theirs = flow.tocsr()[own_rows][:, own], flow.tocsr()[~own_rows][:, ~own]
        # The unknowns are the seat's plan, and then its worst case at each of the other's sets.
        is_plan = np.arange(own.sum() + theirs.shape[0]) < own.sum()
        root = np.arange(mine.shape[0]) == 0
        blank = sparse.csr_array((len(root), theirs.shape[0]))
        result = optimize.milp(
            -1.0 * (np.arange(len(is_plan)) == own.sum()),
            integrality=is_plan,
            bounds=optimize.Bounds(np.where(is_plan, 0, -np.inf), np.where(is_plan, 1, np.inf)),
            constraints=[
                optimize.LinearConstraint(sparse.hstack([mine, blank]), root, root),
                optimize.LinearConstraint(sparse.hstack([pay[~own][:, own], -theirs.T]), 0),
            ],
        )
        assert result.success and result.fun is not None
        total += result.fun / deals
    return total


def openspiel_cfr(rules: Rules, iterations: int) -> float:
    game = pyspiel.convert_to_cached_tree(to_openspiel(rules, "relative"))
    solver = pyspiel.CFRSolver(game)
    for _ in range(iterations):
        solver.evaluate_and_update_policy()
    return float(pyspiel.nash_conv(game, solver.average_policy()))


def main() -> None:
    for task in (TASKS["tiny"], TASKS["trio"], TASKS["nine"]):
        start, tree = time.perf_counter(), game_tree(task.rules)
        nash_conv(load("generalist-v1", task.rules, temperature=1), task.rules)
        print(
            f"{task.name}: {len(tree.leaves):,} endings, {len(tree.sets):,} information sets, "
            f"{time.perf_counter() - start:.1f} s to build the tree and measure a policy"
        )
        for agent in ("random", "heuristic-v1", "generalist-v1"):
            print(f"  {agent}: {nash_conv(agent, task.rules):.3f}")
        solver = Solver(tree)
        plan = solver.solve(ITERATIONS)
        print(f"  CFR+, {ITERATIONS} iterations: {gains(tree, plan).sum():.4f}")
        print(f"  deterministic, by rounding: {by_rounding(solver, plan):.3f}")
        if task.name == "tiny-v1":
            print(f"  deterministic, the best there is: {by_integer_programming(tree):.3f}")
            print(f"  OpenSpiel's CFR, 1,000 iterations: {openspiel_cfr(task.rules, 1000):.4f}")


if __name__ == "__main__":
    main()
