"""From observations to the engine's views, which is where compiled agents start."""

import numpy as np

from ohhell_env import OhHellError, Rules
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import GAME, NOTHING, Floats, Games
from ohhell_env.engine.viewing import read_views


def views_of(rules: Rules, observations: Floats, on_turn: bool = True) -> Games:
    """A game record for each row, with the observer as seat 0 and the other hands unknown.

    `observations` must be a C-contiguous float32 array of the rules' width. With `on_turn`, each
    observer must be the seat to act.
    """
    views = np.zeros(len(observations), GAME)
    row = read_views(spec_of(rules), observations, views)
    if row != NOTHING:
        raise OhHellError(
            f"row {row} is not an observation of a game in progress under {rules.name} rules; "
            "agents need observations as the environment gives them, not rescaled ones"
        )
    if on_turn and views["turn"].any():
        raise OhHellError(f"row {np.flatnonzero(views['turn'])[0]} is not that seat's turn")
    return views
