"""Policy files and checkpoints: safetensors under a JSON header, with a checksum of both.

Nothing in such a file is ever executed. The header is under the metadata key `ohhell`, as it is in
an ONNX policy that we exported. One from another tool has none.
"""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from ohhell_agents.models import onnx_file
from ohhell_env import OhHellError, Rules
from ohhell_env.engine import Floats
from ohhell_env.errors import in_range, quoted
from ohhell_env.files import file_label, parse_json, write_atomically
from ohhell_env.observation import OBSERVATION_VERSION
from ohhell_env.rules import FIELDS
from ohhell_env.rules_file import rules_from_fields

Arrays: TypeAlias = Mapping[str, NDArray[Any]]
_Contents: TypeAlias = tuple[dict[str, Any], dict[str, NDArray[Any]]]

# A model's name says which features it reads, so their version stays as it is.
VERSIONS = {"format_version": 2, "observation_version": OBSERVATION_VERSION, "feature_version": 1}
_MAX_NESTING = 16

_KEY = "ohhell"


def write_tensors(path: Path, fields: Mapping[str, Any], arrays: Arrays) -> None:
    """Writes arrays atomically, under a header of `fields` and the current versions."""
    write_atomically(path, safetensors.numpy.save(dict(arrays), {_KEY: _sealed(fields, arrays)}))


def _sealed(fields: Mapping[str, Any], arrays: Arrays) -> str:
    header = {**VERSIONS, **fields}
    return json.dumps(header | {"sha256": _checksum(header, arrays)}, allow_nan=False)


def read_tensors(path: Path, kind: str, max_bytes: int, max_header_bytes: int) -> _Contents:
    """The header and the arrays, from one reading, since a run may replace the file at any time."""
    label = file_label(path, kind)
    return _tensors(_read(path, label, max_bytes), label, max_header_bytes)


def _read(path: Path, label: str, max_bytes: int) -> bytes:
    try:
        if not path.is_file():
            raise OhHellError(f"{label} does not exist, or is not a regular file")
        if path.stat().st_size > max_bytes:
            raise OhHellError(f"{label} is larger than the limit of {max_bytes:,} bytes")
        return path.read_bytes()
    except OSError as error:
        raise OhHellError(f"cannot read {label}: {error.strerror or error}") from None


def _tensors(data: bytes, label: str, max_header_bytes: int) -> _Contents:
    """The library gives no metadata from bytes. The format opens with a length and then JSON."""
    length = int.from_bytes(data[:8], "little")
    if length > max_header_bytes and len(data) > max_header_bytes and data[8:9] == b"{":
        raise OhHellError(f"{label} has a header over {max_header_bytes:,} bytes")
    try:
        metadata = json.loads(data[8 : 8 + min(length, max_header_bytes)]).get("__metadata__", {})
        fields, arrays = _parsed(metadata.get(_KEY), label), safetensors.numpy.load(data)
    except OhHellError:
        raise
    except (ValueError, AttributeError, RecursionError, KeyError, safetensors.SafetensorError):
        raise OhHellError(f"{label} is cut short, damaged, or not in safetensors format") from None
    return _verified(fields, arrays, label), arrays


def _parsed(text: object, label: str) -> dict[str, Any]:
    fields = isinstance(text, str) and parse_json(text, f"header of {label}", _MAX_NESTING)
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


def _verified(fields: dict[str, Any], arrays: Arrays, label: str) -> dict[str, Any]:
    stored = fields.pop("sha256", None)  # only format 1 has none
    if (stored or fields["format_version"] > 1) and stored != _checksum(fields, arrays):
        raise OhHellError(f"{label} is damaged: its contents do not match its checksum")
    return fields


def _checksum(header: Mapping[str, Any], arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(header).encode())
    for name, values in sorted(arrays.items()):
        digest.update(f"{name} {values.dtype} {values.shape}".encode())
        digest.update(values.tobytes())
    return digest.hexdigest()


MAX_WIDTH, MAX_DEPTH = 2048, 8


@dataclass(frozen=True)
class Shape:
    width: int = 192  # of the trunk
    depth: int = 2  # layers in the trunk
    card_width: int = 64  # of the layers that see one card or one move

    def __post_init__(self) -> None:
        for name, limit in (("width", MAX_WIDTH), ("depth", MAX_DEPTH), ("card_width", MAX_WIDTH)):
            object.__setattr__(self, name, in_range(name, getattr(self, name), 1, limit))


POLICY_NAME = "policy.safetensors"
ONNX = "onnx"  # the model of a policy that carries its own network
MAX_BYTES = 256 * 2**20
MAX_HEADER_BYTES = 2**20

_KIND = "policy file"


