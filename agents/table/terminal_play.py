"""A game in the terminal."""

import contextlib
import textwrap
from collections.abc import Iterable

from ohhell_agents.table.guide import guide
from ohhell_agents.table.moments import tell
from ohhell_agents.table.recorder import Recorder
from ohhell_agents.table.screen import Screen
from ohhell_agents.table.sitting import LADDER, PERSON, Sitting
from ohhell_env.display.text import status, table_text
from ohhell_env.errors import OhHellError, one_of
from ohhell_env.game import Game
from ohhell_env.io.files import whole_number
from ohhell_env.rounds import Round

HELP = (
    "Type a bid as a number, a card by its name (qs, 10h, TH) and a trump by its suit.\n"
    "Also: hint, score, rules, new (other opponents), help, quit."
)
HINTED_MOVES = 5


class TerminalPlay:
    """`seed` is the first game's, if it was given. Each new game takes the next number."""

    def __init__(
        self, sitting: Sitting, recorder: Recorder | None = None, seed: int | None = None
    ) -> None:
        self._sitting, self._recorder, self._screen = sitting, recorder, Screen()
        self._seed, self._agents = seed, sitting.agents_on_offer()
        self._notes_shown: set[str] = set()

    def run(self) -> None:
        """Plays to the end, or until the person leaves."""
        with contextlib.suppress(KeyboardInterrupt):
            self._begin()
            while not self._sitting.game.over and (action := self._ask_for_move()) is not None:
                moments = self._sitting.play(action)
                self._save()
                self._narrate(moments)
        sitting, now = self._sitting, self._sitting.game.round
        left = f"You left the table in round {now.index + 1}."
        print(status(sitting.rules, now, sitting.names) if sitting.game.over else left)

    def _begin(self) -> None:
        sitting = self._sitting
        self._show_notes()
        print(f"Oh Hell, {sitting.rules.name} rules, seed {sitting.game.seed}.\n{HELP}\n")
        self._narrate(sitting.opening)

    def _save(self) -> None:
        if self._recorder:
            self._recorder.save(self._sitting)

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
        while (entry := self._screen.ask(self._prompt())) not in (None, "quit", "exit"):
            sitting = self._sitting
            try:
                if entry == "hint":
                    self._show_hint()
                elif entry in ("score", "scores"):
                    self._screen.show_sheet(sitting.game.finished_rounds, sitting.names)
                elif entry == "new":
                    self._offer_new_game()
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

    def _offer_new_game(self) -> None:
        others = (name for name in self._agents if name not in LADDER)
        print(f"From easy to hard: {', '.join(LADDER)}.\nOthers: {', '.join(others)}.")
        if not (entry := self._screen.ask("Opponents for a new game (Enter keeps this one): ")):
            return
        agents = {shown.lower(): name for shown, name in self._agents.items()}
        opponents = [agents[one_of("agent", entry, agents)]]
        seed = None if self._seed is None else self._seed + 1
        self._sitting = self._sitting.successor(self._sitting.rules, opponents, seed)
        self._seed = seed
        self._save()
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
        self._show_notes()
        print(f"Hint: {advice.told(self._screen.face)}")
        for option, chance in list(advice.chances.items())[:HINTED_MOVES]:
            print(f"  {chance:4.0%}  {option}")
        for option in [move for move in advice.costs if move != advice.move][:HINTED_MOVES]:
            print(f"  {self._screen.face(option)} instead {advice.costs[option]}")

    def _show_notes(self) -> None:
        for note in self._sitting.notes:
            if note not in self._notes_shown:
                print(f"Note: {note}")
        self._notes_shown.update(self._sitting.notes)


def read_move(game: Game, entry: str) -> int:
    """The legal action that a typed entry stands for. The error says what is wrong with it."""
    now, number = game.round, whole_number(entry)
    if now.phase == "play" and isinstance(number, int):
        raise OhHellError("you must play a card, so give its suit too")
    if now.phase == "trump":
        entry = entry if entry.startswith("trump") else f"trump {entry}"
    elif isinstance(number, int):
        entry = f"bid {number}"
    try:
        action = game.actions.id(entry)
    except OhHellError:
        if now.phase == "play":
            raise
        trumps = f"name one of {', '.join(game.actions.calls)}"
        bids = f"a bid is a number from 0 to {now.hand_size}"
        raise OhHellError(trumps if now.phase == "trump" else bids) from None
    if reason := game.why_illegal(action):
        raise OhHellError(reason)
    return action
