"""The files and folders that commands write: each replaces only one of its own kind."""

import contextlib
import csv
import errno
import io
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from ohhell_env import OhHellError
from ohhell_env.files import require_writable, write_atomically

RESULTS_VERSION = 1  # changes when a key changes its meaning
_ENOUGH = 2**25  # bytes to tell a file's kind by
# Text that a spreadsheet would take for a formula, a number or a date.
_NOT_TEXT = re.compile(r"\s*[-+=@＋－＝＠].*|[\t\r].*|\s*\.?\d[-+\d\s.,:/%eE]*", re.DOTALL)


class Kind(NamedTuple):
    name: str  # as in "it holds something other than ..."
    fits: Callable[[bytes], object]  # whether a file with this content is one


def json_kind(name: str, *keys: str) -> Kind:
    """A JSON object with at least these keys."""

    def fits(content: bytes) -> bool:
        try:
            document = json.loads(content)
        except (ValueError, RecursionError):
            return False
        return isinstance(document, dict) and document.keys() >= set(keys)

    return Kind(name, fits)


def csv_kind(name: str, columns: Sequence[str]) -> Kind:
    """What `csv_bytes` gives for these columns."""
    heading = csv_bytes(columns, [])
    return Kind(name, lambda content: content.removeprefix(b"\xef\xbb\xbf").startswith(heading))


EVALUATION = json_kind("the results of ohhell evaluate", "agent", "rules", "seed", "results")
TOURNAMENT = json_kind("the results of ohhell tournament", "rules", "standings", "matches")
EXPLOIT = json_kind("the result of ohhell exploit", "agent", "rules", "gain")
RECORD = json_kind("a game record", "format", "rules", "rounds")
# Every chart is signed, so a paper or a photograph does not pass.
_SIGNED = re.compile(rb"(\x89PNG|%PDF|<\?xml|\xff\xd8|RIFF|II\*).*Matplotlib", re.DOTALL)
PICTURE = Kind("a chart", _SIGNED.match)


def check_outputs(*outputs: tuple[Path | None, Kind]) -> None:
    """Refuses, before any work, a file that cannot be written or that is of another kind."""
    taken = set()
    for path, kind in outputs:
        if path is None:
            continue
        require_writable(path)
        try:
            if (target := Path(os.path.realpath(path))) in taken:
                raise OSError("another output of this command has the same name")
            taken.add(target)
            if target.exists():
                with target.open("rb") as file:
                    if (content := file.read(_ENOUGH)) and not kind.fits(content):
                        raise OSError(f"that would replace something other than {kind.name}")
            if target.suffix in (".safetensors", ".onnx"):
                raise OSError("that ending is for policy files")
            tempfile.TemporaryFile(dir=target.parent).close()
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise OhHellError(f"cannot write {str(path)!r}: {reason}") from None


def write_output(path: Path, kind: Kind, content: bytes) -> None:
    """Checks once more, since the work itself may have put a file there."""
    check_outputs((path, kind))
    write_atomically(path, content)


def json_bytes(document: dict[str, Any]) -> bytes:
    """Results as strict JSON, with `RESULTS_VERSION` unless they have a version of their own."""
    versioned = {"version": RESULTS_VERSION, **document}
    return (json.dumps(versioned, indent=2, allow_nan=False) + "\n").encode()


def csv_bytes(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """A table for pandas and spreadsheets. Text that a spreadsheet would evaluate gains a `'`."""
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerow(columns)
    # With every text in quotes, a spreadsheet that splits at semicolons finds no new cell in one.
    writer = csv.writer(table, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(_cell, row) for row in rows)
    text = table.getvalue()
    # Excel reads UTF-8 only after a byte order mark.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig", "backslashreplace")


def _cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _NOT_TEXT.fullmatch(value) else value


LOCK_NAME, _MARKER = ".lock", ".in-use"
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
        lock = _locked(folder / LOCK_NAME)
    except filelock.Timeout as held:
        # Only a marker can outlast its process, and only if that ran on another machine.
        file = held.lock_file
        hint = f"; if none is, delete {file!r}" if file.endswith(_MARKER) else ""
        raise OhHellError(f"another command is using {name}{hint}") from None
    except OSError as error:
        raise OhHellError(f"cannot use the folder {name}: {error.strerror}") from None
    with lock:
        for draft in folder.glob(_DRAFTS):
            draft.unlink()
        yield


def _locked(path: Path) -> contextlib.AbstractContextManager[object]:
    """Where `flock` is missing, as on some clusters, a file that names this process stands in."""
    try:
        # filelock's own fallback would delete the holder's file, and so let two commands in.
        return filelock.FileLock(path, fallback_to_soft=False).acquire(blocking=False)
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
    return filelock.SoftFileLock(path.with_name(_MARKER)).acquire(blocking=False)
