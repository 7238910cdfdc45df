"""Tables of figures that hold users' names, for the terminal, notebooks and Markdown."""

import html
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from ohhell_env.errors import printable

_LONGEST_HEADING = 16  # a longer one is folded


class Sheet:
    """A column of labels and then columns of figures. Every cell is plain text."""

    def __init__(self, *headings: str, title: str = "") -> None:
        self.title, self.rows = printable(title), list[list[str]]()
        self.add_row(*headings)

    def add_row(self, *cells: str) -> None:
        self.rows.append([printable(cell) for cell in cells])

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """Columns that do not fit go on in another block, since rich would cut numbers short."""
        if self.title:
            yield Text(f"{self.title}:")
        shown, unbounded = [0], options.update_width(10**6)
        for column in range(1, len(self.rows[0])):
            needed = console.measure(self._table([*shown, column], options), options=unbounded)
            if needed.maximum > options.max_width and len(shown) > 1:
                yield self._table(shown, options)
                shown = [0]
            shown.append(column)
        yield self._table(shown, options)

    def _table(self, columns: list[int], options: ConsoleOptions) -> Table:
        table, (headings, *rows) = Table(box=box.SIMPLE_HEAD, pad_edge=False), self.rows
        table.add_column(Text(headings[0]), overflow="fold", max_width=options.max_width // 3)
        for column in columns[1:]:
            widest = max([_LONGEST_HEADING, *(len(row[column]) for row in rows)])
            heading = Text(headings[column])
            table.add_column(heading, justify="right", overflow="fold", max_width=widest)
        for row in rows:
            table.add_row(*(Text(row[column]) for column in columns))
        return table

    def html(self) -> str:
        rows = "".join(
            f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in row)}</tr>"
            for row, tag in zip(self.rows, ["th", *["td"] * len(self.rows)], strict=False)
        )
        # The classes keep a notebook from reading dollar signs in names as a formula.
        opening = '<table class="tex2jax_ignore mathjax_ignore">'
        return f"{opening}<caption>{html.escape(self.title)}</caption>{rows}</table>"


def short_names(names: Iterable[str]) -> dict[str, str]:
    """`runs/a/checkpoints/000000050000.safetensors` becomes `a/50000`, unless another name does."""
    short = {name: _shortened(name) for name in names}
    uses = Counter(short.values())
    return {name: brief if uses[brief] == 1 else name for name, brief in short.items()}


def _shortened(name: str) -> str:
    path = PurePath(name)
    steps, ending, temperature = path.name.partition(".safetensors")
    if not (ending and steps.isdecimal() and path.parent.name == "checkpoints"):
        return name
    return os.fspath(PurePath(path.parent.parent.name, f"{int(steps)}{temperature}"))


def code(name: str) -> str:
    """A name as a code span, in which nothing is markup."""
    return f"`{printable(name).replace('`', chr(39))}`"


def table(headings: Sequence[str], *rows: Sequence[str]) -> str:
    """A column of names and then columns of numbers."""
    lines = [headings, ["---", *["---:"] * (len(headings) - 1)], *rows]
    escaped = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in escaped)
