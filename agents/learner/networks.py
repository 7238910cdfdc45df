"""An actor and a critic for features and slots, which any PyTorch library can train."""

from torch import Tensor, nn

from ohhell_agents.models.cards.features import CARD_WIDTH, MOVE_WIDTH, TABLE_WIDTH
from ohhell_env import OhHellError

_SHARED = TABLE_WIDTH + CARD_WIDTH  # the table and the hand come before the slots
_ILLEGAL = -1e9  # finite, so that an entropy or a product with zero stays a number


class SlotActor(nn.Module):
    """Scores every slot with the same weights, which learns far faster than a flat network."""

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        self.context = nn.Sequential(*_layers(_SHARED, 2 * width, width))
        self.move = nn.Linear(MOVE_WIDTH, width)
        self.score = nn.Sequential(nn.ReLU(), *_layers(width, width, 1))

    def forward(self, observation: Tensor, action_mask: Tensor) -> Tensor:
        """The logits, (..., slots). An illegal slot's gives it no probability."""
        legal = action_mask > 0
        if observation.shape[-1] != _SHARED + MOVE_WIDTH * legal.shape[-1]:
            raise OhHellError('SlotActor needs observation="features" and actions="slots"')
        context = self.context(observation[..., :_SHARED])
        moves = observation[..., _SHARED:].unflatten(-1, (-1, MOVE_WIDTH))
        # Most slots are empty, so only the legal ones are scored.
        *rows, _ = slots = legal.nonzero(as_tuple=True)
        scores = self.score(self.move(moves[slots]) + context[tuple(rows)])
        return observation.new_full(legal.shape, _ILLEGAL).masked_scatter(legal, scores)


class SlotCritic(nn.Module):
    """Estimates the return from the table and the hand, and leaves the slots unread."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.layers = nn.Sequential(*_layers(_SHARED, width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, observation: Tensor) -> Tensor:
        """The values, (..., 1)."""
        values: Tensor = self.layers(observation[..., :_SHARED])
        return values


def _layers(inputs: int, hidden: int, outputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs)]
