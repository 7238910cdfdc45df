"""The strongest player: lookahead on top of a policy, for the chance of winning the game."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.core.agent import BatchAgent, has_distribution
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.hidden.views import seed_for, views_of
from ohhell_agents.search.estimates import Appraisal, Estimate, appraise
from ohhell_agents.search.lookahead import DEFAULT_DEALS, Search, likeliest_moves
from ohhell_env.deals import game_seed
from ohhell_env.engine.state import PLAY, Floats, Games

_TINY = 1e-300  # below any probability but 0


class _Scope(NamedTuple):
    """Which decisions and moves are worth a search."""

    bids: bool
    cards: int  # the most in the hand, at the default effort
    least: float  # the policy's probability of a move
    moves: int


# The policy ignores the standings, so in the last rounds its certainty counts for less.
_LAST_ROUNDS = (_Scope(True, 8, 0.0, 4), _Scope(True, 8, 0.005, 3))  # the very last first
_EARLIER = _Scope(False, 6, 0.005, 3)


class ChampionAgent(BatchAgent):
    """Makes `policy`'s move, unless a search of at most `deals` deals finds a clearly better one.

    The search takes every seat to be `rollout_policy`, which is by default `policy` itself. It
    reads the others' moves at `sharpness`, as in `Posterior`, and it never makes a move to which
    the policy gives a probability of 0. The policies must make no random choice of their own.
    A move depends on the seed and the observation alone, not on the batch or on earlier calls.
    """

    def __init__(
        self,
        policy: BatchAgent,
        seed: int | None = 0,
        deals: int = DEFAULT_DEALS,
        for_the_win: bool = True,
        rollout_policy: BatchAgent | None = None,
        sharpness: float = 1.0,
    ) -> None:
        super().__init__(policy.rules)
        self.policy, self._for_the_win = policy, for_the_win
        self.reseed(seed)
        # An agent with no distribution gives its move a 1, and its zeros rule nothing out.
        self._rules_out = has_distribution(policy)
        agent = Entrant("the champion's policy", rollout_policy or policy)
        self._search = Search(agent, policy.rules, deals, for_the_win, sharpness)
        # A sharper reading rests on a few hands, and people are not the policy anyway.
        self.appraiser = Search(agent, policy.rules, deals, for_the_win, 1.0)

    def reseed(self, seed: int | None) -> None:
        self._seed = game_seed(seed)

    def choose(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8]
    ) -> NDArray[np.int64]:
        views = views_of(self.rules, observations, masks)
        priors = self.policy.action_probabilities(observations, masks)
        seeds = (seed_for(observation, self._seed) for observation in observations)
        moves = (self._move(views[r : r + 1], priors[r], s) for r, s in enumerate(seeds))
        return np.fromiter(moves, np.int64)

    def estimates(self, observation: Mapping[str, Any]) -> dict[int, Estimate]:
        """For each legal action, its own first, on other deals than those that it chose by."""
        return self._appraise(observation, self.act(observation)).estimates

    def advice(self, observation: Mapping[str, Any]) -> dict[int, Estimate]:
        """As `estimates`, but if they show a clearly better move than its own, that comes first."""
        found = self._appraise(observation, self.act(observation))
        priors = self.policy.probabilities(observation)
        for move in found.better:
            if priors[move] or not self._rules_out:
                return self._appraise(observation, move, attempt=1).estimates
        return found.estimates

    def _appraise(self, observation: Mapping[str, Any], first: int, attempt: int = 0) -> Appraisal:
        seen, masks = self.checked_single(observation)
        view, seed = views_of(self.rules, seen, masks), seed_for(seen[0], self._seed ^ attempt)
        legal = sorted(view["legal"][0, : view["legal_count"].item()].tolist())
        moves = np.array([first, *(move for move in legal if move != first)])
        return appraise(self.appraiser, view, moves, seed)

    def _move(self, view: Games, priors: Floats, seed: int) -> int:
        usual, scope = int(priors.argmax()), _EARLIER
        rounds_to_come = len(self.rules.hand_sizes) - 1 - view["round"].item()
        if self._for_the_win and rounds_to_come < len(_LAST_ROUNDS):
            scope = _LAST_ROUNDS[rounds_to_come]
        reach = scope.cards * max(1, math.sqrt(self._search.deals / DEFAULT_DEALS))
        if view["held"][0, 0] > reach or not (scope.bids or view["phase"].item() == PLAY):
            return usual
        least = max(scope.least, _TINY * self._rules_out)
        moves = likeliest_moves(self.rules, view, priors, usual, least, scope.moves)
        return self._search.best(view, moves, seed)
