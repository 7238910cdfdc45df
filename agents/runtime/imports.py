"""Code that a user names on a command line: finding it, and reporting its failures."""

import contextlib
import importlib
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ohhell_env import OhHellError
from ohhell_env.errors import quoted

IMPORT_PATH = re.compile(r"[^\W\d]\w*(\.\w+)*:[^\W\d]\w*")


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
