"""Agents for the table's tests, named as `tests.agents.table.players:CLASS`."""

import shlex
import sys
import time
import warnings
from types import SimpleNamespace

import numpy as np

from ohhell_agents import BatchAgent
from ohhell_env import Rules

SHORT = Rules(players=3, hand_sizes=(3, 2))


class Lowest(BatchAgent):
    def __init__(self, rules, seed):
        super().__init__(rules)

    def choose(self, observations, masks):
        return masks.argmax(axis=1)


class Policy(Lowest):
    """Likes each legal action half as much as the one before."""

    def probabilities(self, observation):
        mask = observation["action_mask"]
        weights = mask * 0.5 ** mask.cumsum()
        return (weights / weights.sum()).astype(np.float32)


class Braggart(Lowest):
    def probabilities(self, observation):
        return observation["action_mask"]


class Searcher(Lowest):
    """Each legal action costs a point more than the one before. Only 2 or more is clear."""

    def estimates(self, observation):
        legal = observation["action_mask"].nonzero()[0].tolist()
        return {
            action: SimpleNamespace(cost=rank, win_cost=rank / 100, clear=rank > 1)
            for rank, action in enumerate(legal)
        }


class Highest(Lowest):
    def choose(self, observations, masks):
        return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)


class StandIn(Lowest):
    def __init__(self, rules, seed):
        super().__init__(rules, seed)
        warnings.warn("another policy stands in", stacklevel=1)


class Revoker(Lowest):
    """Bids properly, and then plays a card that it may not."""

    def choose(self, observations, masks):
        return masks.argmin(axis=1) if masks[0, :52].any() else masks.argmax(axis=1)


class Stuck(Lowest):
    """Bids, and then says so and never plays a card."""

    def choose(self, observations, masks):
        if masks[0, :52].any():
            print("stuck", flush=True)
            time.sleep(3600)
        return masks.argmax(axis=1)


STUCK = "tests.agents.table.players:Stuck"
LOWEST, HIGHEST, POLICY, BRAGGART, SEARCHER, STAND_IN, REVOKER = (
    f"tests.agents.table.players:{agent.__name__}"
    for agent in (Lowest, Highest, Policy, Braggart, Searcher, StandIn, Revoker)
)


def program(answer):
    """The name of an outside program, whose move is an expression over the `position`."""
    loop = "import json, sys\nfor position in map(json.loads, sys.stdin): "
    reply = f"print(json.dumps(dict(move={answer})), flush=True)"
    return f"run:{shlex.join([sys.executable, '-c', loop + reply])}"


def play_out(sitting):
    """Makes the person's last legal move until the game ends, and returns those moves."""
    moves = []
    while not sitting.game.over:
        action = sitting.game.legal_actions()[-1]
        moves.append(sitting.game.actions.name(action))
        sitting.play(action)
    return moves
