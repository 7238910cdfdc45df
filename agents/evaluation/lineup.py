"""Duplicate play for any line-up of agents, which matches and tournaments are built on.

A line-up names an entrant for each position. Its deal sequence is played once in each rotation: in
rotation `r`, position `p` sits in seat `(p + r) % players`.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ohhell_agents.arena import Arena, Entrant
from ohhell_agents.loading import AgentLike, load, versioned_name
from ohhell_env import Game, Rules, VectorEnv
from ohhell_env.engine.state import NOTHING, Flags, Integers
from ohhell_env.errors import in_range

MAX_GAMES = 10_000_000
_TABLES = 4096  # at once, so that a network gets large batches
DEALS, AGENTS, SEATING = range(3)  # the streams of random numbers that one seed gives

Progress: TypeAlias = Callable[[float], object]  # told how many more deal sequences are done


@dataclass(frozen=True)
class PlayedGames:
    """The games of some deal sequences."""

    rules: Rules
    names: tuple[str, ...]  # by entrant
    versions: tuple[str, ...]  # the same, as `version_of` gives them
    seeds: NDArray[np.uint64]  # (sequences,)
    lineups: Integers  # (sequences, positions): entrants
    points: Integers  # (sequences, rotations, rounds, positions)
    made: Flags  # like `points`: whether the bid was made
    moves: Integers  # (sequences, rotations, steps), padded with NOTHING; none is forced

    @property
    def scores(self) -> Integers:
        """(sequences, rotations, positions)"""
        return np.asarray(self.points.sum(axis=2))

    def replay(self, sequence: int, rotation: int) -> tuple[Game, list[str]]:
        """One of the games, played to its end, and its players' names by seat."""
        game = Game(self.rules, int(self.seeds[sequence]), skip_forced=True)
        moves = self.moves[sequence, rotation]
        for move in moves[moves != NOTHING].tolist():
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


def play_lineups(
    entrants: Sequence[Entrant],
    lineups: ArrayLike,
    rules: Rules,
    seeds: NDArray[np.uint64],
    progress: Progress | None = None,
) -> Iterator[PlayedGames]:
    """Plays every rotation on each seed's deals, a batch at a time.

    `lineups` holds indices into `entrants`: one line-up for each seed, or one for them all.
    """
    by_seed = np.broadcast_to(lineups, (len(seeds), rules.players))
    at_once = _TABLES // rules.players
    for start in range(0, len(seeds), at_once):
        part = slice(start, start + at_once)
        yield _play_batch(entrants, by_seed[part], rules, seeds[part], progress)


def _play_batch(
    entrants: Sequence[Entrant],
    lineups: Integers,
    rules: Rules,
    seeds: NDArray[np.uint64],
    progress: Progress | None,
) -> PlayedGames:
    players, rounds, count = rules.players, len(rules.hand_sizes), len(seeds) * rules.players
    tables = VectorEnv(count, rules, seed=seeds.repeat(players), skip_forced=True)
    sequences, rotations = np.divmod(np.arange(count), players)
    seats = (np.arange(players) + rotations[:, None]) % players  # by table and position
    points = np.zeros((count, rounds, players), np.int32)
    made = np.zeros(points.shape, bool)
    finished, moves = np.zeros(count, np.int64), []
    arena = Arena(tables, entrants)
    np.put_along_axis(arena.seating, seats, lineups[sequences], axis=1)
    arena.reset()
    for step in arena.play():
        moves.append(np.where(arena.moved, arena.actions, NOTHING).astype(np.int8))
        if len(ended := np.flatnonzero(step.round_over)):
            by_position = (ended[:, None], seats[ended])
            points[ended, finished[ended]] = step.rewards[by_position]
            made[ended, finished[ended]] = step.bids[by_position] == step.tricks[by_position]
            finished[ended] += 1
            arena.active = finished < rounds
            if progress:
                progress(len(ended) / (rounds * players))

    shape = (len(seeds), players, rounds, players)
    log = np.stack(moves, axis=1).reshape(len(seeds), players, -1)
    names = tuple(entrant.name for entrant in entrants)
    versions = tuple(entrant.version or entrant.name for entrant in entrants)
    by_round = points.reshape(shape), made.reshape(shape)
    return PlayedGames(rules, names, versions, seeds, lineups, *by_round, log)
