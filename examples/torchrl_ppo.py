"""Trains TorchRL's PPO against `random` under `river`, and scores the result."""

# mypy: disable-error-code="import-untyped"
import gymnasium
import numpy as np
import torch
import tyro
from numpy.typing import NDArray
from tensordict import TensorDict
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl.collectors import Collector
from torchrl.envs import ExplorationType, GymWrapper, set_exploration_type
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from ohhell_agents import BatchAgent, play_match
from ohhell_env import Rules

RULES = Rules.preset("river")
TABLES, STEPS_AN_UPDATE = 128, 4096


class TorchRlAgent(BatchAgent):
    def __init__(self, actor: ProbabilisticActor) -> None:
        super().__init__(RULES)
        self.actor = actor

    def choose(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8]
    ) -> NDArray[np.int64]:
        batch = TensorDict(observation=observations, action_mask=masks, batch_size=[len(masks)])
        with torch.no_grad(), set_exploration_type(ExplorationType.DETERMINISTIC):
            return np.asarray(self.actor(batch)["action"])


def masked_actor(size: int, actions: int) -> ProbabilisticActor:
    return ProbabilisticActor(
        TensorDictSequential(
            TensorDictModule(MLP(size, actions, num_cells=[64, 64]), ["observation"], ["logits"]),
            TensorDictModule(torch.Tensor.bool, ["action_mask"], ["mask"]),
        ),
        in_keys=["logits", "mask"],
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )


def train(steps: int, seed: int) -> TorchRlAgent:
    torch.manual_seed(seed)
    # TorchRL resets finished games itself: it cannot read a dict in `info["final_obs"]`.
    tables = gymnasium.make_vec(
        "OhHell-v0",
        TABLES,
        rules=RULES,
        opponents="random",
        skip_forced=True,
        autoreset_mode="Disabled",
    )
    env = GymWrapper(tables, categorical_action_encoding=True)
    env.set_seed(seed)
    size, actions = (env.observation_spec[key].shape[-1] for key in ("observation", "action_mask"))
    actor = masked_actor(size, actions)
    critic = ValueOperator(MLP(size, 1, num_cells=[64, 64]), in_keys=["observation"])
    # A move pays off within its round, so the horizon is short.
    add_advantages = GAE(gamma=0.9, lmbda=0.9, value_network=critic, average_gae=True)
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
    return TorchRlAgent(actor)


def main(steps: int = 250 * STEPS_AN_UPDATE, seed: int = 0, games: int = 500) -> None:
    result = play_match(train(steps, seed), "random", RULES, games, seed=1234)
    print(f"margin against random: {result.margin:+.1f} ± {result.margin_ci95:.1f}")


if __name__ == "__main__":
    tyro.cli(main)
