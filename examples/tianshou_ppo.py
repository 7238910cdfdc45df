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
from tianshou.algorithm.optim import AdamOptimizerFactory, LRSchedulerFactoryLinear
from tianshou.data import Batch, Collector, VectorReplayBuffer
from tianshou.trainer import OnPolicyTrainerParams
from tianshou.utils.net.common import ActionReprNet

from ohhell_agents import BatchAgent, play_match
from ohhell_agents.learner import SlotActor, SlotCritic, as_agent
from ohhell_env import Rules

RULES = Rules.preset("river")
ENCODING: dict[str, Any] = {"observation": "features", "actions": "slots"}
WEIGHTS = Path("tianshou_ppo.safetensors")
TABLES, STEPS_AN_UPDATE = 512, 8192


class Tables:
    """Our vector environment as Tianshou's collector calls one, for `n_step` collection."""

    is_async = False

    def __init__(self, envs: gymnasium.vector.VectorEnv[Any, Any, Any], seed: int) -> None:
        self.envs, self.action_space = envs, envs.single_action_space
        self.seen = Batch(envs.reset(seed=seed)[0])
        self.infos = np.full(envs.num_envs, {})

    def __len__(self) -> int:
        return self.envs.num_envs

    def reset(self, env_id: Any = slice(None)) -> tuple[Any, Any]:
        # With "SameStep", a table whose episode has ended already shows its next one.
        return self.seen[env_id], self.infos[env_id]

    def step(self, actions: Any, env_id: Any) -> tuple[Any, ...]:
        seen, rewards, terminated, truncated, _ = self.envs.step(actions)
        self.seen = Batch(seen)
        return self.seen, rewards, terminated, truncated, self.infos


class Actor(ActionReprNet[None]):
    def __init__(self) -> None:
        super().__init__()
        self.network = SlotActor()  # it applies the mask, which Tianshou's PPO ignores

    def forward(self, obs: Any, state: None = None, info: Any = None) -> tuple[torch.Tensor, None]:
        return self.network(*map(torch.as_tensor, (obs.observation, obs.action_mask))), None


class Critic(SlotCritic):
    def forward(self, obs: Any) -> torch.Tensor:
        return super().forward(torch.as_tensor(obs.observation))


def train(steps: int, seed: int) -> None:
    torch.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (Tianshou shuffles with the global generator)
    envs = gymnasium.make_vec(
        "OhHell-v0",
        TABLES,
        rules=RULES,
        episode="round",
        reward="relative",
        skip_forced=True,
        autoreset_mode="SameStep",
        **ENCODING,
    )
    actor = Actor()
    schedule = LRSchedulerFactoryLinear(1, steps, STEPS_AN_UPDATE)
    algorithm = PPO(
        policy=DiscreteActorPolicy(actor=actor, action_space=envs.single_action_space),
        critic=Critic(),
        optim=AdamOptimizerFactory(lr=2e-3).with_lr_scheduler_factory(schedule),
        gamma=1.0,
        gae_lambda=0.8,
        ent_coef=0.02,
        max_batchsize=STEPS_AN_UPDATE // 4,
    )
    tables: Any = Tables(envs, seed)
    buffer = VectorReplayBuffer(STEPS_AN_UPDATE, TABLES)
    algorithm.run_training(
        OnPolicyTrainerParams(
            training_collector=Collector(algorithm, tables, buffer),
            max_epochs=1,
            epoch_num_steps=steps,
            collection_step_num_env_steps=STEPS_AN_UPDATE,
            batch_size=STEPS_AN_UPDATE // 8,
            update_step_num_repetitions=2,
            show_progress=False,
            verbose=False,
        )
    )
    save_model(actor, str(WEIGHTS))


def agent(rules: Rules, seed: int | None = None) -> BatchAgent:
    """The saved actor as an agent. Any command takes it as `examples.tianshou_ppo:agent`."""
    actor = Actor()
    load_model(actor, WEIGHTS)

    @torch.no_grad()
    def best_slots(batch: dict[str, Any]) -> Any:
        return actor(Batch(batch))[0].argmax(dim=1)

    return as_agent(best_slots, rules, **ENCODING)


def main(steps: int = 200 * STEPS_AN_UPDATE, seed: int = 0, games: int = 1000) -> None:
    train(steps, seed)
    for opponent in ("random", "heuristic"):
        result = play_match(agent(RULES), opponent, RULES, games, seed=1234)
        print(f"margin against {opponent}: {result.margin:+.1f} ± {result.margin_ci95:.1f}")


if __name__ == "__main__":
    tyro.cli(main)
