"""One gradient step, averaged over all ranks: Muon for weight matrices and Adam for the rest."""

import math

import torch
from torch import Tensor, nn

from ohhell_agents.training.config import Settings
from ohhell_agents.training.distributed import World
from ohhell_env import OhHellError

_ADAM_SHARE = 0.3  # of the learning rate
_MOMENTUM = 0.9
_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5


class Optimizer:
    def __init__(self, module: nn.Module, settings: Settings, world: World) -> None:
        self._settings, self._world = settings, world
        self._parameters = dict(module.named_parameters())
        self._momenta = {
            parameter: torch.zeros_like(parameter)
            for parameter in module.parameters()
            if settings.optimizer == "muon" and parameter.ndim == 2 and len(parameter) > 1
        }
        others = [each for each in module.parameters() if each not in self._momenta]
        self._adam = torch.optim.Adam([{"params": others}], betas=(0.9, 0.99), fused=True)

    def step(self, loss: Tensor, progress: float, only: nn.Module | None = None) -> None:
        """The learning rate falls in a straight line as `progress` goes from 0 to 1."""
        for parameter in self._parameters.values():
            parameter.grad = None
        loss.backward(inputs=None if only is None else list(only.parameters()))
        self._average_and_clip(loss)
        rate = self._settings.learning_rate * (1 - progress)
        self._adam.param_groups[0]["lr"] = rate * _ADAM_SHARE
        self._adam.step()
        with torch.no_grad():
            for weights, momentum in self._momenta.items():
                if weights.grad is not None:
                    muon_step(weights, weights.grad, momentum, rate, self._settings.weight_decay)

    def _average_and_clip(self, loss: Tensor) -> None:
        learning = [each for each in self._parameters.values() if each.grad is not None]
        gradients = [each.grad.reshape(-1) for each in learning if each.grad is not None]
        flat = self._world.all_reduce(torch.cat([*gradients, loss.detach().reshape(1)]))
        norm = float(flat[:-1].norm() + 0 * flat[-1])  # NaN too if the loss is not finite
        if not math.isfinite(norm):
            raise OhHellError("the loss is no longer finite; a lower learning rate may cure that")
        clipped = flat[:-1].div_(max(norm, self._world.size)).split([len(g) for g in gradients])
        for parameter, gradient in zip(learning, clipped, strict=True):
            parameter.grad = gradient.view_as(parameter).to(parameter.dtype)

    def tensors(self) -> dict[str, Tensor]:
        """Its state, named after the parameters."""
        return {
            f"{name}:{key}": value
            for name, parameter in self._parameters.items()
            for key, value in (
                {"momentum_buffer": self._momenta[parameter]}
                if parameter in self._momenta
                else self._adam.state.get(parameter, {})
            ).items()
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        for label, value in tensors.items():
            name, _, key = label.partition(":")
            parameter = self._parameters[name]
            if key != "step" and value.shape != parameter.shape:
                raise ValueError(f"{label} has the wrong shape")
            if key == "momentum_buffer":
                self._momenta[parameter].copy_(value)
            else:
                dtype = value.dtype if key == "step" else parameter.dtype
                self._adam.state[parameter][key] = value.to(parameter.device, dtype, copy=True)


def muon_step(
    weights: Tensor, gradient: Tensor, momentum: Tensor, rate: float, decay: float
) -> None:
    """Muon (Jordan et al., 2024) gives every direction of a matrix about the same step size.

    `torch.optim.Muon` works in bfloat16, which is ten times slower on most CPUs.
    """
    update = gradient.lerp(momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
    tall = len(update) > update.shape[1]
    update = update.T if tall else update
    update = update / update.norm().clamp(min=1e-7)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(_ITERATIONS):
        gram = update @ update.T
        update = torch.addmm(update, torch.addmm(gram, gram, gram, beta=b, alpha=c), update, beta=a)
    size = 0.2 * math.sqrt(max(weights.shape))  # as large as a step of AdamW
    weights.mul_(1 - rate * decay).sub_(update.T if tall else update, alpha=rate * size)
