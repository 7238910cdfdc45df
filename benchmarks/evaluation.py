"""How fast agents are evaluated, against the peer, and what a move costs the scripted players.

    python -m benchmarks.evaluation [--agent expert] [--games 1000]
    python -m benchmarks.evaluation --workers 2

The peer counts every move as a decision, forced ones too. A match is given both ways. With
`--workers`, it prints only how much faster that many processes play a match than one,
their start included.
"""

import time
from dataclasses import dataclass

import tyro

from benchmarks.peer import medians, peer_at_random, rate
from ohhell_agents import load, play_match
from ohhell_agents.runtime.workers import keep_freed_memory
from ohhell_env import PRESETS, Rules, VectorEnv


@dataclass(frozen=True)
class Options:
    agent: str = "expert"
    """Who plays against heuristic."""
    games: int = 1000
    """Deal sequences."""
    turns: int = 5
    """How often the match and the peer are timed, by turns. The medians are shown."""
    workers: int | None = None
    """Compares this many processes with one, in place of the other measurements."""


def match_rates(agent: str, games: int) -> dict[str, float]:
    """Decisions a second over a whole match, loading and statistics included."""
    start = time.perf_counter()
    batches = play_match(agent, "heuristic", games=games, keep_games=True).played
    elapsed = time.perf_counter() - start
    rules = Rules()
    moves = games * rules.players**2 * sum(size + 1 for size in rules.hand_sizes)
    choices = sum(len(moves) for batch in batches for moves in batch.moves)
    return {"a match, all moves": moves / elapsed, "a match, real choices": choices / elapsed}


def seconds_a_decision(name: str, rules: str, count: int) -> float:
    """The mean over `count` whole games with the agent in every seat."""
    agent, tables = load(name, rules), VectorEnv(count, rules, seed=0, skip_forced=True)
    step = tables.reset()
    agent.act_batch(step.observation, step.action_mask)  # loads the compiled code
    decisions, spent, finished = 0, 0.0, 0
    while finished < count:
        start = time.perf_counter()
        actions = agent.act_batch(step.observation, step.action_mask)
        spent += time.perf_counter() - start
        step = tables.step(actions)
        decisions, finished = decisions + count, finished + int(step.game_over.sum())
    return spent / decisions


def compare_workers(workers: int) -> None:
    print(f"| against heuristic | deal sequences | one worker, s | {workers}, s | ratio |")
    print("|---|--:|--:|--:|--:|")
    for agent, games in (
        ("champion", 10),
        ("montecarlo", 90),
        ("expert", 10_000),
        ("expert", 1000),
    ):
        play_match(agent, "heuristic", games=1)  # loads the compiled code
        seconds, results = [], []
        for count in (1, workers):
            start = time.perf_counter()
            results.append(play_match(agent, "heuristic", games=games, workers=count))
            seconds.append(time.perf_counter() - start)
        assert results[0] == results[1], "the results depend on the number of workers"
        one, many = seconds
        print(f"| {agent} | {games:,} | {one:.2f} | {many:.2f} | {one / many:.2f} |")


def main(options: Options) -> None:
    keep_freed_memory()  # as every command does
    if options.workers:
        compare_workers(options.workers)
        return
    match_rates(options.agent, 1)  # loads the compiled code
    peer = peer_at_random()
    speeds = medians(
        lambda: {"the peer": rate(peer, seconds=2), **match_rates(options.agent, options.games)},
        options.turns,
    )
    print("| | decisions a second | × peer |\n|---|--:|--:|")
    for name, speed in speeds.items():
        print(f"| {name} | {speed:,.0f} | {speed / speeds['the peer']:.2f} |")
    print(f"\n{'a decision':<14}{'heuristic':>12}{'montecarlo':>12}")
    for rules in PRESETS:
        quick = seconds_a_decision("heuristic", rules, 128)
        slow = seconds_a_decision("montecarlo", rules, 4 if rules == "river" else 1)
        print(f"{rules:<14}{quick * 1e6:>9.2f} µs{slow * 1e3:>9.2f} ms")


if __name__ == "__main__":
    main(tyro.cli(Options))
