"""Tournaments: a duplicate match for every ordered pair of agents, and then mixed tables."""

import contextlib
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from openskill.models import PlackettLuce

from ohhell_agents.core.agent import AgentError
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.evaluation.duplicate import (
    AGENT,
    OPPONENT,
    margins_of,
    match_batches,
    rules_for,
    summarise,
)
from ohhell_agents.evaluation.lineup import (
    SEATING,
    PlayedGames,
    Progress,
    deal_seeds,
    enter,
    name_of,
    stream,
)
from ohhell_agents.evaluation.report import MatchResult
from ohhell_agents.evaluation.sharing import play_lineups
from ohhell_agents.evaluation.statistics import Tally
from ohhell_agents.evaluation.tournament_report import Standing, TournamentResult
from ohhell_agents.loading import AgentLike
from ohhell_agents.runtime.workers import worker_count
from ohhell_env import OhHellError, RulesLike
from ohhell_env.engine.rewards import win_shares
from ohhell_env.engine.state import Integers
from ohhell_env.errors import quoted


class DropOutError(OhHellError):
    """Agents failed, and the tournament went on without them."""

    result: TournamentResult  # all that was finished


def play_tournament(
    agents: Iterable[AgentLike] | Mapping[str, AgentLike],
    rules: RulesLike | None = None,
    games: int = 1000,
    seed: int = 0,
    *,
    progress: Progress | None = None,
    workers: int | None = 1,
) -> TournamentResult:
    """Ranks two or more agents. A mapping gives them names of your choosing.

    Each match is the `play_match` of the same arguments. The mixed tables then give every agent
    at least `games` deal sequences, each with its own draw of companions and seats. If an agent
    fails, the others finish, and the error that is then raised holds their `result`.
    """
    return Tournament(agents, rules, games, seed, workers).play(progress)


class Tournament:
    """Keeps what was finished, however `play` ends."""

    def __init__(
        self,
        agents: Iterable[AgentLike] | Mapping[str, AgentLike],
        rules: RulesLike | None,
        games: int,
        seed: int,
        workers: int | None,
    ) -> None:
        self._named = _named(agents)
        self._rules, self._seeds = rules_for(rules, self._named.values()), deal_seeds(seed, games)
        self._seed, self._workers = int(seed), worker_count(workers)
        # Loading them all first finds a misspelt name before any long work.
        self._entrants = [self._enter(name, role) for role, name in enumerate(self._named)]
        self._matches: dict[tuple[str, str], MatchResult] = {}
        self._failures: dict[str, str] = {}
        self._standings: tuple[Standing, ...] = ()

    @property
    def result(self) -> TournamentResult:
        conditions = self._rules, len(self._seeds), self._seed
        return TournamentResult(*conditions, self._standings, self._matches, self._failures)

    def play(self, progress: Progress | None = None) -> TournamentResult:
        for name, other in itertools.permutations(self._named, 2):
            if name not in self._failures and other not in self._failures:
                with self._dropping_who_fails():
                    self._play_match(name, other, progress)
        while not self._standings and len(self._named) - len(self._failures) > 1:
            with self._dropping_who_fails():
                self._play_mixed_tables(progress)
        if self._failures:
            reasons = (f"{quoted(name)} dropped out: {why}" for name, why in self._failures.items())
            error = DropOutError("; ".join(reasons))
            error.result = self.result
            raise error
        return self.result

    def _enter(self, name: str, role: int) -> Entrant:
        return enter(self._named[name], self._rules, self._seed, role)._replace(name=name)

    def _play_match(self, name: str, other: str, progress: Progress | None) -> None:
        entrants = self._enter(name, AGENT), self._enter(other, OPPONENT)
        batches = match_batches(*entrants, self._rules, self._seeds, progress, self._workers)
        with contextlib.closing(batches):
            self._matches[name, other] = summarise(batches)

    def _play_mixed_tables(self, progress: Progress | None) -> None:
        entrants = [each for each in self._entrants if each.name not in self._failures]
        lineups = _mixed_lineups(len(entrants), self._rules.players, len(self._seeds), self._seed)
        seeds = deal_seeds(self._seed, len(lineups))
        batches = play_lineups(entrants, lineups, self._rules, seeds, progress, self._workers)
        with contextlib.closing(batches):
            self._standings = _standings([each.name for each in entrants], batches)

    @contextlib.contextmanager
    def _dropping_who_fails(self) -> Iterator[None]:
        try:
            yield
        except AgentError as error:
            self._failures[error.agent] = str(error)


def sequences_in_tournament(agents: int, players: int, games: int) -> int:
    """How many deal sequences a tournament plays in all."""
    return games * (agents * (agents - 1) + math.ceil(agents / players))


def _named(agents: Iterable[AgentLike] | Mapping[str, AgentLike]) -> dict[str, AgentLike]:
    if isinstance(agents, str | os.PathLike) or not isinstance(agents, Iterable):
        raise OhHellError(f"a tournament needs a list of agents, not {quoted(agents)}")
    if isinstance(agents, Mapping):
        pairs = [(str(name), agent) for name, agent in agents.items()]
    else:
        pairs = [(name_of(agent), agent) for agent in agents]
    named: dict[str, AgentLike] = {}
    for name, agent in pairs:
        if name in named:
            raise OhHellError(f"two agents are called {quoted(name)}; each needs its own name")
        named[name] = agent
    if len(named) < 2:
        raise OhHellError(f"a tournament needs at least two agents, not {len(named)}")
    return named


def _mixed_lineups(agents: int, players: int, games: int, seed: int) -> Integers:
    """`games` times, all agents are drawn in order to fill as few tables as will seat them."""
    random = np.random.default_rng(stream(seed, SEATING))
    orders = random.permuted(np.tile(np.arange(agents, dtype=np.int16), (games, 1)), axis=1)
    seats = np.arange(math.ceil(agents / players) * players)
    return random.permuted(orders[:, seats % agents].reshape(-1, players), axis=1)


def _standings(names: Sequence[str], batches: Iterable[PlayedGames]) -> tuple[Standing, ...]:
    """Each deal sequence is one contest, won by the best mean score over all the seats."""
    model = PlackettLuce(tau=0.0)  # an agent's skill does not drift
    ratings = [model.rating() for _ in names]
    margins, wins = [Tally() for _ in names], [Tally() for _ in names]
    for batch in batches:
        by_slot = (margins_of(batch.scores).mean(axis=1), win_shares(batch.scores).mean(axis=1))
        for lineup, margin, win in zip(batch.lineups, *by_slot, strict=True):
            seated = np.unique(lineup).tolist()
            leads = [margin[lineup == agent].mean() for agent in seated]
            ranks = [float(sum(other > lead + 1e-9 for other in leads)) for lead in leads]
            rated = model.rate([[ratings[agent]] for agent in seated], ranks=ranks)
            for agent, lead, (rating,) in zip(seated, leads, rated, strict=True):
                ratings[agent] = rating
                margins[agent].add([lead])
                wins[agent].add([win[lineup == agent].mean()])
    standings = (
        Standing(name, rating.mu, rating.sigma, margin.count, *margin.interval(), win.mean)
        for name, rating, margin, win in zip(names, ratings, margins, wins, strict=True)
    )
    return tuple(sorted(standings, key=lambda standing: -standing.rating))
