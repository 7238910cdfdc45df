"""A module's state dict as the arrays that a file holds, and back."""

import json
from collections import OrderedDict, deque
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ohhell_agents.models.files import Arrays
from ohhell_env import OhHellError
from ohhell_env.errors import quoted

_JSON = ".json"  # ends the name of an array that holds the text of any other value
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset, bytes)}
_MAPPINGS = {kind.__name__: kind for kind in (dict, OrderedDict)}


def as_arrays(state: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """A tensor stays an array. What `get_extra_state` gave becomes JSON, and never a pickle."""
    arrays = {}
    for name, value in state.items():
        if isinstance(value, Tensor) and not name.endswith("_extra_state"):
            arrays[name] = _array(value)
        else:
            text = json.dumps(_tagged(value, name))
            arrays[name + _JSON] = np.frombuffer(text.encode(), np.uint8)
    return arrays


def as_state(arrays: Arrays) -> dict[str, Any]:
    """Undoes `as_arrays`, for `load_state_dict`."""
    state = {}
    for name, values in arrays.items():
        try:
            is_text = name.endswith(_JSON) and values.dtype == np.uint8
            state[name.removesuffix(_JSON) if is_text else name] = (
                _untagged(json.loads(values.tobytes())) if is_text else torch.tensor(values)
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


def _tagged(value: Any, name: str) -> Any:
    """JSON for `value`. All but its own scalars become a list that opens with their kind."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind in _MAPPINGS.values():
        return [kind.__name__, _tagged(list(value.items()), name)]
    if kind in _COLLECTIONS.values():
        return [kind.__name__, *(_tagged(each, name) for each in value)]
    if kind is deque:
        return ["deque", _tagged(list(value), name), value.maxlen]
    if isinstance(value, Tensor):
        return ["tensor", _tagged(_array(value), name), str(value.dtype).removeprefix("torch.")]
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        shape = value.shape if isinstance(value, np.ndarray) else None
        return ["array", value.ravel().tolist(), value.dtype.name, shape]
    raise OhHellError(
        f"{name} cannot be saved, since it holds a {kind.__name__}: use tensors, arrays, numbers "
        "and text, in lists and dicts"
    )


def _untagged(value: Any) -> Any:
    match value:
        case ["array", numbers, dtype, shape]:
            array = np.array(numbers, dtype)
            return array[0] if shape is None else array.reshape(shape)
        case ["tensor", array, dtype]:
            return torch.from_numpy(_untagged(array)).to(vars(torch)[dtype])
        case ["deque", items, longest]:
            return deque(_untagged(items), longest)
        case [kind, items] if kind in _MAPPINGS:
            return _MAPPINGS[kind](_untagged(items))
        case [kind, *items]:
            return _COLLECTIONS[kind](map(_untagged, items))
    return value
