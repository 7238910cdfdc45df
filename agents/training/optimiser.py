"""One gradient step, averaged over the team: Muon for weight matrices and Adam for the rest.

Muon gives every direction of a matrix the same step size, which learns this game much
faster than Adam alone.
"""

import math

import torch
from torch import Tensor, nn

from ohhell_agents.training.settings import Settings
from ohhell_agents.training.team import Team
from ohhell_env import OhHellError

_ADAM_SHARE = 0.3  # of the learning rate


class Optimiser:
    def __init__(self, module: nn.Module, settings: Settings, team: Team) -> None:
        self._team, self._rate = team, settings.learning_rate or 0.0
        self._parameters = dict(module.named_parameters())
        matrices = [p for p in module.parameters() if p.ndim == 2 and len(p) > 1]
        others = [p for p in module.parameters() if p.ndim != 2 or len(p) == 1]
        self._muon: torch.optim.Optimizer = torch.optim.Muon(
            matrices,
            weight_decay=settings.weight_decay,
            momentum=0.9,
            adjust_lr_fn="match_rms_adamw",
        )
        self._adam = torch.optim.Adam(others, betas=(0.9, 0.99))

    def step(self, loss: Tensor, progress: float) -> None:
        """The learning rate falls in a straight line as `progress` goes from 0 to 1."""
        self._muon.zero_grad()
        self._adam.zero_grad()
        loss.backward()
        gradients = [p.grad for p in self._parameters.values() if p.grad is not None]
        flat = torch.cat([*(gradient.view(-1) for gradient in gradients), loss.detach()[None]])
        flat = self._team.sum(flat) / self._team.size
        norm = float(flat[:-1].norm())
        if not math.isfinite(norm + float(flat[-1])):
            raise OhHellError("the loss is no longer finite; a lower learning rate may cure that")
        clipped = flat[:-1] / max(norm, 1.0)
        shares = clipped.split([gradient.numel() for gradient in gradients])
        for gradient, share in zip(gradients, shares, strict=True):
            gradient.view(-1).copy_(share)
        for optimiser, scale in ((self._muon, 1.0), (self._adam, _ADAM_SHARE)):
            optimiser.param_groups[0]["lr"] = self._rate * scale * (1 - progress)
            optimiser.step()

    def tensors(self) -> dict[str, Tensor]:
        """Its state, named after the parameters."""
        return {
            f"{name}:{key}": value
            for name, parameter in self._parameters.items()
            for optimiser in (self._muon, self._adam)
            for key, value in optimiser.state.get(parameter, {}).items()
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        for label, value in tensors.items():
            name, _, key = label.partition(":")
            parameter = self._parameters[name]
            if key != "step" and value.shape != parameter.shape:
                raise ValueError(f"{label} has the wrong shape")
            optimiser = self._muon if key == "momentum_buffer" else self._adam
            optimiser.state[parameter][key] = value if key == "step" else value.to(parameter.device)
