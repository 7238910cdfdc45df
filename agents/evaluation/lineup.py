"""Duplicate play for any line-up of agents, which matches and tournaments are built on.

A line-up names an entrant for each slot. Its deal sequence is played at a table for each rotation:
in rotation `r`, slot `s` sits in seat `(s + r) % players`. The tables are cut into parts, and an
agent that declares `reseed` starts afresh for each. Neither the parts nor their seeds depend on the
number of workers, and so the results do not.
"""

import contextlib
import dataclasses
import functools
import inspect
import itertools
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ohhell_agents.core.arena import Arena
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.loading import AgentSpec
from ohhell_agents.runtime.imports import import_callable, seed_global_generators
from ohhell_agents.runtime.workers import Pool, UnsendableError, worker_count
from ohhell_env import Game, Rules, VectorEnv, jit
from ohhell_env.engine import Doubles, Games, Integers, Specs
from ohhell_env.engine.dealing import place_in_bidding
from ohhell_env.engine.rewards import margin
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import NOTHING
from ohhell_env.errors import in_range, one_of
from ohhell_env.jit.kernel import kernel

MAX_GAMES = 10_000_000
DEALS, AGENTS = range(2)  # the streams of random numbers that one seed gives
AGENT, OPPONENT = range(2)  # the entrants of a match

Progress: TypeAlias = Callable[[float], object]  # told how many more deal sequences are done

_STARTING = 1.5  # seconds that a worker takes to start and to load the compiled code
_LONG_MATCH = 20  # deal sequences, past which interpreting would only put off the compiling
_LARGEST_PART = 1024  # in tables; more at once is no faster
# The fewest tables in a part and the most parts, by class, since importing the searches is slow.
_SEARCH_PARTS = {"ChampionAgent": (1, 64), "MonteCarloAgent": (8, 16)}


class Schedule(NamedTuple):
    """What is to be played. Table `t` has rotation `t % players` of sequence `t // players`."""

    rules: Rules
    entrants: Sequence[Entrant]
    seeds: NDArray[np.uint64]  # (sequences,)
    lineups: Integers  # (sequences, slots): indices into `entrants`
    seed: int  # the agents' random choices follow from this
    first: int  # and from the number of tables that came before these
    substitute: bool  # whether the lowest legal move replaces an illegal one


class Outcome(NamedTuple):
    """What happened at the tables of one part."""

    tables: range
    rounds: Integers  # (4, tables, rounds, slots): points, bids, tricks and places in the bidding
    illegal: Integers  # (tables, slots): moves that were replaced
    moves: list[bytes]  # by table: the actions that were not forced
    seconds: float  # twice the later half's, since the earlier may wait for code to load


