"""A batch of decisions as a model has encoded them. Only that model looks inside."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional

from ohhell_agents.models.past import Past


class Rows:
    """Tensors with a run of rows for each decision, such as a row for each card in the hand.

    Hands hold 1 to 26 cards, so padding them would waste most of the arithmetic.
    """

    def __init__(self, lengths: Tensor, **columns: Tensor) -> None:
        self.lengths, self.columns = lengths, columns

    def __getitem__(self, name: str) -> Tensor:
        return self.columns[name]

    @functools.cached_property
    def starts(self) -> Tensor:
        return self.lengths.cumsum(0) - self.lengths

    @functools.cached_property
    def owners(self) -> Tensor:
        """The decision that each row belongs to."""
        return torch.repeat_interleave(self.lengths)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        columns = {name: torch.cat([part[name] for part in parts]) for name in parts[0].columns}
        return cls(torch.cat([part.lengths for part in parts]), **columns)

    def take(self, decisions: Tensor) -> Self:
        taken = type(self)(self.lengths.index_select(0, decisions))
        shifts = self.starts.index_select(0, decisions) - taken.starts
        rows = shifts.index_select(0, taken.owners).add_(_count(taken.owners))
        taken.columns = {name: each.index_select(0, rows) for name, each in self.columns.items()}
        return taken

    def sum(self, values: Tensor) -> Tensor:
        """(rows, width) -> (decisions, width)"""
        if not values.requires_grad:
            return functional.embedding_bag(_count(values), values, self.starts, mode="sum")
        total: Tensor = _Sum.apply(values, self)  # type: ignore[no-untyped-call]
        return total

    def spread(self, values: Tensor) -> Tensor:
        """(decisions, width) -> (rows, width)"""
        if not values.requires_grad:
            return values.index_select(0, self.owners)
        spread: Tensor = _Spread.apply(values, self)  # type: ignore[no-untyped-call]
        return spread

    def by_action(self, scores: Tensor, masks: Tensor, filler: float) -> Tensor:
        """(rows,) -> (decisions, actions), by the column `action`, where `masks` is true."""
        slots = torch.add(self["action"], self.owners, alpha=masks.shape[1])
        scores = torch.where(masks.take(slots), scores, filler)
        return scores.new_full((masks.numel(),), filler).scatter_(0, slots, scores).view_as(masks)


@dataclass(frozen=True)
class Inputs:
    masks: Tensor  # (decisions, actions), true for the legal ones
    dense: dict[str, Tensor]  # each with one row for each decision
    ragged: dict[str, Rows]
    tally: Tensor | float = 0.0  # sums over the whole batch, for `Model.fit`
    examples: "Inputs | None" = None  # from the whole batch, for `Model.side_losses`
    past: Past | None = None  # for a model with memory

    def __len__(self) -> int:
        return len(self.masks)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        examples = [part.examples for part in parts if part.examples is not None]
        pasts = [part.past for part in parts if part.past is not None]
        return cls(
            torch.cat([part.masks for part in parts]),
            {name: torch.cat([part.dense[name] for part in parts]) for name in parts[0].dense},
            {name: Rows.join([part.ragged[name] for part in parts]) for name in parts[0].ragged},
            sum(part.tally for part in parts),
            Inputs.join(examples) if examples else None,
            Past.join(pasts) if pasts else None,
        )

    def take(self, decisions: Tensor) -> Self:
        return type(self)(
            self.masks.index_select(0, decisions),
            {name: values.index_select(0, decisions) for name, values in self.dense.items()},
            {name: rows.take(decisions) for name, rows in self.ragged.items()},
            past=self.past and self.past.take(decisions),
        )


def _count(rows: Tensor) -> Tensor:
    return torch.arange(len(rows), device=rows.device)


# Summing and spreading are each other's gradient. Saying so avoids PyTorch's general scatter,
# which is slow on a CPU and not repeatable on a GPU.
class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, rows: Rows) -> Tensor:
        ctx.rows = rows
        return rows.sum(values.detach())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return ctx.rows.spread(gradients[0].contiguous()), None


class _Spread(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, rows: Rows) -> Tensor:
        ctx.rows = rows
        return rows.spread(values.detach())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return ctx.rows.sum(gradients[0].contiguous()), None
