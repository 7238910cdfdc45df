"""What each way in costs, beside another checkout: `python -m benchmarks.interfaces OTHER`.

A process for each checkout runs this file, and they take turns. Times are CPU time, so a busy
machine moves them less. It uses only names that every release has.
"""

import contextlib
import inspect
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import gymnasium
import numpy as np
import psutil
import tyro

import ohhell_env
from ohhell_agents import BatchAgent, load, play_match
from ohhell_agents.training import Settings, train
from ohhell_env import Game, Rules, VectorEnv

Timer: TypeAlias = Callable[[], float]  # works for a moment, and gives the seconds of one call

FIRST_MOVE = """
import json, sys
for line in sys.stdin:
    print(json.dumps({"move": json.loads(line)["legal"][0]}), flush=True)
"""
BATCHES = {"fresh arrays": False, "reused arrays": True}
WHOLE_GAMES = {
    "`cancellation`": Rules.preset("cancellation"),
    "12 players and 200 rounds of 17 cards": Rules(12, [17] * 200, decks=4),
}


def timed(work: Callable[[], int], clock: Callable[[], float] = time.process_time) -> Timer:
    """`work` returns how many calls it made."""

    def timer() -> float:
        calls, start = 0, clock()
        while (seconds := clock() - start) < 0.15:
            calls += work()
        return seconds / calls

    return timer


def choices() -> Iterator[Game]:
    """One game, at each move that is a choice."""
    game, agent = Game(seed=0, skip_forced=True), load("heuristic")
    while not game.over:
        yield game
        game.step(agent.act(game.observe()))


def act(name: str) -> Timer:
    agent, seen = load(name), [game.observe() for game in choices()]
    return timed(lambda: len([agent.act(each) for each in seen]))


def gymnasium_step(opponents: str) -> Timer:
    env = gymnasium.make("ohhell_agents:OhHell-v0", opponents=opponents)
    env.reset(seed=0)

    def play() -> int:
        observation, over, steps = env.reset()[0], False, 0
        while not over:
            observation, _, over, _, _ = env.step(observation["action_mask"].argmax())
            steps += 1
        return steps

    return timed(play)


def aec_step() -> Timer:
    env = ohhell_env.env()
    env.reset(seed=0)

    def play() -> int:
        env.reset()
        for _ in env.agent_iter():
            observation, _, over, _, _ = env.last()
            env.step(None if over else observation["action_mask"].argmax())
        return sum(4 * (size + 1) for size in env.rules.hand_sizes)

    return timed(play)


class FirstMove(BatchAgent):
    """Plays as the program does, and counts its moves."""

    moves = 0

    def choose(self, observations: Any, masks: Any) -> Any:
        self.moves += len(masks)
        return masks.argmax(axis=1)


def program_move(folder: str) -> Timer:
    """Our own work: what a match takes beyond the same match played by an agent in Python."""
    (script := Path(folder, "first.py")).write_text(FIRST_MOVE)
    program, twin = load(f'run:"{sys.executable}" "{script}"'), FirstMove(Rules())

    def seconds(agent: Any) -> float:
        start = time.process_time()
        play_match(agent, "heuristic", games=100)
        return time.process_time() - start

    seconds(twin)
    moves = twin.moves
    return lambda: (seconds(program) - seconds(twin)) / moves


def bot_line(name: str, at_once: int, stack: contextlib.ExitStack) -> Timer:
    """It is sent `at_once` lines, and their replies are read before it gets more."""
    command, pipe = [sys.executable, "-m", "ohhell_agents.cli", "bot", name], subprocess.PIPE
    bot = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))
    lines = [json.dumps(game.position()) for game in choices()] * 3
    process = psutil.Process(bot.pid)

    def send() -> int:
        for start in range(0, len(lines), at_once):
            assert all("move" in reply for reply in ask(bot, *lines[start : start + at_once]))
        return len(lines)

    return timed(send, lambda: sum(process.cpu_times()[:2]))


