"""The class behind `tests/stored/models/own.safetensors`, and how those policies were asked."""

import numpy as np
import torch
from torch import nn

from ohhell_env import Game, Rules

RULES = Rules(players=3, hand_sizes=(2, 3))


class Drawn(nn.Module):
    """It draws constants that its state dict leaves out, as the first releases let a class do."""

    def __init__(self, rules):
        super().__init__()
        size, actions = (len(array) for array in Game(rules, 0).observe().values())
        self.last, self.first = nn.Linear(8, actions), nn.LazyLinear(8)
        self.noise = torch.randn(size)
        nn.init.orthogonal_(self.last.weight)
        self.order = torch.randperm(8)
        self.gain = torch.rand_like(torch.ones(8)) + nn.Embedding(1, 8).weight.detach()[0]

    def forward(self, observations):
        return self.last((self.first(observations + self.noise) * self.gain)[:, self.order].tanh())


def legal_probabilities(agent):
    """Through one game, in which each seat makes its last legal move."""
    game, found = Game(RULES, 0, skip_forced=True), []
    memories = agent.new_memories(3) if hasattr(agent, "remember") else [None] * 3
    while not game.over:
        chances = agent.probabilities(game.observe(), memories[game.turn])
        found += np.round(chances[game.legal_actions()].tolist(), 6).tolist()
        if game.step(game.legal_actions()[-1]) and hasattr(agent, "remember"):
            memories = agent.remember(memories, game.last_views())
    return found


def first_weights(model):
    """Each parameter's name and first value, in the order in which checkpoints hold them."""
    return {name: round(each.flatten()[0].item(), 7) for name, each in model.named_parameters()}
