"""Markdown that holds users' names."""

from collections.abc import Sequence

from ohhell_env.errors import printable


def code(name: str) -> str:
    """A name as a code span, in which nothing is markup."""
    return f"`{printable(name).replace('`', chr(39))}`"


def table(headings: Sequence[str], *rows: Sequence[str]) -> str:
    """A column of names and then columns of numbers."""
    lines = [headings, ["---", *["---:"] * (len(headings) - 1)], *rows]
    escaped = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in escaped)
