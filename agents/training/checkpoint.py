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
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ohhell_agents.models import files
from ohhell_agents.models.files import Arrays, read_tensors, write_tensors
from ohhell_agents.models.registry import MODELS, load_weights, save_policy
from ohhell_agents.models.state import as_arrays, as_state
from ohhell_agents.runtime.imports import users_code
from ohhell_agents.training.run_folder import CHECKPOINT_LIMITS, CHECKPOINT_NAME, METRICS_NAME
from ohhell_agents.training.status import Counts
from ohhell_agents.training.trainer import Trainer
from ohhell_env import OhHellError
from ohhell_env.errors import in_range
from ohhell_env.io.files import file_label, write_atomically

KEPT_NAME = "checkpoints"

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


def save(trainer: Trainer, folder: Path) -> int:
    """Every rank calls it, and rank 0 writes. Returns the bytes in the ranks' own parts."""
    world = trainer.world
    with users_code("saving the run"):
        # A finished run needs no replay buffer.
        own = trainer.attributes.changes() if trainer.progress < 1 else b""
        parts = [world.broadcast(own, rank) for rank in range(world.size)]
        arrays = _shared_arrays(trainer) if world.rank == 0 else {}
    if world.rank == 0:
        if not all(each.isfinite().all() for each in trainer.algorithm.parameters()):
            raise OhHellError("the weights are not finite; a lower learning rate may cure that")
        arrays |= {f"{_RANK}{n}": np.frombuffer(part, np.uint8) for n, part in enumerate(parts)}
        write_tensors(folder / CHECKPOINT_NAME, dataclasses.asdict(trainer.counts), arrays)
        write_copies(trainer, folder)
    return sum(map(len, parts))


def write_copies(trainer: Trainer, folder: Path) -> None:
    if not _is_current(folder / files.POLICY_NAME, trainer.counts.steps):
        _write_policy(trainer, folder / files.POLICY_NAME)
    lines = "".join(json.dumps(report) + "\n" for report in trainer.counts.reports)
    write_atomically(folder / METRICS_NAME, lines.encode())


def keep_policy(trainer: Trainer, folder: Path) -> None:
    (folder / KEPT_NAME).mkdir(exist_ok=True)
    _write_policy(trainer, folder / KEPT_NAME / f"{trainer.counts.steps:012}.safetensors")


def has_checkpoint(folder: Path) -> bool:
    if (folder / files.POLICY_NAME).exists() and not (folder / CHECKPOINT_NAME).exists():
        raise UnusableError(f"{str(folder)!r} has lost its {CHECKPOINT_NAME}. {_way_on(folder)}")
    return (folder / CHECKPOINT_NAME).exists()


def restore(trainer: Trainer, folder: Path) -> list[bytes]:
    """Loads what the ranks share into rank 0, and returns their own parts, for `share`."""
    with _reading(folder):
        fields, arrays = read_tensors(folder / CHECKPOINT_NAME, "checkpoint", *CHECKPOINT_LIMITS)
        if fields["format_version"] == 1:
            arrays = _from_format_1(folder, fields, arrays)
        names = itertools.takewhile(arrays.__contains__, (f"{_RANK}{n}" for n in itertools.count()))
        parts = [arrays.pop(name).tobytes() for name in names]
        _load(trainer, arrays)
        batches, steps = (in_range(name, fields[name], 0) for name in ("batches", "steps"))
        reports = [dict(report) for report in fields["reports"]]
        margins = np.reshape(np.array(fields.get("margins", []), float), (-1, 3)).tolist()
        trainer.counts = Counts(batches, steps, float(fields["seconds"]), reports, margins)
    return parts


def share(trainer: Trainer, parts: list[bytes], folder: Path) -> None:
    """Gives every rank the state of rank 0, which alone has read the folder, and its own part."""
    world = trainer.world
    if world.size > 1:
        arrays = world.broadcast(safetensors.numpy.save(_shared_arrays(trainer)))
        counts = world.broadcast(json.dumps(dataclasses.asdict(trainer.counts)).encode())
        _load(trainer, safetensors.numpy.load(arrays))
        trainer.counts = Counts(**json.loads(counts))
    # With more ranks than before, the new ones start from copies.
    sent = itertools.islice(itertools.cycle(parts or [b""]), world.size)
    own = [world.broadcast(part) for part in sent][world.rank]
    with _reading(folder):
        trainer.attributes.restore(own)
        policy, is_users = folder / files.POLICY_NAME, trainer.settings.model_name not in MODELS
        if parts and own and is_users and _is_current(policy, trainer.counts.steps):
            load_weights(trainer.model, policy)  # refuses a class that computes something else now
            trainer.attributes.restore(own)  # trying it out may have changed them


def _shared_arrays(trainer: Trainer) -> dict[str, Any]:
    moments = {_OPTIMIZER + name: each for name, each in trainer.optimizer.tensors().items()}
    return as_arrays(trainer.modules.state_dict() | moments)


def _load(trainer: Trainer, arrays: Arrays) -> None:
    state = as_state(arrays)
    moments = [name for name in state if name.startswith(_OPTIMIZER)]
    trainer.optimizer.restore({name.removeprefix(_OPTIMIZER): state.pop(name) for name in moments})
    trainer.modules.load_state_dict(state)


@contextlib.contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except OhHellError as error:
        raise UnusableError(f"{error}. {_way_on(folder)}") from None
    except (
        *(LookupError, TypeError, ValueError, RuntimeError, AttributeError),
        safetensors.SafetensorError,
    ) as error:
        label = file_label(folder / CHECKPOINT_NAME, "checkpoint")
        problem = " ".join(str(error).split())[:200]
        raise UnusableError(
            f"{label} does not fit this run: {problem}. {_way_on(folder)}"
        ) from None


def _is_current(policy: Path, steps: int) -> bool:
    """Whether this is a sound policy file from that moment of the run."""
    with contextlib.suppress(OhHellError):
        limits = files.MAX_BYTES, files.MAX_HEADER_BYTES
        return bool(read_tensors(policy, "policy file", *limits)[0].get("steps") == steps)
    return False


def _write_policy(trainer: Trainer, path: Path) -> None:
    settings, steps = trainer.settings, trainer.counts.steps
    flags = [*settings.flags().values(), f"--workers {trainer.world.size}"]
    command = " ".join(["python train.py", *flags])
    header = files.Header(
        settings.fixed_rules, settings.model_name, settings.shape, command, settings.seed, steps
    )
    save_policy(path, header, trainer.model)


def _from_format_1(folder: Path, fields: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """That format has no checksum, but its policy is a second copy, and no matrix is all zero."""
    damaged = any(each.ndim == 2 and not each.any() for n, each in arrays.items() if ":" not in n)
    damaged |= any(name.endswith(":step") and each < 1 for name, each in arrays.items())
    policy = folder / files.POLICY_NAME
    if policy.exists() and files.read_header(policy).steps == fields["steps"]:
        weights = safetensors.numpy.load_file(policy)
        damaged |= any(not np.array_equal(arrays[f"network.{n}"], weights[n]) for n in weights)
    if damaged:
        raise OhHellError(f"the checkpoint or the policy in {str(folder)!r} is damaged")
    for pattern, replacement in _RENAMED:
        arrays = {re.sub(pattern, replacement, name): each for name, each in arrays.items()}
    return dict(arrays)


def _way_on(folder: Path) -> str:
    flag = shlex.join(["--init", str(folder)])
    return f"The policy there is untouched, and a new run can start from it with {flag}"
