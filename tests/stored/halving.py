"""The user's algorithm of a stored run."""

import collections

import torch

from ohhell_agents.training import PPO


class Halving(PPO):
    def __init__(self, model, settings):
        super().__init__(model, settings)
        self.weight, self.recent, self.total = 1.0, collections.deque(maxlen=2), torch.zeros(2)

    def learn(self, rollout):
        self.weight /= 2
        self.total += 1
        self.recent.append(rollout.take(torch.arange(3)))
        kept = {"weight": self.weight, "total": self.total[1], "recent": len(self.recent[0])}
        return super().learn(rollout) | kept
