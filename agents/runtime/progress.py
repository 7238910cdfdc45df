"""The progress bar of every command."""

import contextlib
from collections.abc import Iterator

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from ohhell_agents.runtime.console import Console
from ohhell_env.errors import printable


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
