"""One move of lookahead: rolls moves out on the same deals, until it is clear which to make."""

import functools
import math
from typing import NamedTuple

import numpy as np

from ohhell_agents.core.entrant import Entrant
from ohhell_agents.hidden.rollouts import Posterior, RolloutAgent, Sample, roll_out
from ohhell_agents.hidden.views import equal_moves, legal_moves
from ohhell_agents.scripted.heuristic_v1 import Notes, new_notes
from ohhell_agents.search.montecarlo import MAX_DEALS, play_out
from ohhell_env import Rules
from ohhell_env.engine import Doubles, Floats, Games, Integers, Specs
from ohhell_env.engine.moves import start_game
from ohhell_env.engine.rewards import margin, win_share
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import new_games
from ohhell_env.errors import in_range
from ohhell_env.jit.kernel import kernel, wide

DEFAULT_DEALS = 512

_WIN = 3.0  # a won game's value, in standard deviations of a game's points
_MARGIN = 0.25  # a point's value beside it, which decides once the game is as good as settled
_FIRST_STAGE, _LARGEST_STAGE = 24, 512  # in deals
DECISIONS_A_DEAL = 20  # that a search may ask of its agent, so that large hands get fewer deals
_CLEAR, _CERTAIN = 1.2, 3.0  # standard errors that change the move, and that end the search too
_HOPE = 1.0  # standard errors by which a move must be able to reach a worthwhile gain
_WORTHWHILE = 0.04  # in standard deviations of a round's points
_FUTURES = 1024
_CARDS = 16_384  # played in the rounds simulated for each hand size, which bounds the time


class Outcomes(NamedTuple):
    """Where some moves led on the same deals, as (moves, deals)."""

    margins: Doubles
    wins: Doubles
    gains: Doubles  # in value, over the first move
    hands: Integers  # as in `Sample`


def squares_by_hand(values: Doubles, hands: Integers) -> Doubles:
    """(rivals, moves): each row's sum of squares, once the deals that share a hand are added up.

    Such deals are not independent, so they count as one larger piece of luck.
    """
    sums = ([np.bincount(numbers, row) for row in values] for numbers in hands.T[1:])
    return np.array([np.square(each).sum(axis=1) for each in sums])


