"""Tournaments: a duplicate match for every ordered pair of agents, and then mixed tables."""

import contextlib
import itertools
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from openskill.models import PlackettLuce

from ohhell_agents.core.agent import AgentError
from ohhell_agents.evaluation import lineup
from ohhell_agents.evaluation.duplicate import DEFAULT_GAMES, match_rules, summarise
from ohhell_agents.evaluation.lineup import AGENT, OPPONENT, PlayedGames, Progress, Referee
from ohhell_agents.evaluation.report import ILLEGAL_TITLE, MatchResult, for_json
from ohhell_agents.evaluation.statistics import mean_interval, with_interval
from ohhell_agents.loading import AgentLike, AgentSpec, resolve
from ohhell_agents.runtime.outputs import RESULTS_VERSION
from ohhell_agents.runtime.pictures import label, picture
from ohhell_agents.runtime.sheet import Sheet, code, short_names, table
from ohhell_env import OhHellError, Rules, RulesLike
from ohhell_env.engine import Integers
from ohhell_env.engine.rewards import win_shares
from ohhell_env.errors import printable, quoted
from ohhell_env.files import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SEATING = 2  # the seed's stream for line-ups, after those for the deals and the agents
_CROSS_TITLE = "Margin in points a game: one of the row's agent against copies of the column's"


@dataclass(frozen=True)
class Standing:
    """An agent's means for one game at the mixed tables."""

    agent: str
    rating: float  # openskill's mu, which starts at 25
    rating_sigma: float
    games: int  # the deal sequences that it sat in on
    margin: float
    margin_ci95: float
    win_rate: float
    illegal_actions: int  # in all its games there


@dataclass(frozen=True, repr=False)
class TournamentResult:
    """The cross-table as `matches`, and the mixed tables as `standings`."""

    rules: Rules
    games: int
    seed: int
    standings: tuple[Standing, ...]  # the best rating first
    matches: Mapping[tuple[str, str], MatchResult]  # by agent and opponent
    failures: Mapping[str, str]  # why an agent dropped out

    @property
    def agents(self) -> list[str]:
        """Their names, the best rating first, and then any that only finished some matches."""
        rated = [standing.agent for standing in self.standings]
        return list(dict.fromkeys([*rated, *(name for pair in self.matches for name in pair)]))

    @property
    def illegal_actions(self) -> int:
        """The moves that `illegal="substitute"` replaced, in all the games."""
        return sum(each.illegal_actions for each in self.standings + tuple(self.matches.values()))

    def to_dict(self) -> dict[str, Any]:
        """Ready for strict JSON."""
        versions = {match.opponent: match.opponent_version for match in self.matches.values()}
        versions |= {match.agent: match.agent_version for match in self.matches.values()}
        failures = [{"agent": name, "error": error} for name, error in self.failures.items()]
        return {
            "version": RESULTS_VERSION,
            "rules": self.rules.to_dict(),
            "games": self.games,
            "seed": self.seed,
            "agent_versions": versions,
            "illegal_actions": self.illegal_actions,
            "standings": list(map(for_json, self.standings)),
            "matches": [match.to_dict() for match in self.matches.values()],
        } | ({"failures": failures} if failures else {})

    def __repr__(self) -> str:
        names = short_names(self.agents)
        ranking = ", ".join(
            f"{names[each.agent]!r} {with_interval(each.margin, each.margin_ci95)}"
            for each in self.standings
        )
        return f"<TournamentResult: {len(self.matches)} matches; at mixed tables, {ranking or '?'}>"

    def _repr_html_(self) -> str:
        return "".join(sheet.html() for sheet in tournament_tables(self))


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
        return hold_tournament(referee, named, games, progress)


def hold_tournament(
    referee: Referee,
    agents: dict[str, AgentSpec],
    games: int,
    progress: Progress | None,
    on_end: Callable[[TournamentResult], object] = lambda _: None,
) -> TournamentResult:
    """`on_end` gets what was finished, however the play ends."""
    deals, matches, failures = lineup.deal_numbers(games), {}, dict[str, str]()
    standings: tuple[Standing, ...] = ()
    # These play the mixed tables. Loading them now finds a mistake before any long work.
    entrants = [referee.enter(agents[name], role, name) for role, name in enumerate(agents)]
    try:
        for name, other in itertools.permutations(agents, 2):
            if name not in failures and other not in failures:
                with _noting_who_fails(failures):
                    agent = referee.enter(agents[name], AGENT, name)
                    opponent = referee.enter(agents[other], OPPONENT, other)
                    played = referee.match(agent, opponent, deals, progress)
                    matches[name, other] = summarise(played)
        while not standings and len(agents) - len(failures) > 1:
            left = [each for each in entrants if each.name not in failures]
            lineups = _mixed_lineups(len(left), referee.rules.players, len(deals), referee.seed)
            with _noting_who_fails(failures):
                played = referee.play(left, lineups, range(len(lineups)), progress)
                standings = _standings([each.name for each in left], played)
    finally:
        finished = standings, matches, failures
        on_end(result := TournamentResult(referee.rules, len(deals), referee.seed, *finished))
    if failures:
        reasons = (f"{quoted(name)} dropped out: {why}" for name, why in failures.items())
        error = DropOutError("; ".join(reasons))
        error.result = result
        raise error
    return result


