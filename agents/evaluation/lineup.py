"""Duplicate play for any line-up of agents, which matches and tournaments are built on.

A line-up names an entrant for each slot. Its deal sequence is played at a table for each rotation:
in rotation `r`, slot `s` sits in seat `(s + r) % players`.
"""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.core.arena import Arena
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.loading import AgentLike, load, versioned_name
from ohhell_env import Game, Rules, VectorEnv
from ohhell_env.engine.bidding import place_in_bidding
from ohhell_env.engine.spec import Specs, spec_of
from ohhell_env.engine.state import NOTHING, Games, Integers
from ohhell_env.errors import in_range
from ohhell_env.jit.kernel import kernel

MAX_GAMES = 10_000_000
DEALS, AGENTS, SEATING = range(3)  # the streams of random numbers that one seed gives

Progress: TypeAlias = Callable[[float], object]  # told how many more deal sequences are done


class Schedule(NamedTuple):
    """What is to be played. Table `t` has rotation `t % players` of sequence `t // players`."""

    rules: Rules
    entrants: Sequence[Entrant]
    seeds: NDArray[np.uint64]  # (sequences,)
    lineups: Integers  # (sequences, slots): indices into `entrants`


class Outcome(NamedTuple):
    """What happened at some tables."""

    tables: range
    rounds: Integers  # (4, tables, rounds, slots): points, bids, tricks and places in the bidding
    moves: Integers  # (tables, steps), padded with NOTHING; none is forced


@dataclass(frozen=True)
class PlayedGames:
    """The games of some deal sequences."""

    rules: Rules
    names: tuple[str, ...]  # by entrant
    versions: tuple[str, ...]  # the same, as `version_of` gives them
    seeds: NDArray[np.uint64]  # (sequences,)
    lineups: Integers  # (sequences, slots): entrants
    points: Integers  # (sequences, rotations, rounds, slots), like the next three
    bids: Integers
    tricks: Integers
    places: Integers  # in the bidding, from 0
    moves: Integers  # (sequences, rotations, steps), as in `Outcome`

    @classmethod
    def of(cls, schedule: Schedule, outcomes: Sequence[Outcome]) -> Self:
        """Joins neighbouring outcomes, which together hold whole deal sequences."""
        rules, players = schedule.rules, schedule.rules.players
        part = slice(outcomes[0].tables.start // players, outcomes[-1].tables.stop // players)
        rounds = np.concatenate([each.rounds for each in outcomes], axis=1)
        points, *small = rounds.reshape(4, -1, players, len(rules.hand_sizes), players)
        bids, tricks, places = np.array(small, np.int8)
        steps = max(each.moves.shape[1] for each in outcomes)
        moves = [
            np.pad(each.moves, ((0, 0), (0, steps - each.moves.shape[1])), constant_values=NOTHING)
            for each in outcomes
        ]
        return cls(
            rules,
            tuple(entrant.name for entrant in schedule.entrants),
            tuple(entrant.version or entrant.name for entrant in schedule.entrants),
            *(schedule.seeds[part], schedule.lineups[part], points.copy(), bids, tricks, places),
            np.concatenate(moves).reshape(-1, players, steps),
        )

    @property
    def scores(self) -> Integers:
        """(sequences, rotations, slots)"""
        return np.asarray(self.points.sum(axis=2))

    @functools.cached_property
    def others_points(self) -> NDArray[np.float64]:
        """(sequences, rotations, rounds): the other slots' mean with the first slot's cards."""
        others = range(1, self.rules.players)
        return np.asarray(np.mean([np.roll(self.points[..., s], s, axis=1) for s in others], 0))

    def moves_of(self, sequence: int, rotation: int) -> list[int]:
        moves = self.moves[sequence, rotation]
        return list(moves[moves != NOTHING].tolist())

    def replay(self, sequence: int, rotation: int) -> tuple[Game, list[str]]:
        """One of the games, played to its end, and its players' names by seat."""
        game = Game(self.rules, int(self.seeds[sequence]), skip_forced=True)
        for move in self.moves_of(sequence, rotation):
            game.step(move)
        return game, [self.names[entrant] for entrant in np.roll(self.lineups[sequence], rotation)]


def name_of(agent: AgentLike) -> str:
    if isinstance(agent, str | os.PathLike):
        return os.fspath(agent)
    return str(getattr(agent, "name", type(agent).__name__))


def version_of(agent: AgentLike, rules: Rules) -> str:
    """The name for a results file, with the version of a built-in agent that has one."""
    return versioned_name(agent, rules) if isinstance(agent, str) else name_of(agent)


def enter(agent: AgentLike, rules: Rules, seed: int, role: int) -> Entrant:
    """Loads an agent with a seed of its own, unrelated to the deals and to other roles' seeds."""
    own_seed = int(stream(seed, AGENTS, role).generate_state(1)[0])
    return Entrant(name_of(agent), load(agent, rules, own_seed), version_of(agent, rules))


def deal_seeds(seed: int, games: int) -> NDArray[np.uint64]:
    """A seed for each deal sequence. They are not those of a training run with the same seed."""
    count = in_range("games", games, 1, MAX_GAMES)
    return stream(seed, DEALS).generate_state(count, np.uint64).astype(np.uint64)


def stream(seed: int, *key: int) -> np.random.SeedSequence:
    return np.random.SeedSequence(in_range("seed", seed, 0), spawn_key=key)


def play_tables(schedule: Schedule, which: range, progress: Progress) -> Outcome:
    """Plays some of the schedule's tables, all at once."""
    rules, count = schedule.rules, len(which)
    players, rounds = rules.players, len(rules.hand_sizes)
    sequences, rotations = np.divmod(np.array(which), players)
    tables = VectorEnv(count, rules, seed=schedule.seeds[sequences], skip_forced=True)
    seats = (np.arange(players) + rotations[:, None]) % players  # by table and slot
    arena = Arena(tables, schedule.entrants)
    np.put_along_axis(arena.seating, seats, schedule.lineups[sequences], axis=1)
    arena.reset()
    specs, places = spec_of(rules), np.empty((count, players), np.int64)
    _write_places(specs, tables.games, np.arange(count), places)
    figures = np.zeros((4, count, rounds, players), np.int32)
    finished, moves = np.zeros(count, np.int64), []
    for step in arena.play():
        moves.append(np.where(arena.moved, arena.actions, NOTHING).astype(np.int8))
        if len(ended := np.flatnonzero(step.round_over)):
            by_slot = (ended[:, None], seats[ended])
            figures[:, ended, finished[ended]] = [
                by_seat[by_slot] for by_seat in (step.rewards, step.bids, step.tricks, places)
            ]
            _write_places(specs, tables.games, ended, places)
            finished[ended] += 1
            arena.active = finished < rounds
            progress(len(ended) / (rounds * players))
    return Outcome(which, figures, np.stack(moves, axis=1))


@kernel
def _write_places(specs: Specs, games: Games, tables: Integers, places: Integers) -> None:
    for table in tables:
        for seat in range(places.shape[1]):
            places[table, seat] = place_in_bidding(specs[0], games[table], seat)
