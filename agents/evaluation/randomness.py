"""Gives each part of a match random numbers of its own, whichever process plays it.

The agent protocol has no way to reseed, so this finds the generators that the agents hold.
"""

import contextlib
import gc
import hashlib
import logging
import pickle
import random
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

_DEPTH = 12  # references to follow from an agent
_TABLE = 10_000  # entries, past which a container is taken to hold only data
_PLAIN = frozenset({int, float, str, bytes, bool, type(None), np.ndarray})
_OPAQUE = (types.ModuleType, types.BuiltinFunctionType, types.FrameType, logging.Logger)


def held_by(agents: Iterable[object]) -> list[Any]:
    """The agents, all that they refer to, and the generators in their classes and modules."""
    found: dict[int, Any] = {}
    level = list(agents)
    for _ in range(_DEPTH):
        new = {id(each): each for each in level if type(each) not in _PLAIN}
        fresh = [each for key, each in new.items() if key not in found]
        found |= new
        level = [inner for each in fresh for inner in _inside(each)]
    return list(found.values())


def _inside(holder: Any) -> Iterable[Any]:
    kind = type(holder)
    if issubclass(kind, dict | list | tuple | set) and len(holder) > _TABLE:
        return ()
    if issubclass(kind, type | types.FunctionType):
        module = sys.modules.get(getattr(holder, "__module__", ""))
        around = [*vars(holder).values(), *getattr(module, "__dict__", {}).values()]
        bound = () if kind is not types.FunctionType else (holder.__closure__, holder.__defaults__)
        return [*filter(_is_generator, around), *bound]
    return () if issubclass(kind, _OPAQUE) or _is_generator(holder) else gc.get_referents(holder)


def _is_generator(value: object) -> bool:
    kinds = [np.random.Generator, np.random.BitGenerator, np.random.RandomState, random.Random]
    if torch := sys.modules.get("torch"):
        kinds.append(torch.Generator)
    return issubclass(type(value), tuple(kinds)) and type(value) is not random.SystemRandom


def seed_shared_generators(seed: int) -> None:
    """Seeds those behind `random`, `np.random` and torch, in a process that is ours."""
    for generator in _shared():
        _seed(generator, seed % 2**64)


class Randomness:
    """The generators among `held`, and the shared ones, as they stand now."""

    def __init__(self, held: Iterable[Any]) -> None:
        generators = [*filter(_is_generator, held), *_shared()]
        self._starts = [(generator, _state(generator)) for generator in generators]

    def rewind(self) -> None:
        for generator, state in self._starts:
            _set_state(generator, state)

    @contextlib.contextmanager
    def part(self, number: int) -> Iterator[None]:
        """Seeds each generator from its first state and `number`, and puts it back afterwards."""
        before = Randomness(generator for generator, _ in self._starts)
        for generator, state in self._starts:
            digest = hashlib.sha256(pickle.dumps((state, number))).digest()
            _seed(generator, int.from_bytes(digest[:8]))
        try:
            yield
        finally:
            before.rewind()


def _shared() -> list[Any]:
    """Modules, which stand for their own generators."""
    return [random, np.random, *filter(None, [sys.modules.get("torch")])]


def _family(generator: Any) -> tuple[str, Any]:
    if generator is random or isinstance(generator, random.Random):
        return "python", generator
    if generator is np.random or isinstance(generator, np.random.RandomState):
        return "legacy", generator
    if isinstance(generator, np.random.Generator | np.random.BitGenerator):
        return "numpy", getattr(generator, "bit_generator", generator)
    return "torch", getattr(generator, "default_generator", generator)


def _state(generator: Any) -> Any:
    match _family(generator):
        case "python", python:
            return python.getstate()
        case "legacy", legacy:
            return legacy.get_state(legacy=False)
        case "numpy", bits:
            return bits.state
        case _, torch:
            return torch.get_state().numpy()  # a tensor's pickle holds its address


def _set_state(generator: Any, state: Any) -> None:
    match _family(generator):
        case "python", python:
            python.setstate(state)
        case "legacy", legacy:
            legacy.set_state(state)
        case "numpy", bits:
            bits.state = state
        case _, torch:
            torch.set_state(sys.modules["torch"].from_numpy(state))


def _seed(generator: Any, seed: int) -> None:
    match _family(generator):
        case "python", python:
            python.seed(seed)
        case "torch", torch:
            torch.manual_seed(seed)
        case _:
            algorithm = getattr(np.random, _state(generator)["bit_generator"])
            _set_state(generator, algorithm(seed).state)
