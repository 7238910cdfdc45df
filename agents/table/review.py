"""A recorded game as numbered steps, with the moves where an agent would have differed."""

from ohhell_agents.table.moments import make_move, short_name
from ohhell_agents.table.players import Advice, Player
from ohhell_env.display.text import counted
from ohhell_env.game import Game
from ohhell_env.record import Record
from ohhell_env.rounds import Round


class Review:
    """Each deal and each move is a step. Moments are built on demand, since games can be long."""

    def __init__(self, record: Record, agent: str | None = None, model: str | None = None) -> None:
        self.record, self.rules = record, record.rules
        self.names = tuple(map(short_name, record.players))
        self.adviser = None if agent is None else Player(agent, record.rules, 0, model)
        self.round_starts: list[int] = []
        self.differences: dict[int, Advice] = {}  # by step
        self._steps: list[tuple[Game, int | None]] = []
        self._real_choices = 0

        end, played = record.replay(), record.positions()
        self.sheet = end.finished_rounds
        for entry in record.rounds:
            moves = [next(played) for _ in entry.moves]
            self.round_starts.append(len(self._steps))
            self._steps.append((moves[0][0] if moves else end, None))
            for game, action in moves:
                self._compare(game, action)
                self._steps.append((game, action))

    def __len__(self) -> int:
        return len(self._steps)

    def moment(self, step: int) -> Round:
        game, action = self._steps[step]
        return game.round if action is None else make_move(game.copy(), action)[0]

    def verdict(self) -> str | None:
        if self.adviser is None:
            return None
        found = "would have chosen otherwise"
        if self.adviser.searches:
            found = "found a clearly better move"
        return (
            f"{short_name(self.adviser.name)} {found} in {len(self.differences)} of "
            f"{counted(self._real_choices, 'move')} that offered a choice."
        )

    def _compare(self, game: Game, action: int) -> None:
        if self.adviser is None or len(game.legal_actions()) == 1:
            return
        self._real_choices += 1
        if (preferred := self.adviser.entrant.move(game)) == action:
            return
        advice = self.adviser.advise(game, preferred)
        if not advice.costs or advice.costs[game.actions.name(action)].clear:
            self.differences[len(self._steps)] = advice
