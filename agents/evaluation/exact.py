"""NashConv: exactly how much an agent can be exploited, in a game small enough to list."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.core.agent import Agent
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.evaluation.game_tree import GameTree, game_tree
from ohhell_agents.evaluation.lineup import name_of
from ohhell_agents.evaluation.strategy import Strategy, as_it_acts
from ohhell_agents.loading import AgentLike, load
from ohhell_env import Rules, RulesLike, load_rules
from ohhell_env.engine.rewards import margin
from ohhell_env.engine.state import Integers
from ohhell_env.errors import one_of
from ohhell_env.jit.kernel import kernel

Doubles = NDArray[np.float64]

_BATCH = 16_384


def nash_conv(agent: AgentLike, rules: RulesLike, reward: str = "relative") -> float:
    """The sum over seats of what a best response gains against `agent` in all the other seats.

    It is 0 only at a Nash equilibrium. `rules` must have one round, and `reward` is `relative` or
    `points`. The agent is taken as it acts, so a policy at temperature 0 plays its best move.
    One that samples must declare the probabilities that it samples from.
    """
    rules = load_rules(rules)
    one_of("reward", reward, ("relative", "points"))
    tree = game_tree(rules)
    return float(gains(tree, plan_of(load(agent, rules), tree), reward).sum())


def response_gain(response: Agent, agent: Agent, rules: Rules) -> tuple[float, float]:
    """The exact margin of `response` among copies of `agent`, and that of a best response."""
    tree = game_tree(rules)
    plan = plan_of(agent, tree)
    found = payoffs(tree, plan) @ plan_of(response, tree)
    return float(found / rules.players), float(gains(tree, plan).mean())


def plan_of(agent: Agent, tree: GameTree) -> Doubles:
    """For each sequence, the probability that the agent makes all of its moves, if it is let."""
    return as_it_acts(Entrant(name_of(agent), agent), lambda strategy: _plan(strategy, tree))


def _plan(strategy: Strategy, tree: GameTree) -> Doubles:
    plan = np.zeros(len(tree.actions))
    plan[: tree.rules.players] = 1
    parents, levels = tree.sets["parent"], tree.sets["level"]
    for level in range(levels.max() + 1):
        reached = np.flatnonzero((levels == level) & (plan[parents] > 0))
        for start in range(0, len(reached), _BATCH):
            sets = reached[start : start + _BATCH]
            probabilities = strategy(*tree.observe(sets))
            sequences, rows = tree.sequences_of(sets)
            chosen = probabilities[rows, tree.actions[sequences]]
            plan[sequences] = plan[parents[sets]][rows] * chosen
    return plan


def payoffs(tree: GameTree, plan: Doubles, reward: str = "relative") -> Doubles:
    """What each sequence earns from the leaves where it is its seat's last, against `plan`."""
    earned, probability = np.zeros(len(plan)), tree.deals.probability
    _add_leaves(tree.leaves, tree.points, tree.ends, probability, plan, reward != "points", earned)
    return earned


def gains(tree: GameTree, plan: Doubles, reward: str = "relative") -> Doubles:
    """What a best response gains over `plan` in each seat, from the dealer's left to the dealer."""
    earned, players = payoffs(tree, plan, reward), tree.rules.players
    seats = np.r_[np.arange(players), np.repeat(tree.sets["seat"], tree.sets["count"])]
    as_planned = np.bincount(seats, earned * plan)
    _add_best_choices(tree.sets, earned)
    return np.asarray(np.maximum(earned[:players] - as_planned, 0))  # rounding can dip below


@kernel
def _add_leaves(
    leaves: Integers,
    points: Integers,
    ends: Integers,
    probability: Doubles,
    plan: Doubles,
    relative: bool,
    out: Doubles,
) -> None:
    players, deal = leaves.shape[1], 0
    for leaf in range(len(leaves)):
        deal += leaf == ends[deal]
        total = 0
        for seat in range(players):
            total += points[leaf, seat]
        for seat in range(players):
            reach = probability[deal]
            for other in range(players):
                if other != seat:
                    reach *= plan[leaves[leaf, other]]
            own = points[leaf, seat]
            out[leaves[leaf, seat]] += reach * (margin(own, total, players) if relative else own)


@kernel
def _add_best_choices(sets: Any, earned: Doubles) -> None:
    for index in range(len(sets) - 1, -1, -1):
        first = sets[index].first
        best = earned[first]
        for slot in range(1, sets[index].count):
            best = max(best, earned[first + slot])
        earned[sets[index].parent] += best
