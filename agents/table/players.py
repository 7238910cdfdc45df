"""An agent at the table, as an opponent or as an adviser."""

import warnings
from typing import NamedTuple

from ohhell_agents.arena import Entrant
from ohhell_agents.loading import load
from ohhell_agents.table.moments import Face, deed, short_name
from ohhell_env.errors import printable
from ohhell_env.game import Game
from ohhell_env.rules import Rules


class Advice(NamedTuple):
    agent: str
    move: str
    chances: dict[str, float]  # of the legal moves, likeliest first; empty unless from a policy

    def told(self, face: Face, instead_of: str | None = None) -> str:
        odds = ""
        if self.chances and instead_of:
            odds = f" ({self.chances[self.move]:.0%}, against {self.chances[instead_of]:.0%})"
        return f"{short_name(self.agent)} would have {deed(self.move, face)}{odds}."


class Player:
    """A loaded agent whose mistakes are reported under its name."""

    def __init__(self, name: str, rules: Rules, seed: int) -> None:
        self.name = printable(name)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            self._agent = load(name, rules, seed)
        # Such as that another policy stands in for `expert` under these rules.
        self.notes = [
            printable(str(note.message))
            for note in caught
            if issubclass(note.category, UserWarning)
        ]

    def choose(self, game: Game) -> int:
        """The agent's action for the seat to act, from that seat's observation alone."""
        return Entrant(self.name, self._agent).move(game)

    def advise(self, game: Game) -> Advice:
        move, chances = game.actions.name(self.choose(game)), {}
        if hasattr(self._agent, "probabilities"):
            odds = self._agent.probabilities(game.observe())
            for action in sorted(game.legal_actions(), key=lambda action: -odds[action]):
                chances[game.actions.name(action)] = float(odds[action])
        return Advice(self.name, move, chances)
