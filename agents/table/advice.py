"""Agents at the table, and what an adviser says: hints in a game, and comments on a record."""

import warnings
from typing import NamedTuple

import numpy as np

from ohhell_agents.core.entrant import Entrant
from ohhell_agents.loading import AgentSpec, resolve
from ohhell_agents.table.moments import DO, DOING, DONE, Face, deed, make_move, short_name
from ohhell_env import Game, Record, Rules
from ohhell_env.errors import printable
from ohhell_env.rounds import Round
from ohhell_env.text import counted


def bring_in(agent: AgentSpec, rules: Rules, seed: int, notes: list[str]) -> Entrant:
    """Loads who really plays for `agent`. Its warnings join `notes`, for either table to show."""
    agent = agent.under(rules)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        entrant = Entrant(printable(str(agent)), agent.load(rules, seed))
    said = (printable(str(note.message)) for note in caught if note.category is UserWarning)
    notes += (note for note in said if note not in notes)
    return entrant


class Cost(NamedTuple):
    """What a move gives up, on average, against the advised one."""

    points: float
    win_chance: float
    clear: bool  # whether sampling noise cannot explain it

    def __str__(self) -> str:
        """Such as "loses 7.0 points". An amount that rounds to zero is left out."""
        points, chance = round(self.points, 1), round(self.win_chance, 3)
        first, second = ("loses" if amount > 0 else "gains" for amount in (points, chance))
        in_points = f"{first} {abs(points):.1f} points"
        in_chance = f"{abs(chance):.1%} in the chance of winning"
        if points and chance:
            return f"{in_points} {'and' if first == second else f'but {second}'} {in_chance}"
        return in_points if points else f"{second} {in_chance}" if chance else "does as well"


class Advice(NamedTuple):
    agent: str
    move: str
    chances: dict[str, float]  # of the legal moves, likeliest first; empty unless from a policy
    costs: dict[str, Cost]  # cheapest first; empty unless from a search

    def told(self, face: Face, instead_of: str | None = None) -> str:
        """As a hint, or as a comment on the move that was made instead."""
        if instead_of is None:
            return f"{short_name(self.agent)} would {deed(self.move, face, DO)}."
        told = f"{short_name(self.agent)} would have {deed(self.move, face, DONE)}."
        own, made = deed(self.move, face, DOING), deed(instead_of, face, DOING)
        if self.costs:
            return f"{told} {made[0].upper()}{made[1:]} instead {self.costs[instead_of]}."
        if self.chances:
            first, second = self.chances[self.move], self.chances[instead_of]
            return f"{told} It gives {first:.0%} to {own}, and {second:.0%} to {made}."
        return told


def advise(adviser: Entrant, game: Game, action: int) -> Advice:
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


class Review:
    """A record as numbered steps, one for each deal and move, and where `agent` would differ."""

    def __init__(self, record: Record, agent: str | None = None, model: str | None = None) -> None:
        self.record, self.rules, self.notes = record, record.rules, list[str]()
        self.names = tuple(map(short_name, record.players))
        self.adviser = bring_in(resolve(agent, model), self.rules, 0, self.notes) if agent else None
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
        return game.round if action is None else make_move(game.copy(), action)[0]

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
        advice = advise(self.adviser, game, preferred)
        if not advice.costs or advice.costs[game.actions.name(action)].clear:
            self.differences[len(self._steps)] = advice
