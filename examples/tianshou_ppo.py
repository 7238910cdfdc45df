"""Trains Tianshou's PPO against `heuristic` under `river`, saves it and scores it."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
import tyro
from safetensors.torch import load_model, save_model
from tianshou.algorithm.modelfree.ppo import PPO
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Batch, Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OnPolicyTrainerParams
from tianshou.utils.net.common import MLP, ActionReprNet

from ohhell_agents import BatchAgent, play_match
from ohhell_agents.learner import LearnerEnv, as_agent
from ohhell_env import Rules

RULES = Rules.preset("river")
ENCODING: dict[str, Any] = {"observation": "features", "actions": "slots"}
WEIGHTS = Path("tianshou_ppo.safetensors")
TABLES, STEPS_AN_UPDATE = 64, 2048


class MaskedActor(ActionReprNet[None]):
    """Tianshou's PPO ignores masks, so the network applies them."""

    def __init__(self, size: int, actions: int) -> None:
        super().__init__()
        self.layers = MLP(input_dim=size, output_dim=actions, hidden_sizes=(128, 128))

    def forward(self, obs: Any, state: None = None, info: Any = None) -> tuple[torch.Tensor, None]:
        illegal = torch.as_tensor(obs.action_mask == 0)
        return self.layers(obs.observation).masked_fill(illegal, -1e9), None


class Critic(torch.nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.layers = MLP(input_dim=size, output_dim=1, hidden_sizes=(128, 128))

    def forward(self, obs: Batch) -> Any:
        return self.layers(obs.observation)


def agent(rules: Rules, seed: int | None = None) -> BatchAgent:
    """The saved actor as an agent. Any command takes it as `examples.tianshou_ppo:agent`."""
    actor = MaskedActor(*sizes(rules))
    load_model(actor, WEIGHTS)

    @torch.no_grad()
    def best_slots(batch: dict[str, Any]) -> Any:
        return actor(Batch(batch))[0].argmax(dim=1)

    return as_agent(best_slots, rules, **ENCODING)


def sizes(rules: Rules) -> tuple[int, int]:
    space: Any = LearnerEnv(rules, **ENCODING).observation_space
    return space["observation"].shape[0], space["action_mask"].shape[0]


def make_env() -> Any:
    # Tianshou's multi-agent wrapper drops what a seat is paid on other seats' turns. With one
    # learner, the environment adds that to the reward of the learner's last move.
    return gymnasium.make("OhHell-v0", rules=RULES, skip_forced=True, **ENCODING)


def train(steps: int, seed: int) -> None:
    torch.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (Tianshou shuffles with the global generator)
    envs = DummyVectorEnv([make_env] * TABLES)
    envs.seed(seed)
    size, slots = sizes(RULES)
    actor = MaskedActor(size, slots)
    algorithm = PPO(
        policy=DiscreteActorPolicy(actor=actor, action_space=gymnasium.spaces.Discrete(slots)),
        critic=Critic(size),
        optim=AdamOptimizerFactory(lr=1e-3),
        gamma=0.9,  # a move pays off within its round
        gae_lambda=0.8,
        return_scaling=True,
    )
    buffer = VectorReplayBuffer(STEPS_AN_UPDATE, TABLES)
    algorithm.run_training(
        OnPolicyTrainerParams(
            training_collector=Collector(algorithm, envs, buffer),
            max_epochs=1,
            epoch_num_steps=steps,
            collection_step_num_env_steps=STEPS_AN_UPDATE,
            batch_size=256,
            update_step_num_repetitions=2,
            show_progress=False,
            verbose=False,
        )
    )
    save_model(actor, str(WEIGHTS))


def main(steps: int = 40 * STEPS_AN_UPDATE, seed: int = 0, games: int = 1000) -> None:
    train(steps, seed)
    for opponent in ("random", "heuristic"):
        result = play_match(agent(RULES), opponent, RULES, games, seed=1234)
        print(f"margin against {opponent}: {result.margin:+.1f} ± {result.margin_ci95:.1f}")


if __name__ == "__main__":
    tyro.cli(main)
