"""What each move costs, and whether that is beyond doubt: the estimates behind hints and marks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from ohhell_agents.hidden.inference import THOROUGH_POOL
from ohhell_agents.search.lookahead import DEFAULT_DEALS, Outcomes, Search
from ohhell_env.engine.state import Games, Integers

_CLEAR = 2.5  # standard errors
_DECISIONS = 12_000  # that one sample may ask of the rollout agent, at the default effort
_FEWEST = 8  # deals


class Estimate(NamedTuple):
    """What a move leads to. Its costs are against the champion's own move."""

    margin: float  # for this round, in points
    win_chance: float  # for the whole game
    cost: float  # in points
    win_cost: float  # in the chance of winning
    clear: bool  # whether it is worse by more than the sampling can explain
    cost_ci95: float  # the half-width of the cost's interval


class Appraisal(NamedTuple):
    estimates: dict[int, Estimate]
    better: list[int]  # the moves that are clearly better than the first, best first


def appraise(search: Search, view: Games, moves: Integers, seed: int) -> Appraisal:
    """Compares each of `moves` with the first, on two independent samples.

    One sample decides what is clear and the other gives the costs, since the deals on which a
    move came out clearly worse overstate its cost. The second must also agree about the sign.
    """
    deals = deals_for(search, view, len(moves))
    judged, priced = (search.measure(view, moves, seed ^ each, deals, True) for each in (1, 2))
    # These errors are those of equally good moves, so that a few hands cannot settle anything.
    gains, again = judged.gains.mean(axis=1), priced.gains.mean(axis=1)
    clear = (abs(gains) > _CLEAR * standard_errors(judged.gains, judged)) & (gains * again > 0)
    margins, wins = priced.margins.mean(axis=1), priced.wins.mean(axis=1)
    costs = margins[0] - margins
    errors = standard_errors(priced.margins[0] - priced.margins - costs[:, None], priced)
    reach = stdtrit(deals - 1, 0.975) * errors * np.sqrt(deals / (deals - 1))
    columns = (margins, wins, costs, wins[0] - wins, clear & (gains < 0), reach)
    rows = zip(*(column.tolist() for column in columns), strict=True)
    better = [
        int(moves[place]) for place in np.argsort(-gains) if clear[place] & (gains[place] > 0)
    ]
    return Appraisal(dict(zip(moves.tolist(), map(Estimate._make, rows), strict=True)), better)


def deals_for(search: Search, view: Games, moves: int) -> int:
    """As many as take about the same time in any position."""
    players, plays = search.agent.rules.players, view["plays"].item()
    past, future = players + plays, players * view["size"].item() - plays
    # A pool may be widened, and about half of all moves are forced or need not be asked.
    each = (1.5 * THOROUGH_POOL * past + moves * future) / 2
    return max(_FEWEST, min(search.deals, int(_DECISIONS * search.deals / DEFAULT_DEALS / each)))


def standard_errors(deviations: NDArray[np.float64], found: Outcomes) -> NDArray[np.float64]:
    """Of the mean of each row. Deals that share any seat's hand count as one piece of luck."""
    alone = np.square(deviations).sum(axis=1)
    shared = [
        np.square([np.bincount(hands, row) for row in deviations]).sum(axis=1) - alone
        for hands in found.hands.T[1:]
    ]
    return np.asarray(np.sqrt(alone + np.maximum(shared, 0).sum(axis=0)) / deviations.shape[1])
