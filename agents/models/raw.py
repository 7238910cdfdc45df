"""Any torch module from observations to logits, as a model: `mlp`, or a user's own.

A *probe* is a user's module's logits for some fixed decisions. It tells whether a class is the one
in a file. The class's name cannot, since it may be renamed, or edited under the same name.
"""

import contextlib
import copy
import dataclasses
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from ohhell_agents.models.agent import Policy
from ohhell_agents.models.base import ILLEGAL_LOGIT, Critic, Model, Output
from ohhell_agents.models.files import Header, PolicyFile, Probe, Shape
from ohhell_agents.models.inputs import Inputs
from ohhell_agents.models.open_hands import describe_open_hands
from ohhell_agents.models.state import as_arrays
from ohhell_agents.runtime.imports import users_code
from ohhell_env import Game, OhHellError, Rules, VectorEnv, actions_of, layout_of
from ohhell_env.engine import Floats, Games, Integers
from ohhell_env.errors import in_range, quoted

_MAX_MEMORY = 2**16
# Shares of the values' size. The second is for 16-bit floats, and a GPU's rounding of float32.
_TOLERANCE, _COARSE_TOLERANCE = 5e-4, 3e-2
_NOISE_MARGIN = 4

# Torch's functions that take a generator, and the methods behind those that do not.
_DRAWS = {
    *("rand", "randn", "randint", "randperm", "normal", "bernoulli", "multinomial", "poisson"),
    *("uniform_", "normal_", "bernoulli_", "random_", "exponential_", "log_normal_"),
}
_DRAWS_LIKE = {"rand_like": "uniform_", "randn_like": "normal_"}


def mlp(rules: Rules, shape: Shape) -> nn.Module:
    """The network of `mlp-v1`, the plain baseline."""
    layers: list[nn.Module] = [nn.Linear(layout_of(rules).size, shape.width), nn.ReLU()]
    for _ in range(shape.depth - 1):
        layers += [nn.Linear(shape.width, shape.width), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(shape.width, len(actions_of(rules))))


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
                self.remember(each, self.tensor(_final_observations(rules)[0, :3]))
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

    def require_independent_rows(self) -> None:
        """Refuses a module whose output for one row depends on the rest of the batch."""
        seen, masks = (each[::4] for each in probe_decisions(self._rules))
        batch = list(map(self.tensor, (seen, masks != 0, _final_observations(self._rules)[0])))

        def outputs(rows: list[int], seed: int) -> Floats:
            with drawing_from(seed):
                seen, masks, finals = (each[rows] for each in batch)
                size = self.memory_size
                kept = [self.remember(seen.new_zeros(len(rows), size), finals)] if size else []
                logits, values = self._run(seen, masks, *kept)
            others = [] if values is None else [values[:, None]]
            return torch.cat([logits.where(masks, 0), *others, *kept], 1).numpy(force=True)

        with self._on_trial():
            for parameter in self.network.parameters():
                if parameter.is_floating_point() and not parameter.any():
                    parameter.uniform_(0, 0.1)  # a layer that starts at zero would hide the fault
            # The batches are of one size, since another size may round differently.
            every = list(range(len(seen)))
            first, again = outputs(every, 0), outputs(every, 1)
            logits = first[:, : masks.shape[1]][masks != 0]
            slack = self._precision(logits) * (abs(first) + np.median(abs(logits)))
            slack += _NOISE_MARGIN * abs(first - again).max()
            for rows in (2 * every[::-2], 2 * every[-2::-2]):
                if (abs(outputs(rows, 0) - first[rows]) > slack[rows]).any():
                    raise OhHellError(
                        f"the model {self.name} mixes the rows of its batch, which come from "
                        "unrelated tables, so its move would depend on what it is asked beside. "
                        "nn.LSTM, nn.GRU and attention read a 2-D input as one sequence: give "
                        "them a batch dimension, and use `remember` to recall earlier rounds"
                    )

    def save(self, path: Path, header: Header) -> None:
        if ":" in header.model and header.rules is not None:
            logits, noise = self._probe()
            tolerance = self._precision(logits) * abs(np.arcsinh(logits)).max() + noise
            header = dataclasses.replace(header, probe=Probe((*logits.tolist(),), float(tolerance)))
        super().save(path, header)

    def load(self, file: PolicyFile) -> None:
        """Refuses weights that were trained in a module that computes something else."""
        label, header = file.label, file.header
        with users_code(f"loading {label} into {self.name}"):
            super().load(file)
        # Buffers may hold infinities on purpose, as a mask does, so the logits speak for them.
        for name, values in self.network.named_parameters():
            if not values.isfinite().all():
                raise OhHellError(f"{label} is damaged: {name} is not finite")
        if header.probe and header.rules not in (None, self._rules):
            with drawing_from(header.seed):
                RawModel(self.name, self._make, header.rules, False).load(file)
            return
        try:
            logits, noise = self._probe()
        except OhHellError as error:
            raise OhHellError(f"with the weights in {label}, {error}") from error
        if header.probe is None:
            _require_same_name(self.name, header.model, label)
        elif not header.probe.fits(logits, noise):
            raise OhHellError(
                f"{label} was trained as {quoted(header.model)}, and with its weights {self.name} "
                "gives other logits than that did. Give the class as it was in training. All that "
                "it learns or draws at random must be in its state_dict"
            )

    def _probe(self) -> tuple[Floats, float]:
        """The legal moves' logits and any memories, and a margin for a module's own noise."""
        (seen, masks), size, results = probe_decisions(self._rules), self.memory_size, []
        for _ in range(2):
            with self._on_trial():
                kept = [np.zeros((16, size), np.float32)]
                for finals in _final_observations(self._rules) if size else ():
                    kept.append(self._remember_arrays(kept[-1], finals))
                memories = np.concatenate(kept)
                logits = self._logits(seen, masks, *([memories] if size else []))
            # Early in training the logits may hardly depend on the memories.
            results.append(np.concatenate([logits[masks != 0], memories[15::16, :1024].ravel()]))
        return results[0], _NOISE_MARGIN * np.ptp(np.arcsinh(results), axis=0).max()

    @contextlib.contextmanager
    def _on_trial(self) -> Iterator[None]:
        """Puts the module's state back afterwards, since running statistics learn from any call."""
        state = copy.deepcopy(self.network.state_dict())
        try:
            with torch.no_grad(), drawing_from(0):
                yield
        finally:
            self.network.load_state_dict(state)

    def _precision(self, outputs: Floats) -> float:
        in_16_bits = not (outputs.view(np.uint32) % 2**13).any()
        return _COARSE_TOLERANCE if in_16_bits or self.device.type != "cpu" else _TOLERANCE

    @torch.no_grad()
    def _logits(self, observations: Floats, masks: Integers, *memories: Floats) -> Floats:
        logits, _ = self._run(*map(self.tensor, (observations, masks != 0, *memories)))
        return np.where(masks != 0, logits.numpy(force=True), np.float32(-np.inf))

    def _run(self, seen: Tensor, masks: Tensor, *memories: Tensor) -> tuple[Tensor, Tensor | None]:
        with users_code(f"the model {self.name}"):
            # It may write to what it is given.
            result = self.network(*(each.clone() for each in (seen, *memories)))
        is_pair = isinstance(result, tuple) and len(result) == 2
        logits, values = result if is_pair else (result, None)
        if isinstance(values, Tensor) and values.shape[1:] == (1,):
            values = values[:, 0]
        logits = self._checked("logits", logits, masks)
        return logits, None if values is None else self._checked("values", values, masks.any(1))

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


