"""What objects keep in ordinary attributes, such as a count, a replay buffer or a generator.

A `state_dict` leaves these out. A resumed run builds its objects afresh, so only what has changed
since they were built is stored, as JSON and arrays. Reading it back runs and imports nothing.
"""

import hashlib
import io
import json
import pickle
import random
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor, nn

from ohhell_agents.models.inputs import Inputs, Past, Rows
from ohhell_agents.models.state import UnstorableError, tagged, untagged
from ohhell_agents.training.rollout import Batch, Rollout
from ohhell_env import OhHellError

_SCALARS = (type(None), bool, int, float, str)
_TORCHS_OWN = frozenset(vars(nn.Module()))
_INDEX = "index"  # the array that holds the JSON


class _Kind(NamedTuple):
    """How to read a kind of object that changes in place, and how to put that back."""

    read: Callable[[Any], Any]
    fill: Callable[[Any, Any], object]


_KINDS: dict[type, _Kind] = {
    list: _Kind(tuple, lambda box, items: (box.clear(), box.extend(items))),
    deque: _Kind(tuple, lambda box, items: (box.clear(), box.extend(items))),
    set: _Kind(tuple, lambda box, items: (box.clear(), box.update(items))),
    dict: _Kind(lambda box: (*box.items(),), lambda box, to: (box.clear(), box.update(dict(to)))),
    Tensor: _Kind(Tensor.detach, lambda box, values: box.detach().copy_(values)),
    np.ndarray: _Kind(np.ndarray.view, np.copyto),
    random.Random: _Kind(random.Random.getstate, random.Random.setstate),
    torch.Generator: _Kind(torch.Generator.get_state, torch.Generator.set_state),
    np.random.RandomState: _Kind(np.random.RandomState.get_state, np.random.RandomState.set_state),
    np.random.Generator: _Kind(
        lambda box: box.bit_generator.state, lambda box, to: setattr(box.bit_generator, "state", to)
    ),
}
# Besides plain containers, the only objects that a file can have us make.
_RECORDS: dict[str, Any] = {kind.__name__: kind for kind in (Batch, Rollout, Inputs, Rows, Past)}


class Attributes:
    """Follows all that can be reached from `roots`, by paths such as `algorithm.weight`."""

    def __init__(self, roots: Mapping[str, object], device: torch.device) -> None:
        self._roots, self._device = tuple(roots), device
        self._objects: dict[str, Any] = {}  # those that were there at the start
        self._paths: dict[int, str] = {}
        self._arrays: dict[str, Any] = {}  # named by their contents
        for path, root in roots.items():
            self._follow(root, path)
        self._first = self._values()

    def changes(self) -> bytes:
        """For `restore`. It is empty if nothing has changed."""
        changed = {
            path: value
            for path, value in self._values().items()
            if path not in self._first or value != self._first[path]
        }
        text, arrays, self._arrays = json.dumps(changed), self._arrays, {}
        used = {name: arrays[name] for name in arrays.keys() & text.split('"')}
        index = {_INDEX: np.frombuffer(text.encode(), np.uint8)}
        return safetensors.numpy.save(used | index) if changed else b""

    def restore(self, changes: bytes) -> None:
        self._arrays = safetensors.numpy.load(changes) if changes else {}
        stored = json.loads(self._arrays[_INDEX].tobytes()) if changes else {}
        for path, value in stored.items():
            owner, _, name = path.rpartition(".")
            if not path.startswith(self._roots):
                continue  # of an opponent that has a stand-in now
            if isinstance(value, dict):
                self._excuse(path.removesuffix("."), value["kind"])
                continue
            target, value = self._objects[owner], untagged(value, self._decoded)
            if not name:
                _kind_of(target).fill(target, value)
            elif name == "get_extra_state()":
                target.set_extra_state(value)
            elif _is_open(target) and _is_followed(target, name):
                setattr(target, name, value)
            self._first.pop(path, None)  # so that it is stored again, whatever it was at first
        self._arrays = {}

    def _excuse(self, path: str, kind: str) -> None:
        """What cannot be stored is fine only in an object that saves its own state."""
        if not any(path.startswith(at) and _saves_itself(it) for at, it in self._objects.items()):
            raise OhHellError(
                f"this run cannot be resumed, since a checkpoint cannot hold the {kind} in {path}. "
                "Keep such state in numbers, tensors, lists and dicts, or define get_extra_state "
                "and set_extra_state"
            )

    def _follow(self, value: Any, path: str) -> None:
        if type(value) in _SCALARS or id(value) in self._paths:
            return
        self._objects[path], self._paths[id(value)] = value, path
        if isinstance(value, dict | list | tuple | deque):
            for index, each in enumerate(value.values() if isinstance(value, dict) else value):
                self._follow(each, f"{path}[{index}]")
        elif _is_open(value):
            for name, each in _attributes(value).items():
                self._follow(each, f"{path}.{name}")
            if not isinstance(value, type) and _is_users(type(value)):
                self._follow(type(value), f"{path}.__class__")

    def _values(self) -> dict[str, Any]:
        """JSON by path, with a dict in place of what cannot be stored."""
        values: dict[str, Any] = {}
        for path, each in self._objects.items():
            for name, value in _state_of(each).items():
                try:
                    values[f"{path}.{name}"] = tagged(value, self._encoded)
                except (UnstorableError, RecursionError) as error:
                    kind = getattr(error, "kind", "cycle")
                    # Of an object that is not new, a fingerprint shows whether it has changed.
                    mark = _fingerprint(value if name else each)
                    values[f"{path}.{name}"] = {"kind": kind, "fingerprint": mark}
        return values

    def _encoded(self, value: Any) -> Any:
        """What `tagged` lacks: references, batches, and arrays that are too large for JSON."""
        kind = type(value)
        if id(value) in self._paths:
            return ["at", self._paths[id(value)]]
        if isinstance(value, Tensor) and value.layout == torch.strided:
            raw = value.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy()
            dtype = str(value.dtype).removeprefix("torch.")
            return ["tensor", self._kept(raw), dtype, [*value.shape], value.is_cpu]
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
            shape = [*value.shape] if isinstance(value, np.ndarray) else None
            return ["array", self._kept(value.ravel().view(np.uint8)), value.dtype.name, shape]
        if kind is torch.device:
            return ["device", value.type == "cpu"]
        if kind in _RECORDS.values():
            return [kind.__name__, tagged([*vars(value).items()], self._encoded)]
        if kind is _Opaque:
            raise UnstorableError(type(value.value).__name__)
        return NotImplemented

    def _decoded(self, value: Any) -> Any:
        match value:
            case ["at", path]:
                return self._objects[path]
            case ["tensor", name, dtype, shape, on_cpu]:
                tensor = torch.empty(shape, dtype=vars(torch)[dtype])
                tensor.view(-1).view(torch.uint8).copy_(torch.tensor(self._arrays[name]))
                return tensor if on_cpu else tensor.to(self._device)
            case ["array", str(name), dtype, shape]:
                array = np.frombuffer(self._arrays[name], dtype).copy()
                return array[0] if shape is None else array.reshape(shape)
            case ["device", is_cpu]:
                return torch.device("cpu") if is_cpu else self._device
            case [kind, pairs] if kind in _RECORDS:
                record = object.__new__(_RECORDS[kind])
                vars(record).update(untagged(pairs, self._decoded))
                return record
        return NotImplemented

    def _kept(self, raw: Any) -> str:
        self._arrays[name := hashlib.sha256(raw).hexdigest()[:24]] = raw
        return name


