"""The strongest player: lookahead on top of a policy, for the chance of winning the game."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from ohhell_agents.core.agent import BatchAgent, has_distribution
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.hidden.rollouts import THOROUGH_POOL
from ohhell_agents.hidden.views import legal_moves, seed_for, views_of
from ohhell_agents.search.lookahead import DEFAULT_DEALS, Search, likeliest_moves, squares_by_hand
from ohhell_env.deals import game_seed
from ohhell_env.engine import Doubles, Floats, Games, Integers
from ohhell_env.engine.state import PLAY

_TINY = 1e-300  # below any probability but 0
_CLEAR = 2.5  # standard errors by which an estimate is clear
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

    def choose(self, observations: Floats, masks: Integers) -> Integers:
        views = views_of(self.rules, observations, masks)
        priors = self.policy.action_probabilities(observations, masks)
        seeds = (seed_for(observation, self._seed) for observation in observations)
        moves = (self._move(views[r : r + 1], priors[r], s) for r, s in enumerate(seeds))
        return np.fromiter(moves, np.int64)

    def estimates(self, observation: Mapping[str, Any]) -> dict[int, Estimate]:
        """For each legal action, its own first, on other deals than those that it chose by."""
        return self._appraise(observation, self.act(observation))[0]

    def advice(self, observation: Mapping[str, Any]) -> dict[int, Estimate]:
        """As `estimates`, but if they show a clearly better move than its own, that comes first."""
        estimates, better = self._appraise(observation, self.act(observation))
        priors = self.policy.probabilities(observation)
        for move in better:
            if priors[move] or not self._rules_out:
                return self._appraise(observation, move, attempt=1)[0]
        return estimates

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

    def _appraise(
        self, observation: Mapping[str, Any], first: int, attempt: int = 0
    ) -> tuple[dict[int, Estimate], list[int]]:
        """Each move's estimate against `first`, and the moves that are clearly better, best first.

        One sample decides what is clear and another gives the costs, since the deals on which a
        move came out clearly worse overstate its cost. The second must also agree about the sign.
        """
        seen, masks = self.checked_single(observation)
        view, seed = views_of(self.rules, seen, masks), seed_for(seen[0], self._seed ^ attempt)
        moves = np.array([first, *sorted(set(legal_moves(view)) - {first})])
        search, deals = self.appraiser, self._deals_for(view, len(moves))
        judged, priced = (search.measure(view, moves, seed ^ each, deals, True) for each in (1, 2))
        gains, again = judged.gains.mean(axis=1), priced.gains.mean(axis=1)
        # These errors are those of equally good moves, so that a few hands cannot settle anything.
        errors = standard_errors(judged.gains, judged.hands)
        clear = (abs(gains) > _CLEAR * errors) & (gains * again > 0)
        margins, wins = priced.margins.mean(axis=1), priced.wins.mean(axis=1)
        costs = margins[0] - margins
        errors = standard_errors(priced.margins[0] - priced.margins - costs[:, None], priced.hands)
        reach = stdtrit(deals - 1, 0.975) * errors * np.sqrt(deals / (deals - 1))
        columns = (margins, wins, costs, wins[0] - wins, clear & (gains < 0), reach)
        estimates = map(Estimate, *(column.tolist() for column in columns))
        better = [int(moves[n]) for n in np.argsort(-gains) if clear[n] and gains[n] > 0]
        return dict(zip(moves.tolist(), estimates, strict=True)), better

    def _deals_for(self, view: Games, moves: int) -> int:
        """As many as take about the same time in any position."""
        players, plays, most = self.rules.players, view["plays"].item(), self.appraiser.deals
        past, future = players + plays, players * view["size"].item() - plays
        # A pool may be widened, and about half of all moves are forced or need not be asked.
        each = (1.5 * THOROUGH_POOL * past + moves * future) / 2
        return max(_FEWEST, min(most, int(_DECISIONS * most / DEFAULT_DEALS / each)))


def standard_errors(deviations: Doubles, hands: Integers) -> Doubles:
    """Of the mean of each row. Deals that share any seat's hand count as one piece of luck."""
    alone = np.square(deviations).sum(axis=1)
    shared = np.maximum(squares_by_hand(deviations, hands) - alone, 0).sum(axis=0)
    return np.asarray(np.sqrt(alone + shared) / deviations.shape[1])
