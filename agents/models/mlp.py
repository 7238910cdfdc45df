"""The model `mlp-v1`: the plain baseline, which reads the raw observation. It is frozen."""

from torch import nn

from ohhell_agents.models.files import Shape
from ohhell_env import Rules
from ohhell_env.actions import actions_of
from ohhell_env.observation import layout_of


def mlp(rules: Rules, shape: Shape) -> nn.Module:
    layers: list[nn.Module] = [nn.Linear(layout_of(rules).size, shape.width), nn.ReLU()]
    for _ in range(shape.depth - 1):
        layers += [nn.Linear(shape.width, shape.width), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(shape.width, len(actions_of(rules))))
