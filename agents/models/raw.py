"""Any torch module from observations to logits, as a model: `mlp`, or a user's own."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ohhell_agents.models.agent import Policy
from ohhell_agents.models.base import ILLEGAL_LOGIT, Model, Output
from ohhell_agents.models.critic import Critic, describe_open_hands
from ohhell_agents.models.files import PolicyFile
from ohhell_agents.models.inputs import Inputs
from ohhell_agents.models.probe import drawing_from, last_views, probe_logits
from ohhell_agents.models.state import as_arrays, as_state, shapes_for
from ohhell_agents.runtime.imports import users_code
from ohhell_env import OhHellError, Rules, VectorEnv
from ohhell_env.engine.state import Floats, Games, Integers
from ohhell_env.errors import in_range, quoted

_MAX_MEMORY = 2**16


class RawModel(Model):
    """The module returns logits, or logits and values. Without values, it gets our critic."""

    def __init__(
        self, name: str, make: Callable[[Rules], object], rules: Rules, needs_values: bool
    ) -> None:
        with users_code(f"{name}(rules)"):
            network = make(rules)
        if not isinstance(network, nn.Module) or next(network.parameters(), None) is None:
            raise OhHellError(f"the model {name} must be a torch.nn.Module with parameters")
        super().__init__(network, None)
        self.name, self._make, self._rules = name, make, rules
        if hasattr(network, "remember"):
            if not hasattr(network, "memory_size"):
                raise OhHellError(f"the model {name} has remember, so it needs a memory_size too")
            self.memory_size = in_range(f"{name}.memory_size", network.memory_size, 1, _MAX_MEMORY)
        # A trial finds mistakes at once, sizes any lazy layer, and shows whether there are values.
        step = VectorEnv(3, rules, seed=0).reset()
        self.eval()
        with torch.no_grad():
            seen, masks = self.tensor(step.observation), self.tensor(step.action_mask != 0)
            memories = [seen.new_zeros(3, self.memory_size)] if self.memory_size else []
            _, values = self._run(seen, masks, *memories)
            for each in memories:
                self.remember(each, self.tensor(last_views(rules)[0, :3]))
        with users_code(f"the state of {name}"):
            as_arrays(network.state_dict())  # better refused now than at the first save
        if needs_values and values is None:
            self.critic = Critic(step.observation.shape[1] + self.memory_size)

    def encode(self, rules: Rules, observations: Floats, masks: Integers, games: Games) -> Inputs:
        dense = {"observations": self.tensor(observations)}
        if self.critic is not None:
            dense["open_hands"] = self.tensor(describe_open_hands(rules, games))
        return Inputs(self.tensor(masks != 0), dense, {})

    def forward(self, inputs: Inputs) -> Output:
        seen = inputs.dense["observations"]
        memories = [self.memories(inputs)] if self.memory_size else []
        logits, values = self._run(seen, inputs.masks, *memories)
        if self.critic is not None:
            known = torch.cat([seen, *memories], 1) if memories else seen
            values = self.critic(known, inputs.dense["open_hands"])
        masked = torch.where(inputs.masks, logits, ILLEGAL_LOGIT)
        return Output(masked, logits.new_empty(0) if values is None else values)

    def policy(self, rules: Rules) -> Policy:
        return self.with_memory(self._logits)

    def remember(self, memories: Tensor, views: Tensor) -> Tensor:
        network: Any = self.network
        with users_code(f"{self.name}.remember"):
            new = network.remember(memories.clone(), views.clone())
        return self._checked("memories", new, torch.ones_like(memories, dtype=torch.bool))

    def load(self, file: PolicyFile) -> None:
        """Takes the weights in a policy file, if they were trained in a module like this one."""
        label, header = file.label, file.header
        state = as_state(file.weights(shapes_for(self.network.state_dict())))
        with users_code(f"loading {label} into {self.name}"):
            self.network.load_state_dict(state)
        # Buffers may hold infinities on purpose, as a mask does, so the logits speak for them.
        for name, values in self.network.named_parameters():
            if not values.isfinite().all():
                raise OhHellError(f"{label} is damaged: {name} is not finite")
        if header.probe and header.rules not in (None, self._rules):
            with drawing_from(header.seed):
                RawModel(self.name, self._make, header.rules, False).load(file)
            return
        try:
            logits = probe_logits(self, self._rules)
        except OhHellError as error:
            raise OhHellError(f"with the weights in {label}, {error}") from error
        if header.probe is None:
            _require_same_name(self.name, header.model, label)
        elif not header.probe.fits(logits):
            raise OhHellError(
                f"{label} was trained as {quoted(header.model)}, and with its weights {self.name} "
                "gives other logits than that did. Give the class as it was in training. All that "
                "it learns or draws at random must be in its state_dict"
            )

    @torch.no_grad()
    def _logits(self, observations: Floats, masks: Integers, *memories: Floats) -> Floats:
        logits, _ = self._run(*map(self.tensor, (observations, masks != 0, *memories)))
        return np.where(masks != 0, logits.numpy(force=True), np.float32(-np.inf))

    def _run(self, seen: Tensor, masks: Tensor, *memories: Tensor) -> tuple[Tensor, Tensor | None]:
        with users_code(f"the model {self.name}"):
            # It may write to what it is given.
            result = self.network(*(each.clone() for each in (seen, *memories)))
        logits, values = (
            result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        )
        if isinstance(values, Tensor) and values.shape[1:] == (1,):
            values = values[:, 0]
        return (
            self._checked("logits", logits, masks),
            None if values is None else self._checked("values", values, masks.any(1)),
        )

    def _checked(self, kind: str, output: object, matters: Tensor) -> Tensor:
        if not isinstance(output, Tensor) or not output.is_floating_point():
            found = output.dtype if isinstance(output, Tensor) else quoted(type(output).__name__)
            raise OhHellError(
                f"the model {self.name} must return its {kind} as a tensor of floats, not {found}"
            )
        if output.shape != matters.shape:
            raise OhHellError(
                f"the model {self.name} returned {kind} of shape {tuple(output.shape)} for "
                f"{len(matters)} observations, where {tuple(matters.shape)} was needed"
            )
        if (matters & ~output.isfinite()).any():
            raise OhHellError(f"the model {self.name} returned {kind} that are not finite")
        return output.float()


def _require_same_name(given: str, stored: str, label: str) -> None:
    """For a file without a probe. The module may differ, since a script's is `__main__`."""
    if given.rpartition(":")[2] != (name := stored.rpartition(":")[2]):
        raise OhHellError(
            f"{label} was trained as {quoted(stored)}, and is too old to show whether {given} "
            f"computes the same. If that class was only renamed, bind it to {quoted(name)} as "
            f"well, and give {quoted(given.partition(':')[0] + ':' + name)} as the model"
        )