class Probe(NamedTuple):
    """What a user's network gave for the decisions of `raw.probe_decisions`."""

    logits: tuple[float, ...]
    tolerance: float  # in their arcsinh, so that one huge logit does not excuse the rest

    def fits(self, logits: Floats, noise: float) -> bool:
        if len(logits) != len(self.logits):
            return False
        found, stored = np.arcsinh(np.array([logits, self.logits]))
        return bool(abs(found - stored).max() <= self.tolerance + noise)


@dataclasses.dataclass(frozen=True)
class Header:
    rules: Rules | None  # None for a mix of rule sets, or for another tool's ONNX file
    model: str
    shape: Shape  # a user's model ignores it
    command: str
    seed: int
    steps: int
    probe: Probe | None = None  # a built-in model needs none, and files before 0.3.0 have none

    def differences(self, played: Rules) -> list[str]:
        """The fields that matter to the policy. It sees one round at a time, in any order."""
        if (trained := self.rules) is None:
            return []
        deals_every_card = played.peak * played.players == played.cards
        matters = {
            "hand_sizes": not set(played.hand_sizes) <= set(trained.hand_sizes),
            "duplicates": played.decks > 1,
            "full_deal": "turn-up" in played.trump_rotation and deals_every_card,
            "allow_no_trump": played.trump == "auction",
            "allow_inversion": played.trump == "auction",
            "hook_from": played.hook,
            "zero_multiplier": played.scoring == "progressive",
        }
        fields = (field for field in FIELDS if matters.get(field, True))
        return [field for field in fields if getattr(trained, field) != getattr(played, field)]


@dataclass(frozen=True)
class PolicyFile:
    """A policy file as it was when it was read, whatever has become of it since."""

    path: Path
    header: Header
    data: bytes = dataclasses.field(repr=False)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @property
    def label(self) -> str:
        return file_label(self.path, _KIND)

    @property
    def needs_model(self) -> bool:
        """Whether it holds the weights of a user's class, which a file alone never imports."""
        return ":" in self.header.model

    def weights(self, shapes: Mapping[str, tuple[int, ...] | None]) -> Arrays:
        """Exactly the arrays that `shapes` lists. None stands for any shape."""
        weights = safetensors.numpy.load(self.data)
        for name in sorted(set(weights) ^ set(shapes)):
            problem = "lacks the" if name in shapes else "has unknown"
            raise OhHellError(f"{self.label} {problem} weights {quoted(name)}")
        for name, values in weights.items():
            if shapes[name] not in (None, values.shape):
                raise OhHellError(
                    f"{self.label} has {name} of shape {quoted(values.shape)}, but its model needs "
                    f"{shapes[name]} under these rules"
                )
        return weights

    def finite_weights(self, shapes: Mapping[str, tuple[int, ...] | None]) -> Arrays:
        weights = self.weights(shapes)
        for name, values in weights.items():
            if values.dtype != np.float32 or not np.isfinite(values).all():
                raise OhHellError(f"{self.label} is damaged: {name} is not finite float32")
        return weights


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def write_policy(path: Path, header: Header, weights: Arrays) -> None:
    write_tensors(path, _policy_fields(header, weights), weights)


def onnx_bytes(model: Any, header: Header) -> bytes:
    """A `ModelProto` as a policy file."""
    weights = onnx_file.raw_weights(model)
    model.metadata_props.add(key=_KEY, value=_sealed(_policy_fields(header, weights), weights))
    return bytes(model.SerializeToString())


def _policy_fields(header: Header, weights: Arrays) -> dict[str, Any]:
    if sum(values.nbytes for values in weights.values()) > MAX_BYTES - MAX_HEADER_BYTES:
        raise OhHellError(f"the model is larger than a policy file's limit of {MAX_BYTES:,} bytes")
    return dataclasses.asdict(header) | {"rules": header.rules and header.rules.to_dict()}


def read_policy(path: Path) -> PolicyFile:
    """Reads a policy file, or a run folder's, and checks that it is whole."""
    path = path / POLICY_NAME if path.is_dir() else path
    data = _read(path, label := file_label(path, _KIND), MAX_BYTES)
    if not is_onnx(path):
        return PolicyFile(path, _header(_tensors(data, label, MAX_HEADER_BYTES)[0], label), data)
    model, header = onnx_file.parse(data, label), Header(None, ONNX, Shape(), "", 0, 0)
    if text := {each.key: each.value for each in model.metadata_props}.get(_KEY):
        fields = _verified(_parsed(text, label), onnx_file.raw_weights(model), label)
        header = _header(fields | {"model": ONNX}, label)
    return PolicyFile(path, header, data)


def shipped_policy(version: str) -> PolicyFile:
    return read_policy(Path(__file__).parents[1] / "weights" / f"{version}.safetensors")


def _header(fields: dict[str, Any], label: str) -> Header:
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
        raise OhHellError(f"{label} has a bad header: {problem}") from None
