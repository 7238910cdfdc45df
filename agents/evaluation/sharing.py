"""Cuts a schedule into parts, and shares those out between processes.

The parts, and each one's random numbers, depend on the schedule alone. So the figures are the same
for any number of workers.
"""

import contextlib
import functools
import io
import itertools
import math
import socket
import subprocess
import time
from collections.abc import Generator, Iterator, Sequence
from multiprocessing.connection import Connection
from threading import Thread
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ohhell_agents.core.entrant import Entrant
from ohhell_agents.evaluation.lineup import Outcome, PlayedGames, Progress, Schedule, play_tables
from ohhell_agents.evaluation.randomness import Randomness, held_by
from ohhell_agents.runtime.workers import (
    FORKS,
    Tell,
    UnsendableError,
    share_out,
    start_workers,
    worker_count,
)
from ohhell_env import Rules

Batches: TypeAlias = Generator[PlayedGames, None, None]

_LARGEST_PART = 1024  # in tables; more at once is no faster
_SPAWNING = 5.0  # seconds that it takes to start workers where they cannot be forked
# By name, since importing these classes would slow down every short match.
_CHAMPION, _MONTE_CARLO, _PROGRAM = "ChampionAgent", "MonteCarloAgent", "ProgramAgent"
_UNSHAREABLE = (subprocess.Popen, socket.socket, Thread, io.IOBase, Connection)


def play_lineups(
    entrants: Sequence[Entrant],
    lineups: ArrayLike,
    rules: Rules,
    seeds: NDArray[np.uint64],
    progress: Progress | None = None,
    workers: int | None = 1,
) -> Batches:
    """Plays every rotation on each seed's deals, and yields the games in order, a batch at a time.

    `lineups` holds indices into `entrants`: one line-up for each seed, or one for them all. Closing
    the generator ends the workers.
    """
    by_seed = np.broadcast_to(lineups, (len(seeds), rules.players))
    schedule, waiting = Schedule(rules, entrants, seeds, by_seed), []
    with _outcomes(schedule, progress or _ignore, worker_count(workers)) as outcomes:
        for outcome in outcomes:
            waiting.append(outcome)
            if outcome.tables.stop % rules.players == 0:
                yield PlayedGames.of(schedule, waiting)
                waiting = []


def needs_one_process(agent: object) -> bool:
    """Whether it says so, or holds what its copies could not share, such as an outside program."""
    if getattr(agent, "single_process", False):
        return True
    held = held_by([agent])
    return _PROGRAM in _kinds(held) or any(issubclass(type(each), _UNSHAREABLE) for each in held)


def is_built_in(agent: object) -> bool:
    """Whether its moves come from our code: its class is ours, and no method was replaced."""
    kind = type(agent)
    patched = any(callable(getattr(kind, name, None)) for name in getattr(agent, "__dict__", ()))
    return (
        kind.__module__.startswith("ohhell_agents.") and kind.__name__ != _PROGRAM and not patched
    )


@contextlib.contextmanager
def _outcomes(schedule: Schedule, progress: Progress, workers: int) -> Iterator[Iterator[Outcome]]:
    """This process plays a small first part, and so compiles whatever the workers will need."""
    agents = [entrant.agent for entrant in schedule.entrants]
    held, known = held_by(agents), all(map(is_built_in, agents))
    head, *parts = _parts(schedule, held, known)
    randomness, start = Randomness(held), time.monotonic()
    first = play_tables(schedule, head, progress)
    seconds = time.monotonic() - start
    if min(workers, len(parts)) > 1 and (
        any(map(needs_one_process, agents))
        or (not FORKS and seconds * len(parts) < _SPAWNING)
        or not ((known and FORKS) or _repeats_elsewhere(schedule, randomness, first, seconds))
    ):
        workers = 1
    jobs = [functools.partial(_play_part, schedule, randomness, part) for part in parts]
    with share_out(jobs, workers, progress) as results:
        yield itertools.chain([first], results)


def _parts(schedule: Schedule, held: list[Any], known: bool) -> list[range]:
    """A part's overhead is some 200 tables of quick agents, so only slow ones get small parts."""
    kinds, players = _kinds(held), schedule.rules.players
    if _CHAMPION in kinds:
        smallest, most = 1, 64
    elif _MONTE_CARLO in kinds:
        smallest, most = 8, 16
    else:
        smallest, most = (768, 8) if known else (64, 8)
    total = len(schedule.seeds) * players
    # A power of two divides evenly between the usual numbers of cores.
    count = 2 ** int(math.log2(max(1, min(most, total // smallest))))
    count = max(count, math.ceil(total / _LARGEST_PART))
    if count == 1:
        return [range(total)]
    unit = players if total > count * 8 * players else 1
    units = total // unit
    edges = np.linspace(max(1, units // (8 * count)), units, count + 1).round().astype(int) * unit
    return [range(*ends) for ends in itertools.pairwise([0, *np.unique(edges).tolist()])]


def _kinds(held: list[Any]) -> set[str]:
    return {base.__name__ for kind in set(map(type, held)) for base in kind.__mro__}


def _play_part(schedule: Schedule, randomness: Randomness, tables: range, tell: Tell) -> Outcome:
    with randomness.part(tables.start):
        return play_tables(schedule, tables, tell)


def _repeats_elsewhere(
    schedule: Schedule, randomness: Randomness, first: Outcome, seconds: float
) -> bool:
    """Whether a worker makes the same moves in the first part.

    It does not if an agent has state that we cannot seed, or a library that fails or hangs there.
    """

    def replay(tell: Tell) -> None:
        randomness.rewind()
        try:
            tell(np.array_equal(play_tables(schedule, first.tables, _ignore).moves, first.moves))
        except Exception:
            tell(False)

    verdicts: list[bool] = []
    with (
        contextlib.suppress(UnsendableError),
        start_workers([replay], 1, verdicts.append) as worker,
    ):
        worker.listen(4 * _SPAWNING + 10 * seconds)
    return verdicts == [True]


def _ignore(_: float) -> None:
    pass
