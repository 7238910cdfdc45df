"""The one network that every policy uses. It scores each legal move with shared weights.

Held cards are embedded one by one and summed. A trunk reads that sum beside the table's features.
Each move is then scored from its own features in the trunk's context. No layer depends on the
deck, the hand size or the number of players.
"""

import functools
import os

import torch
from torch import Tensor, nn

from ohhell_agents.policy.beliefs import TELL_CLASSES
from ohhell_agents.policy.feature_layout import CARD_WIDTH, MOVE, TABLE, width_of
from ohhell_agents.policy.features import Decisions, describe
from ohhell_agents.policy.shape import Shape
from ohhell_env import Rules
from ohhell_env.engine.state import Floats, Games

# The score of a slot with no move in it. Finite, so that no sum or product can become NaN.
NO_MOVE = -1e9

# A forked child inherits PyTorch's thread pool without its threads, and would wait for them.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


class Linear(nn.Linear):
    """Computes in its input's precision, while its weights stay float32."""

    def forward(self, input: Tensor) -> Tensor:
        return nn.functional.linear(input, self.weight.to(input.dtype), self.bias.to(input.dtype))


class Network(nn.Module):
    tell_factors: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        width, small = shape.width, shape.card_width
        self.card = Linear(CARD_WIDTH, small)
        self.entry = Linear(width_of(TABLE) + small, width)
        self.trunk = nn.ModuleList(Linear(width, width) for _ in range(shape.depth - 1))
        self.context = Linear(width, small)
        self.move = Linear(width_of(MOVE), small)
        self.mix = Linear(small, small)
        self.score = Linear(small, 1)
        self.register_buffer("tell_factors", torch.ones(TELL_CLASSES))

    def forward(self, decisions: Decisions) -> tuple[Tensor, Tensor]:
        """Each move's score as (slots, decisions), and the trunk's padded output for a critic."""
        tables, cards, moves, hands, options = decisions.padded()
        hand = hands.sum(self.card(cards).relu_())
        hidden = self.entry(torch.cat([tables, hand], 1)).relu_()
        for index, layer in enumerate(self.trunk):
            hidden = layer(hidden).relu_() if index == 0 else hidden + layer(hidden).relu_()
        context = options.spread(self.context(hidden))
        moves = self.mix(self.move(moves).add_(context).relu_()).relu_()
        scores = self.score(moves)[: len(decisions.moves), 0].float()
        return decisions.options.to_grid(scores, NO_MOVE), hidden

    @property
    def device(self) -> torch.device:
        return self.tell_factors.device

    @property
    def factors(self) -> Floats:
        return self.tell_factors.cpu().numpy()

    def describe(self, rules: Rules, views: Games, dtype: torch.dtype) -> Decisions:
        return describe(rules, views, self.factors, dtype, self.device)


@functools.cache
def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has instructions for it. Elsewhere it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_instructions = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
        native = (
            device.type == "cpu" and torch.backends.mkldnn.is_available() and has_instructions()
        )
    return torch.bfloat16 if native else torch.float32
