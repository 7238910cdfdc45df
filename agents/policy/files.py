"""Policy files: safetensors weights under a JSON header. Nothing in one is ever executed.

This module does not import torch, so that a file can be looked at cheaply.
"""

import dataclasses
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from ohhell_agents.policy.shape import Shape
from ohhell_env import OhHellError, Rules
from ohhell_env.errors import in_range, quoted, unknown
from ohhell_env.files import file_label, parse_json, write_atomically
from ohhell_env.observation import OBSERVATION_VERSION
from ohhell_env.rules_file import rules_from_fields

FORMAT_VERSION = 1
FEATURE_VERSION = 1  # changes when any feature's place or value does

POLICY_NAME = "policy.safetensors"
SHIPPED = ("expert", "generalist")
MAX_BYTES = 256 * 2**20
MAX_HEADER_BYTES = 2**20
MAX_DEPTH = 16

Arrays: TypeAlias = Mapping[str, NDArray[Any]]

_KEY = "ohhell"
_KIND = "policy file"
_VERSIONS = {
    "format_version": FORMAT_VERSION,
    "observation_version": OBSERVATION_VERSION,
    "feature_version": FEATURE_VERSION,
}


@dataclasses.dataclass(frozen=True)
class Header:
    rules: Rules | None  # None for a policy trained on a mix of rule sets
    shape: Shape
    command: str
    seed: int
    steps: int


def policy_path(name: object) -> Path | None:
    """The file of a shipped policy, a run folder or a path. None if `name` is none of those."""
    if isinstance(name, str) and name in SHIPPED:
        return Path(__file__).parents[1] / "weights" / f"{name}.safetensors"
    if not isinstance(name, str | os.PathLike) or not os.path.exists(name):  # noqa: PTH110
        return None
    return Path(name, POLICY_NAME) if Path(name).is_dir() else Path(name)


def find_policy(name: str | os.PathLike[str]) -> Path:
    if (path := policy_path(name)) is None:
        error = unknown("policy", os.fspath(name), SHIPPED)
        raise OhHellError(f"{error}, or the path of a policy file or run folder")
    return path


def write_policy(path: Path, header: Header, weights: Arrays) -> None:
    fields = dataclasses.asdict(header) | {"rules": header.rules and header.rules.to_dict()}
    write_tensors(path, fields, weights)


def read_header(path: Path) -> Header:
    fields = read_fields(path, _KIND, MAX_BYTES, MAX_HEADER_BYTES)
    try:
        rules = None if fields["rules"] is None else rules_from_fields(fields["rules"])
        seed, steps = (in_range(name, fields[name], 0) for name in ("seed", "steps"))
        return Header(rules, Shape(**fields["shape"]), str(fields["command"]), seed, steps)
    except (KeyError, TypeError, OhHellError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise OhHellError(f"{file_label(path, _KIND)} has a bad header: {problem}") from None


def read_weights(path: Path, shapes: Mapping[str, tuple[int, ...]]) -> Arrays:
    """Exactly the finite float32 arrays that `shapes` lists, checked before any is read."""
    label = file_label(path, _KIND)
    with safetensors.safe_open(path, "numpy") as file:
        for name in sorted(set(file.keys()) ^ set(shapes)):
            problem = "lacks the" if name in shapes else "has unknown"
            raise OhHellError(f"{label} {problem} weights {quoted(name)}")
        for name, shape in shapes.items():
            found = file.get_slice(name)
            if (found.get_dtype(), tuple(found.get_shape())) != ("F32", shape):
                raise OhHellError(
                    f"{label} has {name} as {found.get_dtype()} {quoted(found.get_shape())}, "
                    f"but its header calls for F32 {list(shape)}"
                )
        weights = {name: file.get_tensor(name) for name in shapes}
    for name, values in weights.items():
        if not np.isfinite(values).all():
            raise OhHellError(f"{label} is damaged: {name} holds values that are not finite")
    return weights


def write_tensors(path: Path, fields: Mapping[str, Any], arrays: Arrays) -> None:
    """Writes arrays atomically, under a header of `fields` and the current versions."""
    header = {_KEY: json.dumps({**_VERSIONS, **fields}, allow_nan=False)}
    write_atomically(path, safetensors.numpy.save(dict(arrays), header))


def read_fields(path: Path, kind: str, max_bytes: int, max_header_bytes: int) -> dict[str, Any]:
    """The header of a file from `write_tensors`, once its size and versions have been checked."""
    label = file_label(path, kind)
    if not path.is_file():
        raise OhHellError(f"{label} does not exist, or is not a regular file")
    if (size := path.stat().st_size) > max_bytes:
        raise OhHellError(f"{label} is larger than the limit of {max_bytes:,} bytes")
    try:
        with path.open("rb") as raw:
            if size > int.from_bytes(raw.read(8), "little") > max_header_bytes:
                raise OhHellError(f"{label} has a header over {max_header_bytes:,} bytes")
        with safetensors.safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(_KEY)
    except safetensors.SafetensorError:
        raise OhHellError(f"{label} is cut short, damaged, or not in safetensors format") from None
    except OSError as error:
        raise OhHellError(f"cannot read {label}: {error.strerror or error}") from None
    fields = text and parse_json(text, f"header of {label}", MAX_DEPTH)
    if not isinstance(fields, dict):
        raise OhHellError(f"{label} holds tensors, but was not written by ohhell")
    for name, current in _VERSIONS.items():
        version = in_range(f"{name} in {label}", fields.get(name), 1)
        if version > current:
            raise OhHellError(
                f"{label} has {name} {version}, and this ohhell reads up to {current}: "
                "upgrade ohhell to open it"
            )
    return fields


def trained_rules(name: object) -> Rules | None:
    """The rules that a policy was trained for. None for a mix of rules, or for any other agent."""
    path = policy_path(name)
    return None if path is None else read_header(path).rules
