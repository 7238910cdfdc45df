"""Trains sb3-contrib's MaskablePPO against `heuristic` under `river`, saves it and scores it."""

import math
from pathlib import Path
from typing import Any

import torch
import tyro
from safetensors.torch import load_model, save_model
from sb3_contrib import MaskablePPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecMonitor

from ohhell_agents import BatchAgent, play_match
from ohhell_agents.learner import SlotActor, SlotCritic, as_agent, for_sb3
from ohhell_env import Rules

RULES = Rules.preset("river")
ENCODING: dict[str, Any] = {"observation": "features", "actions": "slots"}
WEIGHTS = Path("sb3_ppo.safetensors")
TABLES, STEPS_AN_UPDATE = 512, 8192


class LogitsAndValue(BaseFeaturesExtractor):
    """Our actor and critic, in the place where SB3 takes a network of one's own."""

    def __init__(self, space: Any) -> None:
        super().__init__(space, features_dim=space["action_mask"].shape[0] + 1)
        self.actor, self.critic = SlotActor(), SlotCritic()

    def forward(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        return torch.cat([self.actor(**batch), self.critic(batch["observation"])], dim=1)


def make_model(rules: Rules, seed: int | None = None, verbose: int = 0) -> MaskablePPO:
    envs = for_sb3(TABLES, rules, episode="round", reward="relative", skip_forced=True, **ENCODING)
    model = MaskablePPO(
        "MultiInputPolicy",
        VecMonitor(envs),  # without it, the log has no rewards
        learning_rate=lambda remaining: 2e-3 * remaining,
        n_steps=STEPS_AN_UPDATE // TABLES,
        batch_size=STEPS_AN_UPDATE // 8,
        n_epochs=2,
        gamma=1.0,
        gae_lambda=0.8,
        ent_coef=0.02,
        max_grad_norm=math.inf,  # the critic's gradient is in points, and would drown the actor's
        stats_window_size=10_000,
        policy_kwargs={
            "features_extractor_class": LogitsAndValue,
            "net_arch": [],
            "ortho_init": False,
        },
        verbose=verbose,
        seed=seed,
        device="cpu",
    )
    # SB3 adds a last layer for the logits and one for the value. Here they only pass them on.
    layers: Any = model.policy.action_net, model.policy.value_net
    identity = torch.eye(model.policy.features_dim)
    for layer, rows in zip(layers, (identity[:-1], identity[-1:]), strict=True):
        layer.requires_grad_(False).load_state_dict({"weight": rows, "bias": 0 * layer.bias})
    return model


def train(steps: int, seed: int) -> None:
    updates_a_report = max(steps // STEPS_AN_UPDATE // 10, 1)
    model = make_model(RULES, seed, verbose=1).learn(steps, log_interval=updates_a_report)
    # SB3's own `save` writes pickles, which can run code when they are loaded.
    save_model(model.policy, str(WEIGHTS))


def agent(rules: Rules, seed: int | None = None) -> BatchAgent:
    """The saved policy as an agent. Any command takes it as `examples.sb3_ppo:agent`."""
    model = make_model(rules)
    load_model(model.policy, WEIGHTS)

    def best_slots(batch: dict[str, Any]) -> Any:
        return model.predict(batch, action_masks=batch["action_mask"], deterministic=True)[0]

    return as_agent(best_slots, rules, **ENCODING)


def main(steps: int = 250 * STEPS_AN_UPDATE, seed: int = 0, games: int = 1000) -> None:
    train(steps, seed)
    for opponent in ("random", "heuristic"):
        result = play_match(agent(RULES), opponent, RULES, games, seed=1234)
        print(f"margin against {opponent}: {result.margin:+.1f} ± {result.margin_ci95:.1f}")


if __name__ == "__main__":
    tyro.cli(main)
