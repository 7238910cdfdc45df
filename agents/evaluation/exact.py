"""NashConv: exactly how much an agent can be exploited, in a game small enough to list."""

import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ohhell_agents.core.agent import Agent
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.evaluation.game_tree import GameTree, game_tree
from ohhell_agents.evaluation.lineup import is_built_in
from ohhell_agents.loading import AgentLike, resolve, rules_for
from ohhell_env import OhHellError, Rules, RulesLike
from ohhell_env.engine import Doubles, Floats, Masks
from ohhell_env.engine.rewards import margin
from ohhell_env.errors import one_of, quoted
from ohhell_env.jit.kernel import kernel

_BATCH = 16_384
_SPOT_CHECK = 256  # rows, a whole number of a policy's chunks
_ROUNDING = 0.02  # of a declared probability, wide enough for bfloat16
_DRAWS, _REPEATS, _PATIENCE = 2**18, 2048, 0.5  # the most moves, calls and seconds for a batch


def nash_conv(agent: AgentLike, rules: RulesLike | None = None, reward: str = "relative") -> float:
    """The sum over seats of what a best response gains against `agent` in all the other seats.

    It is 0 only at a Nash equilibrium. `rules` must have one round, and are by default those that
    the agent was made or trained for. `reward` is `relative` or `points`.

    The agent is taken as it acts, so a policy at temperature 0 plays its best move. One that
    samples must declare the probabilities that it samples from, and is taken at its word. So is one
    whose `act_batch` raises `NotImplementedError`.
    """
    spec = resolve(agent)
    one_of("reward", reward, ("relative", "points"))
    tree = game_tree(rules_for(rules, [spec]))
    return float(gains(tree, plan_of(spec.load(tree.rules), tree), reward).sum())


def response_gain(response: Agent, agent: Agent, rules: Rules) -> tuple[float, float]:
    """The exact margin of `response` among copies of `agent`, and that of a best response."""
    tree = game_tree(rules)
    plan = plan_of(agent, tree)
    found = payoffs(tree, plan) @ plan_of(response, tree)
    return float(found / rules.players), float(gains(tree, plan).mean())


def plan_of(agent: Agent, tree: GameTree) -> Doubles:
    """For each sequence, the probability that the agent makes all of its moves, if it is let."""
    entrant, readings = Entrant(str(resolve(agent)), agent), [_one_move, _declared]
    if is_built_in(agent) and getattr(agent, "temperature", None) != 0:
        readings.reverse()  # ours sample from whatever they declare
    for reading in readings:
        if (plan := _plan(functools.partial(reading, entrant), tree)) is not None:
            return plan
    raise OhHellError(
        f"agent {quoted(entrant.name)} moves at random, so exact results need a method "
        "probabilities_batch(observations, masks) that returns the same (rows, actions) each time"
    )


def _plan(read: Callable[[Floats, Masks], Doubles | None], tree: GameTree) -> Doubles | None:
    plan = np.zeros(len(tree.actions))
    plan[: tree.rules.players] = 1
    parents, levels = tree.sets["parent"], tree.sets["level"]
    for level in range(levels.max() + 1):
        reached = np.flatnonzero((levels == level) & (plan[parents] > 0))
        for start in range(0, len(reached), _BATCH):
            sets = reached[start : start + _BATCH]
            if (probabilities := read(*tree.observe(sets))) is None:
                return None
            sequences, rows = tree.sequences_of(sets)
            chosen = probabilities[rows, tree.actions[sequences]]
            plan[sequences] = plan[parents[sets]][rows] * chosen
    return plan


def _one_move(entrant: Entrant, seen: Floats, masks: Masks) -> Doubles | None:
    """Its moves, if it makes the same ones however often it is asked."""
    try:
        moves = entrant.answers(seen, masks, every := np.arange(len(seen)))
    except OhHellError as error:
        if isinstance(error.__cause__, NotImplementedError):
            return None
        raise
    # Ours get a spot check, since the network may be a user's. Others may reseed for each call.
    shuffler, deadline = np.random.default_rng(0), time.process_time() + _PATIENCE
    asked = map(shuffler.permutation, [every] * min(_DRAWS // len(seen), _REPEATS))
    for rows in [every[:_SPOT_CHECK]] if is_built_in(entrant.agent) else asked:
        if (entrant.answers(seen, masks, rows) != moves[rows]).any():
            return None
        if len(seen) == _BATCH or time.process_time() > deadline:
            break
    return np.eye(masks.shape[1])[moves]


def _declared(entrant: Entrant, seen: Floats, masks: Masks) -> Doubles | None:
    """Its probabilities, if it has any and they stay the same."""
    declared, again = (entrant.distribution(seen[:n], masks[:n]) for n in (None, _SPOT_CHECK))
    if declared is None or again is None or abs(again - declared[:_SPOT_CHECK]).max() > _ROUNDING:
        return None
    return declared


def payoffs(tree: GameTree, plan: Doubles, reward: str = "relative") -> Doubles:
    """What each sequence earns from the leaves where it is its seat's last, against `plan`."""
    earned, chances = np.zeros(len(plan)), tree.deals.probability
    _add_leaves((tree.leaves, tree.points, tree.ends, chances), plan, reward != "points", earned)
    return earned


def gains(tree: GameTree, plan: Doubles, reward: str = "relative") -> Doubles:
    """What a best response gains over `plan` in each seat, from the dealer's left to the dealer."""
    earned, players = payoffs(tree, plan, reward), tree.rules.players
    seats = np.r_[np.arange(players), np.repeat(tree.sets["seat"], tree.sets["count"])]
    as_planned = np.bincount(seats, earned * plan)
    _add_best_choices(tree.sets, earned)
    return np.asarray(np.maximum(earned[:players] - as_planned, 0))  # rounding can dip below


@kernel(heavy=True)
def _add_leaves(tree: Any, plan: Doubles, relative: bool, out: Doubles) -> None:
    leaves, points, ends, probability = tree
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
