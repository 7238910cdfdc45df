"""The size of a network, as settings and policy files give it."""

from dataclasses import dataclass

from ohhell_env.errors import in_range

MAX_WIDTH, MAX_DEPTH = 2048, 8


@dataclass(frozen=True)
class Shape:
    width: int = 192  # of the trunk
    depth: int = 2  # layers in the trunk
    card_width: int = 64  # of the layers that see one card or one move

    def __post_init__(self) -> None:
        for name, limit in (("width", MAX_WIDTH), ("depth", MAX_DEPTH), ("card_width", MAX_WIDTH)):
            object.__setattr__(self, name, in_range(name, getattr(self, name), 1, limit))
