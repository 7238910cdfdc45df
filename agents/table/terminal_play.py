"""A game in the terminal."""

import contextlib
import textwrap
from collections.abc import Iterable

from ohhell_agents.table.guide import guide
from ohhell_agents.table.moments import Moment, tell
from ohhell_agents.table.recorder import Recorder
from ohhell_agents.table.screen import Screen
from ohhell_agents.table.sitting import PERSON, Sitting
from ohhell_env.errors import OhHellError
from ohhell_env.files import whole_number
from ohhell_env.game import Game
from ohhell_env.render import status, table_text

HELP = (
    "Type a bid as a number, a card by its name (qs, 10h, TH) and a trump by its suit.\n"
    "Also: hint, score, rules, help, quit."
)
HINTED_MOVES = 5


class TerminalPlay:
    def __init__(self, sitting: Sitting, recorder: Recorder | None = None) -> None:
        self._sitting, self._recorder, self._screen = sitting, recorder, Screen()
        self._notes_shown = 0

    def run(self) -> None:
        """Plays to the end, or until the person leaves."""
        sitting = self._sitting
        self._show_notes()
        print(f"Oh Hell, {sitting.rules.name} rules, seed {sitting.game.seed}.\n{HELP}\n")
        with contextlib.suppress(KeyboardInterrupt):
            self._narrate(sitting.opening)
            while not sitting.game.over and (action := self._ask_for_move()) is not None:
                moments = sitting.play(action)
                if self._recorder:
                    self._recorder.save(sitting)
                self._narrate(moments)
        position = sitting.game.round
        left = f"You left the table in round {position.index + 1}."
        print(status(sitting.rules, position, sitting.names) if sitting.game.over else left)

    def _narrate(self, moments: Iterable[Moment]) -> None:
        sitting = self._sitting
        for moment in moments:
            print(tell(sitting.rules, moment, sitting.names, self._screen.face))
            if moment.position.phase == "over":
                self._screen.show_sheet(sitting.game.finished_rounds, sitting.names)

    def _ask_for_move(self) -> int | None:
        sitting, screen, position = self._sitting, self._screen, self._sitting.game.round
        table = table_text(
            sitting.rules, position, sitting.names, open_hands=False, face=screen.face
        )
        print(f"\n{table}\nYour hand: {' '.join(map(screen.face, position.hands[PERSON]))}")
        while (entry := screen.ask(self._prompt())) not in (None, "quit", "exit"):
            try:
                if entry == "hint":
                    self._show_hint()
                elif entry in ("score", "scores"):
                    screen.show_sheet(sitting.game.finished_rounds, sitting.names)
                elif entry == "rules":
                    for title, text in guide(sitting.rules).items():
                        print(textwrap.fill(f"{title}: {text}", 79, subsequent_indent="  "))
                elif entry in ("help", "?"):
                    print(HELP)
                elif entry:
                    return read_move(sitting.game, entry)
            except OhHellError as error:
                print(f"No: {error}.")
        return None

    def _prompt(self) -> str:
        legal = [move for move, why_not in self._sitting.choices().items() if not why_not]
        kind, _, detail = legal[0].partition(" ")
        if not detail:
            return f"Your card ({' '.join(map(self._screen.face, legal))}): "
        return f"Your {kind} ({' '.join(move.partition(' ')[2] for move in legal)}): "

    def _show_hint(self) -> None:
        advice = self._sitting.hint()
        self._show_notes()
        print(f"Hint: {advice.told(self._screen.face)}")
        for option, chance in list(advice.chances.items())[:HINTED_MOVES]:
            print(f"  {chance:4.0%}  {option}")

    def _show_notes(self) -> None:
        for note in self._sitting.notes[self._notes_shown :]:
            print(f"Note: {note}")
        self._notes_shown = len(self._sitting.notes)


def read_move(game: Game, entry: str) -> int:
    """The legal action that a typed entry stands for. The error says what is wrong with it."""
    position, number = game.round, whole_number(entry)
    if position.phase == "play" and isinstance(number, int):
        raise OhHellError("you must play a card, so give its suit too")
    if position.phase == "trump":
        entry = entry if entry.startswith("trump") else f"trump {entry}"
    elif isinstance(number, int):
        entry = f"bid {number}"
    try:
        action = game.actions.id(entry)
    except OhHellError:
        if position.phase == "play":
            raise
        trumps = f"name one of {', '.join(game.actions.calls)}"
        bids = f"a bid is a number from 0 to {position.hand_size}"
        raise OhHellError(trumps if position.phase == "trump" else bids) from None
    if reason := game.why_illegal(action):
        raise OhHellError(reason)
    return action
