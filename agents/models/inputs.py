"""A batch of decisions as a model has encoded them. Only that model looks inside."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

Remember: TypeAlias = Callable[[Tensor, Tensor], Tensor]


@dataclass
class Past:
    """It holds views and not memories, so that gradients reach `remember`, and none goes stale."""

    views: Tensor  # (episodes, rounds, observation size): a seat's final one of each round
    episodes: Tensor  # (decisions,)
    rounds: Tensor  # (decisions,): how many were finished
    # While a rollout is played the weights stand still, so each model goes on where it left off.
    reached: dict[Remember, tuple[Tensor, Tensor]] | None = None

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        views, episodes = parts[0].views, [part.episodes for part in parts]
        if any(part.views is not views for part in parts):
            views, first = torch.cat([part.views for part in parts]), 0
            for index, part in enumerate(parts):
                episodes[index], first = part.episodes + first, first + len(part.views)
        return cls(views, torch.cat(episodes), torch.cat([part.rounds for part in parts]))

    def take(self, decisions: Tensor) -> Self:
        kept, episodes = torch.unique(self.episodes[decisions], return_inverse=True)
        return type(self)(self.views[kept], episodes, self.rounds[decisions])

    def shuffled(self) -> Tensor:
        """An order that keeps each episode's decisions together, since they share the work."""
        places = torch.randperm(len(self.views), device=self.views.device)
        return places[self.episodes].argsort(stable=True)

    def memories(self, remember: Remember, size: int) -> Tensor:
        """(decisions, size)"""
        reached = {} if self.reached is None or torch.is_grad_enabled() else self.reached
        none = self.rounds.new_zeros(len(self.views))
        latest, done = reached.get(remember, (self.views.new_zeros(len(none), size), none))
        needed = done.scatter_reduce(0, self.episodes, self.rounds, "amax")
        memories, behind = self._by_decision(latest), done[done < needed]
        for index in range(int(behind.min()), int(needed.max())) if len(behind) else ():
            if len(rows := ((done <= index) & (index < needed)).nonzero()[:, 0]):
                new = remember(latest.index_select(0, rows), self.views[rows, index])
                latest, is_now = latest.index_copy(0, rows, new), self.rounds[:, None] == index + 1
                memories = torch.where(is_now, self._by_decision(latest), memories)
        reached[remember] = latest, needed
        return memories

    def _by_decision(self, rows: Tensor) -> Tensor:
        """Each way's gradient adds up repeated rows in a fixed order only on that device."""
        return rows.index_select(0, self.episodes) if rows.is_cpu else rows[self.episodes]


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
        if values.requires_grad:
            return _transposed(values, self.sum, self.spread)
        if values.is_cpu or values.is_cuda:  # MPS has no kernel for this
            return functional.embedding_bag(_count(values), values, self.starts, mode="sum")
        sums = values.new_zeros(len(self.lengths), values.shape[1])
        return sums.index_add_(0, self.owners, values)

    def spread(self, values: Tensor) -> Tensor:
        """(decisions, width) -> (rows, width)"""
        if values.requires_grad:
            return _transposed(values, self.spread, self.sum)
        return values.index_select(0, self.owners)

    def by_action(self, scores: Tensor, masks: Tensor, filler: float) -> Tensor:
        """(rows,) -> (decisions, actions), by the column `action`, where `masks` is true."""
        slots = torch.add(self["action"], self.owners, alpha=masks.shape[1])
        scores = torch.where(masks.flatten().index_select(0, slots), scores, filler)
        return scores.new_full((masks.numel(),), filler).scatter_(0, slots, scores).view_as(masks)


@dataclass(frozen=True)
class Inputs:
    masks: Tensor  # (decisions, actions), true for the legal ones
    dense: dict[str, Tensor]  # each with one row for each decision
    ragged: dict[str, Rows]
    tally: Tensor | float = 0.0  # sums over the whole batch, for `Model.fit`
    examples: "Inputs | None" = None  # from the whole batch, for `Model.auxiliary_losses`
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
class _Transposed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, function: Any, gradient: Any) -> Any:
        ctx.gradient = gradient
        return function(values.detach())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return ctx.gradient(gradients[0].contiguous()), None, None


_transposed: Callable[..., Tensor] = _Transposed.apply
