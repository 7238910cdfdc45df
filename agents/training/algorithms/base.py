"""The base of every learning algorithm, ours and yours."""

from collections.abc import Iterator
from typing import Any, ClassVar, TypeAlias

import torch
from torch import Tensor, nn

from ohhell_agents.models.base import Model
from ohhell_agents.training.config import Settings
from ohhell_agents.training.optimizer import Optimizer
from ohhell_agents.training.rollout import Batch, Rollout, Turn
from ohhell_env import OhHellError
from ohhell_env.errors import one_of, quoted

Named: TypeAlias = dict[str, Tensor]


class Algorithm(nn.Module):
    """Chooses the moves of a rollout (`act`), and then learns from it (`learn` and `loss`).

    Modules that you set in `__init__` are trained by `update`. All attributes are checkpointed, and
    the global generators are seeded for each rollout, so a resumed run repeats an unbroken one.
    """

    defaults: ClassVar[dict[str, Any]] = {}  # its own options, besides those of its base classes
    needs_values: ClassVar[bool] = True  # if not, the model gets no critic

    optimizer: Optimizer
    progress: float  # the share of the budget that is spent

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__()
        self.model, self.settings = model, settings
        self.options = _options(type(self), settings.options)

    def act(self, turn: Turn) -> tuple[Tensor, Named]:
        """An action for each decision, and extras with a row for each, which `loss` gets back."""
        logits, values = self.model(turn.inputs)
        actions = sample(logits)
        extras = {"log_probs": at_actions(logits.log_softmax(1), actions)}
        return actions, extras | ({"values": values} if self.needs_values else {})

    def learn(self, rollout: Rollout) -> Named:
        """Learns from this rank's part of a batch, and returns figures to log."""
        figures = []
        for batch in self.minibatches(rollout):
            loss, logged = self.loss(batch)
            self.update(loss)
            figures.append({name: value.detach() for name, value in logged.items()})
        return means(figures)

    def loss(self, batch: Batch) -> tuple[Tensor, Named]:
        """The loss of one minibatch, and figures to log."""
        raise OhHellError(f"{type(self).__name__} must define loss(batch) or learn(rollout)")

    def minibatches(self, rollout: Batch) -> Iterator[Batch]:
        """`settings.epochs` passes over the rollout, each in `settings.minibatches` parts."""
        parts = self.settings.minibatches
        for _ in range(self.settings.epochs if len(rollout) else 0):
            # Repeating a tiny rollout keeps every part from being empty.
            if (past := rollout.inputs.past) and len(rollout) >= parts:
                order = past.shuffled()
            else:
                order = torch.randperm(max(len(rollout), parts), device=self.model.device)
            yield from map(rollout.take, (order % len(rollout)).tensor_split(parts))

    def update(self, loss: Tensor, only: nn.Module | None = None) -> None:
        """One gradient step, for every parameter or `only` for one module's."""
        self.optimizer.step(loss, self.progress, only)


def sample(logits: Tensor) -> Tensor:
    """An action for each row. It is several times faster than `torch.multinomial` on a CPU."""
    totals = logits.softmax(1).cumsum(1)
    draws = (1 - torch.rand(len(totals), 1, device=totals.device)) * totals[:, -1:]
    return torch.searchsorted(totals, draws)[:, 0]


def epsilon_greedy(logits: Tensor, masks: Tensor, epsilon: float) -> Tensor:
    """The best action or, with chance `epsilon`, any legal one."""
    explores = torch.rand(len(logits), device=logits.device) < epsilon
    return torch.where(explores, sample(masks.log()), logits.argmax(1))


def at_actions(table: Tensor, actions: Tensor) -> Tensor:
    """Each row's entry for its action."""
    return table.gather(1, actions[:, None])[:, 0]


def means(figures: list[Named]) -> Named:
    names = figures[0] if figures else ()
    return {name: torch.stack([each[name] for each in figures]).float().mean() for name in names}


def _options(algorithm: type[Algorithm], given: dict[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for base in reversed(algorithm.__mro__):
        options |= vars(base).get("defaults", {})
    if given and not options:
        raise OhHellError(f"{algorithm.__name__} has no options, but got {quoted(given)}")
    for name, value in given.items():
        default = options[one_of(f"option of {algorithm.__name__}", name, options)]
        kind = list if isinstance(default, tuple) else type(default)
        if not (default is None or type(value) is kind or (kind, type(value)) == (float, int)):
            raise OhHellError(f"{name} must be like its default, {default!r}, not {quoted(value)}")
        options[name] = value
    return options
