"""One game between a person and agents. The terminal and the browser both play through this."""

import functools
from collections.abc import Sequence

from ohhell_agents.loading import BUILT_IN
from ohhell_agents.models.names import LEVELS
from ohhell_agents.table.moments import make_move, short_name
from ohhell_agents.table.players import Advice, Player
from ohhell_env.display.text import counted
from ohhell_env.errors import OhHellError, printable
from ohhell_env.game import Game
from ohhell_env.record import Record
from ohhell_env.rounds import Round
from ohhell_env.rules import Rules

PERSON = 0  # the person's seat
LADDER = (*LEVELS, "expert", "champion")  # from easy to hard


class Sitting:
    """Between calls, it is the person's turn or the game is over.

    The moments that it gives out hold only what the person may see.
    """

    def __init__(
        self,
        rules: Rules,
        opponents: Sequence[str],
        hints: str,
        seed: int | None = None,
        model: str | None = None,
    ) -> None:
        others = rules.players - 1
        if len(opponents) not in (1, others):
            raise OhHellError(
                f"a table of {rules.players} has {counted(others, 'other seat')}, so name one "
                f"opponent for all or one for each, not {len(opponents)}"
            )
        self.rules, self.hints, self._model = rules, hints, model
        self.opponents = tuple(opponents) * (others // len(opponents))
        self.game = Game(rules, seed)
        self.moves_made = 0  # by the person
        self.notes: list[str] = []
        loaded = {name: self._load(name).entrant for name in dict.fromkeys(self.opponents)}
        self._seated = {seat: loaded[name] for seat, name in enumerate(self.opponents, start=1)}
        labels = (f"{entrant.name} {seat}" for seat, entrant in self._seated.items())
        self.names = ("You", *map(short_name, labels))
        if hints not in BUILT_IN:
            _ = self._adviser  # a wrong name is better found now than in the middle of a game
        self.opening = [self.now(), *self._opponents_move()]

    def successor(self, rules: Rules, opponents: Sequence[str], seed: int | None) -> "Sitting":
        """Another game with the same adviser."""
        return Sitting(rules, opponents, self.hints, seed, self._model)

    def now(self) -> Round:
        return self.game.round_seen_by(PERSON)

    def play(self, action: int) -> list[Round]:
        """Makes the person's move and the replies to it. If any fails, none is made."""
        if reason := self.game.why_illegal(action):
            raise OhHellError(reason)
        before = self.game.copy()  # the game itself goes on, so agents need not recall it afresh
        try:
            moments = _seen(make_move(self.game, action)) + self._opponents_move()
        except BaseException:
            self.game = before
            raise
        self.moves_made += 1
        return moments

    def choices(self) -> dict[str, str | None]:
        """The moves to show the person, each with the reason if it may not be made."""
        now, actions = self.game.round, self.game.actions
        bids = [f"bid {bid}" for bid in range(now.hand_size + 1)]
        moves = {
            "trump": actions.names[actions.first_call :],
            "play": now.hands[PERSON],
            "over": (),
        }.get(now.phase, bids)
        return {move: self.game.why_illegal(actions.id(move)) for move in moves}

    def agents_on_offer(self) -> dict[str, str]:
        """The agents for a new game, by the names to show. Any other name could run any code."""
        named = (*LADDER, *BUILT_IN, *self.opponents, self.hints)
        return {printable(name): name for name in named}

    def hint(self) -> Advice:
        if self.game.over:
            raise OhHellError("the game is over")
        return self._adviser.advise(self.game)

    def record(self) -> Record:
        return Record.of(self.game, self.names)

    @functools.cached_property
    def _adviser(self) -> Player:
        """Loaded apart from the opponents, so that a hint never changes their random choices."""
        return self._load(self.hints)

    def _load(self, name: str) -> Player:
        player = Player(name, self.rules, self.game.seed % 2**32, self._model)
        self.notes = list(dict.fromkeys(self.notes + player.notes))
        return player

    def _opponents_move(self) -> list[Round]:
        game, moments = self.game, []
        while not game.over and game.turn != PERSON:
            moments += make_move(game, self._seated[game.turn].move(game))
        return _seen(moments)


def _seen(moments: Sequence[Round]) -> list[Round]:
    return [moment.seen_by(PERSON) for moment in moments]
