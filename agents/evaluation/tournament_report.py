"""A tournament as terminal tables, as Markdown and as a heat map."""

import io
import re
from typing import TypeAlias

import numpy as np
from matplotlib.figure import Figure
from rich.table import Table
from rich.text import Text

from ohhell_agents.evaluation.lettering import lettering
from ohhell_agents.evaluation.report import figures_table, with_interval
from ohhell_agents.evaluation.tournament import TournamentResult
from ohhell_env.errors import printable

_Rows: TypeAlias = list[list[str]]  # the headings, and then a row for each agent

_CROSS_TITLE = "Margin in points a game: one of the row's agent against copies of the column's"
_MIXED_TITLE = "Mixed tables"


def tournament_tables(result: TournamentResult) -> dict[str, Table]:
    """The cross-table and the standings, by title."""
    tables = {}
    for title, (headings, *rows) in _sections(result).items():
        tables[title] = figures_table(*headings)
        for row in rows:
            tables[title].add_row(*(Text(printable(cell)) for cell in row))
    return tables


def tournament_markdown(result: TournamentResult) -> str:
    lines = [f"{conditions(result)}."]
    for title, rows in _sections(result).items():
        headings, *cells = (f"| {' | '.join(map(_markdown_text, row))} |" for row in rows)
        lines += ["", f"{title}:", "", headings, "|---" + "|--:" * (len(rows[0]) - 1) + "|", *cells]
    return "\n".join(lines) + "\n"


def heat_map(result: TournamentResult) -> bytes:
    """The cross-table as a PNG."""
    agents, count = result.agents, len(result.agents)
    figure = Figure(figsize=(4 + 0.95 * count, 2.2 + 0.75 * count), layout="constrained")
    axes = figure.subplots()
    margins = np.full((count, count), np.nan)
    limit = max(1.0, *(abs(match.margin) for match in result.matches.values()))
    for (agent, opponent), match in result.matches.items():
        row, column = agents.index(agent), agents.index(opponent)
        margins[row, column] = match.margin
        label = with_interval(match.margin, match.margin_ci95).replace(" ", "\n", 1)
        colour = "white" if abs(match.margin) > 0.6 * limit else "black"
        axes.text(column, row, label, ha="center", va="center", color=colour)
    image = axes.imshow(margins, cmap="RdBu", vmin=-limit, vmax=limit, aspect="auto")
    figure.colorbar(image, label="margin in points a game")
    labels, font = lettering([agent[-60:] for agent in agents], width=20)
    axes.set_xticks(range(count), labels, rotation=30, ha="right", fontproperties=font)
    axes.set_yticks(range(count), labels, fontproperties=font)
    axes.set(xlabel="against copies of", ylabel="one of")
    figure.suptitle(conditions(result), fontsize="medium")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=120)
    return picture.getvalue()


def conditions(result: TournamentResult) -> str:
    rules, games, seed = result.rules.name.capitalize(), result.games, result.seed
    return f"{rules} rules, {games:,} deal sequences a match, seed {seed}, 95% intervals"


def _sections(result: TournamentResult) -> dict[str, _Rows]:
    cross = [["agent", *result.agents]]
    for agent in result.agents:
        matches = (result.matches.get((agent, opponent)) for opponent in result.agents)
        cross.append(
            [agent, *(with_interval(m.margin, m.margin_ci95) if m else "" for m in matches)]
        )
    mixed = [["agent", "rating", "sigma", "games", "margin", "win rate"]]
    mixed += (
        [
            standing.agent,
            f"{standing.rating:.1f}",
            f"{standing.rating_sigma:.1f}",
            f"{standing.games:,}",
            with_interval(standing.margin, standing.margin_ci95),
            f"{standing.win_rate:.1%}",
        ]
        for standing in result.standings
    )
    return {_CROSS_TITLE: cross, _MIXED_TITLE: mixed}


def _markdown_text(text: str) -> str:
    return re.sub(r"[][\\`*_<>|&~$!]", r"\\\g<0>", printable(text))
