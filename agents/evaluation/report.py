"""Match results as tables for the terminal."""

import math
from collections.abc import Sequence

from rich import box
from rich.table import Column, Table
from rich.text import Text

from ohhell_agents.evaluation.duplicate import MatchResult
from ohhell_env.errors import printable


def results_table(results: Sequence[MatchResult]) -> Table:
    """A row for each opponent."""
    table = figures_table("opponent", "games", "margin (95%)", "score", "win rate", "bids made")
    for result in results:
        table.add_row(
            Text(printable(result.opponent)),
            f"{result.games:,}",
            with_interval(result.margin, result.margin_ci95),
            f"{result.score:.1f}",
            f"{result.win_rate:.1%}",
            f"{result.bid_accuracy:.1%}",
        )
    return table


def hand_size_table(results: Sequence[MatchResult]) -> Table:
    """The margin for one round and the share of bids made, with a column for each opponent."""
    table = figures_table("cards", *(result.opponent for result in results))
    for row in zip(*(result.by_hand_size for result in results), strict=True):
        cells = (
            f"{with_interval(size.margin, size.margin_ci95, 2)} {size.bid_accuracy:4.0%}"
            for size in row
        )
        table.add_row(str(row[0].hand_size), *cells)
    return table


def figures_table(label: str, *headings: str) -> Table:
    """An empty table with a column of labels and then columns of numbers. Nothing is cut off."""
    columns = (Column(Text(printable(text)), justify="right", overflow="fold") for text in headings)
    return Table(Column(label, overflow="fold"), *columns, box=box.SIMPLE_HEAD, pad_edge=False)


def with_interval(mean: float, half_width: float, digits: int = 1) -> str:
    width = f"{half_width:.{digits}f}" if math.isfinite(half_width) else "?"
    return f"{mean:+z.{digits}f} ± {width}"
