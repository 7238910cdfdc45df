"""Saves a run so that it can be killed at any moment, and picks it up again.

The checkpoint is the one source of truth. The policy and the metrics are copies of parts of it,
written after it and again on resuming, so they can lag behind it but never disagree with it.
"""

import dataclasses
import json
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from ohhell_agents.policy import files
from ohhell_agents.training.status import Counts
from ohhell_agents.training.trainer import Trainer
from ohhell_env import OhHellError
from ohhell_env.errors import in_range
from ohhell_env.files import file_label, write_atomically

CHECKPOINT_NAME, METRICS_NAME = "checkpoint.safetensors", "metrics.jsonl"
MAX_BYTES, MAX_HEADER_BYTES = 16 * files.MAX_BYTES, 16 * files.MAX_HEADER_BYTES


def save(trainer: Trainer, folder: Path) -> None:
    counts, settings, tensors = trainer.counts, trainer.settings, trainer.tensors()
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise OhHellError("the weights are no longer finite; a lower learning rate may cure that")
    files.write_tensors(folder / CHECKPOINT_NAME, dataclasses.asdict(counts), _arrays(tensors))

    launcher = (
        f"torchrun --nproc_per_node={trainer.team.size}" if trainer.team.size > 1 else "python"
    )
    command = " ".join([launcher, "train.py", *settings.flags().values()])
    header = files.Header(
        settings.fixed_rules, settings.shape, command, settings.seed, counts.steps
    )
    files.write_policy(folder / files.POLICY_NAME, header, _arrays(trainer.network.state_dict()))
    lines = "".join(json.dumps(report) + "\n" for report in counts.reports)
    write_atomically(folder / METRICS_NAME, lines.encode())


def has_checkpoint(folder: Path) -> bool:
    if (folder / files.POLICY_NAME).exists() and not (folder / CHECKPOINT_NAME).exists():
        raise OhHellError(
            f"{str(folder)!r} has lost its {CHECKPOINT_NAME}, so it cannot be resumed; "
            "start a new run from its policy with --init"
        )
    return (folder / CHECKPOINT_NAME).exists()


def restore(trainer: Trainer, folder: Path) -> None:
    path = folder / CHECKPOINT_NAME
    fields = files.read_fields(path, "checkpoint", MAX_BYTES, MAX_HEADER_BYTES)
    try:
        trainer.restore(safetensors.torch.load(path.read_bytes()))
        batches, steps = (in_range(name, fields[name], 0) for name in ("batches", "steps"))
        reports = [dict(report) for report in fields["reports"]]
        trainer.counts = Counts(batches, steps, float(fields["seconds"]), reports)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        problem = " ".join(str(error).split())[:200]
        raise OhHellError(
            f"{file_label(path, 'checkpoint')} does not fit this run: {problem}"
        ) from None


def share(trainer: Trainer) -> None:
    """Gives every rank the state of rank 0, which alone needs to see the folder."""
    team = trainer.team
    if team.size > 1:
        tensors = team.from_leader(safetensors.torch.save(trainer.tensors()))
        counts = team.from_leader(json.dumps(dataclasses.asdict(trainer.counts)).encode())
        trainer.restore(safetensors.torch.load(tensors))
        trainer.counts = Counts(**json.loads(counts))


def _arrays(tensors: dict[str, Tensor]) -> files.Arrays:
    return {
        name: tensor.detach().to("cpu", torch.float32).numpy() for name, tensor in tensors.items()
    }
