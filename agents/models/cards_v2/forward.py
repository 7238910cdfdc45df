"""The network of `network.py`, computed without torch."""

from typing import Any

from ohhell_agents.models.cards_v1 import forward
from ohhell_agents.models.cards_v2 import reader
from ohhell_agents.models.cards_v2.features import describe_all
from ohhell_agents.models.compiled import pack, shapes_of
from ohhell_agents.models.files import Arrays, Shape


class Forward(forward.Forward):
    describe = staticmethod(describe_all)

    @staticmethod
    def fitted(weights: Arrays) -> tuple[Any, ...]:
        return *forward.Forward.fitted(weights), *pack(reader.LAYERS, weights)

    @classmethod
    def weight_shapes(cls, shape: Shape) -> dict[str, tuple[int, ...]]:
        return super().weight_shapes(shape) | shapes_of(reader.LAYERS)
