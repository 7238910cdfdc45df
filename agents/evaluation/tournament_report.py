"""What a tournament found: as attributes, as JSON, as tables and as a heat map."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ohhell_agents.evaluation.report import ILLEGAL_TITLE, MatchResult, for_json
from ohhell_agents.evaluation.statistics import with_interval
from ohhell_agents.runtime.outputs import RESULTS_VERSION, pattern_kind
from ohhell_agents.runtime.pictures import label, picture
from ohhell_agents.runtime.sheet import Sheet, code, short_names, table
from ohhell_env import Rules
from ohhell_env.errors import printable
from ohhell_env.files import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MARKDOWN = pattern_kind("a tournament's tables", rb"[^\n]* rules, [\d,]+ deal sequences a match")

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
    failures: Mapping[str, str] = field(default_factory=dict)  # why an agent dropped out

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
