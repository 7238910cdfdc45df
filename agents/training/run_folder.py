"""A run's folder: claiming it, and the settings kept in it. This module does not import torch."""

import contextlib
import dataclasses
import itertools
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ohhell_agents.loading import BUILT_IN, LATEST, AgentLike, pinned, with_model
from ohhell_agents.models.files import read_fields, read_header
from ohhell_agents.models.names import policy_source, split_temperature
from ohhell_agents.runtime.outputs import LOCK_NAME, claim_folder
from ohhell_agents.training.config import MIXED, PAST, RANK_BYTES, Settings, names_code
from ohhell_agents.training.defaults import require_ram_for
from ohhell_env import OhHellError
from ohhell_env.errors import in_range, printable
from ohhell_env.io.files import file_label, read_json, write_atomically
from ohhell_env.io.rules_file import rules_from_fields
from ohhell_env.ram import require_ram

RUN_VERSION = 2
RUNS = Path("runs")
SETTINGS_NAME, METRICS_NAME, CHECKPOINT_NAME = "run.json", "metrics.jsonl", "checkpoint.safetensors"
CHECKPOINT_LIMITS = 2**32, 2**24  # bytes in all, and in its header
MAX_BYTES, MAX_DEPTH = 1_000_000, 16

_OPPONENTS = "opponents"


@contextlib.contextmanager
def claim(settings: Settings) -> Iterator[Settings]:
    """Locks the run's folder, and gives the run's checked settings with `out` filled in.

    With `resume`, a named folder that holds no run yet starts one.
    """
    if settings.resume and settings.out is None:
        settings = dataclasses.replace(settings, out=latest_run())
    has_run = settings.out is not None and Path(settings.out, SETTINGS_NAME).exists()
    settings = _agreed(settings) if settings.resume and has_run else settings.checked()
    require_ram_for(settings.batch, settings.minibatches, settings.shape, settings.fixed_rules)
    if (others := (settings.workers or 1) - 1) > 0:
        require_ram(f"a run with {settings.workers} workers", others * RANK_BYTES)
    folder = settings.out or _new_folder(settings)
    was_there = settings.out is not None and folder.exists()
    with claim_folder(folder, "run", SETTINGS_NAME):
        is_new = not (folder / SETTINGS_NAME).exists()
        if not is_new and not (settings.resume and has_run):
            raise OhHellError(
                f"{str(folder)!r} already holds a run: add --resume to carry it on, "
                "or choose a new folder"
            )
        try:
            if is_new:
                write_atomically(folder / SETTINGS_NAME, encode_settings(settings))
            opponents = (pinned(e, LATEST) if isinstance(e, str) else e for e in settings.opponents)
            settings = dataclasses.replace(settings, out=folder, opponents=tuple(opponents))
            _keep_opponents(settings)
            yield settings
        except Exception:
            # A run that fails before it has learned anything leaves the folder free.
            if is_new and not any(folder.glob("*.safetensors")):
                _release(folder, was_there)
            raise


def opponent_copies(settings: Settings) -> list[Path]:
    """Where the run keeps its own copy of each opponent, if that is a policy file."""
    folder = Path(settings.out or "", _OPPONENTS)
    return [folder / f"{index}.safetensors" for index in range(len(settings.opponents))]


def kept_opponents(settings: Settings) -> list[AgentLike]:
    """The opponents, with the run's own copy in place of each policy file."""
    agents = []
    for agent, copy in zip(settings.opponents, opponent_copies(settings), strict=True):
        if isinstance(agent, str):
            if copy.exists():
                agent = f"{copy}{agent.removeprefix(split_temperature(agent)[0])}"
            agent = with_model(agent, settings.model)
        agents.append(agent)
    return agents


def latest_run() -> Path:
    """The unfinished run that was last at work, or the latest if all have finished."""
    runs = [path.parent for path in RUNS.glob(f"*/{SETTINGS_NAME}")]
    if not runs:
        raise OhHellError(f"there is no run to resume under {RUNS}/; name its folder with --out")
    return max(runs, key=lambda folder: (not _is_finished(folder), folder.stat().st_mtime))


def _is_finished(folder: Path) -> bool:
    with contextlib.suppress(OhHellError, KeyError, TypeError):  # resuming it says what is wrong
        counts = read_fields(folder / CHECKPOINT_NAME, "checkpoint", *CHECKPOINT_LIMITS)
        return stored_settings(folder).share_spent(counts["steps"], counts["seconds"]) == 1
    return False


def require_named(stored: Settings, given: Settings, folder: Path) -> None:
    """A run's folder may be from anyone, so only code that the user has named is imported."""
    named = given.code_names()
    missing = [
        stored.flags()[setting]
        for setting, names in stored.code_names().items()
        if not set(names) <= set(named.get(setting, ()))
    ]
    if missing:
        raise OhHellError(
            f"the run in {str(folder)!r} uses code from outside ohhell, and a file never runs "
            f"any. If that code is yours, name it again: {printable(' '.join(missing))}"
        )


