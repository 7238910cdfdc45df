"""A value function that sees every hand. It lowers the noise of training, and is never shipped."""

from torch import Tensor, nn

from ohhell_agents.models.layout import width_of
from ohhell_agents.models.open_hands import OPEN_HANDS


class Critic(nn.Module):
    def __init__(self, seen_width: int, width: int = 64) -> None:
        super().__init__()
        self.seen = nn.Linear(seen_width, width)
        self.unseen = nn.Linear(width_of(OPEN_HANDS), width)
        self.mix = nn.Linear(width, width)
        self.value = nn.Linear(width, 1)

    def forward(self, seen: Tensor, open_hands: Tensor) -> Tensor:
        hidden = self.seen(seen).add_(self.unseen(open_hands)).relu_()
        values: Tensor = self.value(self.mix(hidden).relu_())
        return values[:, 0]
