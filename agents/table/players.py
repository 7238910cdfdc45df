"""An agent at the table, as an opponent or as an adviser."""

import warnings
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ohhell_agents.core.entrant import Entrant
from ohhell_agents.loading import load, with_model
from ohhell_agents.models.names import best_suited
from ohhell_agents.table.moments import Face, deed, short_name
from ohhell_env.errors import printable
from ohhell_env.game import Game
from ohhell_env.rules import Rules


class Cost(NamedTuple):
    """What a move gives up, on average, against the advised one."""

    points: float
    win_chance: float
    clear: bool  # whether sampling noise cannot explain it

    def __str__(self) -> str:
        """Such as "loses 7.0 points". A figure that rounds to zero is left out."""
        points, chance = round(self.points, 1), round(self.win_chance, 3)
        first, second = ("loses" if figure > 0 else "gains" for figure in (points, chance))
        in_points = f"{first} {abs(points):.1f} points"
        in_chance = f"{abs(chance):.1%} in the chance of winning"
        if points and chance:
            return f"{in_points} {'and' if first == second else f'but {second}'} {in_chance}"
        return in_points if points else f"{second} {in_chance}" if chance else "does as well"


class Advice(NamedTuple):
    agent: str
    move: str
    chances: dict[str, float]  # of the legal moves, likeliest first; empty unless from a policy
    costs: Mapping[str, Cost] = {}  # cheapest first; empty unless from a search

    def told(self, face: Face, instead_of: str | None = None) -> str:
        """As a hint, or as a comment on the move that was made instead."""
        if instead_of is None:
            return f"{short_name(self.agent)} would {deed(self.move, face, made=False)}."
        figures = ""
        if self.costs:
            figures = f" This move {self.costs[instead_of]}."
        elif self.chances:
            own, made = self.chances[self.move], self.chances[instead_of]
            figures = f" It gives that move {own:.0%}, and this one {made:.0%}."
        return f"{short_name(self.agent)} would have {deed(self.move, face)}.{figures}"


class Player:
    """An entrant that is loaded by name, with the notes that loading it gave."""

    def __init__(self, name: str, rules: Rules, seed: int, model: str | None = None) -> None:
        name = best_suited(name, rules)
        self.name = printable(name)  # of who really plays
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            agent = load(with_model(name, model), rules, seed)
        self.entrant = Entrant(self.name, agent)
        self._estimates = getattr(agent, "estimates", None)
        self.searches = self._estimates is not None
        # Such as that a policy was trained for other rules.
        self.notes = [
            printable(str(note.message))
            for note in caught
            if issubclass(note.category, UserWarning)
        ]

    def advise(self, game: Game, action: int | None = None) -> Advice:
        """`action` is the agent's choice, if that is known already."""
        move = game.actions.name(self.entrant.move(game) if action is None else action)
        costs = self._costs(game)
        return Advice(self.name, move, {} if costs else self._chances(game), costs)

    def _costs(self, game: Game) -> dict[str, Cost]:
        if self._estimates is None:
            return {}
        costs = {
            game.actions.name(action): Cost(estimate.cost, estimate.win_cost, estimate.clear)
            for action, estimate in self._estimates(game.observe()).items()
        }
        return dict(sorted(costs.items(), key=lambda entry: entry[1].points))

    def _chances(self, game: Game) -> dict[str, float]:
        odds = self.entrant.probabilities(game)
        if odds is None or np.count_nonzero(odds) == 1:
            return {}  # all that the agent says is which move it makes
        ranked = sorted(game.legal_actions(), key=lambda action: -odds[action])
        return {game.actions.name(action): float(odds[action]) for action in ranked}
