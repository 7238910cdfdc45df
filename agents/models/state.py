"""State as the arrays and JSON that a file holds, and back. Reading it runs and imports nothing."""

import json
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ohhell_agents.models.files import Arrays
from ohhell_env.errors import OhHellError, quoted

_JSON = ".json"  # ends the name of an array that holds the text of any other value
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset, bytes, torch.Size)}
_MAPPINGS = {kind.__name__: kind for kind in (dict, OrderedDict, Counter)}

Hook: TypeAlias = Callable[[Any], Any]  # it returns NotImplemented for what it leaves to us


class UnstorableError(OhHellError):
    def __init__(self, kind: str) -> None:
        super().__init__(kind)
        self.kind = kind  # the name of the value's type


def as_arrays(state: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """A tensor stays an array. What `get_extra_state` gave becomes JSON, and never a pickle."""
    arrays = {}
    for name, value in state.items():
        if isinstance(value, Tensor) and not name.endswith("_extra_state"):
            arrays[name] = _array(value)
            continue
        try:
            arrays[name + _JSON] = np.frombuffer(json.dumps(tagged(value)).encode(), np.uint8)
        except UnstorableError as error:
            raise OhHellError(
                f"{name} cannot be saved, since it holds a {error.kind}: use tensors, arrays, "
                "numbers and text, in lists and dicts"
            ) from None
    return arrays


def as_state(arrays: Arrays) -> dict[str, Any]:
    """Undoes `as_arrays`, for `load_state_dict`."""
    state = {}
    for name, values in arrays.items():
        try:
            is_text = name.endswith(_JSON) and values.dtype == np.uint8
            state[name.removesuffix(_JSON) if is_text else name] = (
                untagged(json.loads(values.tobytes())) if is_text else torch.tensor(values)
            )
        except (ValueError, TypeError, KeyError, AttributeError, RuntimeError, OverflowError):
            raise OhHellError(f"the stored value of {quoted(name)} cannot be read") from None
    return state


def shapes_for(state: Mapping[str, Any]) -> dict[str, tuple[int, ...] | None]:
    """The arrays that a file must hold for this state. None stands for any shape."""
    arrays = as_arrays(state)
    return {name: each.shape if name in state else None for name, each in arrays.items()}


def _array(tensor: Tensor) -> NDArray[Any]:
    # NumPy lacks most of the narrow floats, and float32 holds them all exactly.
    narrow = tensor.is_floating_point() and tensor.element_size() < 4
    return (tensor.float() if narrow else tensor).contiguous().numpy(force=True)


def tagged(value: Any, other: Hook | None = None) -> Any:
    """JSON for `value`. All but its own scalars become a list that opens with their kind.

    `other` is asked first about each of those, at any depth.
    """
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if other and (data := other(value)) is not NotImplemented:
        return data
    if kind in _MAPPINGS.values():
        return [kind.__name__, tagged(list(value.items()), other)]
    if kind in _COLLECTIONS.values():
        return [kind.__name__, *(tagged(each, other) for each in value)]
    if kind is deque:
        return ["deque", tagged(list(value), other), value.maxlen]
    if isinstance(value, Tensor) and value.layout == torch.strided:
        return ["tensor", tagged(_array(value)), str(value.dtype).removeprefix("torch.")]
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        shape = value.shape if isinstance(value, np.ndarray) else None
        return ["array", value.ravel().tolist(), value.dtype.name, shape]
    raise UnstorableError(kind.__name__)


def untagged(data: Any, other: Hook | None = None) -> Any:
    """Undoes `tagged`. `other` is asked first about each list."""
    if other and isinstance(data, list) and (value := other(data)) is not NotImplemented:
        return value
    match data:
        case ["array", numbers, dtype, shape]:
            array = np.array(numbers, dtype)
            return array[0] if shape is None else array.reshape(shape)
        case ["tensor", array, dtype]:
            return torch.from_numpy(untagged(array)).to(vars(torch)[dtype])
        case ["deque", items, longest]:
            return deque(untagged(items, other), longest)
        case [kind, items] if kind in _MAPPINGS:
            return _MAPPINGS[kind](dict(untagged(items, other)))
        case [kind, *items]:
            return _COLLECTIONS[kind](untagged(each, other) for each in items)
    return data
