"""Saves a run so that it can be killed at any moment, and picks it up again.

The checkpoint is the one source of truth. It holds the modules and the optimizer, which all ranks
share, and a part for each rank with its `Attributes`. The policy and the metrics are copies of
parts of it, which are written again on resuming.
"""

import contextlib
import dataclasses
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from torch import nn

from ohhell_agents.models import files
from ohhell_agents.models.base import Model
from ohhell_agents.models.files import POLICY_NAME, Arrays, Header, PolicyFile
from ohhell_agents.models.state import as_arrays, as_state
from ohhell_agents.runtime.console import command_line
from ohhell_agents.runtime.imports import users_code
from ohhell_agents.training.attributes import Attributes
from ohhell_agents.training.optimizer import Optimizer
from ohhell_agents.training.run_folder import CHECKPOINT_NAME, KEPT_NAME, METRICS_NAME, Counts
from ohhell_env.errors import OhHellError, in_range
from ohhell_env.files import file_label, write_atomically

_MAX_BYTES, _MAX_HEADER_BYTES = 2**32, 2**24
_MISFITS = LookupError, TypeError, ValueError, RuntimeError, AttributeError
_OPTIMIZER, _RANK = "optimizer.", "rank."

# What the tensors of format 1 are now called, applied in this order.
_RENAMED = (
    (r"^(optimiser\.)?(network|critic)\.", r"\1model.\2."),
    (r"^(optimiser\.)?responder\.", r"\1responder.network."),
    (r"^(model|responder)\.", r"algorithm.\1."),
    (r"^optimiser\.", "optimizer."),
)


