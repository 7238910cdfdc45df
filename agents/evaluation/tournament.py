"""Tournaments: a duplicate match for every ordered pair of agents, and then mixed tables."""

import itertools
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from openskill.models import PlackettLuce

from ohhell_agents.evaluation.duplicate import MatchResult, margins_of, play_match, win_shares
from ohhell_agents.evaluation.lineup import (
    SEATING,
    PlayedGames,
    Progress,
    deal_seeds,
    enter,
    name_of,
    play_lineups,
    stream,
)
from ohhell_agents.evaluation.results import RESULTS_VERSION
from ohhell_agents.evaluation.statistics import Tally, finite_or_none
from ohhell_agents.loading import AgentLike
from ohhell_env import OhHellError, Rules, RulesLike, load_rules
from ohhell_env.engine.state import Integers
from ohhell_env.errors import quoted


@dataclass(frozen=True)
class Standing:
    """An agent's figures for one game at the mixed tables."""

    agent: str
    rating: float  # openskill's mu, which starts at 25
    rating_sigma: float
    games: int  # the deal sequences that it sat in on
    margin: float
    margin_ci95: float
    win_rate: float

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"margin_ci95": finite_or_none(self.margin_ci95)}


@dataclass(frozen=True)
class TournamentResult:
    rules: Rules
    games: int
    seed: int
    standings: tuple[Standing, ...]  # the best rating first
    matches: Mapping[tuple[str, str], MatchResult]  # by agent and opponent

    @property
    def agents(self) -> list[str]:
        """Their names, the best rating first."""
        return [standing.agent for standing in self.standings]

    def to_dict(self) -> dict[str, Any]:
        """Ready for strict JSON."""
        return {
            "version": RESULTS_VERSION,
            "rules": self.rules.to_dict(),
            "games": self.games,
            "seed": self.seed,
            "agent_versions": {match.agent: match.agent_version for match in self.matches.values()},
            "standings": [standing.to_dict() for standing in self.standings],
            "matches": [match.to_dict() for match in self.matches.values()],
        }


def play_tournament(
    agents: Iterable[AgentLike] | Mapping[str, AgentLike],
    rules: RulesLike = "river",
    games: int = 1000,
    seed: int = 0,
    *,
    progress: Progress | None = None,
) -> TournamentResult:
    """Ranks two or more agents. A mapping gives them names of your choosing.

    Each match is the `play_match` of the same arguments. The mixed tables then give every agent
    at least `games` deal sequences, each with its own draw of companions and seats.
    """
    rules, named = load_rules(rules), _named(agents)
    games = len(deal_seeds(seed, games))
    lineups = _mixed_lineups(len(named), rules.players, games, seed)
    seeds = deal_seeds(seed, len(lineups))
    # Loading them all first finds a misspelt name before any long work.
    entrants = [
        enter(agent, rules, seed, role)._replace(name=name)
        for role, (name, agent) in enumerate(named.items())
    ]
    matches = {}
    for name, other in itertools.permutations(named, 2):
        match = play_match(named[name], named[other], rules, games, seed, progress=progress)
        matches[name, other] = replace(match, agent=name, opponent=other)
    standings = _standings(list(named), play_lineups(entrants, lineups, rules, seeds, progress))
    return TournamentResult(rules, games, int(seed), standings, matches)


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
        by_position = (margins_of(batch.scores).mean(axis=1), win_shares(batch.scores).mean(axis=1))
        for lineup, margin, win in zip(batch.lineups, *by_position, strict=True):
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
