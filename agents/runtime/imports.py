"""Code that a user names on a command line: finding it, seeding it, and reporting its failures."""

import contextlib
import importlib
import random
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ohhell_agents.core.names import IMPORT_PATH
from ohhell_env.errors import OhHellError, quoted


@contextlib.contextmanager
def working_folder_on_path() -> Iterator[None]:
    """Lets imports find the working folder, after everything that is installed."""
    folder = str(Path.cwd())
    if added := folder not in sys.path:
        sys.path.append(folder)
    try:
        yield
    finally:
        if added and folder in sys.path:
            sys.path.remove(folder)


def import_callable(path: str) -> Any:
    """Imports `package.module:name`, from what is installed or from the working folder."""
    if not IMPORT_PATH.fullmatch(path):
        raise OhHellError(f"{quoted(path)} is not of the form package.module:name")
    module, _, attribute = path.partition(":")
    try:
        with working_folder_on_path():
            found = getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise OhHellError(f"cannot import {path}: {error!r}") from error
    if not callable(found):
        raise OhHellError(f"{path} cannot be called")
    return found


def import_path(code: object) -> str:
    """The `package.module:name` of a class or function. An object goes by its class."""
    named: Any = code if hasattr(code, "__name__") else type(code)
    return f"{named.__module__}:{named.__name__}"


def seed_global_generators(seed: int) -> None:
    """Seeds `random`, `np.random` and torch. Only a command or a worker may: they own a process."""
    random.seed(seed)
    np.random.set_state(dict(np.random.MT19937(seed).state))  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed % 2**64)


@contextlib.contextmanager
def users_code(label: str) -> Iterator[None]:
    """Turns a failure into one message, which names the last line outside any library."""
    try:
        yield
    except (OhHellError, MemoryError):
        raise
    except Exception as error:
        if type(error).__name__ == "OutOfMemoryError":  # torch's, which is no MemoryError
            raise MemoryError(str(error)) from error
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if "site-packages" not in frame.filename] or frames
        place = f"at line {own[-1].lineno} of {own[-1].filename!r}"
        raise OhHellError(f"{label} failed with {error!r}, {place}") from error
