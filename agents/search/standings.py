"""The chance of winning a game from the scores after a round.

It is the share of wins over simulated futures: the points that the seats of the heuristic's own
games made in the rounds still to come. That needs no fitting, and so holds under any scoring.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.scripted.heuristic_v1.chances import new_notes
from ohhell_agents.search.montecarlo import play_out
from ohhell_env import Rules
from ohhell_env.engine.moves import start_game
from ohhell_env.engine.rewards import win_share
from ohhell_env.engine.spec import Specs, spec_of
from ohhell_env.engine.state import Games, Integers, new_games
from ohhell_env.jit.kernel import kernel, wide

_FUTURES = 1024
_CARDS = 16_384  # played in the rounds simulated for each hand size, which bounds the time


class Standings:
    def __init__(self, rules: Rules) -> None:
        self._players, random = rules.players, np.random.default_rng(0)
        rounds = {size: _simulate(rules, size) for size in set(rules.hand_sizes)}
        self.spreads = {size: float(points.std()) for size, points in rounds.items()}  # in a round
        # [round, future, seat]: the points from that round on, with the first dealer as seat 0.
        self._futures = np.zeros((len(rules.hand_sizes) + 1, _FUTURES, rules.players), np.int64)
        for index, size in reversed(list(enumerate(rules.hand_sizes))):
            points = np.roll(random.choice(rounds[size], _FUTURES), index, axis=1)
            self._futures[index] = self._futures[index + 1] + points
        self.spread = float(self._futures[0].std())  # of a seat's points in a game

    def win_chances(self, scores: Integers, after_round: int, dealer: int) -> NDArray[np.float64]:
        """Seat 0's for each row of `scores`, (rows, players). `dealer` dealt that round."""
        futures = np.roll(self._futures[after_round + 1], dealer - after_round, axis=1)
        chances = np.empty(len(scores))
        _share_wins(np.array(scores, np.int64, order="C"), futures, chances)
        return chances


@functools.lru_cache(maxsize=8)
def standings_of(rules: Rules) -> Standings:
    return Standings(rules)


def _simulate(rules: Rules, size: int) -> Integers:
    """The points of rounds of this size, (rounds, players), with the dealer as seat 0."""
    points = np.empty((_CARDS // (size * rules.players), rules.players), np.int64)
    _play_rounds(spec_of(rules), rules.hand_sizes.index(size), new_games(1), new_notes(), points)
    return points


@kernel(heavy=True)
def _play_rounds(
    specs: Specs, index: int, games: Games, notes: NDArray[Any], out: Integers
) -> None:
    spec, game = specs[0], games[0]
    for row in range(len(out)):
        start_game(spec, game, np.uint64(row), index)
        play_out(spec, game, notes[0])
        for seat in range(spec.players):
            out[row, seat] = game.scores[(game.dealer + seat) % spec.players]


@kernel(heavy=True)
def _share_wins(scores: Integers, futures: Integers, out: NDArray[np.float64]) -> None:
    final = np.empty(scores.shape[1], np.int64)
    for row in range(len(scores)):
        wins = 0.0
        for future in range(len(futures)):
            for seat in range(len(final)):
                final[seat] = scores[row, seat] + futures[future, seat]
            wins += win_share(final, len(final), wide(0))
        out[row] = wins / len(futures)
