"""The network of `cards-v2`, with more inputs. It never sees the moves that are ruled out."""

import dataclasses

import torch
from torch import Tensor, nn
from torch.nn import functional

from ohhell_agents.models.cards_v2 import network
from ohhell_agents.models.cards_v3.forward import WIDER, Forward
from ohhell_agents.models.files import Shape
from ohhell_agents.models.inputs import Inputs
from ohhell_env import Rules
from ohhell_env.engine.state import Games


class Network(network.Network):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.entry, self.move = (nn.Linear(*Forward.layers(shape)[name]) for name in WIDER)
        for layer in self.trunk[1:]:  # so a shallower policy can start from where it is
            for parameter in layer.parameters():
                parameter.detach().mul_(0.01)

    def start_from(self, weights: dict[str, Tensor]) -> None:
        for name in WIDER:
            key, inputs = f"{name}.weight", getattr(self, name).in_features
            weights[key] = functional.pad(weights[key], (inputs - weights[key].shape[1], 0))
        super().start_from(weights)


class Cards(network.Cards):
    parts = (Network, Forward)

    def features(self, rules: Rules, views: Games, masks: Tensor) -> Inputs:
        inputs = super().features(rules, views, masks)
        moves = inputs.ragged["moves"]
        left = moves.by_action(torch.ones_like(moves["action"]), masks, 0) > 0
        return dataclasses.replace(inputs, masks=left)
