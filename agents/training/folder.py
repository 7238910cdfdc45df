"""A run's folder: claiming it, and the settings kept in it. This module does not import torch."""

import contextlib
import dataclasses
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from ohhell_agents.training.settings import LOCAL, MIXED, Settings
from ohhell_env import OhHellError
from ohhell_env.errors import in_range
from ohhell_env.files import file_label, read_json, write_atomically
from ohhell_env.rules_file import rules_from_fields

RUN_VERSION = 1
RUNS = Path("runs")
SETTINGS_NAME, LOCK_NAME = "run.json", ".lock"
MAX_BYTES, MAX_DEPTH = 1_000_000, 16

_DRAFTS = ".*.tmp"  # what a write leaves behind if its process is killed


@contextlib.contextmanager
def claim(settings: Settings) -> Iterator[Settings]:
    """Locks the run's folder, and gives the run's checked settings with `out` filled in.

    With `resume`, a named folder that holds no run yet starts one.
    """
    if settings.resume and settings.out is None:
        settings = dataclasses.replace(settings, out=latest_run())
    has_run = settings.out is not None and Path(settings.out, SETTINGS_NAME).exists()
    settings = _agreed(settings) if settings.resume and has_run else settings.checked()
    folder = settings.out or _new_folder(settings)
    was_there = settings.out is not None and folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / SETTINGS_NAME).exists() and _contents(folder):
            raise OhHellError(f"{str(folder)!r} is not empty and holds no run; choose a new folder")
        lock = filelock.FileLock(folder / LOCK_NAME).acquire(blocking=False)
    except filelock.Timeout:
        raise OhHellError(f"another run is using {str(folder)!r}") from None
    except OSError as error:
        raise OhHellError(f"cannot use {str(folder)!r} for a run: {error.strerror}") from None
    with lock:
        is_new = not (folder / SETTINGS_NAME).exists()
        if not is_new and not (settings.resume and has_run):
            raise OhHellError(
                f"{str(folder)!r} already holds a run: add --resume to carry it on, "
                "or choose a new folder"
            )
        if is_new:
            write_atomically(folder / SETTINGS_NAME, encode_settings(settings))
        for draft in folder.glob(_DRAFTS):
            draft.unlink()
        try:
            yield dataclasses.replace(settings, out=folder)
        except OhHellError:
            # A run that was refused before it began leaves the folder free for the corrected one.
            if is_new and _contents(folder) == [SETTINGS_NAME]:
                _release(folder, was_there)
            raise


def latest_run() -> Path:
    runs = [path.parent for path in RUNS.glob(f"*/{SETTINGS_NAME}")]
    if not runs:
        raise OhHellError(f"there is no run to resume under {RUNS}/; name its folder with --out")
    return max(runs, key=lambda folder: folder.stat().st_mtime)


def stored_settings(folder: Path) -> Settings:
    """The settings that carry on the run in `folder`."""
    path = Path(folder, SETTINGS_NAME)
    if not path.exists():
        raise OhHellError(f"there is no run to resume in {str(folder)!r}")
    fields = read_json(path, "run file", MAX_BYTES, MAX_DEPTH)
    try:
        return dataclasses.replace(decode_settings(fields), out=Path(folder), resume=True)
    except (KeyError, TypeError, OhHellError) as error:
        raise OhHellError(f"{file_label(path, 'run file')} cannot be used: {error}") from None


def encode_settings(settings: Settings) -> bytes:
    fields = {"run_version": RUN_VERSION, "settings": settings.to_dict()}
    return json.dumps(fields, indent=1).encode() + b"\n"


def decode_settings(fields: Any) -> Settings:
    if in_range("run_version", fields["run_version"], 1) > RUN_VERSION:
        raise OhHellError("a newer ohhell wrote it, so upgrade to resume it")
    rules = fields["settings"]["rules"]
    rules = MIXED if rules == MIXED else rules_from_fields(rules)
    return Settings(**{**fields["settings"], "rules": rules}).checked()


def _agreed(given: Settings) -> Settings:
    """The stored settings, once `given` is seen not to contradict them."""
    assert given.out is not None
    stored = stored_settings(given.out)
    local = {name: getattr(given, name) for name in LOCAL}
    # What was left to a default that depends on other settings contradicts nothing.
    chosen = {name: value for name, value in vars(given).items() if value is not None}
    wanted = dataclasses.replace(stored, **chosen)
    had, asked = stored.to_dict(), wanted.to_dict()
    conflicts = [
        f"{wanted.flags().get(name, f'no {name}')} (the run has {_stored_flag(stored, name)})"
        for name in had
        if had[name] != asked[name]
    ]
    if conflicts:
        raise OhHellError(
            f"cannot resume {str(given.out)!r} with {', '.join(conflicts)}; leave such flags "
            "out, or start a new run from this one's policy with --init"
        )
    return dataclasses.replace(stored, **local).checked()


def _stored_flag(stored: Settings, name: str) -> str:
    flag = stored.flags().get(name, "none")
    return f"the rules in its {SETTINGS_NAME}" if flag == "--rules RULES_FILE" else flag


def _new_folder(settings: Settings) -> Path:
    rules = settings.fixed_rules
    for number in itertools.count(1):
        folder = RUNS / f"{rules.name if rules else MIXED}-{settings.algo}-{number}"
        with contextlib.suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
        if not RUNS.is_dir():
            raise OhHellError(f"{RUNS} is not a folder; name one for the run with --out")
    return folder


def _contents(folder: Path) -> list[str]:
    leftovers = {folder / LOCK_NAME, *folder.glob(_DRAFTS)}
    return [path.name for path in folder.iterdir() if path not in leftovers]


def _release(folder: Path, keep_folder: bool) -> None:
    with contextlib.suppress(OSError):
        (folder / SETTINGS_NAME).unlink()
        (folder / LOCK_NAME).unlink()
        if not keep_folder:
            folder.rmdir()