class UnusableError(OhHellError):
    """The run cannot go on from its checkpoint."""

    def __str__(self) -> str:
        problem, flag = self.args[1], command_line(["--init", self.args[0]])
        return f"{problem}. The policy there is untouched, and can start a new run with {flag}"


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    folder: Path
    header: Header  # of the policy, but for its steps
    model: Model
    modules: nn.Module
    optimizer: Optimizer
    attributes: Attributes

    def save(self, counts: Counts, progress: float) -> int:
        """Every rank calls it, and rank 0 writes. Returns the bytes in the ranks' own parts."""
        world = self.optimizer.world
        with users_code("saving the run"):
            own = self.attributes.changes() if progress < 1 else b""  # such as a replay buffer
            parts = [world.broadcast(own, rank) for rank in range(world.size)]
            arrays = self._shared() if world.rank == 0 else {}
        if world.rank == 0:
            if not all(each.isfinite().all() for each in self.modules.parameters()):
                raise OhHellError("the weights are not finite; a lower learning rate may cure that")
            arrays |= {f"{_RANK}{n}": np.frombuffer(part, np.uint8) for n, part in enumerate(parts)}
            files.write_tensors(self.folder / CHECKPOINT_NAME, dataclasses.asdict(counts), arrays)
            self.write_copies(counts)
        return sum(map(len, parts))

    def write_copies(self, counts: Counts) -> None:
        if _policy_at(self.folder, counts.steps) is None:
            self._write_policy(self.folder / POLICY_NAME, counts.steps)
        lines = "".join(json.dumps(report) + "\n" for report in counts.reports)
        write_atomically(self.folder / METRICS_NAME, lines.encode())

    def keep_policy(self, counts: Counts) -> None:
        (kept := self.folder / KEPT_NAME).mkdir(exist_ok=True)
        self._write_policy(kept / f"{counts.steps:012}.safetensors", counts.steps)

    def restore(self) -> Counts:
        """Gives every rank the state of rank 0, which alone reads the folder, and its own part."""
        world = self.optimizer.world
        counts, parts = self._read() if world.rank == 0 else (Counts(), [])
        if world.size > 1:
            shared = world.broadcast(safetensors.numpy.save(self._shared()))
            self._load(safetensors.numpy.load(shared))
            counts = Counts(**json.loads(world.broadcast(json.dumps(vars(counts)).encode())))
        # With more ranks than before, the new ones start from copies.
        sent = itertools.islice(itertools.cycle(parts or [b""]), world.size)
        own = [world.broadcast(part) for part in sent][world.rank]
        with _reading(self.folder):
            self.attributes.restore(own)
            file = _policy_at(self.folder, counts.steps) if parts and own else None
            if file and file.needs_model:
                self.model.load(file)  # refuses a class that computes something else now
                self.attributes.restore(own)  # trying it out may have changed them
        return counts

    def _read(self) -> tuple[Counts, list[bytes]]:
        """Loads what the ranks share, and returns the rest."""
        with _reading(self.folder):
            if not (path := self.folder / CHECKPOINT_NAME).exists():
                if (self.folder / POLICY_NAME).exists():
                    raise OhHellError(f"{str(self.folder)!r} has lost its {CHECKPOINT_NAME}")
                return Counts(), []
            fields, arrays = files.read_tensors(path, "checkpoint", _MAX_BYTES, _MAX_HEADER_BYTES)
            if fields["format_version"] == 1:
                arrays = _from_format_1(self.folder, fields, arrays)
            ranks = range(sum(name.startswith(_RANK) for name in arrays))
            parts = [arrays.pop(f"{_RANK}{rank}").tobytes() for rank in ranks]
            self._load(arrays)
            batches, steps = (in_range(name, fields[name], 0) for name in ("batches", "steps"))
            reports = [dict(report) for report in fields["reports"]]
            margins = np.reshape(np.array(fields.get("margins", []), float), (-1, 3)).tolist()
            seconds, metrics = float(fields["seconds"]), dict(fields.get("metrics", {}))
            return Counts(batches, steps, seconds, reports, margins, metrics), parts

    def _shared(self) -> dict[str, Any]:
        moments = {_OPTIMIZER + name: each for name, each in self.optimizer.tensors().items()}
        return as_arrays(self.modules.state_dict() | moments)

    def _load(self, arrays: Arrays) -> None:
        state = as_state(arrays)
        moments = [name for name in state if name.startswith(_OPTIMIZER)]
        self.optimizer.restore({name.removeprefix(_OPTIMIZER): state.pop(name) for name in moments})
        self.modules.load_state_dict(state)

    def _write_policy(self, path: Path, steps: int) -> None:
        self.model.save(path, dataclasses.replace(self.header, steps=steps))


@contextlib.contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except OhHellError as error:
        raise UnusableError(folder, str(error)) from None
    except (*_MISFITS, safetensors.SafetensorError) as error:
        label = file_label(folder / CHECKPOINT_NAME, "checkpoint")
        problem = " ".join(str(error).split())[:200]
        raise UnusableError(folder, f"{label} does not fit this run: {problem}") from None


def _policy_at(folder: Path, steps: int) -> PolicyFile | None:
    """The run's policy, if it is sound and from that moment of the run."""
    with contextlib.suppress(OhHellError):
        if (file := files.read_policy(folder)).header.steps == steps:
            return file
    return None


def _from_format_1(folder: Path, fields: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """That format has no checksum, but its policy is a second copy, and no matrix is all zero."""
    damaged = any(each.ndim == 2 and not each.any() for n, each in arrays.items() if ":" not in n)
    damaged |= any(name.endswith(":step") and each < 1 for name, each in arrays.items())
    if policy := _policy_at(folder, fields["steps"]):
        weights = safetensors.numpy.load(policy.data)
        damaged |= any(not np.array_equal(arrays[f"network.{n}"], weights[n]) for n in weights)
    if damaged:
        raise OhHellError(f"the checkpoint or the policy in {str(folder)!r} is damaged")
    for pattern, replacement in _RENAMED:
        arrays = {re.sub(pattern, replacement, name): each for name, each in arrays.items()}
    return dict(arrays)
