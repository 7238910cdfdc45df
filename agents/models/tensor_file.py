"""Policies and checkpoints on disk: safetensors under a JSON header, with a checksum of both.

Nothing in such a file is ever executed.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from ohhell_env import OhHellError
from ohhell_env.errors import in_range
from ohhell_env.io.files import file_label, parse_json, write_atomically
from ohhell_env.observation import OBSERVATION_VERSION

Arrays: TypeAlias = Mapping[str, NDArray[Any]]

# A model's name says which features it reads, so their version stays as it is.
VERSIONS = {"format_version": 2, "observation_version": OBSERVATION_VERSION, "feature_version": 1}
MAX_DEPTH = 16

_KEY = "ohhell"


def write_tensors(path: Path, fields: Mapping[str, Any], arrays: Arrays) -> None:
    """Writes arrays atomically, under a header of `fields` and the current versions."""
    header = {**VERSIONS, **fields}
    text = json.dumps(header | {"sha256": _checksum(header, arrays)}, allow_nan=False)
    write_atomically(path, safetensors.numpy.save(dict(arrays), {_KEY: text}))


def read_fields(path: Path, kind: str, max_bytes: int, max_header_bytes: int) -> dict[str, Any]:
    """The header, once the file's size and versions have been checked."""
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
    for name, current in VERSIONS.items():
        version = in_range(f"{name} in {label}", fields.get(name), 1)
        if version > current:
            raise OhHellError(
                f"{label} has {name} {version}, and this ohhell reads up to {current}: "
                "upgrade ohhell to open it"
            )
    return fields


def read_tensors(
    path: Path, kind: str, max_bytes: int, max_header_bytes: int
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The header and the arrays, checked against the checksum, which only format 1 lacks."""
    read_fields(path, kind, max_bytes, max_header_bytes)
    label = file_label(path, kind)
    try:
        # Both come from one opening, since a run may replace the file at any moment.
        with safetensors.safe_open(path, "numpy") as file:
            fields = json.loads(file.metadata()[_KEY])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError, AttributeError) as error:
        raise OhHellError(f"{label} holds tensors that cannot be read: {error}") from None
    stored = fields.pop("sha256", None)
    if (stored or fields["format_version"] > 1) and stored != _checksum(fields, arrays):
        raise OhHellError(f"{label} is damaged: its contents do not match its checksum")
    return fields, arrays


def _checksum(header: Mapping[str, Any], arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(header).encode())
    for name, values in sorted(arrays.items()):
        digest.update(f"{name} {values.dtype} {values.shape}".encode())
        digest.update(values.tobytes())
    return digest.hexdigest()
