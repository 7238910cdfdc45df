"""A recorded game in the terminal, with every hand open."""

import dataclasses
import sys

from ohhell_agents.table.moments import last_move, tell
from ohhell_agents.table.review import Review
from ohhell_agents.table.screen import Screen
from ohhell_env.display.text import ends_game, status, table_text
from ohhell_env.errors import OhHellError, in_range
from ohhell_env.io.files import whole_number

HELP = (
    "Enter: next move, b: back, r: next round, r 5: round 5,\n"
    "d: next difference, p: previous difference, a: all, q: quit\n"
    "> marks who has just moved, and * a difference: a move that --agent would not have made."
)


class TerminalReplay:
    def __init__(self, review: Review) -> None:
        self._review, self._screen = review, Screen()

    def run(self) -> None:
        """Steps as told. Where nobody is there to ask, it prints the rest of the game."""
        review, screen = self._review, self._screen
        for note in review.adviser.notes if review.adviser else ():
            print(f"Note: {note}")
        asking = sys.stdout.isatty() or not screen.typed
        if asking:
            print(HELP)
        step = 0
        self._show(step, with_table=True)
        while step < len(review) - 1:
            entry = screen.ask(f"[{step}/{len(review) - 1}] ") if asking else "a"
            if entry in ("q", "quit") or (entry is None and screen.typed):
                return
            if entry is None or entry in ("a", "all"):
                for later in range(step + 1, len(review)):
                    self._show(later, with_table=later in review.round_starts)
                break
            try:
                step = self._target(entry, step)
            except OhHellError as error:
                print(error)
            else:
                self._show(step, with_table=True)
        self._conclude()

    def _target(self, entry: str, step: int) -> int:
        review = self._review
        if entry in ("", "n", "next"):
            return step + 1
        if entry in ("b", "back"):
            return max(step - 1, 0)
        if entry == "r":
            return next((start for start in review.round_starts if start > step), len(review) - 1)
        if isinstance(number := whole_number(entry.removeprefix("r")), int):
            starts = review.round_starts
            return starts[in_range("the round", number, 1, len(starts)) - 1]
        if entry not in ("d", "p"):
            raise OhHellError(HELP)
        if entry == "d" and (later := [mark for mark in review.differences if mark > step]):
            return later[0]
        if entry == "p" and (earlier := [mark for mark in review.differences if mark < step]):
            return earlier[-1]
        raise OhHellError("no difference lies that way" if review.adviser else "that needs --agent")

    def _show(self, step: int, with_table: bool) -> None:
        review = self._review
        moment, difference = review.moment(step), review.differences.get(step)
        mover, move = last_move(moment)
        if with_table:
            judged = dataclasses.replace(moment, turn=mover)  # who gets the marker
            table = table_text(review.rules, judged, review.names, face=self._screen.face)
            print(f"\n{table}")
        if move:
            print(tell(review.rules, moment, review.names, self._screen.face))
        if difference:
            print(f"  * {difference.told(self._screen.face, instead_of=move)}")

    def _conclude(self) -> None:
        review = self._review
        self._screen.show_sheet(review.sheet, review.names)
        end = review.moment(len(review) - 1)
        if ends_game(review.rules, end):
            print(status(review.rules, end, review.names))
        else:
            print(f"The record ends in round {end.index + 1}, before the game does.")
        if verdict := review.verdict():
            print(verdict)
