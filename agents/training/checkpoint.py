"""Saves a run so that it can be killed at any moment, and picks it up again.

The checkpoint is the one source of truth. The policy and the metrics are copies of parts of it,
written after it and again on resuming, so they can lag behind it but never disagree with it.
"""

import dataclasses
import json
import re
import shlex
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch

from ohhell_agents.models import files
from ohhell_agents.models.base import as_arrays
from ohhell_agents.models.tensor_file import Arrays, read_tensors, write_tensors
from ohhell_agents.training.run import launcher
from ohhell_agents.training.run_folder import METRICS_NAME
from ohhell_agents.training.status import Counts
from ohhell_agents.training.trainer import Trainer
from ohhell_env import OhHellError
from ohhell_env.errors import in_range
from ohhell_env.io.files import file_label, write_atomically

CHECKPOINT_NAME, KEPT_NAME = "checkpoint.safetensors", "checkpoints"
MAX_BYTES, MAX_HEADER_BYTES = 16 * files.MAX_BYTES, 16 * files.MAX_HEADER_BYTES

# What the tensors of format 1 are now called, applied in this order.
_RENAMED = (
    (r"^(optimiser\.)?(network|critic)\.", r"\1model.\2."),
    (r"^(optimiser\.)?responder\.", r"\1responder.network."),
    (r"^(model|responder)\.", r"algorithm.\1."),
    (r"^optimiser\.", "optimizer."),
)


def save(trainer: Trainer, folder: Path) -> None:
    if not all(each.isfinite().all() for each in trainer.algorithm.parameters()):
        raise OhHellError("the weights are no longer finite; a lower learning rate may cure that")
    counts = dataclasses.asdict(trainer.counts)
    write_tensors(folder / CHECKPOINT_NAME, counts, as_arrays(trainer.tensors()))
    _write_policy(trainer, folder / files.POLICY_NAME)
    lines = "".join(json.dumps(report) + "\n" for report in trainer.counts.reports)
    write_atomically(folder / METRICS_NAME, lines.encode())


def keep_policy(trainer: Trainer, folder: Path) -> None:
    (folder / KEPT_NAME).mkdir(exist_ok=True)
    _write_policy(trainer, folder / KEPT_NAME / f"{trainer.counts.steps:012}.safetensors")


def has_checkpoint(folder: Path) -> bool:
    if (folder / files.POLICY_NAME).exists() and not (folder / CHECKPOINT_NAME).exists():
        raise OhHellError(f"{str(folder)!r} has lost its {CHECKPOINT_NAME}. {_way_on(folder)}")
    return (folder / CHECKPOINT_NAME).exists()


def restore(trainer: Trainer, folder: Path) -> None:
    path = folder / CHECKPOINT_NAME
    try:
        fields, arrays = read_tensors(path, "checkpoint", MAX_BYTES, MAX_HEADER_BYTES)
        if fields["format_version"] == 1:
            arrays = _from_format_1(folder, fields, arrays)
        _load(trainer, arrays)
        batches, steps = (in_range(name, fields[name], 0) for name in ("batches", "steps"))
        reports = [dict(report) for report in fields["reports"]]
        trainer.counts = Counts(batches, steps, float(fields["seconds"]), reports)
    except OhHellError as error:
        raise OhHellError(f"{error}. {_way_on(folder)}") from None
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        problem = " ".join(str(error).split())[:200]
        raise OhHellError(
            f"{file_label(path, 'checkpoint')} does not fit this run: {problem}. {_way_on(folder)}"
        ) from None


def share(trainer: Trainer) -> None:
    """Gives every rank the state of rank 0, which alone needs to see the folder."""
    world = trainer.world
    if world.size > 1:
        arrays = world.broadcast(safetensors.numpy.save(as_arrays(trainer.tensors())))
        counts = world.broadcast(json.dumps(dataclasses.asdict(trainer.counts)).encode())
        _load(trainer, safetensors.numpy.load(arrays))
        trainer.counts = Counts(**json.loads(counts))


def _load(trainer: Trainer, arrays: Arrays) -> None:
    trainer.restore({name: torch.tensor(values) for name, values in arrays.items()})


def _write_policy(trainer: Trainer, path: Path) -> None:
    settings, steps = trainer.settings, trainer.counts.steps
    command = " ".join([*(launcher() or ["python"]), "train.py", *settings.flags().values()])
    header = files.Header(
        settings.fixed_rules, settings.model_name, settings.shape, command, settings.seed, steps
    )
    files.write_policy(path, header, as_arrays(trainer.model.network.state_dict()))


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
