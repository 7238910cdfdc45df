"""A game or a replay at a terminal, or through pipes in its place."""

import contextlib
import dataclasses
import io
import sys
import textwrap
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.style import Style

from ohhell_agents.runtime.sheet import Sheet
from ohhell_agents.table.sitting import PERSON, Review, Sitting
from ohhell_agents.table.words import tell, with_symbol
from ohhell_env import Game, OhHellError, rules_text
from ohhell_env.errors import in_range, printable
from ohhell_env.files import whole_number
from ohhell_env.rounds import Round
from ohhell_env.text import status, table_text

PLAY_HELP = """\
Type a bid as a number, a card by its name (qs, 10h, TH) and a trump by its suit.
Also: hint, score, rules, new (other opponents), help, quit (go on later with --resume)."""
REPLAY_HELP = """\
Enter: next move, b: back, r: next round, r 5: round 5,
d: next difference, p: previous difference, a: all, q: quit
> shows who has just moved, and * a difference: a move that --agent would not have made."""
HINTED_MOVES = 5


class Screen:
    def __init__(self) -> None:
        if isinstance(sys.stdin, io.TextIOWrapper):
            # Windows would read a pipe in its code page, which has no suits.
            encoding = None if sys.stdin.isatty() else "utf-8"
            sys.stdin.reconfigure(encoding=encoding, errors="replace")
        self.typed = sys.stdin is not None and sys.stdin.isatty()
        self._console = console = Console()
        self._symbols = console.is_terminal and not console.options.ascii_only
        self._colour = console.color_system and not (console.no_color or console.legacy_windows)

    def ask(self, prompt: str) -> str | None:
        """The next line in lower case, or None at the end of input and on Ctrl-C."""
        try:
            line = input(prompt).lstrip("\ufeff").strip() if sys.stdin else "quit"
        except (EOFError, KeyboardInterrupt):
            print()
            return None
        if not self.typed:
            print(printable(line[:80]))
        return line.lower()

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


class TerminalPlay:
    def __init__(self, sitting: Sitting) -> None:
        self._sitting, self._screen = sitting, Screen()

    def run(self) -> None:
        """Plays to the end, or until the person leaves."""
        with contextlib.suppress(KeyboardInterrupt):
            self._begin()
            while not self._sitting.game.over and (action := self._ask_for_move()) is not None:
                self._narrate(self._sitting.play(action))
        sitting, now = self._sitting, self._sitting.game.round
        left = f"You left the table in round {now.index + 1}."
        print(status(sitting.rules, now, sitting.names) if sitting.game.over else left)

    def _begin(self) -> None:
        sitting = self._sitting
        for note in sitting.notes:
            print(f"Note: {note}")
        print(f"Oh Hell, {sitting.rules.name} rules, seed {sitting.game.seed}.\n{PLAY_HELP}\n")
        self._narrate(sitting.opening)

    def _narrate(self, moments: Iterable[Round]) -> None:
        sitting = self._sitting
        for moment in moments:
            print(tell(sitting.rules, moment, sitting.names, self._screen.face))
            if moment.phase == "over":
                self._screen.show_sheet(sitting.game.finished_rounds, sitting.names)

    def _show_table(self) -> None:
        sitting, face, now = self._sitting, self._screen.face, self._sitting.now()
        table = table_text(sitting.rules, now, sitting.names, open_hands=False, face=face)
        print(f"\n{table}\nYour hand: {' '.join(map(face, now.hands[PERSON]))}")

    def _ask_for_move(self) -> int | None:
        self._show_table()
        while (line := self._screen.ask(self._prompt())) not in (None, "quit", "exit"):
            sitting = self._sitting
            try:
                if line == "hint":
                    self._show_hint()
                elif line in ("score", "scores"):
                    self._screen.show_sheet(sitting.game.finished_rounds, sitting.names)
                elif line == "new":
                    self._offer_new_game()
                elif line == "rules":
                    print(*map(textwrap.fill, rules_text(sitting.rules).splitlines()), sep="\n")
                elif line in ("help", "?"):
                    print(PLAY_HELP)
                elif line:
                    return read_move(sitting.game, line)
            except OhHellError as error:
                print(f"No: {error}.")
        return None

    def _offer_new_game(self) -> None:
        sitting = self._sitting
        print("From weakest to strongest:")
        for name, (about, player) in sitting.menu(sitting.rules).items():
            print(f"  {name}: {about}" + f"; {player} takes its place here" * (player != name))
        if not (line := self._screen.ask("Opponents for a new game (Enter keeps this one): ")):
            return
        chosen = next((name for name in sitting.named if name.lower() == line), line)
        self._sitting = sitting.successor(sitting.rules, [chosen])
        self._begin()
        self._show_table()

    def _prompt(self) -> str:
        legal = [move for move, why_not in self._sitting.choices().items() if not why_not]
        kind, _, detail = legal[0].partition(" ")
        if not detail:
            return f"Your card ({' '.join(map(self._screen.face, legal))}): "
        return f"Your {kind} ({' '.join(move.partition(' ')[2] for move in legal)}): "

    def _show_hint(self) -> None:
        advice = self._sitting.hint()
        print(f"Hint: {advice.told(self._screen.face)}")
        for option, chance in list(advice.chances.items())[:HINTED_MOVES]:
            print(f"  {chance:4.0%}  {option}")
        for option in [move for move in advice.costs if move != advice.move][:HINTED_MOVES]:
            print(f"  {self._screen.face(option)} instead {advice.costs[option]}")


