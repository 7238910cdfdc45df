"""A model with memory: `python train.py --episode game --model examples.recurrent:Recurrent`.

A GRU reads the last view of each round, and an MLP reads its state beside the observation.
"""

import torch
from torch import Tensor, nn

from ohhell_env import Rules, VectorEnv

WIDTH = 128


class Recurrent(nn.Module):
    memory_size = 32  # each seat's memory starts a game as this many zeros

    def __init__(self, rules: Rules) -> None:
        super().__init__()
        tables = VectorEnv(1, rules)
        self.view = nn.Sequential(nn.Linear(tables.layout.size, WIDTH), nn.ReLU())
        self.cell = nn.GRUCell(WIDTH, self.memory_size)
        self.layers = nn.Sequential(
            nn.Linear(tables.layout.size + self.memory_size, WIDTH),
            nn.ReLU(),
            nn.Linear(WIDTH, WIDTH),
            nn.ReLU(),
            nn.Linear(WIDTH, len(tables.actions)),
        )

    def remember(self, memories: Tensor, observations: Tensor) -> Tensor:
        """Called as each round ends. The losses of later rounds send their gradients through it."""
        new: Tensor = self.cell(self.view(observations), memories)
        return new

    def forward(self, observations: Tensor, memories: Tensor) -> Tensor:
        logits: Tensor = self.layers(torch.cat([observations, memories], dim=1))
        return logits
