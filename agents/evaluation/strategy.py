"""The probabilities with which an agent really moves, as against those that it declares."""

import functools
import math
import time
from collections.abc import Callable, Iterator
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from ohhell_agents.core.entrant import Entrant
from ohhell_agents.evaluation.randomness import Randomness, held_by
from ohhell_agents.evaluation.sharing import is_built_in
from ohhell_env import OhHellError
from ohhell_env.engine.state import Floats, Integers
from ohhell_env.errors import quoted

Doubles: TypeAlias = NDArray[np.float64]
Strategy: TypeAlias = Callable[[Floats, NDArray[np.int8]], Doubles]  # from observations and masks
Result = TypeVar("Result")

# Each batch is drawn from until it has had so many draws, or so many CPU seconds.
_FOR_ONE_MOVE, _FOR_A_MIX, _PATIENCE = 2**16, 2**19, 0.5
_LARGE = 8192  # rows; a game with such batches has many, so each gets only the fewest draws
_SPOT_CHECK = 256  # rows, a whole number of a policy's chunks
_CONVINCING = math.log(1e10)  # a likelihood ratio that an honest agent reaches once in so many
_ROUNDING = 0.02  # of a declared probability, wide enough for bfloat16


class _Misfit(Exception):
    """The agent does not follow the strategy that was tried."""


def as_it_acts(entrant: Entrant, use: Callable[[Strategy], Result]) -> Result:
    """What `use` makes of the agent's strategy: its one move, or else what it declares.

    Every answer is checked against further moves. If the first reading fails, `use` starts again.
    """
    readings = [_pure, _declared]
    if is_built_in(entrant.agent) and getattr(entrant.agent, "temperature", None) != 0:
        readings.reverse()  # ours are known to sample from what they declare
    reasons, randomness = {}, Randomness(held_by([entrant.agent]))
    for reading in readings:
        try:
            return use(functools.partial(reading, entrant))
        except _Misfit as misfit:
            reasons[reading] = misfit
        finally:
            randomness.rewind()  # so that how often it was asked changes nothing later
    raise OhHellError(f"agent {quoted(entrant.name)} moves at random, {reasons[_declared]}")


def _pure(entrant: Entrant, seen: Floats, masks: NDArray[np.int8]) -> Doubles:
    if is_built_in(entrant.agent):  # only a spot check, since its network may be a user's
        rows = np.arange(len(seen))
        moves = entrant.answers(seen, masks, rows)
        if (entrant.answers(seen, masks, rows[:_SPOT_CHECK]) != moves[:_SPOT_CHECK]).any():
            raise _Misfit
        return np.eye(masks.shape[1])[moves]
    for counts in _draws(entrant, seen, masks, min(_FOR_ONE_MOVE, 512 * len(seen))):
        if (np.count_nonzero(counts, axis=1) != 1).any():
            raise _Misfit
    if _act_varies(entrant, seen, masks):
        raise _Misfit
    return np.asarray(counts > 0, np.float64)


def _declared(entrant: Entrant, seen: Floats, masks: NDArray[np.int8]) -> Doubles:
    if (declared := entrant.distribution(seen, masks)) is None:
        raise _Misfit(
            "so exact results need its probabilities: give it a method "
            "probabilities_batch(observations, masks) that returns (rows, actions)"
        )
    again = entrant.distribution(seen[:_SPOT_CHECK], masks[:_SPOT_CHECK])
    if again is None or abs(again - declared[:_SPOT_CHECK]).max() > _ROUNDING:
        raise _Misfit("and the probabilities that it declares change from one call to the next")
    if is_built_in(entrant.agent):
        if getattr(entrant.agent, "temperature", None) == 0:
            raise _Misfit("although its temperature is 0")
    elif any(_contradict(c, declared, masks) for c in _draws(entrant, seen, masks, _FOR_A_MIX)):
        raise _Misfit(
            "but not with the probabilities that it declares; exact results need a method "
            "probabilities_batch(observations, masks) that gives those of its own moves"
        )
    return declared


def _draws(
    entrant: Entrant, seen: Floats, masks: NDArray[np.int8], most: int
) -> Iterator[Integers]:
    """Growing counts, (rows, actions), of its moves. All zero if it has only probabilities."""
    counts, shuffler = np.zeros(masks.shape, np.int64), np.random.default_rng(0)
    repeats, start = min(max(2**14 // len(seen), 3), 64), time.process_time()
    while True:
        for _ in range(repeats):
            rows = shuffler.permutation(len(seen))  # in case it starts from one seed in every call
            try:
                counts[rows, entrant.answers(seen, masks, rows)] += 1
            except OhHellError as error:
                if not isinstance(error.__cause__, NotImplementedError):
                    raise
                break
        yield counts
        late = time.process_time() - start > _PATIENCE
        if late or len(seen) > _LARGE or not 0 < counts.sum() < most:
            return


def _act_varies(entrant: Entrant, seen: Floats, masks: NDArray[np.int8]) -> bool:
    """Matches use only `act_batch`, but a subclass may have put its randomness in `act`."""
    rows = list(zip(seen[:_SPOT_CHECK], masks[:_SPOT_CHECK], strict=True))
    try:
        first, *others = (
            [
                int(entrant.agent.act({"observation": o.copy(), "action_mask": m.copy()}))
                for o, m in rows
            ]
            for _ in range(3)
        )
    except Exception:
        return False
    return any(other != first for other in others)


def _contradict(counts: Integers, declared: Doubles, masks: NDArray[np.int8]) -> bool:
    """Whether some other strategy explains the counts far better than `declared` does.

    Each rival is fixed beforehand, so by Ville's inequality chance rarely makes one convincing.
    """
    if counts[declared == 0].any():
        return True
    uniform = masks / masks.sum(axis=1, keepdims=True)
    greedy = np.arange(masks.shape[1]) == declared.argmax(axis=1)[:, None]
    rows, actions = np.nonzero(counts)
    drawn, chances = counts[rows, actions], declared[rows, actions]
    # Rivals that explore more, or less.
    evidence = [
        drawn @ np.log(1 - share + share * other[rows, actions] / chances)
        for other in (uniform, greedy)
        for share in (0.003, 0.02, 0.1)
    ]
    # Rivals that differ in each row in any way: Dirichlet distributions around what was declared.
    for weight in (2.0, 30.0, 500.0, 5000.0):
        cells = gammaln(weight * chances + drawn) - gammaln(weight * chances)
        by_row = np.bincount(rows, cells - drawn * np.log(chances), len(counts))
        by_row = by_row + gammaln(weight) - gammaln(weight + counts.sum(axis=1))
        evidence += [by_row.sum(), by_row.max() - math.log(len(by_row))]
    return bool(max(evidence) > _CONVINCING)
