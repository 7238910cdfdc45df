"""Moved to `cards/network.py`."""

from ohhell_agents.models.cards import VERSIONS, network
from ohhell_agents.models.files import Shape
from ohhell_env import Rules


class Cards(network.Cards):
    def __init__(self, shape: Shape, needs_values: bool) -> None:
        super().__init__(VERSIONS["cards-v3"], Rules(), shape, needs_values)
