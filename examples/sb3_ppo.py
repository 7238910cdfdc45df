"""Trains sb3-contrib's MaskablePPO against `heuristic` under `river`, saves it and scores it."""

from pathlib import Path
from typing import Any

import torch
import tyro
from safetensors.torch import load_model, save_model
from sb3_contrib import MaskablePPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnvWrapper
from torch import nn

from ohhell_agents import BatchAgent, play_match
from ohhell_agents.learner import as_agent, for_sb3
from ohhell_env import Rules

RULES = Rules.preset("river")
ENCODING: dict[str, Any] = {"observation": "features", "actions": "slots"}
WEIGHTS = Path("sb3_ppo.safetensors")
TABLES, STEPS_AN_UPDATE = 512, 8192
MOVE_WIDTH, POINTS_A_BID = 80, 11


class SlotScorer(BaseFeaturesExtractor):
    """Scores every slot with the same weights, which learns far faster than a flat network."""

    def __init__(self, space: Any, width: int = 128, small: int = 48) -> None:
        (size,), (self.slots,) = space["observation"].shape, space["action_mask"].shape
        super().__init__(space, features_dim=self.slots + small)
        self.shared = size - self.slots * MOVE_WIDTH  # the table and the hand come first
        self.trunk = nn.Sequential(
            nn.Linear(self.shared, width), nn.ReLU(), nn.Linear(width, 2 * small)
        )
        self.move = nn.Linear(MOVE_WIDTH, small)
        self.score = nn.Sequential(
            nn.ReLU(), nn.Linear(small, small), nn.ReLU(), nn.Linear(small, 1)
        )

    def forward(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        rows, legal = batch["observation"], batch["action_mask"] > 0
        context, for_value = self.trunk(rows[:, : self.shared]).chunk(2, dim=1)
        moves = rows[:, self.shared :].unflatten(1, (self.slots, MOVE_WIDTH))[legal]
        scores = self.score(self.move(moves) + context[legal.nonzero()[:, 0]])
        by_slot = rows.new_zeros(legal.shape).masked_scatter(legal, scores)
        return torch.cat([by_slot, for_value.relu()], dim=1)


class InBids(VecEnvWrapper):
    """Pays about 1 for a bid that is made, which suits PPO's usual weight on the value loss."""

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        return observations, rewards / POINTS_A_BID, dones, infos


def make_model(rules: Rules, seed: int | None = None) -> MaskablePPO:
    envs = for_sb3(TABLES, rules, episode="round", reward="relative", skip_forced=True, **ENCODING)
    model = MaskablePPO(
        "MultiInputPolicy",
        InBids(envs),
        learning_rate=lambda remaining: 2e-3 * remaining,
        n_steps=STEPS_AN_UPDATE // TABLES,
        batch_size=STEPS_AN_UPDATE // 8,
        n_epochs=2,
        gamma=1.0,
        gae_lambda=0.8,
        ent_coef=0.02,
        policy_kwargs={"features_extractor_class": SlotScorer, "net_arch": [], "ortho_init": False},
        seed=seed,
        device="cpu",
    )
    # The scores are the logits, so SB3's own last layer only passes them on.
    last: Any = model.policy.action_net.requires_grad_(False)
    nn.init.eye_(last.weight)
    nn.init.zeros_(last.bias)
    return model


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


def main(steps: int = 250 * STEPS_AN_UPDATE, seed: int = 0, games: int = 1000) -> None:
    train(steps, seed)
    for opponent in ("random", "heuristic"):
        result = play_match(agent(RULES), opponent, RULES, games, seed=1234)
        print(f"margin against {opponent}: {result.margin:+.1f} ± {result.margin_ci95:.1f}")


if __name__ == "__main__":
    tyro.cli(main)
