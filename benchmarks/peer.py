"""The peer that speeds are compared with: OpenSpiel's `oh_hell`, on its fastest path from Python.

Four players and seven cards, with the observation and the legal actions read at each decision.
"""

import random
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

import pyspiel
from open_spiel.python.observation import make_observation

Play: TypeAlias = Callable[[], int]  # plays for a moment, and returns the decisions that it made
Key = TypeVar("Key")

GAMES = 200
DEALING_STEPS, DECISIONS = 31, 32  # of one game


def rate(play: Play, seconds: float) -> float:
    """Decisions a second over repeated calls of `play`."""
    decisions, start = 0, time.perf_counter()
    while True:
        decisions += play()
        if (elapsed := time.perf_counter() - start) >= seconds:
            return decisions / elapsed


def medians(turn: Callable[[], Mapping[Key, float]], count: int) -> dict[Key, float]:
    """Each turn times every side, so that a change in the machine's pace hits all alike."""
    turns = [turn() for _ in range(count)]
    return {key: statistics.median(rates[key] for rates in turns) for key in turns[0]}


def peer_at_random() -> Play:
    game, observer = _load()
    draw = random.Random(0).random

    def play() -> int:
        for _ in range(GAMES):
            state = game.new_initial_state()
            for _ in range(DEALING_STEPS):
                legal = state.legal_actions()
                state.apply_action(legal[int(draw() * len(legal))])
            for _ in range(DECISIONS):
                observer.set_from(state, state.current_player())
                legal = state.legal_actions()
                state.apply_action(legal[int(draw() * len(legal))])
            state.returns()
        return GAMES * DECISIONS

    return play


def peer_replaying() -> Play:
    """The peer at its very best: handed its cards and moves, so it neither shuffles nor chooses."""
    game, observer = _load()
    generator = random.Random(0)
    histories = [_random_history(game, generator) for _ in range(GAMES)]
    recorded = [(history[:DEALING_STEPS], history[DEALING_STEPS:]) for history in histories]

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
        return GAMES * DECISIONS

    return play


def _load() -> tuple[Any, Any]:
    game = pyspiel.load_game("oh_hell", {"players": 4, "num_tricks_fixed": 7})
    kind = pyspiel.IIGObservationType(perfect_recall=True)
    return game, make_observation(game, kind)  # type: ignore[no-untyped-call]


def _random_history(game: Any, generator: random.Random) -> list[int]:
    state, history = game.new_initial_state(), []
    while not state.is_terminal():
        history.append(generator.choice(state.legal_actions()))
        state.apply_action(history[-1])
    assert len(history) == DEALING_STEPS + DECISIONS
    return history
