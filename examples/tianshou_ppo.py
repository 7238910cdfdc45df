"""Trains Tianshou's PPO against `random` under `river`, and scores the result."""

from typing import Any

import gymnasium
import numpy as np
import torch
import tyro
from numpy.typing import NDArray
from tianshou.algorithm.modelfree.ppo import PPO
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Batch, Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OnPolicyTrainerParams
from tianshou.utils.net.common import MLP, ActionReprNet

from ohhell_agents import BatchAgent, play_match
from ohhell_env import Rules

RULES = Rules.preset("river")
TABLES, STEPS_AN_UPDATE = 64, 2048


class MaskedActor(ActionReprNet[None]):
    """Tianshou's PPO ignores masks, so the network applies them."""

    def __init__(self, size: int, actions: int) -> None:
        super().__init__()
        self.layers = MLP(input_dim=size, output_dim=actions, hidden_sizes=(64, 64))

    def forward(self, obs: Any, state: None = None, info: Any = None) -> tuple[torch.Tensor, None]:
        illegal = torch.as_tensor(obs.action_mask == 0)
        return self.layers(obs.observation).masked_fill(illegal, -1e9), None


class Critic(torch.nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.layers = MLP(input_dim=size, output_dim=1, hidden_sizes=(64, 64))

    def forward(self, obs: Batch) -> Any:
        return self.layers(obs.observation)


class TianshouAgent(BatchAgent):
    def __init__(self, actor: MaskedActor) -> None:
        super().__init__(RULES)
        self.actor = actor

    @torch.no_grad()
    def choose(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8]
    ) -> NDArray[np.int64]:
        logits, _ = self.actor(Batch(observation=observations, action_mask=masks))
        return np.asarray(logits.argmax(dim=1))


def make_env() -> Any:
    # Tianshou's multi-agent wrapper drops what a seat is paid on other seats' turns. With one
    # learner, the environment adds that to the reward of the learner's last move.
    return gymnasium.make("OhHell-v0", rules=RULES, opponents="random", skip_forced=True)


def train(steps: int, seed: int) -> TianshouAgent:
    torch.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (Tianshou shuffles with the global generator)
    envs, sample = DummyVectorEnv([make_env] * TABLES), make_env()
    envs.seed(seed)
    size = sample.observation_space["observation"].shape[0]
    actor = MaskedActor(size, int(sample.action_space.n))
    algorithm = PPO(
        policy=DiscreteActorPolicy(actor=actor, action_space=sample.action_space),
        critic=Critic(size),
        optim=AdamOptimizerFactory(lr=1e-3),
        gamma=0.9,  # a move pays off within its round
        gae_lambda=0.9,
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
    return TianshouAgent(actor)


def main(steps: int = 60 * STEPS_AN_UPDATE, seed: int = 0, games: int = 500) -> None:
    result = play_match(train(steps, seed), "random", RULES, games, seed=1234)
    print(f"margin against random: {result.margin:+.1f} ± {result.margin_ci95:.1f}")


if __name__ == "__main__":
    tyro.cli(main)
