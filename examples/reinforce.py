"""A trainer for the benchmark: `ohhell benchmark --algos ppo examples.reinforce:train`.

It is REINFORCE by self-play, and each batch is one round at every table.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ohhell_agents import BatchAgent
from ohhell_agents.benchmark import Trial
from ohhell_env import Rules, VectorEnv

TABLES, REPORTS = 256, 10


class Player(BatchAgent):
    def __init__(self, rules: Rules, size: int, actions: int) -> None:
        super().__init__(rules)
        self.network = nn.Sequential(nn.Linear(size, 128), nn.ReLU(), nn.Linear(128, actions))

    def policy(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8]
    ) -> torch.distributions.Categorical:
        logits = self.network(torch.tensor(observations))
        return torch.distributions.Categorical(
            logits=logits.masked_fill(torch.tensor(masks == 0), -1e9)
        )

    @torch.no_grad()
    def choose(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8]
    ) -> NDArray[np.int64]:
        return self.policy(observations, masks).mode.numpy()


def train(trial: Trial) -> Player:
    torch.manual_seed(trial.seed)
    tables = VectorEnv(TABLES, trial.rules, "relative", trial.seed, skip_forced=True)
    player = Player(trial.rules, tables.layout.size, len(tables.actions))
    optimizer = torch.optim.Adam(player.network.parameters(), lr=trial.settings.get("rate", 3e-3))
    step, steps, reports = tables.reset(), 0, 0
    while steps < trial.steps:
        playing, moves = np.ones(TABLES, bool), []
        rewards = np.zeros_like(step.rewards)
        while playing.any():
            rows = np.flatnonzero(playing)
            policy = player.policy(step.observation[rows], step.action_mask[rows])
            actions = np.zeros(TABLES, np.int64)
            actions[rows] = choices = policy.sample()
            moves.append((rows, step.seat[rows], policy.log_prob(choices)))
            step = tables.step(actions, where=playing)
            rewards += step.rewards
            playing &= ~step.round_over
            steps += len(rows)
        gains = [chances * torch.tensor(rewards[rows, seats]) for rows, seats, chances in moves]
        optimizer.zero_grad()
        (-torch.cat(gains).mean()).backward()
        optimizer.step()
        if steps * REPORTS // trial.steps > reports:
            reports = steps * REPORTS // trial.steps
            trial.report(steps, player)
    return player