class _Opaque(NamedTuple):
    value: object


def _state_of(value: Any) -> dict[str, Any]:
    """An object's attributes by name. The name of its own contents is empty."""
    if isinstance(value, nn.Parameter | tuple):  # the optimizer's business, or constant
        return {}
    if isinstance(value, tuple(_KINDS)):
        return {"": _kind_of(value).read(value)}
    if _is_open(value):
        own = {"get_extra_state()": value.get_extra_state()} if _saves_itself(value) else {}
        return own | _attributes(value)
    if callable(value) or isinstance(value, io.IOBase | ModuleType) or _is_ours(type(value)):
        return {}
    return {"": _Opaque(value)}


def _kind_of(value: object) -> _Kind:
    return {isinstance(value, base): kind for base, kind in _KINDS.items()}[True]


def _attributes(value: Any) -> dict[str, Any]:
    found = {name: each for name, each in vars(value).items() if _is_followed(value, name)}
    if isinstance(value, nn.Module):
        found |= dict(value.named_children())
        found |= dict(value.named_parameters(recurse=False))
        found |= dict(value.named_buffers(recurse=False))
    return found


def _is_followed(owner: Any, name: str) -> bool:
    if name.startswith(("__", "_abc_")) or (isinstance(owner, nn.Module) and name in _TORCHS_OWN):
        return False
    # Torch's own layers keep caches under such names.
    return not (name.startswith("_") and type(owner).__module__.startswith("torch.nn."))


def _is_open(value: object) -> bool:
    """Whether its attributes are all of its state. A library's object may hold files or threads."""
    if isinstance(value, type):
        return _is_users(value)
    schedule = torch.optim.lr_scheduler.LRScheduler
    known = isinstance(value, nn.Module | torch.optim.Optimizer | schedule | SimpleNamespace)
    return hasattr(value, "__dict__") and (known or _is_users(type(value)) or _saves_itself(value))


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith(("ohhell_env.", "ohhell_agents."))


def _is_users(kind: type) -> bool:
    package = kind.__module__.partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return not (_is_ours(kind) or package in sys.stdlib_module_names or "-packages" in file)


def _saves_itself(value: object) -> bool:
    default = nn.Module.set_extra_state
    return getattr(type(value), "set_extra_state", default) is not default


def _fingerprint(value: object) -> str:
    if isinstance(value, Iterator):  # there is no telling, so it counts as changed
        return str(random.SystemRandom().random())
    try:
        return hashlib.sha256(pickle.dumps(value)).hexdigest()
    except Exception:  # such as a lock or a log's writer, which is built afresh
        return ""
