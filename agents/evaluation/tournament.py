"""Tournaments: a duplicate match for every ordered pair of agents, and then mixed tables."""

import contextlib
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from openskill.models import PlackettLuce

from ohhell_agents.core.agent import AgentError
from ohhell_agents.evaluation.duplicate import DEFAULT_GAMES, deal_numbers, match_rules, summarise
from ohhell_agents.evaluation.lineup import AGENT, OPPONENT, PlayedGames, Progress, Referee, stream
from ohhell_agents.evaluation.report import MatchResult
from ohhell_agents.evaluation.statistics import mean_interval
from ohhell_agents.evaluation.tournament_report import Standing, TournamentResult
from ohhell_agents.loading import AgentLike, AgentSpec, resolve
from ohhell_env import OhHellError, RulesLike
from ohhell_env.engine.rewards import win_shares
from ohhell_env.engine.state import Integers
from ohhell_env.errors import quoted

_SEATING = 2  # the seed's stream for line-ups, after those for the deals and the agents


class DropOutError(OhHellError):
    """Agents failed, and the tournament went on without them."""

    result: TournamentResult  # all that was finished


def play_tournament(
    agents: Iterable[AgentLike] | Mapping[str, AgentLike],
    rules: RulesLike | None = None,
    games: int = DEFAULT_GAMES,
    seed: int = 0,
    *,
    progress: Progress | None = None,
    workers: int | None = 1,
    illegal: str = "raise",
) -> TournamentResult:
    """Ranks two or more agents. A mapping gives them names of your choosing.

    Each match is the `play_match` of the same arguments. The mixed tables then give every agent
    at least `games` deal sequences, each with its own draw of companions and seats. If an agent
    fails, the others finish, and the error that is then raised holds their `result`.
    """
    named = by_name(agents)
    with Referee(match_rules(rules, list(named.values())), seed, workers, illegal) as referee:
        return Tournament(referee, named, games).play(progress)


class Tournament:
    """Keeps what was finished, however `play` ends."""

    def __init__(self, referee: Referee, agents: dict[str, AgentSpec], games: int) -> None:
        self._referee, self._named, self._deals = referee, agents, deal_numbers(games)
        # These play the mixed tables. Loading them now finds a mistake before any long work.
        self._entrants = [
            referee.enter(agents[name], role, name) for role, name in enumerate(agents)
        ]
        self._matches: dict[tuple[str, str], MatchResult] = {}
        self._failures: dict[str, str] = {}
        self._standings: tuple[Standing, ...] = ()

    @property
    def result(self) -> TournamentResult:
        conditions = self._referee.rules, len(self._deals), self._referee.seed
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

    def _play_match(self, name: str, other: str, progress: Progress | None) -> None:
        agent = self._referee.enter(self._named[name], AGENT, name)
        opponent = self._referee.enter(self._named[other], OPPONENT, other)
        batches = self._referee.match(agent, opponent, self._deals, progress)
        self._matches[name, other] = summarise(batches)

    def _play_mixed_tables(self, progress: Progress | None) -> None:
        referee, games = self._referee, len(self._deals)
        entrants = [each for each in self._entrants if each.name not in self._failures]
        lineups = _mixed_lineups(len(entrants), referee.rules.players, games, referee.seed)
        batches = referee.play(entrants, lineups, range(len(lineups)), progress)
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


def by_name(agents: Iterable[AgentLike] | Mapping[str, AgentLike]) -> dict[str, AgentSpec]:
    if isinstance(agents, str | os.PathLike) or not isinstance(agents, Iterable):
        raise OhHellError(f"a tournament needs a list of agents, not {quoted(agents)}")
    if isinstance(agents, Mapping):
        pairs = [(str(name), resolve(agent)) for name, agent in agents.items()]
    else:
        pairs = [(str(spec), spec) for spec in map(resolve, agents)]
    named: dict[str, AgentSpec] = {}
    for name, agent in pairs:
        if name in named:
            raise OhHellError(f"two agents are called {quoted(name)}; each needs its own name")
        named[name] = agent
    if len(named) < 2:
        raise OhHellError(f"a tournament needs at least two agents, not {len(named)}")
    return named


def _mixed_lineups(agents: int, players: int, games: int, seed: int) -> Integers:
    """`games` times, all agents are drawn in order to fill as few tables as will seat them."""
    random = np.random.default_rng(stream(seed, _SEATING))
    orders = random.permuted(np.tile(np.arange(agents, dtype=np.int16), (games, 1)), axis=1)
    seats = np.arange(math.ceil(agents / players) * players)
    return random.permuted(orders[:, seats % agents].reshape(-1, players), axis=1)


def _standings(names: Sequence[str], batches: Iterable[PlayedGames]) -> tuple[Standing, ...]:
    """Each deal sequence is one contest, won by the best mean score over all the seats."""
    model = PlackettLuce(tau=0.0)  # an agent's skill does not drift
    ratings = [model.rating() for _ in names]
    contests: list[list[tuple[float, float, int]]] = [[] for _ in names]
    for batch in batches:
        by_slot = batch.margins, win_shares(batch.scores).mean(axis=1), batch.illegal
        for lineup, margin, win, illegal in zip(batch.lineups, *by_slot, strict=True):
            slots = {agent: lineup == agent for agent in np.unique(lineup).tolist()}
            leads = [margin[own].mean() for own in slots.values()]
            ranks = [float(sum(other > lead + 1e-9 for other in leads)) for lead in leads]
            rated = model.rate([[ratings[agent]] for agent in slots], ranks=ranks)
            for (agent, own), lead, (rating,) in zip(slots.items(), leads, rated, strict=True):
                ratings[agent] = rating
                contests[agent].append((lead, win[own].mean(), illegal[own].sum()))
    standings = []
    for name, rating, rows in zip(names, ratings, contests, strict=True):
        margins, wins, replaced = np.transpose(rows)
        means = *mean_interval(margins), float(wins.mean()), int(replaced.sum())
        standings.append(Standing(name, rating.mu, rating.sigma, len(rows), *means))
    return tuple(sorted(standings, key=lambda standing: -standing.rating))
