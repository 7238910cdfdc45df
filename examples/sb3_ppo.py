"""Trains sb3-contrib's MaskablePPO against `heuristic` under `river`, saves it and scores it."""

from pathlib import Path
from typing import Any

import torch
import tyro
from safetensors.torch import load_model, save_model
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

from ohhell_agents import BatchAgent, play_match
from ohhell_agents.learner import as_agent, for_sb3
from ohhell_env import Rules

RULES = Rules.preset("river")
ENCODING: dict[str, Any] = {"observation": "features", "actions": "slots"}
WEIGHTS = Path("sb3_ppo.safetensors")
TABLES, STEPS_AN_UPDATE = 512, 8192


def make_model(rules: Rules, seed: int | None = None) -> MaskablePPO:
    envs = for_sb3(TABLES, rules, episode="round", reward="relative", skip_forced=True, **ENCODING)
    return MaskablePPO(
        "MultiInputPolicy",
        VecNormalize(envs, norm_obs=False, gamma=1.0),
        learning_rate=lambda remaining: 1e-3 * remaining,
        n_steps=STEPS_AN_UPDATE // TABLES,
        batch_size=STEPS_AN_UPDATE // 8,
        n_epochs=2,
        gamma=1.0,
        gae_lambda=0.8,
        ent_coef=0.02,
        policy_kwargs={"net_arch": [128, 128], "activation_fn": torch.nn.ReLU},
        seed=seed,
        device="cpu",
    )


def train(steps: int, seed: int) -> None:
    # SB3's own `save` writes pickles, which can run code when they are loaded.
    save_model(make_model(RULES, seed).learn(steps).policy, str(WEIGHTS))


def agent(rules: Rules, seed: int | None = None) -> BatchAgent:
    """The saved policy as an agent. Any command takes it as `examples.sb3_ppo:agent`."""
    model = make_model(rules)
    load_model(model.policy, WEIGHTS)

    def best_slots(batch: dict[str, Any]) -> Any:
        return model.predict(batch, action_masks=batch["action_mask"], deterministic=True)[0]

    return as_agent(best_slots, rules, **ENCODING)


def main(steps: int = 500 * STEPS_AN_UPDATE, seed: int = 0, games: int = 1000) -> None:
    train(steps, seed)
    for opponent in ("random", "heuristic"):
        result = play_match(agent(RULES), opponent, RULES, games, seed=1234)
        print(f"margin against {opponent}: {result.margin:+.1f} ± {result.margin_ci95:.1f}")


if __name__ == "__main__":
    tyro.cli(main)
