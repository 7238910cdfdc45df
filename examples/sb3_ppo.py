"""Trains sb3-contrib's MaskablePPO against `random` under `river`, and scores the result."""

from typing import Any

import gymnasium
import numpy as np
import tyro
from numpy.typing import NDArray
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

from ohhell_agents import BatchAgent, play_match
from ohhell_env import Rules

RULES = Rules.preset("river")
TABLES, STEPS_AN_UPDATE = 32, 2048


class Sb3Agent(BatchAgent):
    def __init__(self, model: MaskablePPO) -> None:
        super().__init__(RULES)
        self.model = model

    def choose(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8]
    ) -> NDArray[np.int64]:
        batch: dict[str, NDArray[Any]] = {"observation": observations, "action_mask": masks}
        return self.model.predict(batch, action_masks=masks, deterministic=True)[0]


def make_env() -> gymnasium.Env[Any, Any]:
    return gymnasium.make("OhHell-v0", rules=RULES, opponents="random", skip_forced=True)


def train(steps: int, seed: int) -> Sb3Agent:
    # MaskablePPO does not look for a mask in the observation: it calls `env.action_masks()`.
    model = MaskablePPO(
        "MultiInputPolicy",
        make_vec_env(make_env, n_envs=TABLES),
        learning_rate=lambda remaining: 2e-3 * remaining,
        n_steps=STEPS_AN_UPDATE // TABLES,
        batch_size=256,
        n_epochs=2,
        gamma=0.9,  # a move pays off within its round
        gae_lambda=0.9,
        ent_coef=0.01,
        seed=seed,
        device="cpu",
    )
    return Sb3Agent(model.learn(steps))


def main(steps: int = 100 * STEPS_AN_UPDATE, seed: int = 0, games: int = 500) -> None:
    result = play_match(train(steps, seed), "random", RULES, games, seed=1234)
    print(f"margin against random: {result.margin:+.1f} ± {result.margin_ci95:.1f}")


if __name__ == "__main__":
    tyro.cli(main)