class Search:
    """Searches with `agent` in every seat, over at most `deals` deals a decision.

    It values a round by its margin or, `for_the_win`, mostly by the chance of winning the game.
    `sharpness` is as in `Posterior`.
    """

    def __init__(
        self, agent: Entrant, rules: Rules, deals: int, for_the_win: bool, sharpness: float | None
    ) -> None:
        self.deals = in_range("a search's number of deals", deals, 1, MAX_DEALS)
        self._rules, self.agent, self._sharpness = rules, RolloutAgent(agent, rules), sharpness
        self._for_the_win = for_the_win

    def best(self, view: Games, moves: Integers, seed: int) -> int:
        """The first of `moves`, unless another proves clearly better. `view` holds one record."""
        if len(moves) == 1:
            return int(moves[0])
        posterior = Posterior(self.agent, view, seed, self._sharpness)
        spread = standings_of(self._rules).spreads[view["size"].item()]
        worthwhile = _WORTHWHILE * spread * math.sqrt(DEFAULT_DEALS / self.deals)
        stage = max(_FIRST_STAGE, _FIRST_STAGE * self.deals // DEFAULT_DEALS)
        limit = self.agent.asked + self.deals * DECISIONS_A_DEAL
        done, running = 0, np.arange(len(moves))
        sums, squares = np.zeros(len(moves)), np.zeros((self._rules.players - 1, len(moves)))
        while len(running) > 1 and self.agent.asked < limit:
            count = min(stage, _LARGEST_STAGE, self.deals - done)
            found = self._try(view, moves[running], posterior.sample(count))
            done, stage = done + count, 2 * stage
            sums[running] += found.gains.sum(axis=1)
            squares[:, running] += squares_by_hand(found.gains, found.hands)
            # These errors are those that the gains would have if the moves were equally good.
            gains, errors = sums[running] / done, np.sqrt(squares[:, running].max(axis=0)) / done
            if done == self.deals or (gains > _CERTAIN * errors)[gains.argmax()]:
                break
            # The next deal might be the first on which two moves differ.
            doubts = np.hypot(errors, 2 * spread / done)
            hopeful = (gains + _HOPE * doubts > worthwhile) | (running == 0)
            running, gains, errors = running[hopeful], gains[hopeful], errors[hopeful]
        return int(moves[running[np.where(gains > _CLEAR * errors, gains, 0).argmax()]])

    def measure(
        self, view: Games, moves: Integers, seed: int, deals: int, thorough: bool = False
    ) -> Outcomes:
        """Rolls every one of `moves` out on `deals` deals. `thorough` is as in `Posterior`."""
        posterior = Posterior(self.agent, view, seed, self._sharpness)
        stages: list[Outcomes] = []
        for done in range(0, deals, _LARGEST_STAGE):
            count = min(_LARGEST_STAGE, deals - done)
            found = self._try(view, moves, posterior.sample(count, thorough))
            numbered = stages[-1].hands.max() + 1 if stages else 0
            stages.append(found._replace(hands=found.hands + numbered))
        margins, wins, gains, hands = zip(*stages, strict=True)
        return Outcomes(np.hstack(margins), np.hstack(wins), np.hstack(gains), np.vstack(hands))

    def _try(self, view: Games, moves: Integers, deals: Sample) -> Outcomes:
        (count, players), standings = deals.hands.shape, standings_of(self._rules)
        games = deals.games.take(np.tile(np.arange(count), len(moves)))
        roll_out(self.agent, games, moves.repeat(count))
        scores = games["scores"][:, :players].astype(np.int64)
        points = scores - view["scores"][:, :players]
        margins = margin(points[:, 0], points.sum(axis=1), players).reshape(-1, count)
        wins = standings.win_chances(scores, view["round"].item(), view["dealer"].item())
        wins = wins.reshape(-1, count)
        values = margins
        if self._for_the_win:
            values = _MARGIN * margins + _WIN * standings.spread * wins
        return Outcomes(margins, wins, values - values[0], deals.hands)


def likeliest_moves(
    rules: Rules, view: Games, probabilities: Floats, first: int, least: float, most: int
) -> Integers:
    """`first`, and then the likeliest other moves with a probability of at least `least`.

    Cards that must take the same tricks count as one move. There are at most `most`.
    """
    legal, groups = np.sort(legal_moves(view)), equal_moves(rules, view)[0]
    shares = np.bincount(groups[legal], probabilities[legal])[groups[legal]]
    moves = {groups[first]: first}
    for place in np.lexsort((-probabilities[legal], -shares)):
        if shares[place] >= least:
            moves.setdefault(groups[legal[place]], legal[place])
    return np.array(list(moves.values())[:most])


class Standings:
    """The chance of winning a game from the scores after a round.

    It is the share of wins over simulated futures: the points that the seats of the heuristic's own
    games made in the rounds still to come. That needs no fitting, and so holds under any scoring.
    """

    def __init__(self, rules: Rules) -> None:
        rounds, random = {}, np.random.default_rng(0)
        for size in set(rules.hand_sizes):
            index, count = rules.hand_sizes.index(size), _CARDS // (size * rules.players)
            rounds[size] = _play_rounds(spec_of(rules), index, count, new_games(1), new_notes())
        self.spreads = {size: float(points.std()) for size, points in rounds.items()}  # in a round
        # [round, future, seat]: the points from that round on, with the first dealer as seat 0.
        self._futures = np.zeros((len(rules.hand_sizes) + 1, _FUTURES, rules.players), np.int64)
        for index, size in reversed(list(enumerate(rules.hand_sizes))):
            points = np.roll(random.choice(rounds[size], _FUTURES), index, axis=1)
            self._futures[index] = self._futures[index + 1] + points
        self.spread = float(self._futures[0].std())  # of a seat's points in a game

    def win_chances(self, scores: Integers, after_round: int, dealer: int) -> Doubles:
        """Seat 0's for each row of `scores`, (rows, players). `dealer` dealt that round."""
        futures = np.roll(self._futures[after_round + 1], dealer - after_round, axis=1)
        return _share_wins(np.array(scores, np.int64, order="C"), futures)


# They take a long time to compile, so a search asks for them only once it runs.
standings_of = functools.lru_cache(maxsize=8)(Standings)


@kernel(heavy=True)
def _play_rounds(specs: Specs, index: int, count: int, games: Games, notes: Notes) -> Integers:
    """The points of round `index` on `count` deals, (deals, players), with the dealer as seat 0."""
    spec, game, points = specs[0], games[0], np.empty((count, wide(specs[0].players)), np.int64)
    for row in range(count):
        start_game(spec, game, np.uint64(row), index)
        play_out(spec, game, notes[0])
        for seat in range(spec.players):
            points[row, seat] = game.scores[(game.dealer + seat) % spec.players]
    return points


@kernel(heavy=True)
def _share_wins(scores: Integers, futures: Integers) -> Doubles:
    final, chances = np.empty(scores.shape[1], np.int64), np.empty(len(scores))
    for row in range(len(scores)):
        wins = 0.0
        for future in range(len(futures)):
            for seat in range(len(final)):
                final[seat] = scores[row, seat] + futures[future, seat]
            wins += win_share(final, len(final), wide(0))
        chances[row] = wins / len(futures)
    return chances
