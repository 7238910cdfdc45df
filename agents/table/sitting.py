"""What both tables show: a game between a person and agents, or a record under review."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np

from ohhell_agents.core.entrant import Entrant
from ohhell_agents.core.names import BUILT_IN
from ohhell_agents.loading import AgentSpec, resolve
from ohhell_agents.table.words import Advice, Cost, short_name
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
            moments = _make_move(self.game, action, PERSON)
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
        return _advise(self._adviser, self.game, self._adviser.move(self.game))

    def record(self) -> Record:
        return Record.of(self.game, self.names)

    def _load(self, agent: AgentSpec) -> Entrant:
        return _enter(agent, self.rules, self.game.seed % 2**32, self.notes)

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
            moments += _make_move(game, self._seated[game.turn].move(game), PERSON)
        return moments


class Review:
    """A record as numbered steps, one for each deal and move, and where `agent` would differ."""

    def __init__(self, record: Record, agent: str | None = None, model: str | None = None) -> None:
        self.record, self.rules, self.notes = record, record.rules, list[str]()
        self.names = tuple(map(short_name, record.players))
        self.adviser = _enter(resolve(agent, model), self.rules, 0, self.notes) if agent else None
        self.round_starts: list[int] = []
        self.differences: dict[int, Advice] = {}  # by step
        self._steps: list[tuple[Game, int | None]] = []
        self._real_choices = 0
        end, played = record.replay(), record.positions()
        self.sheet = end.finished_rounds
        stop = f"The record ends in round {len(record.rounds)} of {len(self.rules.hand_sizes)}"
        self.unfinished = None if end.over else f"{stop}: this game is unfinished."
        for recorded in record.rounds:
            moves = [next(played) for _ in recorded.moves]
            self.round_starts.append(len(self._steps))
            self._steps.append((moves[0][0] if moves else end, None))
            for game, action in moves:
                self._compare(game, action)
                self._steps.append((game, action))

    def __len__(self) -> int:
        return len(self._steps)

    def moment(self, step: int) -> Round:
        """Built on demand, since games can be long."""
        game, action = self._steps[step]
        return game.round if action is None else _make_move(game.copy(), action)[0]

    def verdict(self) -> str | None:
        if self.adviser is None:
            return None
        searches = hasattr(self.adviser.agent, "estimates")
        found = "found a clearly better move" if searches else "would have chosen otherwise"
        return (
            f"{short_name(self.adviser.name)} {found} in {len(self.differences)} of "
            f"{counted(self._real_choices, 'move')} that offered a choice."
        )

    def _compare(self, game: Game, action: int) -> None:
        if self.adviser is None or len(game.legal_actions()) == 1:
            return
        self._real_choices += 1
        if (preferred := self.adviser.move(game)) == action:
            return
        advice = _advise(self.adviser, game, preferred)
        if not advice.costs or advice.costs[game.actions.name(action)].clear:
            self.differences[len(self._steps)] = advice


def _enter(agent: AgentSpec, rules: Rules, seed: int, notes: list[str]) -> Entrant:
    """Loads who really plays for `agent`. Its warnings join `notes`, for either table to show."""
    agent = agent.under(rules)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        entrant = Entrant(printable(str(agent)), agent.load(rules, seed))
    said = (printable(str(note.message)) for note in caught if note.category is UserWarning)
    notes += (note for note in said if note not in notes)
    return entrant


def _make_move(game: Game, action: int, viewer: int | None = None) -> list[Round]:
    """Steps `game`. A round's last card gives two moments, so that it is seen before the deal."""
    ended = game.finished_rounds[-1:] if game.step(action) and not game.over else []
    return [each if viewer is None else each.seen_by(viewer) for each in (*ended, game.round)]


def _advise(adviser: Entrant, game: Game, action: int) -> Advice:
    """The adviser's chosen `action` for the seat to act, with what it says of the others."""
    name, chances, costs = game.actions.name, {}, {}
    if hasattr(adviser.agent, "estimates"):
        estimates = adviser.agent.estimates(game.observe()).items()
        for move, each in sorted(estimates, key=lambda pair: pair[1].cost):
            costs[name(move)] = Cost(each.cost, each.win_cost, each.clear)
    elif (odds := adviser.probabilities(game)) is not None and np.count_nonzero(odds) > 1:
        ranked = sorted(game.legal_actions(), key=lambda move: -odds[move])
        chances = {name(move): float(odds[move]) for move in ranked}
    return Advice(adviser.name, name(action), chances, costs)