@contextlib.contextmanager
def _noting_who_fails(failures: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except AgentError as error:
        failures[error.agent] = str(error)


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
    random = np.random.default_rng(lineup.stream(seed, _SEATING))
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
        for seated, margin, win, illegal in zip(batch.lineups, *by_slot, strict=True):
            slots = {agent: seated == agent for agent in np.unique(seated).tolist()}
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


def tournament_tables(result: TournamentResult) -> list[Sheet]:
    """The cross-table, the standings if the mixed tables were played, and any illegal moves."""
    names = short_names(result.agents)
    cross = Sheet("agent", *names.values(), title=_CROSS_TITLE)
    for agent, name in names.items():
        matches = (result.matches.get((agent, opponent)) for opponent in names)
        cross.add_row(name, *(with_interval(m.margin, m.margin_ci95) if m else "" for m in matches))
    mixed = Sheet("agent", "rating", "sigma", "games", "margin", "win rate", title="Mixed tables")
    for standing in result.standings:
        mixed.add_row(
            names[standing.agent],
            f"{standing.rating:.1f}",
            f"{standing.rating_sigma:.1f}",
            f"{standing.games:,}",
            with_interval(standing.margin, standing.margin_ci95),
            f"{standing.win_rate:.1%}",
        )
    counts = Counter({standing.agent: standing.illegal_actions for standing in result.standings})
    for match in result.matches.values():
        counts[match.agent] += match.illegal_actions - match.opponent_illegal_actions
        counts[match.opponent] += match.opponent_illegal_actions
    illegal = Sheet("agent", "moves", title=ILLEGAL_TITLE)
    for agent, count in (+counts).items():
        illegal.add_row(names[agent], f"{count:,}")
    return [sheet for sheet in (cross, mixed, illegal) if len(sheet.rows) > 1]


def tournament_markdown(result: TournamentResult) -> str:
    blocks = [f"{conditions(result)}."]
    names = set(map(printable, short_names(result.agents).values()))
    for sheet in tournament_tables(result):
        rows = ([code(c) if c in names else c for c in row] for row in sheet.rows)
        blocks += [f"{sheet.title}:", table(*rows)]
    blocks += [f"Dropped out: {code(error)}" for error in result.failures.values()]
    return "\n\n".join(blocks) + "\n"


def heat_map(result: TournamentResult, path: PathLike) -> bytes:
    """The cross-table as a picture, in the format that `path` names."""
    agents, count = result.agents, len(result.agents)
    labels = [label(name[-60:], 20) for name in short_names(agents).values()]

    def draw(figure: "Figure") -> None:
        axes, margins = figure.subplots(), np.full((count, count), np.nan)
        limit = max(1.0, *(abs(match.margin) for match in result.matches.values()))
        for (agent, opponent), match in result.matches.items():
            row, column = agents.index(agent), agents.index(opponent)
            margins[row, column] = match.margin
            text = with_interval(match.margin, match.margin_ci95).replace(" ", "\n", 1)
            colour = "white" if abs(match.margin) > 0.6 * limit else "black"
            axes.text(column, row, text, ha="center", va="center", color=colour)
        image = axes.imshow(margins, cmap="RdBu", vmin=-limit, vmax=limit, aspect="auto")
        figure.colorbar(image, label="margin in points a game")
        axes.set_xticks(range(count), labels, rotation=30, ha="right")
        axes.set_yticks(range(count), labels)
        axes.set(xlabel="against copies of", ylabel="one of")
        figure.suptitle(conditions(result), fontsize="medium")

    return picture(draw, (4 + 0.95 * count, 2.2 + 0.75 * count), path, labels)


def conditions(result: TournamentResult) -> str:
    rules, games, seed = result.rules.name.capitalize(), result.games, result.seed
    return f"{rules} rules, {games:,} deal sequences a match, seed {seed}, 95% intervals"
