"""Reading and writing at a terminal, or through pipes in its place."""

import io
import sys
from collections.abc import Sequence

from rich.console import Console
from rich.style import Style

from ohhell_agents.runtime.sheet import Sheet
from ohhell_agents.table.moments import with_symbol
from ohhell_env.errors import printable
from ohhell_env.rounds import Round


class Screen:
    def __init__(self) -> None:
        # Neither stray bytes coming in nor an accent going out should end a game.
        for stream in (sys.stdin, sys.stdout):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="replace")
        self.typed = sys.stdin is not None and sys.stdin.isatty()
        self._console = console = Console()
        self._symbols = console.is_terminal and not console.options.ascii_only
        self._colour = console.color_system and not (console.no_color or console.legacy_windows)

    def ask(self, prompt: str) -> str | None:
        """The next entry in lower case, or None at the end of input and on Ctrl-C."""
        try:
            entry = input(prompt) if sys.stdin else None
        except (EOFError, KeyboardInterrupt):
            entry = None
        if entry is None:
            print()
            return None
        entry = entry.lstrip("\ufeff").strip()
        if not self.typed:
            print(printable(entry[:80]))
        return entry.lower()

    def face(self, card: str) -> str:
        """A card's name with the suit's symbol and colour, where the terminal has them."""
        text = with_symbol(card) if self._symbols else card
        return Style(color="red").render(text) if self._colour and card[-1] in "DH" else text

    def show_sheet(self, sheet: Sequence[Round], names: Sequence[str]) -> None:
        """The score sheet, a row a finished round."""
        if not sheet:
            print("No round has been scored yet.")
            return
        table = Sheet("Cards", *names)
        for past in sheet:
            results = zip(past.tricks, past.bids, past.scores, strict=True)
            cells = (f"{tricks}/{bid} {score:4}" for tricks, bid, score in results)
            table.add_row(str(past.hand_size), *cells)
        with self._console.capture() as capture:
            self._console.print(table)
        print(f"\nScore sheet (took/bid, total)\n{capture.get()}", end="")
