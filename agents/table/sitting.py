"""One game between a person and agents. The terminal and the browser both play through this."""

from collections.abc import Callable, Sequence

from ohhell_agents.core.entrant import Entrant
from ohhell_agents.core.names import BUILT_IN
from ohhell_agents.loading import AgentSpec, resolve
from ohhell_agents.table.advice import Advice, advise, bring_in
from ohhell_agents.table.moments import make_move, short_name
from ohhell_env import Game, OhHellError, Record, Rules
from ohhell_env.errors import one_of, printable
from ohhell_env.rounds import Round
from ohhell_env.text import counted

PERSON = 0  # the person's seat
LADDER = {
    "beginner": "makes many mistakes",
    "casual": "makes some mistakes",
    "strong": "makes few mistakes",
    "expert": "our best policy",
    "champion": "also looks ahead",
}


class Sitting:
    """Between calls, it is the person's turn or the game is over.

    The moments that it gives out hold only what the person may see. With `record`, it goes on
    with that game.
    """

    def __init__(
        self,
        rules: Rules,
        opponents: Sequence[str | AgentSpec],
        hints: str | AgentSpec,
        seed: int | None = None,
        model: str | None = None,
        record: Record | None = None,
    ) -> None:
        others = rules.players - 1
        if len(opponents) not in (1, others):
            raise OhHellError(
                f"a table of {rules.players} has {counted(others, 'other seat')}, so name one "
                f"opponent for all or one for each, not {len(opponents)}"
            )
        given = {printable(str(agent)): agent for agent in (*opponents, hints)}
        self.named = {name: resolve(agent, model) for name, agent in given.items()}
        *seats, self.hints = (self.named[printable(str(agent))] for agent in (*opponents, hints))
        self.rules, self.opponents, self.seed = rules, seats * (others // len(seats)), seed
        self.game = record.replay() if record else Game(rules, seed)
        self.moves_made, self.notes = 0, list[str]()  # the person's moves, and agents' warnings
        self.save: Callable[[Sitting], None] = lambda _: None  # called after every change
        loaded = {name: self._load(agent) for name, agent in {str(a): a for a in seats}.items()}
        self._seated = {seat: loaded[str(agent)] for seat, agent in enumerate(self.opponents, 1)}
        labels = (f"{entrant.name} {seat}" for seat, entrant in self._seated.items())
        self.names = ("You", *map(short_name, labels))
        self._adviser = self._load(self.hints)  # apart, so that no hint changes a random choice
        if record:
            self._catch_up(record)
        self.opening = [self.now(), *self._opponents_move()]

    def successor(self, rules: Rules, opponents: Sequence[str]) -> "Sitting":
        """A game in place of this one, with the same adviser and, after a given seed, the next.

        Its opponents are built in or were named at the start. Any other name could run any code.
        """
        offered = {name: name for name in BUILT_IN} | self.named
        chosen = [offered[one_of("agent", name, offered)] for name in opponents]
        sitting = Sitting(rules, chosen, self.hints, None if self.seed is None else self.seed + 1)
        sitting.named, sitting.save = self.named | sitting.named, self.save
        self.save(sitting)
        return sitting

    def menu(self, rules: Rules) -> dict[str, tuple[str, str]]:
        """The ladder and any named agents: a few words on each, and who plays it under `rules`."""
        menu = LADDER | {name: "named by you" for name in self.named if name not in LADDER}
        agents = {name: resolve(self.named.get(name, name)).under(rules) for name in menu}
        return {name: (menu[name], printable(str(agents[name]))) for name in menu}

    def now(self) -> Round:
        return self.game.round_seen_by(PERSON)

    def play(self, action: int) -> list[Round]:
        """Makes the person's move and the replies to it. If any fails, none is made."""
        if reason := self.game.why_illegal(action):
            raise OhHellError(reason)
        # The game itself goes on, and not the copy, so agents need not recall it afresh.
        before, made = self.game.copy(), self.moves_made
        try:
            moments = make_move(self.game, action, PERSON)
            self.moves_made += 1
            self.save(self)  # the replies may take long
            return moments + self._opponents_move()
        except BaseException:
            self.game, self.moves_made = before, made
            raise
        finally:
            self.save(self)

    def choices(self) -> dict[str, str | None]:
        """The moves to show the person, each with the reason if it may not be made."""
        now, actions = self.game.round, self.game.actions
        bids = [f"bid {bid}" for bid in range(now.hand_size + 1)]
        others = {"trump": actions.names[actions.first_call :], "play": now.hands[PERSON]}
        moves = () if self.game.over else others.get(now.phase, bids)
        return {move: self.game.why_illegal(actions.id(move)) for move in moves}

    def hint(self) -> Advice:
        if self.game.over:
            raise OhHellError("the game is over")
        return advise(self._adviser, self.game, self._adviser.move(self.game))

    def record(self) -> Record:
        return Record.of(self.game, self.names)

    def _load(self, agent: AgentSpec) -> Entrant:
        return bring_in(agent, self.rules, self.game.seed % 2**32, self.notes)

    def _catch_up(self, record: Record) -> None:
        """Asks the opponents for their past moves, so that random choices go on where they were."""
        for game, _ in record.positions():
            agent = self.opponents[game.turn - 1]
            if game.turn == PERSON:
                self.moves_made += 1
            elif not (agent.name.is_search or (agent.file and not agent.temperature)):
                self._seated[game.turn].move(game)

    def _opponents_move(self) -> list[Round]:
        game, moments = self.game, []
        while not game.over and game.turn != PERSON:
            moments += make_move(game, self._seated[game.turn].move(game), PERSON)
        return moments
