"""What an opponent costs one move at a time: `act`, the Gymnasium environment, and memory.

python -m benchmarks.opponents [--agents expert generalist]
"""

import subprocess
import sys

import gymnasium
import numpy as np
import tyro

from benchmarks.peer import Play, medians, rate
from ohhell_agents import load
from ohhell_env import Game
from ohhell_env.game import Observation

BASELINE = "heuristic"
WORKER = """
import sys, gymnasium, psutil
env = gymnasium.make("ohhell_agents:OhHell-v0", opponents=sys.argv[1])
env.step(env.reset(seed=0)[0]["action_mask"].argmax())
print(psutil.Process().memory_info().rss / 1e6, "torch" in sys.modules)
"""


def choices() -> list[Observation]:
    """What the seats of one game see where they have a choice."""
    game, agent, seen = Game(seed=0, skip_forced=True), load(BASELINE), []
    while not game.over:
        seen.append(game.observe())
        game.step(agent.act(seen[-1]))
    return seen


def ways_to_play(name: str) -> dict[str, Play]:
    agent, seen = load(name), choices()
    batch = [np.stack([each[key] for each in seen] * 6) for key in ("observation", "action_mask")]
    env = gymnasium.make("ohhell_agents:OhHell-v0", opponents=name)

    def play_one_game() -> int:
        observation, over, steps = env.reset()[0], False, 0
        while not over:
            observation, _, over, _, _ = env.step(observation["action_mask"].argmax())
            steps += 1
        return steps

    return {
        "act": lambda: len([agent.act(each) for each in seen]),
        "batch": lambda: len(agent.act_batch(*batch)),
        "env": play_one_game,
    }


def main(agents: tuple[str, ...] = ("expert",), turns: int = 11, seconds: float = 0.1) -> None:
    names = (BASELINE, *agents)
    plays = {(name, way): play for name in names for way, play in ways_to_play(name).items()}
    rates = medians(lambda: {key: rate(play, seconds) for key, play in plays.items()}, turns)
    print(f"| | `act`, µs | × `{BASELINE}` | in a batch, µs | Gymnasium steps a second ", end="")
    print(f"| × `{BASELINE}` | MB | imports torch |\n|---|--:|--:|--:|--:|--:|--:|---|")
    for name in names:
        act, batch, env = (rates[name, way] for way in ("act", "batch", "env"))
        memory, torch = subprocess.check_output([sys.executable, "-c", WORKER, name]).split()
        print(
            f"| `{name}` | {1e6 / act:.0f} | {rates[BASELINE, 'act'] / act:.2f} "
            f"| {1e6 / batch:.1f} | {env:,.0f} | {env / rates[BASELINE, 'env']:.2f} "
            f"| {float(memory):.0f} | {'yes' if torch == b'True' else 'no'} |"
        )


if __name__ == "__main__":
    tyro.cli(main)
