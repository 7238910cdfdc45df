"""NashConv: exactly how much an agent can be exploited, in a game small enough to list."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.arena import are_legal
from ohhell_agents.core.agent import Agent, as_array
from ohhell_agents.evaluation.game_tree import GameTree, game_tree
from ohhell_agents.loading import AgentLike, load
from ohhell_env import OhHellError, Rules, RulesLike, load_rules
from ohhell_env.engine.rewards import margin
from ohhell_env.engine.state import Floats, Integers
from ohhell_env.errors import one_of
from ohhell_env.jit.kernel import kernel

Doubles = NDArray[np.float64]

_BATCH = 16_384
_TOLERANCE = 1e-2  # of a row's sum, wide enough for bfloat16


def nash_conv(agent: AgentLike, rules: RulesLike, reward: str = "relative") -> float:
    """The sum over seats of what a best response gains against `agent` in all the other seats.

    It is 0 only at a Nash equilibrium. `rules` must have one round, and `reward` is `relative` or
    `points`. The agent is taken as it acts, so a policy at temperature 0 plays its best move.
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
    plan = np.zeros(len(tree.actions))
    plan[: tree.rules.players] = 1
    parents, levels = tree.sets["parent"], tree.sets["level"]
    for level in range(levels.max() + 1):
        reached = np.flatnonzero((levels == level) & (plan[parents] > 0))
        for start in range(0, len(reached), _BATCH):
            sets = reached[start : start + _BATCH]
            probabilities = _as_it_acts(agent, *tree.observe(sets))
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


def _as_it_acts(agent: Any, seen: Floats, masks: NDArray[np.int8]) -> Doubles:
    # At temperature 0 a policy's `probabilities` are those it was trained with, not those it uses.
    if getattr(agent, "temperature", None) == 0:
        return _one_hot(agent.act_batch(seen, masks.copy()), masks)
    if hasattr(agent, "probabilities_batch"):
        return _checked(agent.probabilities_batch(seen, masks.copy()), masks)
    if hasattr(agent, "probabilities"):
        rows = zip(seen, masks.copy(), strict=True)
        each = [agent.probabilities({"observation": o, "action_mask": m}) for o, m in rows]
        return _checked(each, masks)
    first, again = (_one_hot(agent.act_batch(seen.copy(), masks.copy()), masks) for _ in range(2))
    if (first != again).any():
        raise OhHellError(
            "this agent moves at random, so exact results need its probabilities: give it a "
            "method probabilities_batch(observations, masks) that returns (rows, actions)"
        )
    return first


def _one_hot(given: Any, masks: NDArray[np.int8]) -> Doubles:
    actions = np.asarray(given)
    is_batch = actions.shape == masks.shape[:1] and actions.dtype.kind in "iu"
    if not is_batch or not are_legal(actions, masks).all():
        raise OhHellError("the agent's act_batch must return one legal action for each row")
    return np.asarray(np.arange(masks.shape[1]) == actions[:, None], np.float64)


def _checked(given: Any, masks: NDArray[np.int8]) -> Doubles:
    probabilities: Doubles = as_array(given, np.float64)
    if probabilities.shape != masks.shape:
        raise OhHellError(
            f"the agent's probabilities must have shape {masks.shape}, not {probabilities.shape}"
        )
    legal = (probabilities * masks).sum(axis=1, keepdims=True)
    sums = np.c_[legal, probabilities.sum(axis=1)]
    if not (np.all(probabilities >= 0) and np.all(abs(sums - 1) < _TOLERANCE)):
        raise OhHellError("the agent's probabilities must add up to 1 over the legal actions")
    return np.asarray(probabilities / legal)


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