@dataclasses.dataclass(frozen=True)
class PlayedGames:
    """The games of some deal sequences."""

    rules: Rules
    names: tuple[str, ...]  # by entrant
    versions: tuple[str, ...]
    seeds: NDArray[np.uint64]  # (sequences,)
    lineups: Integers  # (sequences, slots): entrants
    illegal: Integers  # (sequences, slots)
    points: Integers  # (sequences, rotations, rounds, slots), like the next three
    bids: Integers
    tricks: Integers
    places: Integers  # in the bidding, from 0
    moves: list[bytes]  # as in `Outcome`

    @classmethod
    def of(cls, schedule: Schedule, outcomes: Sequence[Outcome]) -> Self:
        """Joins neighbouring outcomes, which together hold whole deal sequences."""
        rules, players = schedule.rules, schedule.rules.players
        part = slice(outcomes[0].tables.start // players, outcomes[-1].tables.stop // players)
        rounds = np.concatenate([each.rounds for each in outcomes], axis=1)
        points, *small = rounds.reshape(4, -1, players, len(rules.hand_sizes), players)
        illegal = np.concatenate([each.illegal for each in outcomes])
        bids, tricks, places = np.array(small, np.int8)
        return cls(
            rules,
            tuple(entrant.name for entrant in schedule.entrants),
            tuple(entrant.version or entrant.name for entrant in schedule.entrants),
            schedule.seeds[part],
            schedule.lineups[part],
            illegal.reshape(-1, players, players).sum(axis=1),
            *(points.copy(), bids, tricks, places),
            [moves for each in outcomes for moves in each.moves],
        )

    @property
    def scores(self) -> Integers:
        """(sequences, rotations, slots)"""
        return np.asarray(self.points.sum(axis=2))

    @property
    def margins(self) -> Doubles:
        """(sequences, slots). Dividing last keeps that of equal agents at exactly 0."""
        totals, players = self.scores.sum(axis=1), self.rules.players
        return np.asarray(margin(totals, totals.sum(axis=1, keepdims=True), players) / players)

    @functools.cached_property
    def others_points(self) -> Doubles:
        """(sequences, rotations, rounds): the other slots' mean with the first slot's cards."""
        others = range(1, self.rules.players)
        return np.asarray(np.mean([np.roll(self.points[..., s], s, axis=1) for s in others], 0))

    def moves_of(self, sequence: int, rotation: int) -> bytes:
        return self.moves[sequence * self.rules.players + rotation]

    def replay(self, sequence: int, rotation: int) -> tuple[Game, list[str]]:
        """One of the games, played to its end, and its players' names by seat."""
        game = Game(self.rules, int(self.seeds[sequence]), skip_forced=True)
        for move in self.moves_of(sequence, rotation):
            game.step(move)
        return game, [self.names[entrant] for entrant in np.roll(self.lineups[sequence], rotation)]


class Referee(contextlib.ExitStack):
    """Plays the matches of one command or call. Leaving its block ends its workers and programs.

    Only a command `owns_process`. It seeds the global generators before each agent is made and
    before each match, so that a match does not depend on those that came before it.
    """

    def __init__(
        self, rules: Rules, seed: int, workers: int | None, illegal: str, owns_process: bool = False
    ) -> None:
        super().__init__()
        self.rules, self.seed, self._owns_process = rules, in_range("seed", seed, 0), owns_process
        self._substitute = one_of("value of illegal", illegal, ("raise", "substitute")) != "raise"
        self._pool = self.enter_context(Pool(worker_count(workers)))
        self._programs: dict[str, object] = {}
        self._seconds = 0.0  # spent here on parts that workers could have played

    def enter(self, agent: AgentSpec, role: int, name: str | None = None) -> Entrant:
        """A new player, with a seed for its role. One process plays all of a program's matches."""
        if self._owns_process:
            if agent.name.kind == "factory":
                import_callable(agent.name.base)  # which may bring torch's generator with it
            seed_global_generators(self.seed)
        if (player := self._programs.get(str(agent))) is None:
            player = agent.load(self.rules, _agent_seed(self.seed, role))
            if agent.name.kind == "program" and agent.agent is None:
                self._programs[str(agent)] = player
                self.callback(player.close)  # type: ignore[attr-defined]
        return Entrant(str(agent) if name is None else name, player, agent.version(self.rules))

    def match(
        self, agent: Entrant, opponent: Entrant, deals: range, progress: Progress | None = None
    ) -> Iterator[PlayedGames]:
        """`agent` has the first slot, and `opponent` all the others."""
        lineup = [AGENT] + [OPPONENT] * (self.rules.players - 1)
        return self.play([agent, opponent], lineup, deals, progress)

    def play(
        self, entrants: list[Entrant], lineups: ArrayLike, deals: range, progress: Progress | None
    ) -> Iterator[PlayedGames]:
        """The games of the seed's deal sequences with these numbers, in order, a batch at a time.

        `lineups` holds indices into `entrants`: a line-up for each sequence, or one for them all.
        """
        rules, seeds = self.rules, deal_seeds(self.seed, deals.stop)[deals.start :]
        seated = np.broadcast_to(np.asarray(lineups, np.int16), (len(seeds), rules.players))
        first = deals.start * rules.players
        schedule = Schedule(rules, entrants, seeds, seated, self.seed, first, self._substitute)
        if self._owns_process:
            seed_global_generators(self.seed + (first << 32))
        waiting = []
        for outcome in self._outcomes(schedule, progress or (lambda _: None)):
            waiting.append(outcome)
            if outcome.tables.stop % rules.players == 0:
                yield PlayedGames.of(schedule, waiting)
                waiting = []

    def _outcomes(self, schedule: Schedule, progress: Progress) -> Iterator[Outcome]:
        """Plays here, until the work done and to come shows that workers would repay a start."""
        jobs = deque(functools.partial(_job, schedule, part) for part in _parts(schedule))
        copied = all(may_copy(entrant.agent) for entrant in schedule.entrants)
        while jobs:
            yield (outcome := jobs.popleft()(progress))
            self._seconds += outcome.seconds * copied
            work = self._seconds + outcome.seconds * len(jobs)
            if copied and len(jobs) > 1 and work * (1 - 1 / self._pool.size) > _STARTING:
                copied = False
                with contextlib.suppress(UnsendableError):  # it plays just the same here
                    for outcome in self._pool.run(list(jobs), progress):
                        self._seconds += outcome.seconds
                        jobs.popleft()
                        yield outcome


def may_copy(agent: object) -> bool:
    """Whether it declares `reseed`. A wrapper's `__getattr__` does not speak for the wrapper."""
    declared = inspect.getattr_static(agent, "reseed", None)
    return declared is not None and hasattr(agent, "reseed")


def is_built_in(agent: object) -> bool:
    """Whether its moves come from our code, and not from a user's class or program."""
    return type(agent).__module__.startswith("ohhell_agents.") and may_copy(agent)


def deal_numbers(games: int) -> range:
    return range(in_range("games", games, 1, MAX_GAMES))


def deal_seeds(seed: int, games: int) -> NDArray[np.uint64]:
    """A seed for each deal sequence. They are not those of a training run with the same seed."""
    return np.asarray(stream(seed, DEALS).generate_state(len(deal_numbers(games)), np.uint64))


def stream(seed: int, *key: int) -> np.random.SeedSequence:
    return np.random.SeedSequence(in_range("seed", seed, 0), spawn_key=key)


def _agent_seed(seed: int, role: int, table: int = 0) -> int:
    """For the part that starts at `table`. It has 32 bits, which any generator takes."""
    return int(stream(seed, AGENTS, role, *[table] * (table > 0)).generate_state(1)[0])


def _parts(schedule: Schedule) -> list[range]:
    """A part's overhead is some 200 tables of quick agents, so only slow ones get small parts.

    The first is smaller than the rest: it is played before any worker starts, and times the agents.
    """
    smallest, most = min(
        _SEARCH_PARTS.get(type(agent).__name__, (768, 8)) if is_built_in(agent) else (64, 8)
        for agent in (entrant.agent for entrant in schedule.entrants)
    )
    players, total = schedule.rules.players, schedule.lineups.size
    # A power of two divides evenly between the usual numbers of cores.
    count = 2 ** int(math.log2(max(1, min(most, total // smallest))))
    count = max(count, math.ceil(total / _LARGEST_PART))
    if count == 1:
        return [range(total)]
    unit = players if total > count * 8 * players else 1
    units = total // unit
    edges = np.linspace(max(1, units // (8 * count)), units, count + 1).round().astype(int) * unit
    return [range(*ends) for ends in itertools.pairwise([0, *np.unique(edges).tolist()])]


def _job(schedule: Schedule, part: range, progress: Progress) -> Outcome:
    """One part, here or in a worker, with the agents reseeded for it."""
    for role, entrant in enumerate(schedule.entrants):
        if may_copy(agent := entrant.agent):
            # A search mixes its seed with each position, so one seed serves all of its parts.
            searches = is_built_in(agent) and type(agent).__name__ in _SEARCH_PARTS
            start = 0 if searches else schedule.first + part.start
            entrant.reseed(_agent_seed(schedule.seed, role, start))
    with jit.mode("large") if len(schedule.seeds) > _LONG_MATCH else contextlib.nullcontext():
        return _play_part(schedule, part, progress)


def _play_part(schedule: Schedule, which: range, progress: Progress) -> Outcome:
    """Plays some of the schedule's tables, all at once."""
    rules, count = schedule.rules, len(which)
    players, rounds = rules.players, len(rules.hand_sizes)
    sequences, rotations = np.divmod(np.array(which), players)
    seeds = schedule.seeds[sequences]
    tables = VectorEnv(count, rules, seed=seeds, skip_forced=True, reuse_arrays=True)
    seats = (np.arange(players) + rotations[:, None]) % players  # by table and slot
    arena = Arena(tables, schedule.entrants, substitute=schedule.substitute)
    np.put_along_axis(arena.seating, seats, schedule.lineups[sequences], axis=1)
    arena.reset()
    specs, places = spec_of(rules), np.empty((count, players), np.int64)
    _write_places(specs, tables.games, np.arange(count), places)
    by_round = np.zeros((4, count, rounds, players), np.int32)
    finished, moves, clock = np.zeros(count, np.int64), [], []
    for step in arena.play():
        clock.append(time.perf_counter())
        moves.append(np.where(arena.moved, arena.actions, NOTHING).astype(np.int8))
        if len(ended := np.flatnonzero(step.round_over)):
            by_slot = (ended[:, None], seats[ended])
            by_round[:, ended, finished[ended]] = [
                by_seat[by_slot] for by_seat in (step.rewards, step.bids, step.tricks, places)
            ]
            _write_places(specs, tables.games, ended, places)
            finished[ended] += 1
            arena.active = finished < rounds
            progress(len(ended) / (rounds * players))
    illegal = np.take_along_axis(arena.illegal_actions, seats, axis=1)
    seconds = 2 * (clock[-1] - clock[(len(clock) - 1) // 2])
    by_table = [row[row != NOTHING].tobytes() for row in np.stack(moves, axis=1)]
    return Outcome(which, by_round, illegal, by_table, seconds)


@kernel
def _write_places(specs: Specs, games: Games, tables: Integers, places: Integers) -> None:
    for table in tables:
        for seat in range(places.shape[1]):
            places[table, seat] = place_in_bidding(specs[0], games[table], seat)
