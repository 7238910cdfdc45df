"""A value function that sees every hand. It lowers the noise of training, and is never shipped."""

from torch import Tensor, nn
from torch.nn import functional

from ohhell_agents.models.base import add_product
from ohhell_agents.models.layout import width_of
from ohhell_agents.models.open_hands import OPEN_HANDS
from ohhell_agents.models.standings import STANDINGS_WIDTH


class Critic(nn.Module):
    def __init__(self, seen_width: int, width: int = 64) -> None:
        super().__init__()
        self.seen = nn.Linear(seen_width, width)
        self.unseen = nn.Linear(width_of(OPEN_HANDS), width)
        self.mix = nn.Linear(width, width)
        self.value = nn.Linear(width, 1)

    def read_standings(self) -> None:
        """From now on, each row of `open_hands` ends with the standings."""
        self.unseen = nn.Linear(self.unseen.in_features + STANDINGS_WIDTH, self.unseen.out_features)

    def forward(self, seen: Tensor, open_hands: Tensor) -> Tensor:
        hidden = functional.linear(seen, self.seen.weight, self.seen.bias + self.unseen.bias)
        hidden = add_product(hidden, open_hands, self.unseen.weight).relu_()
        values: Tensor = self.value(self.mix(hidden).relu_())
        return values.squeeze(1)
