"""NashConv: exactly how much an agent can be exploited, in a game small enough to list."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from ohhell_agents.core.agent import Agent
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.evaluation.game_tree import GameTree, game_tree
from ohhell_agents.evaluation.lineup import is_built_in
from ohhell_agents.loading import AgentLike, resolve, rules_for
from ohhell_env import OhHellError, Rules, RulesLike
from ohhell_env.engine.rewards import margin
from ohhell_env.engine.state import Floats, Integers
from ohhell_env.errors import one_of, quoted
from ohhell_env.jit.kernel import kernel

Doubles = NDArray[np.float64]
Masks = NDArray[np.int8]

_BATCH = 16_384
_SPOT_CHECK = 256  # rows, a whole number of a policy's chunks
_ROUNDING = 0.02  # of a declared probability, wide enough for bfloat16
_DRAWS, _PATIENCE = 2**18, 0.5  # the most moves and CPU seconds for which one batch is asked
_BY_CHANCE = 1e-10  # how often a check may refuse an honest agent


class _Misfit(Exception):
    """The agent does not move as it was taken to."""


def nash_conv(agent: AgentLike, rules: RulesLike | None = None, reward: str = "relative") -> float:
    """The sum over seats of what a best response gains against `agent` in all the other seats.

    It is 0 only at a Nash equilibrium. `rules` must have one round, and are by default those that
    the agent was made or trained for. `reward` is `relative` or `points`.

    The agent is taken as it acts, so a policy at temperature 0 plays its best move. One that
    samples must declare the probabilities that it samples from, and is refused if its moves
    plainly contradict them. If `act_batch` raises `NotImplementedError`, they are taken on trust.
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
    if _is_trusted(agent):
        readings.reverse()
    reasons = {}
    for reading in readings:
        try:
            return _plan(reading, entrant, tree)
        except _Misfit as misfit:
            reasons[reading] = misfit
    raise OhHellError(f"agent {quoted(entrant.name)} moves at random, {reasons[_declared]}")


def _plan(
    reading: Callable[[Entrant, Floats, Masks], Doubles], entrant: Entrant, tree: GameTree
) -> Doubles:
    plan = np.zeros(len(tree.actions))
    plan[: tree.rules.players] = 1
    parents, levels = tree.sets["parent"], tree.sets["level"]
    for level in range(levels.max() + 1):
        reached = np.flatnonzero((levels == level) & (plan[parents] > 0))
        for start in range(0, len(reached), _BATCH):
            sets = reached[start : start + _BATCH]
            probabilities = reading(entrant, *tree.observe(sets))
            sequences, rows = tree.sequences_of(sets)
            chosen = probabilities[rows, tree.actions[sequences]]
            plan[sequences] = plan[parents[sets]][rows] * chosen
    return plan


def _is_trusted(agent: object) -> bool:
    """Ours sample from whatever they declare, but for a policy that plays its best move."""
    return is_built_in(agent) and getattr(agent, "temperature", None) != 0


def _one_move(entrant: Entrant, seen: Floats, masks: Masks) -> Doubles:
    if is_built_in(entrant.agent):  # only a spot check, since its network may be a user's
        rows = np.arange(len(seen))
        moves = entrant.answers(seen, masks, rows)
        if (entrant.answers(seen, masks, rows[:_SPOT_CHECK]) != moves[:_SPOT_CHECK]).any():
            raise _Misfit
        return np.eye(masks.shape[1])[moves]
    made = _counts(entrant, seen, masks) > 0
    varies, act = False, entrant.agent.act
    with contextlib.suppress(Exception):  # a subclass may sample in `act`, which matches never call
        singly = [{"observation": o, "action_mask": m} for o, m in zip(seen, masks, strict=True)]
        varies = any(act(each) != act(each) for each in singly[:_SPOT_CHECK])
    if varies or (made.sum(axis=1) != 1).any():
        raise _Misfit
    return made.astype(np.float64)


def _declared(entrant: Entrant, seen: Floats, masks: Masks) -> Doubles:
    if (declared := entrant.distribution(seen, masks)) is None:
        raise _Misfit(
            "so exact results need its probabilities: give it a method "
            "probabilities_batch(observations, masks) that returns (rows, actions)"
        )
    again = entrant.distribution(seen[:_SPOT_CHECK], masks[:_SPOT_CHECK])
    if again is None or abs(again - declared[:_SPOT_CHECK]).max() > _ROUNDING:
        raise _Misfit("and the probabilities that it declares change from one call to the next")
    if not _is_trusted(entrant.agent) and _contradict(_counts(entrant, seen, masks), declared):
        raise _Misfit(
            "but not with the probabilities that it declares; exact results need a method "
            "probabilities_batch(observations, masks) that gives those of its own moves"
        )
    return declared


def _counts(entrant: Entrant, seen: Floats, masks: Masks) -> Integers:
    """(rows, actions): how often it makes each move. All zero if it has only probabilities."""
    counts, shuffler = np.zeros(masks.shape, np.int64), np.random.default_rng(0)
    fewest, deadline = np.clip(_BATCH // len(seen), 3, 64), time.process_time() + _PATIENCE
    for repeat in range(min(_DRAWS // len(seen), 2048)):
        if repeat >= fewest and (len(seen) == _BATCH or time.process_time() > deadline):
            break
        rows = shuffler.permutation(len(seen))  # in case it starts from one seed in every call
        try:
            counts[rows, entrant.answers(seen, masks, rows)] += 1
        except OhHellError as error:
            if not isinstance(error.__cause__, NotImplementedError):
                raise
            break
    return counts


def _contradict(counts: Integers, declared: Doubles) -> bool:
    """Whether one move is made too rarely or too often, or all the unlikely moves together are."""
    draws, chances = int(counts[0].sum()), declared.clip(0, 1)
    tails = np.minimum(bdtr(counts, draws, chances), bdtr(draws - counts, draws, 1 - chances))
    unlikely = declared < 0.05
    surplus = abs(counts[unlikely].sum() - draws * declared[unlikely].sum())
    spread, limit = draws * declared[unlikely].sum(), -np.log(_BY_CHANCE)
    too_far = surplus**2 > 2 * limit * (spread + surplus / 3)  # by Bernstein's inequality
    return bool(tails.min() < _BY_CHANCE / tails.size or too_far)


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


@kernel(heavy=True)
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
