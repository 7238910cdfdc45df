"""Match results as tables for the terminal."""

import math
from collections.abc import Sequence

from rich import box
from rich.console import Console, ConsoleOptions, JustifyMethod, RenderResult
from rich.measure import Measurement
from rich.table import Column, Table
from rich.text import Text

from ohhell_agents.evaluation.duplicate import MatchResult
from ohhell_env.errors import printable

_LONGEST_HEADING = 16  # a longer one is folded
_GAP, _EDGES = 3, 2  # what a table's box takes between two columns, and at its sides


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
    return _Figures(label, *(Column(Text(printable(text))) for text in headings))


class _Figures(Table):
    """Where the screen is too narrow it goes on in another block, so no number is ever split."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        def width(column: Column) -> int:
            heading, *cells = (
                Measurement.get(console, options, cell).maximum
                for cell in (column.header, *column.cells)
            )
            return max(min(heading, _LONGEST_HEADING), *cells, 1)

        labels, *figures = self.columns
        label_width = min(width(labels), options.max_width // 3)
        blocks: list[list[tuple[Column, int]]] = []
        room = 0
        for column in figures:
            needed = width(column)
            if room < needed + _GAP:
                blocks.append([(labels, label_width)])
                room = options.max_width - label_width - _EDGES
            blocks[-1].append((column, needed))
            room -= needed + _GAP
        for block in blocks:
            table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
            for column, size in block:
                side: JustifyMethod = "left" if column is labels else "right"
                table.add_column(column.header, justify=side, overflow="fold", max_width=size)
            for row in zip(*(column.cells for column, _ in block), strict=True):
                table.add_row(*row)
            yield table


def with_interval(mean: float, half_width: float, digits: int = 1) -> str:
    width = f"{half_width:.{digits}f}" if math.isfinite(half_width) else "?"
    return f"{mean:+z.{digits}f} ± {width}"
