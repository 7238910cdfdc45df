"""The strongest player: lookahead on top of a policy, for the chance of winning the game."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.core.agent import BatchAgent
from ohhell_agents.entrant import Entrant
from ohhell_agents.hidden.views import views_of
from ohhell_agents.search.lookahead import DEFAULT_DEALS, Lookahead, likeliest_moves
from ohhell_agents.search.playouts import seed_for
from ohhell_env.engine.state import PLAY, Floats, Games
from ohhell_env.seeds import game_seed

_SHARPNESS = 10.0  # the others are taken to play nearly the policy's best move
_CLEAR = 2.0  # standard errors


class _Scope(NamedTuple):
    """Which decisions and moves are worth a search."""

    bids: bool
    cards: int  # the most in the hand, at the default effort
    least: float  # the policy's probability of a move
    moves: int


# The policy ignores the standings, so in the last rounds its certainty counts for less.
_LAST_ROUNDS = (_Scope(True, 8, 0.0, 4), _Scope(True, 8, 0.005, 3))  # the very last first
_EARLIER = _Scope(False, 6, 0.005, 3)


class Estimate(NamedTuple):
    """What a move leads to. Its costs are against the champion's own move."""

    margin: float  # for this round, in points
    win_chance: float
    cost: float  # in points
    win_cost: float
    clear: bool  # whether it is worse by more than the sampling can explain


class ChampionAgent(BatchAgent):
    """Makes `policy`'s move, unless a search of at most `deals` deals finds a clearly better one.

    The search takes every seat to be `rollout_policy`, which is by default `policy` itself.
    A move depends on the seed and the observation alone, not on the batch or on earlier calls.
    """

    def __init__(
        self,
        policy: BatchAgent,
        seed: int | None = 0,
        deals: int = DEFAULT_DEALS,
        for_the_win: bool = True,
        rollout_policy: BatchAgent | None = None,
    ) -> None:
        super().__init__(policy.rules)
        self.policy, self._seed, self._for_the_win = policy, game_seed(seed), for_the_win
        stand_in = Entrant("the champion's policy", rollout_policy or policy)
        self._search = Lookahead(stand_in, policy.rules, deals, for_the_win, _SHARPNESS)

    def choose(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8]
    ) -> NDArray[np.int64]:
        views = views_of(self.rules, observations, masks)
        priors = self.policy.action_probabilities(observations, masks)
        return np.array(
            [
                self._move(views[row : row + 1], priors[row], seed_for(observation, self._seed))
                for row, observation in enumerate(observations)
            ],
            np.int64,
        )

    def estimates(self, observation: Mapping[str, Any]) -> dict[int, Estimate]:
        """For each legal action, its own first, on other deals than those that it chose by."""
        seen, masks = self.checked_single(observation)
        view, own = views_of(self.rules, seen, masks), self.act(observation)
        legal = sorted(view["legal"][0, : view["legal_count"].item()].tolist())
        moves = np.array([own, *(move for move in legal if move != own)])
        deals = max(1, self._search.deals // 2)
        found = self._search.measure(view, moves, seed_for(seen[0], self._seed) ^ 1, deals)
        margins, wins = found.margins / deals, found.wins / deals
        worse = found.gains < -_CLEAR * found.errors
        columns = (margins, wins, margins[0] - margins, wins[0] - wins, worse)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return dict(zip(moves.tolist(), map(Estimate._make, rows), strict=True))

    def _move(self, view: Games, priors: Floats, seed: int) -> int:
        usual, scope = int(priors.argmax()), _EARLIER
        rounds_to_come = len(self.rules.hand_sizes) - 1 - view["round"].item()
        if self._for_the_win and rounds_to_come < len(_LAST_ROUNDS):
            scope = _LAST_ROUNDS[rounds_to_come]
        reach = scope.cards * max(1, math.sqrt(self._search.deals / DEFAULT_DEALS))
        if view["held"][0, 0] > reach or not (scope.bids or view["phase"].item() == PLAY):
            return usual
        moves = likeliest_moves(self.rules, view, priors, usual, scope.least, scope.moves)
        return self._search.best(view, moves, seed)
