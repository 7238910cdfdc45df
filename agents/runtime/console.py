"""Where commands print, and their progress bar. A reader that leaves early is no error."""

import contextlib
import errno
import io
import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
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
    except OSError as error:
        # A closed pipe, a closed terminal, and a closed pipe on Windows.
        if error.errno not in (errno.EPIPE, errno.EIO, errno.EINVAL):
            raise
        _discard(stream)


@contextlib.contextmanager
def any_encoding() -> Iterator[None]:
    """Within the block, the standard streams escape a letter that their encoding lacks."""
    with contextlib.ExitStack() as undo:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                undo.callback(stream.reconfigure, errors=stream.errors)
                stream.reconfigure(errors="backslashreplace")
            undo.callback(write_out, stream)
        yield


def _discard(stream: IO[str]) -> None:
    """Python flushes once more at exit, and would complain then."""
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())


def command_line(words: Iterable[object]) -> str:
    """A command, or some of its flags, to paste into sh, or on Windows into cmd or PowerShell.

    No quoting keeps a word with `%name%` from cmd, or one with `$name` from PowerShell, in both.
    """
    if sys.platform != "win32":
        return shlex.join(map(str, words))
    quoted = [_windows_word(str(word)) for word in words]
    # PowerShell takes a line that opens with a quote for text, so a program's drive goes first.
    return re.sub(r'^"(\w:\\|\.*\\)(?=[^"]*(?i:\.exe)")', r'\1"', " ".join(quoted))


def _windows_word(word: str) -> str:
    if re.fullmatch(r"[\w./\\:=+-]+", word):
        return word
    escaped = re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""')
    return f'"{escaped}"'


def ohhell_command(*arguments: object) -> str:
    """`ohhell` with these arguments, spelled so that this shell finds it off the PATH too."""
    script = shutil.which("ohhell", path=sysconfig.get_path("scripts"))
    if script is None:
        return command_line([sys.executable, "-m", "ohhell_agents.cli", *arguments])
    if Path(script).samefile(shutil.which("ohhell") or sys.executable):
        script = "ohhell"
    elif Path(script).is_relative_to(Path.cwd()):
        script = f".{os.sep}{Path(script).relative_to(Path.cwd())}"
    return command_line([script, *arguments])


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
