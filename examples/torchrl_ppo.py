"""Trains TorchRL's PPO against `heuristic` under `river`, saves it and scores it."""

# mypy: disable-error-code="import-untyped"
from pathlib import Path
from typing import Any

import gymnasium
import torch
import tyro
from safetensors.torch import load_model, save_model
from tensordict import TensorDict
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl.collectors import Collector
from torchrl.envs import ExplorationType, GymWrapper, set_exploration_type
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from ohhell_agents import BatchAgent, play_match
from ohhell_agents.learner import LearnerEnv, as_agent
from ohhell_env import Rules

RULES = Rules.preset("river")
ENCODING: dict[str, Any] = {"observation": "features", "actions": "slots"}
WEIGHTS = Path("torchrl_ppo.safetensors")
TABLES, STEPS_AN_UPDATE = 256, 4096


def agent(rules: Rules, seed: int | None = None) -> BatchAgent:
    """The saved actor as an agent. Any command takes it as `examples.torchrl_ppo:agent`."""
    actor = masked_actor(*sizes(rules))
    load_model(actor, WEIGHTS)

    def best_slots(batch: dict[str, Any]) -> Any:
        with torch.no_grad(), set_exploration_type(ExplorationType.DETERMINISTIC):
            return actor(TensorDict(batch, batch_size=[len(batch["action_mask"])]))["action"]

    return as_agent(best_slots, rules, **ENCODING)


def sizes(rules: Rules) -> tuple[int, int]:
    space: Any = LearnerEnv(rules, **ENCODING).observation_space
    return space["observation"].shape[0], space["action_mask"].shape[0]


def network(inputs: int, outputs: int) -> Any:
    return MLP(inputs, outputs, num_cells=[128, 128], activation_class=torch.nn.ReLU)


def masked_actor(size: int, slots: int) -> ProbabilisticActor:
    return ProbabilisticActor(
        TensorDictSequential(
            TensorDictModule(network(size, slots), ["observation"], ["logits"]),
            TensorDictModule(torch.Tensor.bool, ["action_mask"], ["mask"]),
        ),
        in_keys=["logits", "mask"],
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )


def train(steps: int, seed: int) -> None:
    torch.manual_seed(seed)
    # TorchRL resets finished games itself: it cannot read a dict in `info["final_obs"]`.
    tables = gymnasium.make_vec(
        "OhHell-v0",
        TABLES,
        rules=RULES,
        skip_forced=True,
        autoreset_mode="Disabled",
        **ENCODING,
    )
    env = GymWrapper(tables, categorical_action_encoding=True)
    env.set_seed(seed)
    size, slots = sizes(RULES)
    actor = masked_actor(size, slots)
    critic = ValueOperator(network(size, 1), in_keys=["observation"])
    # A move pays off within its round, so the horizon is short.
    add_advantages = GAE(gamma=0.9, lmbda=0.8, value_network=critic, average_gae=True)
    ppo = ClipPPOLoss(actor, critic)
    optimizer = torch.optim.Adam(ppo.parameters(), lr=1e-3)
    collector = Collector(
        env,
        actor,
        frames_per_batch=STEPS_AN_UPDATE,
        total_frames=steps,
        auto_register_policy_transforms=False,
    )

    for rollout in collector:
        with torch.no_grad():
            batch = add_advantages(rollout).reshape(-1)
        for _ in range(2):
            for rows in torch.randperm(len(batch)).split(512):
                losses = ppo(batch[rows])
                loss = losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
    save_model(actor, str(WEIGHTS))


def main(steps: int = 100 * STEPS_AN_UPDATE, seed: int = 0, games: int = 1000) -> None:
    train(steps, seed)
    for opponent in ("random", "heuristic"):
        result = play_match(agent(RULES), opponent, RULES, games, seed=1234)
        print(f"margin against {opponent}: {result.margin:+.1f} ± {result.margin_ci95:.1f}")


if __name__ == "__main__":
    tyro.cli(main)
