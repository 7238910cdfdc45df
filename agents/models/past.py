"""The rounds that came before some decisions, from which a model works out its memories."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import torch
from torch import Tensor

Remember: TypeAlias = Callable[[Tensor, Tensor], Tensor]


@dataclass
class Past:
    """It holds views and not memories, so that gradients reach `remember`, and none goes stale."""

    views: Tensor  # (episodes, rounds, observation size): a seat's last view of each round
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
        memories, behind = latest.index_select(0, self.episodes), done[done < needed]
        for index in range(int(behind.min()), int(needed.max())) if len(behind) else ():
            if len(rows := ((done <= index) & (index < needed)).nonzero()[:, 0]):
                new = remember(latest.index_select(0, rows), self.views[rows, index])
                latest, is_now = latest.index_copy(0, rows, new), self.rounds[:, None] == index + 1
                memories = torch.where(is_now, latest.index_select(0, self.episodes), memories)
        reached[remember] = latest, needed
        return memories
