"""Trains TorchRL's PPO against `heuristic` under `river`, saves it and scores it."""

# mypy: disable-error-code="import-untyped"
from pathlib import Path
from typing import Any

import gymnasium
import torch
import tyro
from safetensors.torch import load_model, save_model
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import ExplorationType, GymWrapper, set_exploration_type
from torchrl.modules import ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from ohhell_agents import BatchAgent, play_match
from ohhell_agents.learner import SlotActor, SlotCritic, as_agent
from ohhell_env import Rules

RULES = Rules.preset("river")
ENCODING: dict[str, Any] = {"observation": "features", "actions": "slots"}
WEIGHTS = Path("torchrl_ppo.safetensors")
TABLES, STEPS_AN_UPDATE = 512, 8192


def make_actor() -> ProbabilisticActor:
    return ProbabilisticActor(
        TensorDictModule(SlotActor(), ["observation", "action_mask"], ["logits"]),
        in_keys=["logits"],
        distribution_class=torch.distributions.Categorical,
        return_log_prob=True,
    )


def train(steps: int, seed: int) -> None:
    torch.manual_seed(seed)
    tables = gymnasium.make_vec(
        "OhHell-v0",
        TABLES,
        rules=RULES,
        episode="round",
        reward="relative",
        skip_forced=True,
        autoreset_mode="Disabled",  # TorchRL cannot read a dict in `info["final_obs"]`
        **ENCODING,
    )
    env = GymWrapper(tables, categorical_action_encoding=True)
    env.set_seed(seed)
    actor = make_actor()
    critic = ValueOperator(SlotCritic(), in_keys=["observation"])
    add_advantages = GAE(gamma=1.0, lmbda=0.8, value_network=critic, average_gae=True)
    ppo = ClipPPOLoss(actor, critic, entropy_coeff=0.02, loss_critic_type="l2")
    optimizer = torch.optim.Adam(ppo.parameters(), lr=2e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps // STEPS_AN_UPDATE)
    collector = Collector(
        env,
        actor,
        frames_per_batch=STEPS_AN_UPDATE,
        total_frames=steps,
        auto_register_policy_transforms=False,
    )

    for rollout in collector:
        with torch.no_grad():
            batch = add_advantages(rollout).exclude("next").reshape(-1)
        for _ in range(2):
            for rows in torch.randperm(len(batch)).chunk(8):
                losses = ppo(batch[rows])
                loss = losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
        schedule.step()
    save_model(actor, str(WEIGHTS))


def agent(rules: Rules, seed: int | None = None) -> BatchAgent:
    """The saved actor as an agent. Any command takes it as `examples.torchrl_ppo:agent`."""
    actor = make_actor()
    load_model(actor, WEIGHTS)

    def best_slots(batch: dict[str, Any]) -> Any:
        with torch.no_grad(), set_exploration_type(ExplorationType.DETERMINISTIC):
            return actor(TensorDict(batch, batch_size=[len(batch["action_mask"])]))["action"]

    return as_agent(best_slots, rules, **ENCODING)


def main(steps: int = 250 * STEPS_AN_UPDATE, seed: int = 0, games: int = 1000) -> None:
    train(steps, seed)
    for opponent in ("random", "heuristic"):
        result = play_match(agent(RULES), opponent, RULES, games, seed=1234)
        print(f"margin against {opponent}: {result.margin:+.1f} ± {result.margin_ci95:.1f}")


if __name__ == "__main__":
    tyro.cli(main)