@functools.lru_cache(maxsize=8)
def _final_observations(rules: Rules) -> Floats:
    """(3, 16, size): those of three rounds in turn, for 16 seats. They too never change."""
    views = []
    for seed in range(16):
        game = Game(rules, seed)
        while game.rounds_finished < 3 and not game.over:
            game.step((legal := game.legal_actions())[seed % len(legal)])
        views.append([game.last_views(index % game.rounds_finished)[0] for index in range(3)])
    return np.array(views).swapaxes(0, 1).copy()


@functools.lru_cache(maxsize=8)
def probe_decisions(rules: Rules) -> tuple[Floats, Integers]:
    """64 from all through a game. Stored probes depend on them, so they never change."""
    tables, seen = VectorEnv(4, rules, seed=0, skip_forced=True), []
    step = tables.reset(first_round=np.arange(4) * len(rules.hand_sizes) // 4)
    for move in range(16 * 7):
        if move % 7 == 0:
            seen.append((step.observation, step.action_mask))
        counts = step.action_mask.cumsum(1)
        step = tables.step((counts > move % counts[:, -1:]).argmax(1))
    observations, masks = map(np.concatenate, zip(*seen, strict=True))
    return observations, masks


class drawing_from(TorchFunctionMode):
    """Within it, this thread's draws on the CPU are those that `torch.manual_seed(seed)` gives.

    They come from a generator of its own. Seeding the global one, even for a moment, would upset
    any other thread that is drawing from it.
    """

    def __init__(self, seed: int) -> None:
        self._generator = torch.Generator().manual_seed(seed % 2**64)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name, own = kwargs or {}, getattr(func, "__name__", ""), self._generator
        first = args[0] if args else kwargs.get("tensor")
        if not str(kwargs.get("device") or getattr(first, "device", "cpu")).startswith("cpu"):
            return func(*args, **kwargs)
        if name in _DRAWS_LIKE:
            return getattr(torch.empty_like(*args, **kwargs), _DRAWS_LIKE[name])(generator=own)
        if func is functional.dropout and kwargs["training"] and 0 < (kept := 1 - kwargs["p"]) < 1:
            return first * torch.empty_like(first).bernoulli_(kept, generator=own).div_(kept)
        if (name in _DRAWS or "generator" in kwargs) and kwargs.get("generator") is None:
            kwargs = kwargs | {"generator": own}
        return func(*args, **kwargs)