def read_move(game: Game, line: str) -> int:
    """The legal action that a typed line stands for. The error says what is wrong with it."""
    now, number = game.round, whole_number(line)
    if now.phase == "play" and isinstance(number, int):
        raise OhHellError("you must play a card, so give its suit too")
    if now.phase == "trump":
        line = line if line.startswith("trump") else f"trump {line}"
    elif isinstance(number, int):
        line = f"bid {number}"
    try:
        action = game.actions.id(line)
    except OhHellError:
        if now.phase == "play":
            raise
        trumps = f"name one of {', '.join(game.actions.calls)}"
        bids = f"a bid is a number from 0 to {now.hand_size}"
        raise OhHellError(trumps if now.phase == "trump" else bids) from None
    if reason := game.why_illegal(action):
        raise OhHellError(reason)
    return action


class TerminalReplay:
    def __init__(self, review: Review) -> None:
        self._review, self._screen = review, Screen()

    def run(self) -> None:
        """Steps as told. Where nobody is there to ask, it prints the rest of the game."""
        review, screen = self._review, self._screen
        for note in filter(None, [*review.notes, review.unfinished]):
            print(f"Note: {note}")
        asking = sys.stdout.isatty() or not screen.typed
        if asking:
            print(REPLAY_HELP)
        step = 0
        self._show(step, with_table=True)
        while step < len(review) - 1:
            line = screen.ask(f"[{step}/{len(review) - 1}] ") if asking else "a"
            if line in ("q", "quit") or (line is None and screen.typed):
                return
            if line is None or line in ("a", "all"):
                for later in range(step + 1, len(review)):
                    self._show(later, with_table=later in review.round_starts)
                break
            try:
                step = self._target(line, step)
            except OhHellError as error:
                print(error)
            else:
                self._show(step, with_table=True)
        screen.show_sheet(review.sheet, review.names)
        print(review.unfinished or status(review.rules, review.sheet[-1], review.names))
        if verdict := review.verdict():
            print(verdict)

    def _target(self, line: str, step: int) -> int:
        review = self._review
        if line in ("", "n", "next"):
            return step + 1
        if line in ("b", "back"):
            return max(step - 1, 0)
        if line == "r":
            return next((start for start in review.round_starts if start > step), len(review) - 1)
        if isinstance(number := whole_number(line.removeprefix("r")), int):
            starts = review.round_starts
            return starts[in_range("the round", number, 1, len(starts)) - 1]
        if line not in ("d", "p"):
            raise OhHellError(REPLAY_HELP)
        if line == "d" and (later := [each for each in review.differences if each > step]):
            return later[0]
        if line == "p" and (earlier := [each for each in review.differences if each < step]):
            return earlier[-1]
        raise OhHellError("no difference lies that way" if review.adviser else "that needs --agent")

    def _show(self, step: int, with_table: bool) -> None:
        review = self._review
        moment, difference = review.moment(step), review.differences.get(step)
        mover, move = moment.moves[-1] if moment.moves else (None, None)
        if with_table:
            judged = dataclasses.replace(moment, turn=mover)  # who gets the marker
            table = table_text(review.rules, judged, review.names, face=self._screen.face)
            print(f"\n{table}")
        if move:
            print(tell(review.rules, moment, review.names, self._screen.face))
        if difference:
            print(f"  * {difference.told(self._screen.face, instead_of=move)}")
