"""Where commands print. A reader that leaves early, such as `head`, is no error."""

import os
from typing import IO

import rich.console

from ohhell_env.errors import printable


class Console(rich.console.Console):
    """Once the reader has gone it prints nothing, and the command still finishes its files."""

    def on_broken_pipe(self) -> None:
        self.quiet = True
        _discard(self.file)


def say(console: rich.console.Console, text: str) -> None:
    """Prints text that may hold a user's words, which are never read as markup."""
    console.print(printable(text), markup=False, emoji=False, highlight=False, soft_wrap=True)


def write_out(stream: IO[str] | None, text: str = "") -> None:
    """Writes and flushes, if anybody is still reading."""
    if stream is None:
        return
    try:
        print(text, end="", file=stream, flush=True)
    except BrokenPipeError:
        _discard(stream)


def _discard(stream: IO[str]) -> None:
    """Python flushes once more at exit, and would complain then."""
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())
