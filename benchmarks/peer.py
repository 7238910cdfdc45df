"""The peer that speeds are compared with: OpenSpiel's `oh_hell`, on its fastest path from Python.

Four players and seven cards, with the observation and the legal actions read at each decision.
Random games are recorded first and then replayed on the clock. So choosing moves costs nothing,
and neither does shuffling: the peer only has to be handed its cards.
"""

import random
import time
from collections.abc import Callable
from typing import Any

import pyspiel
from open_spiel.python.observation import make_observation

RECORDED_GAMES = 500


def rate(play: Callable[[], int], seconds: float) -> float:
    """Decisions a second over repeated calls of `play`, which returns how many it made."""
    decisions, start = 0, time.perf_counter()
    while True:
        decisions += play()
        if (elapsed := time.perf_counter() - start) >= seconds:
            return decisions / elapsed


def peer_rate(seconds: float) -> float:
    """The peer's decisions a second."""
    return rate(peer_player(), seconds)


def peer_player() -> Callable[[], int]:
    game = pyspiel.load_game("oh_hell", {"players": 4, "num_tricks_fixed": 7})
    observer = make_observation(game, pyspiel.IIGObservationType(perfect_recall=True))
    generator = random.Random(0)
    recorded = [_random_game(game, generator) for _ in range(RECORDED_GAMES)]

    def play() -> int:
        for deal, moves in recorded:
            state = game.new_initial_state()
            apply_action = state.apply_action
            for outcome in deal:
                apply_action(outcome)
            for move in moves:
                observer.set_from(state, state.current_player())
                state.legal_actions()
                apply_action(move)
            state.returns()
        return len(recorded) * len(recorded[0][1])

    return play


def _random_game(game: Any, generator: random.Random) -> tuple[list[int], list[int]]:
    state = game.new_initial_state()
    deal: list[int] = []
    moves: list[int] = []
    while not state.is_terminal():
        action = generator.choice(state.legal_actions())
        (deal if state.is_chance_node() else moves).append(action)
        state.apply_action(action)
    return deal, moves
