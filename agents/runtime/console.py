"""Where commands print, and their progress bar. A reader that leaves early is no error."""

import contextlib
import os
from collections.abc import Iterator
from typing import IO

import rich.console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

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


class Bar:
    def __init__(self, progress: Progress, total: float, label: str) -> None:
        self._progress, self._task = progress, progress.add_task(label, total=total)

    def advance(self, more: float) -> None:
        self._progress.advance(self._task, more)

    def show(self, done: float, label: str) -> None:
        self._progress.update(self._task, completed=done, description=printable(label))


@contextlib.contextmanager
def progress_bar(total: float, label: str, console: Console | None = None) -> Iterator[Bar]:
    """Shows on a terminal only. Lines that go through `console` meanwhile appear above it."""
    console = console or Console(stderr=True)
    text = TextColumn("{task.description}", markup=False)
    columns = BarColumn(18), TaskProgressColumn(), TimeRemainingColumn(compact=True), text
    hidden = not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=hidden) as progress:
        yield Bar(progress, total, label)
