"""One gradient step, averaged over all ranks: Muon for weight matrices and Adam for the rest."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from ohhell_agents.training.ranks import World
from ohhell_env import OhHellError

_ADAM_SHARE = 0.3  # of the learning rate
_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.99, "eps": 1e-8, "weight_decay": 0}
_ADAM |= {"amsgrad": False, "maximize": False}
_MOMENTS, _MOMENTUM = ("exp_avg", "exp_avg_sq"), 0.9
_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5


class Pace(NamedTuple):
    learning_rate: float
    weight_decay: float
    optimizer: str = "muon"


class Optimizer:
    def __init__(self, module: nn.Module, pace: Pace, world: World) -> None:
        self.pace, self.world = pace, world
        self._named = dict(module.named_parameters())
        self._parameters = list(self._named.values())
        # Fused Adam walks through memory, so a parameter, its gradient and its moments must all be
        # laid out alike, with no gaps.
        for each in self._parameters:
            if torch.empty_like(each).stride() != each.stride():
                each.data = _laid_out_like(each, each.data)
        self._momenta = {
            parameter: torch.zeros_like(parameter)
            for parameter in self._parameters
            if pace.optimizer == "muon" and parameter.ndim == 2 and len(parameter) > 1
        }
        self._adam: dict[Tensor, dict[str, Tensor]] = defaultdict(dict)

    def step(self, loss: Tensor, progress: float, only: nn.Module | None = None) -> None:
        """The learning rate falls in a straight line as `progress` goes from 0 to 1."""
        self._clear()
        if only is None:
            loss.backward()
        elif learning := [each for each in only.parameters() if each.requires_grad]:
            loss.backward(inputs=learning)
        for parameter in self._parameters:
            if parameter.grad is not None and parameter.grad.is_sparse:
                parameter.grad = parameter.grad.to_dense()
        value = loss.item()
        if self.world.size > 1:
            value, _ = self._average(value)
        self._descend(value, progress)

    def keep_up(self, progress: float) -> None:
        """Takes the steps that other ranks still have to take, until none has any left."""
        while self.world.size > 1:
            self._clear()
            value, ranks = self._average(None)
            if not ranks:
                break
            self._descend(value, progress)

    @torch.no_grad()
    def average_weights(self) -> None:
        """Ranks drift apart if their CPUs round differently, or if they move weights themselves."""
        if self.world.size > 1:
            # In float64, the mean of equal weights is exact.
            flat = torch.cat([each.reshape(-1).cpu().double() for each in self._parameters])
            means = self.world.all_reduce(flat).div_(self.world.size)
            for each, mean in zip(self._parameters, means.split(self._sizes), strict=True):
                each.copy_(mean.view(each.shape))

    @property
    def _sizes(self) -> list[int]:
        return [each.numel() for each in self._parameters]

    def _clear(self) -> None:
        for parameter in self._parameters:
            parameter.grad = None

    def _average(self, loss: float | None) -> tuple[float, int]:
        """Each gradient's mean over the ranks that have a loss. Returns their losses and count.

        Every parameter has its place in the sum, since ranks may use different parts of a model.
        """
        gradients = [each.grad for each in self._parameters]
        parts = [
            each.new_zeros(each.numel()) if gradient is None else gradient.reshape(-1)
            for each, gradient in zip(self._parameters, gradients, strict=True)
        ]
        news = [loss or 0.0, loss is not None, *(each is not None for each in gradients)]
        flat = torch.cat([*parts, torch.tensor(news, device=self.world.device)])
        flat = self.world.all_reduce(flat)
        total, ranks, *users = flat[-len(news) :].tolist()
        means = flat[: -len(news)].div_(max(ranks, 1)).split(self._sizes)
        for each, mean, used in zip(self._parameters, means, users, strict=True):
            if used:
                fits = each.is_contiguous() and each.dtype == mean.dtype
                each.grad = mean.view(each.shape) if fits else _laid_out_like(each, mean)
        return total, int(ranks)

    @torch.no_grad()
    def _descend(self, loss: float, progress: float) -> None:
        norm = nn.utils.clip_grad_norm_(self._parameters, 1.0)
        if not math.isfinite(loss + float(norm)):
            raise OhHellError("the loss is no longer finite; a lower learning rate may cure that")
        rate = self.pace.learning_rate * (1 - progress)
        self._step_adam(rate * _ADAM_SHARE)
        # Muon (Jordan et al., 2024) gives every direction of a matrix about the same step size.
        updates = {
            weights: weights.grad.lerp(momentum.lerp_(weights.grad, 1 - _MOMENTUM), _MOMENTUM)
            for weights, momentum in self._momenta.items()
            if weights.grad is not None
        }
        for weights, update in zip(updates, self._orthogonal([*updates.values()]), strict=True):
            size = 0.2 * math.sqrt(max(weights.shape))  # as large as a step of AdamW
            weights.mul_(1 - rate * self.pace.weight_decay).sub_(update, alpha=rate * size)

    def _step_adam(self, rate: float) -> None:
        """By torch's function, since making its class `Adam` takes over a second of imports."""
        weights = [w for w in self._parameters if w.grad is not None and w not in self._momenta]
        for each in (each for each in weights if not self._adam[each]):
            zeros = {key: torch.zeros_like(each) for key in _MOMENTS}
            self._adam[each] = zeros | {"step": torch.zeros((), device=each.device)}
        mean, square, steps = ([self._adam[w][k] for w in weights] for k in (*_MOMENTS, "step"))
        gradients: Any = [each.grad for each in weights]
        adam([*weights], gradients, mean, square, [], steps, fused=True, lr=rate, **_ADAM)

    def _orthogonal(self, matrices: list[Tensor]) -> list[Tensor]:
        """This is most of a step's fixed cost, so each rank does some of the matrices for all."""
        world = self.world
        if world.size == 1 or not matrices:
            return [_newton_schulz(each) for each in matrices]
        loads, parts = [0] * world.size, []
        for each in matrices:
            rank = loads.index(min(loads))
            loads[rank] += each.numel() * min(each.shape)
            part = _newton_schulz(each) if rank == world.rank else torch.zeros_like(each)
            parts.append(part.reshape(-1))
        done = world.all_reduce(torch.cat(parts)).split([len(part) for part in parts])
        return [part.view(each.shape) for part, each in zip(done, matrices, strict=True)]

    def tensors(self) -> dict[str, Tensor]:
        """Its state, named after the parameters."""
        return {
            f"{name}:{key}": value
            for name, parameter in self._named.items()
            for key, value in (
                {"momentum_buffer": self._momenta[parameter]}
                if parameter in self._momenta
                else self._adam[parameter]
            ).items()
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        for label, value in tensors.items():
            name, _, key = label.partition(":")
            parameter = self._named[name]
            if key == "step":
                self._adam[parameter][key] = value.to(parameter.device, copy=True)
            elif value.shape != parameter.shape:
                raise ValueError(f"{label} has the wrong shape")
            elif key == "momentum_buffer":
                self._momenta[parameter].copy_(value)
            else:
                self._adam[parameter][key] = _laid_out_like(parameter, value)


def _laid_out_like(parameter: Tensor, values: Tensor) -> Tensor:
    return torch.empty_like(parameter).copy_(values.reshape(parameter.shape))


def _newton_schulz(matrix: Tensor) -> Tensor:
    """`torch.optim.Muon` does this in bfloat16, which is ten times slower on most CPUs."""
    tall = len(matrix) > matrix.shape[1]
    wide = matrix.T if tall else matrix
    wide = wide / wide.norm().clamp(min=1e-7)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(_ITERATIONS):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=b, alpha=c), wide, beta=a)
    return wide.T if tall else wide