def vector_step(count: int, reuse: bool) -> Timer:
    has_choice = "reuse_arrays" in inspect.signature(VectorEnv).parameters
    options: dict[str, Any] = {"reuse_arrays": reuse} if has_choice else {}
    tables, rounds = VectorEnv(count, **options), np.arange(count) % 13
    step, recorded, random = tables.reset(0, first_round=rounds), [], np.random.default_rng(0)
    for _ in range(60):
        recorded.append((step.action_mask * (1 + random.random(step.action_mask.shape))).argmax(1))
        step = tables.step(recorded[-1])

    def replay() -> int:
        step = tables.reset(0, first_round=rounds)
        for actions in recorded:
            step = tables.step(actions)  # the last one lives meanwhile, as in a user's loop
        return len(step.seat) * len(recorded)

    return timed(replay)


def whole_games(rules: Rules) -> Timer:
    """A run of one batch, with the reports before and after it."""

    def run(rules: Rules) -> int:
        with tempfile.TemporaryDirectory() as folder:
            one_batch: dict[str, Any] = {"steps": 1, "batch": 32_768, "out": Path(folder)}
            train(Settings(rules=rules, model="memory", episode="game", workers=1, **one_batch))
        return 1

    run(rules.replace(hand_sizes=[2]))
    return timed(lambda: run(rules))


def serve(only: str) -> None:
    """Answers each line of its input with every time."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        rows: dict[str, tuple[Any, ...]] = {"an AEC step": (aec_step,)}
        for name in ("heuristic", "random"):
            rows[f"a Gymnasium step against `{name}`"] = gymnasium_step, name
            rows[f"`{name}.act`"] = act, name
        rows["our work for a move of a `run:` program"] = program_move, folder
        for name, at_once in itertools.product(("heuristic", "expert"), (1, 64)):
            row = f"a line through `ohhell bot {name}`, sent {at_once} at a time"
            rows[row] = bot_line, name, at_once, stack
        for kind, reuse in BATCHES.items():
            for count in (1_000, 10_000):
                rows[f"`VectorEnv`, {kind}, one of {count:,} tables"] = vector_step, count, reuse
        for name, rules in WHOLE_GAMES.items() if only else ():  # these take minutes
            rows[f"a batch of whole games, {name}"] = whole_games, rules
        timers = {row: make(*given) for row, (make, *given) in rows.items() if only in row}
        for _ in sys.stdin:
            print(json.dumps({row: timer() for row, timer in timers.items()}), flush=True)


def ask(process: subprocess.Popen[str], *lines: str) -> list[Any]:
    assert process.stdin and process.stdout
    print("\n".join(lines), file=process.stdin, flush=True)
    return [json.loads(process.stdout.readline()) for _ in lines]


def start(checkout: Path, only: str) -> subprocess.Popen[str]:
    code = f"import runpy; runpy.run_path({__file__!r})['serve']({only!r})"
    environment, pipe = os.environ | {"PYTHONPATH": str(checkout.resolve())}, subprocess.PIPE
    command = [sys.executable, "-c", code]
    return subprocess.Popen(
        command, stdin=pipe, stdout=pipe, text=True, cwd=checkout, env=environment
    )


def main(other: Path, /, turns: int = 9, only: str = "") -> None:
    """Run `ohhell compile` in both first. `only` keeps the rows that hold that text.

    `--only "whole games" --turns 1` times training, whose rows are otherwise left out.
    """
    with start(other, only) as there, start(Path(__file__).parents[1], only) as here:
        warm_up = turns > 1
        pairs = [ask(there, "") + ask(here, "") for _ in range(warm_up + turns)][warm_up:]
    print("| | the other, µs | this, µs | ratio |\n|---|--:|--:|--:|")
    for row in pairs[0][0]:
        old, new = (1e6 * statistics.median(pair[side][row] for pair in pairs) for side in (0, 1))
        ratio = statistics.median(new[row] / old[row] for old, new in pairs)
        print(f"| {row} | {old:.3g} | {new:.3g} | {ratio:.2f} |")
    print()
    for kind in BATCHES:
        small, large = (f"`VectorEnv`, {kind}, one of {n:,} tables" for n in (1_000, 10_000))
        if {small, large} <= pairs[0][0].keys():
            sides = zip(*pairs, strict=True)
            old, new = (statistics.median(t[small] / t[large] for t in side) for side in sides)
            print(f"Speed at 10,000 tables ÷ at 1,000, {kind}: {new:.2f}; the other, {old:.2f}")


if __name__ == "__main__":
    tyro.cli(main)
