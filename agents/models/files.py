"""Policy files: a network's weights, and a header that says what they are."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.models.shape import Shape
from ohhell_agents.models.tensor_file import Arrays, read_fields, read_tensors, write_tensors
from ohhell_env import OhHellError, Rules
from ohhell_env.errors import in_range, quoted
from ohhell_env.io.files import file_label
from ohhell_env.io.rules_file import rules_from_fields

POLICY_NAME = "policy.safetensors"
MAX_BYTES = 256 * 2**20
MAX_HEADER_BYTES = 2**20

_KIND = "policy file"


class Probe(NamedTuple):
    """What a user's network gave for the decisions of `probe.py`."""

    logits: tuple[float, ...]
    tolerance: float  # in their arcsinh, so that one huge logit does not excuse the rest

    def fits(self, logits: NDArray[np.float32]) -> bool:
        if len(logits) != len(self.logits):
            return False
        found, stored = np.arcsinh(np.array([logits, self.logits]))
        return bool(abs(found - stored).max() <= self.tolerance)


@dataclasses.dataclass(frozen=True)
class Header:
    rules: Rules | None  # None for a policy trained on a mix of rule sets
    model: str
    shape: Shape  # a user's model ignores it
    command: str
    seed: int
    steps: int
    probe: Probe | None = None  # a built-in model needs none, and files before 0.3.0 have none


def write_policy(path: Path, header: Header, weights: Arrays) -> None:
    if sum(values.nbytes for values in weights.values()) > MAX_BYTES - MAX_HEADER_BYTES:
        raise OhHellError(f"the model is larger than a policy file's limit of {MAX_BYTES:,} bytes")
    fields = dataclasses.asdict(header) | {"rules": header.rules and header.rules.to_dict()}
    write_tensors(path, fields, weights)


def read_header(path: Path) -> Header:
    fields = read_fields(path, _KIND, MAX_BYTES, MAX_HEADER_BYTES)
    try:
        rules = None if fields["rules"] is None else rules_from_fields(fields["rules"])
        model = "cards-v1" if fields["format_version"] == 1 else str(fields["model"])
        seed, steps = (in_range(name, fields[name], 0) for name in ("seed", "steps"))
        shape, command, probe = Shape(**fields["shape"]), str(fields["command"]), None
        if fields.get("probe") is not None:
            logits, tolerance = fields["probe"]
            probe = Probe(tuple(map(float, logits)), float(tolerance))
        return Header(rules, model, shape, command, seed, steps, probe)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise OhHellError(f"{file_label(path, _KIND)} has a bad header: {problem}") from None


def read_weights(path: Path, shapes: Mapping[str, tuple[int, ...] | None]) -> Arrays:
    """Exactly the arrays that `shapes` lists. None stands for any shape."""
    label = file_label(path, _KIND)
    _, weights = read_tensors(path, _KIND, MAX_BYTES, MAX_HEADER_BYTES)
    for name in sorted(set(weights) ^ set(shapes)):
        problem = "lacks the" if name in shapes else "has unknown"
        raise OhHellError(f"{label} {problem} weights {quoted(name)}")
    for name, values in weights.items():
        if shapes[name] not in (None, values.shape):
            raise OhHellError(
                f"{label} has {name} of shape {quoted(values.shape)}, but its model needs "
                f"{shapes[name]} under these rules"
            )
    return weights
