"""The native Gymnasium vector environment against `SyncVectorEnv` over the single one."""

from typing import Any

import numpy as np
import tyro
from gymnasium.vector import SyncVectorEnv, VectorEnv

from benchmarks.peer import rate
from ohhell_agents.learner import LearnerEnv, LearnerVectorEnv


def learner_rate(envs: VectorEnv[Any, Any, Any], seconds: float) -> float:
    """The learner's steps a second over whole games. It takes the lowest legal action."""

    def play_one_game() -> int:
        masks = envs.reset()[0]["action_mask"]
        steps, finished = 0, np.zeros(envs.num_envs, bool)
        while not finished.all():
            observation, _, ended, _, _ = envs.step(masks.argmax(axis=1))
            masks, steps = observation["action_mask"], steps + envs.num_envs
            finished |= ended
        return steps

    envs.reset(seed=0)
    play_one_game()  # compiles
    return rate(play_one_game, seconds)


def main(
    tables: int = 256, rules: str = "river", opponents: str = "heuristic", seconds: float = 3.0
) -> None:
    native = LearnerVectorEnv(tables, rules, opponents)
    synchronous = SyncVectorEnv(
        [lambda: LearnerEnv(rules, opponents)] * tables, autoreset_mode=native.autoreset_mode
    )
    fast, slow = learner_rate(native, seconds), learner_rate(synchronous, seconds)
    print(f"LearnerVectorEnv {fast:12,.0f} learner steps a second")
    print(f"SyncVectorEnv    {slow:12,.0f}")
    print(f"ratio            {fast / slow:12.1f}")


if __name__ == "__main__":
    tyro.cli(main)
