"""Claims the folder that a command writes its output to."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from ohhell_env import OhHellError

LOCK_NAME = ".lock"
_DRAFTS = f".*.{'[0-9a-f]' * 8}.tmp"  # what `write_atomically` leaves if its process is killed


@contextlib.contextmanager
def claim_folder(folder: Path, kind: str, marker: str) -> Iterator[None]:
    """Makes `folder` if need be, and holds it against every other command.

    It must be empty, or be the folder of a `kind`, which holds a file that fits the glob `marker`.
    """
    name = repr(str(folder))
    try:
        if any(folder.glob("[!.]*")) and not any(folder.glob(marker)):
            raise OhHellError(f"{name} is not empty and holds no {kind}; choose a new folder")
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / LOCK_NAME).acquire(blocking=False)
    except filelock.Timeout:
        raise OhHellError(f"another command is using {name}") from None
    except OSError as error:
        raise OhHellError(f"cannot use the folder {name}: {error.strerror}") from None
    with lock:
        for draft in folder.glob(_DRAFTS):
            draft.unlink()
        yield
