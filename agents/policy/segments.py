"""Rows packed in runs of different lengths, one run for each decision.

Hands hold 1 to 26 cards, so padding them would waste most of the arithmetic.
"""

import functools
from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional


class Segments:
    def __init__(self, lengths: Tensor) -> None:
        self.lengths = lengths
        self.starts = lengths.cumsum(0) - lengths

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(torch.cat([part.lengths for part in parts]))

    @functools.cached_property
    def owners(self) -> Tensor:
        """The run that each row belongs to."""
        return torch.repeat_interleave(self.lengths)

    @functools.cached_property
    def rows(self) -> Tensor:
        return torch.arange(len(self.owners), device=self.lengths.device)

    @functools.cached_property
    def slots(self) -> Tensor:
        """Each row's position within its run."""
        return self.rows - self.starts.index_select(0, self.owners)

    def take(self, chosen: Tensor) -> tuple[Self, Tensor]:
        """The chosen runs, and which rows they are made of."""
        taken = type(self)(self.lengths.index_select(0, chosen))
        starts = self.starts.index_select(0, chosen)
        return taken, starts.index_select(0, taken.owners) + taken.slots

    def extended(self, runs: int, spare_rows: int) -> Self:
        """With empty runs added up to `runs` in all. The last one holds the spare rows."""
        added = self.lengths.new_zeros(runs - len(self.lengths))
        added[-1] = spare_rows
        return type(self)(torch.cat([self.lengths, added]))

    def sum(self, rows: Tensor) -> Tensor:
        """(rows, width) -> (runs, width)"""
        total: Tensor = _Sum.apply(rows, self)  # type: ignore[no-untyped-call]
        return total

    def spread(self, values: Tensor) -> Tensor:
        """(runs, width) -> (rows, width)"""
        spread: Tensor = _Spread.apply(values, self)  # type: ignore[no-untyped-call]
        return spread

    def to_grid(self, values: Tensor, filler: float) -> Tensor:
        """(rows,) -> (longest run, runs). Reducing over a short last axis would be far slower."""
        runs, longest = len(self.lengths), int(self.lengths.max())
        grid = values.new_full((longest * runs,), filler)
        return grid.scatter(0, self.slots * runs + self.owners, values).view(longest, runs)


# Summing and spreading are each other's gradient. Saying so avoids PyTorch's general scatter,
# which is slow on a CPU and not repeatable on a GPU.
class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, segments: Segments) -> Tensor:
        ctx.segments = segments
        return functional.embedding_bag(segments.rows, rows.detach(), segments.starts, mode="sum")

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return ctx.segments.spread(gradients[0]), None


class _Spread(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, segments: Segments) -> Tensor:
        ctx.segments = segments
        return values.index_select(0, segments.owners)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return ctx.segments.sum(gradients[0].contiguous()), None