def stored_settings(folder: Path) -> Settings:
    """The settings that carry on the run in `folder`."""
    path = Path(folder, SETTINGS_NAME)
    if not path.exists():
        raise OhHellError(f"there is no run to resume in {str(folder)!r}")
    fields = _read_run_file(folder)
    try:
        return dataclasses.replace(decode_settings(fields), out=Path(folder), resume=True)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise OhHellError(f"{file_label(path, 'run file')} cannot be used: {error}") from None


def encode_settings(settings: Settings) -> bytes:
    fields = {"run_version": RUN_VERSION, "settings": settings.to_dict(), "latest": LATEST}
    return json.dumps(fields, indent=1).encode() + b"\n"


def decode_settings(fields: Any) -> Settings:
    if in_range("run_version", fields["run_version"], 1) > RUN_VERSION:
        raise OhHellError("a newer ohhell wrote it, so upgrade to resume it")
    stored = dict(fields["settings"])
    if fields["run_version"] == 1:
        stored |= {"model": "cards-v1", "epochs": 1, "reports": 20}
        if stored["steps"] is not None:  # that version cut the batch to fit a small budget
            stored["batch"] = min(stored["batch"], max(stored["steps"] // 32, 1024))
            stored["minibatches"] = min(stored["minibatches"], stored["batch"] // 16)
    # A name such as `expert` goes on meaning what it did when the run began.
    latest = {name: f"{name}-v1" for name in LATEST} | fields.get("latest", {})
    stored["opponents"] = [pinned(name, latest) for name in stored["opponents"]]
    stored["init"] = stored["init"] and pinned(stored["init"], latest)
    stored["rules"] = MIXED if stored["rules"] == MIXED else rules_from_fields(stored["rules"])
    return Settings(**stored).checked(read_init=False)


def _agreed(given: Settings) -> Settings:
    """The stored settings, once `given` is seen not to contradict them."""
    assert given.out is not None
    stored = stored_settings(given.out)
    if lost := _lost_opponents(stored.with_local(given)):
        if len(given.opponents) != len(stored.opponents) or _lost_opponents(given):
            raise OhHellError(
                f"cannot resume {str(given.out)!r} without its opponent {lost[0]!r}: give "
                "its opponents again, with that one or a stand-in in its place"
            )
        stored = dataclasses.replace(stored, opponents=given.opponents)
    require_named(stored, given, given.out)
    # What was left to a default that depends on other settings contradicts nothing.
    chosen = {name: value for name, value in vars(given).items() if value is not None}
    wanted = dataclasses.replace(stored, **chosen)
    had, asked = stored.to_dict(), wanted.to_dict()
    typed = _read_run_file(given.out)["settings"]
    conflicts = [
        f"{wanted.flags().get(name, f'no {name}')} (the run has {_stored_flag(stored, name)})"
        for name in had
        if asked[name] not in (had[name], typed.get(name, had[name]))
    ]
    if conflicts:
        raise OhHellError(
            f"cannot resume {str(given.out)!r} with {', '.join(conflicts)}; leave such flags "
            "out, or start a new run from this one's policy with --init"
        )
    return stored.with_local(given).checked(read_init=False)


def _read_run_file(folder: Path) -> Any:
    return read_json(Path(folder, SETTINGS_NAME), "run file", MAX_BYTES, MAX_DEPTH)


def _is_file_name(agent: object) -> bool:
    name = split_temperature(agent)[0] if isinstance(agent, str) else PAST
    return name.partition(":")[0] not in (PAST, *BUILT_IN) and not names_code(name)


def _keep_opponents(settings: Settings) -> None:
    """Copies policy files into the folder, so that the run does not depend on their staying."""
    for agent, copy in zip(settings.opponents, opponent_copies(settings), strict=True):
        source = policy_source(agent)
        if source and _is_file_name(agent) and not copy.exists():
            read_header(source.path)  # refuses what is not a policy, under its own name
            copy.parent.mkdir(exist_ok=True)
            write_atomically(copy, source.path.read_bytes())


def _lost_opponents(settings: Settings) -> list[AgentLike]:
    """Agent objects that were not given again, and files that went before a copy was made."""
    return [
        agent
        for agent, copy in zip(settings.opponents, opponent_copies(settings), strict=True)
        if _is_file_name(agent) and not (copy.exists() or policy_source(agent))
    ]


def _stored_flag(stored: Settings, name: str) -> str:
    flag = stored.flags().get(name, "none")
    return f"the rules in its {SETTINGS_NAME}" if flag == "--rules RULES_FILE" else flag


def _new_folder(settings: Settings) -> Path:
    rules, algo = settings.fixed_rules, settings.algo_name.rpartition(":")[2].lower()
    for number in itertools.count(1):
        folder = RUNS / f"{rules.name if rules else MIXED}-{algo}-{number}"
        with contextlib.suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
        if not RUNS.is_dir():
            raise OhHellError(f"{RUNS} is not a folder; name one for the run with --out")
    return folder


def _release(folder: Path, keep_folder: bool) -> None:
    with contextlib.suppress(OSError):
        for made in (_OPPONENTS, "tensorboard"):
            shutil.rmtree(folder / made, ignore_errors=True)
        (folder / SETTINGS_NAME).unlink(missing_ok=True)
        (folder / LOCK_NAME).unlink()
        if not keep_folder:
            folder.rmdir()
