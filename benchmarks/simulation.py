"""How fast the environments run, against the peer: `python -m benchmarks.simulation`.

Each side is timed in two ways. At random, dealing and choosing a legal move are on the clock.
Replaying recorded random games takes choosing off the clock, and the peer's shuffling too.
Observations and masks are written at every decision. The two-thread row needs two idle cores.
`VectorEnv` reuses its arrays, as the peer does.
"""

import itertools
import random
from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

import ohhell_env
from benchmarks.peer import Key, Play, medians, peer_at_random, peer_replaying, rate
from ohhell_env import Rules, VectorEnv

SEVEN_CARDS = Rules(hand_sizes=[7])  # the peer's game
TURNS, SECONDS_A_TURN = 41, 0.03  # with few turns, a shared machine moves a median by a quarter


def main() -> None:
    print_against_the_peer()
    print()
    print_large_batches()


def print_against_the_peer() -> None:
    sides = {
        "OpenSpiel, seven cards": (peer_at_random(), peer_replaying()),
        **{
            f"{environment}, {game}": (at_random(rules), replaying(rules))
            for environment, at_random, replaying in (
                ("`VectorEnv`, 256 tables", vector_at_random, vector_replaying),
                ("AEC loop", aec_at_random, aec_replaying),
            )
            for game, rules in (("seven cards", SEVEN_CARDS), ("`river`", Rules()))
        },
    }
    rates = measure({(name, way): sides[name][way] for name in sides for way in (0, 1)})
    print("| decisions a second, one core | at random | × peer | replaying | × peer |")
    print("|---|--:|--:|--:|--:|")
    for name in sides:
        own, peer = ([rates[side, way] for way in (0, 1)] for side in (name, next(iter(sides))))
        cells = (f"{own[way]:,.0f} | {own[way] / peer[way]:.2f}" for way in (0, 1))
        print(f"| {name} | {' | '.join(cells)} |")


def print_large_batches() -> None:
    print("| `VectorEnv`, replaying | tables | threads | ns a decision | speed ÷ the row above |")
    print("|---|--:|--:|--:|--:|")
    for preset in ("river", "cancellation"):
        rules = Rules.preset(preset)
        rates = measure(
            {
                (tables, threads): vector_replaying(rules, tables, threads, steps=120, spread=True)
                for tables, threads in ((1_000, 1), (10_000, 1), (10_000, 2))
            }
        )
        ratios = ["", *(f"{new / old:.2f}" for old, new in itertools.pairwise(rates.values()))]
        for ((tables, threads), speed), ratio in zip(rates.items(), ratios, strict=True):
            print(f"| `{preset}` | {tables:,} | {threads} | {1e9 / speed:.0f} | {ratio} |")


def measure(plays: Mapping[Key, Play]) -> dict[Key, float]:
    return medians(lambda: {key: rate(play, SECONDS_A_TURN) for key, play in plays.items()}, TURNS)


class RandomMoves:
    """Picks a legal action at each table, uniformly, into an array that it reuses."""

    def __init__(self, tables: int) -> None:
        self._actions = np.empty(tables, np.int64)
        self._noise = np.random.default_rng(0).integers(1, 2**23, 2**14, np.int32) << 8
        self._draw = random.Random(0).random

    def __call__(self, masks: NDArray[Any]) -> NDArray[np.int64]:
        _pick(masks, self._noise, int(self._draw() * 2**13), self._actions)
        return self._actions


@numba.njit
def _pick(masks: NDArray[Any], noise: NDArray[Any], start: int, out: NDArray[Any]) -> None:
    """The legal action with the most noise. The action rides in the noise's lowest byte."""
    for table in range(len(masks)):
        offset, best = np.uint64((start + 67 * table) % 2**13), np.int32(0)
        for action in range(masks.shape[1]):
            tagged = noise[offset + np.uint64(action)] + np.int32(action)
            best = max(best, np.int32(tagged * masks[table, action]))
        out[table] = best & 255


def vector_at_random(rules: Rules, tables: int = 256, steps: int = 544) -> Play:
    env, choose = VectorEnv(tables, rules, seed=0, reuse_arrays=True), RandomMoves(tables)
    choose(env.reset().action_mask)  # compiles

    def play() -> int:
        step = env.reset()
        for _ in range(steps):
            step = env.step(choose(step.action_mask))
        return tables * steps

    return play


def vector_replaying(
    rules: Rules, tables: int = 256, threads: int = 1, steps: int = 544, spread: bool = False
) -> Play:
    """544 steps are two games of `river`. `spread` starts the tables all over the schedule."""
    env, choose = VectorEnv(tables, rules, threads=threads, reuse_arrays=True), RandomMoves(tables)
    first_round = np.arange(tables) % len(rules.hand_sizes) if spread else 0
    step, recorded = env.reset(0, first_round=first_round), []
    for _ in range(steps):
        recorded.append(choose(step.action_mask).copy())
        step = env.step(recorded[-1])

    def play() -> int:
        env.reset(0, first_round=first_round)
        for actions in recorded:
            env.step(actions)
        return tables * steps

    return play


def aec_at_random(rules: Rules) -> Play:
    env, draw = ohhell_env.env(rules), random.Random(0).random
    env.reset(seed=0)

    def play() -> int:
        env.reset()
        for _ in env.agent_iter():
            observation, _, terminated, _, _ = env.last()
            if terminated:
                env.step(None)
            else:
                legal = observation["action_mask"].nonzero()[0]
                env.step(legal[int(draw() * len(legal))])
        return decisions_a_game

    decisions_a_game = _decisions_a_game(rules)
    return play


def aec_replaying(rules: Rules) -> Play:
    env = ohhell_env.env(rules)
    recorded = [_random_moves(rules, seed) for seed in range(200 // len(rules.hand_sizes))]

    def play() -> int:
        for seed, moves in enumerate(recorded):
            env.reset(seed)
            for _, move in zip(env.agent_iter(), moves, strict=True):
                env.last()
                env.step(move)
        return len(recorded) * _decisions_a_game(rules)

    return play


def _decisions_a_game(rules: Rules) -> int:
    """Bids and cards. Each agent's closing step is timed, but not counted."""
    return rules.players * sum(size + 1 for size in rules.hand_sizes)


def _random_moves(rules: Rules, seed: int) -> list[int | None]:
    game, generator, moves = ohhell_env.Game(rules, seed), random.Random(seed), []
    while not game.over:
        moves.append(generator.choice(game.legal_actions()))
        game.step(moves[-1])
    return [*moves, *[None] * rules.players]


if __name__ == "__main__":
    main()
