"""A run's folder: claiming it, and what is kept in it. This module does not import torch."""

import contextlib
import dataclasses
import itertools
import json
import shutil
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ohhell_agents.core.names import LATEST, parse_name
from ohhell_agents.loading import AgentLike, AgentSpec, resolve
from ohhell_agents.models.files import PolicyFile, is_onnx
from ohhell_agents.runtime.console import command_line
from ohhell_agents.runtime.outputs import LOCK_NAME, claim_folder
from ohhell_agents.training.settings import (
    LOCAL,
    MIXED,
    PAST,
    Settings,
    first_policy,
    opponent_name,
)
from ohhell_env import OhHellError, Rules
from ohhell_env.errors import in_range, printable
from ohhell_env.files import file_label, parse_json, read_json, read_text, write_atomically
from ohhell_env.rules_file import rules_from_fields

RUN_VERSION = 2
RUNS = Path("runs")
SETTINGS_NAME, METRICS_NAME, CHECKPOINT_NAME = "run.json", "metrics.jsonl", "checkpoint.safetensors"
KEPT_NAME, OPPONENTS_NAME = "checkpoints", "opponents"
_MAX_BYTES, _MAX_DEPTH = 1_000_000, 16

Report: TypeAlias = dict[str, Any]  # one line of metrics.jsonl
Listener: TypeAlias = Callable[[Any], None]  # to reports, or to statuses


@dataclasses.dataclass
class Counts:
    """How far a run has come. Its clock leaves out the first batch after each start."""

    batches: int = 0
    steps: int = 0  # decisions learned from, by all ranks
    seconds: float = 0.0
    reports: list[Report] = dataclasses.field(default_factory=list)
    # For each opponent, of the margins since the last report: their number, sum and sum of squares.
    margins: list[list[float]] = dataclasses.field(default_factory=list)
    metrics: dict[str, float] = dataclasses.field(default_factory=dict)  # the latest since then


class Status(NamedTuple):
    """What `on_status` is given. `progress` is the share of the budget that is spent."""

    folder: Path
    progress: float
    counts: Counts


class Run(NamedTuple):
    """Checked settings, and what their names stood for when the command began."""

    settings: Settings
    folder: Path
    opponents: tuple[AgentSpec | None, ...]  # None is `past`
    init: PolicyFile | None = None  # only until there is a checkpoint


@contextlib.contextmanager
def claim(given: Settings) -> Iterator[Run]:
    """Locks the run's folder. With `resume`, a named folder that holds no run yet starts one."""
    if given.resume and given.out is None:
        given = dataclasses.replace(given, out=latest_run())
    resuming = given.resume and Path(given.out or "", SETTINGS_NAME).exists()
    if resuming:
        settings = _agreed(given)
        is_saved = Path(settings.out or "", CHECKPOINT_NAME).exists()
        init = None if is_saved else first_policy(settings.init)
    else:
        settings = given.starting_from(init := first_policy(given.init))
    folder = settings.out or _new_folder(settings)
    was_there = settings.out is not None and folder.exists()
    with claim_folder(folder, "run", SETTINGS_NAME):
        if (folder / SETTINGS_NAME).exists() and not resuming:
            raise OhHellError(
                f"{str(folder)!r} already holds a run: add --resume to carry it on, "
                "or choose a new folder"
            )
        try:
            versioned = dataclasses.replace(settings, opponents=_versioned(settings), out=folder)
            if not resuming:
                write_atomically(folder / SETTINGS_NAME, encode_settings(settings, versioned))
            yield Run(versioned, folder, resolve_opponents(versioned), init)
        except Exception:
            # A run that fails before it has learned anything leaves the folder free.
            if not resuming and not any(folder.glob("*.safetensors")):
                _release(folder, was_there)
            raise


def _versioned(settings: Settings) -> tuple[AgentLike, ...]:
    """The opponents, with each built-in name as the version that plays under the run's rules."""
    rules, opponents = settings.fixed_rules or Rules.preset("classic"), list(settings.opponents)
    for index, agent in enumerate(opponents):
        if agent != PAST and opponent_name(agent).kind == "built-in":
            spec = resolve(agent)
            if warning := spec.warning(rules):
                warnings.warn(warning, stacklevel=1)
            opponents[index] = spec.version(rules)
    return tuple(opponents)


def opponent_copies(settings: Settings) -> list[Path]:
    """Where the run keeps its own copy of each opponent, if that is a policy file."""
    names = (opponent_name(agent).base for agent in settings.opponents)
    endings = (".onnx" if is_onnx(Path(name)) else ".safetensors" for name in names)
    return [Path(settings.out or "", OPPONENTS_NAME, f"{n}{end}") for n, end in enumerate(endings)]


def resolve_opponents(settings: Settings) -> tuple[AgentSpec | None, ...]:
    """Policy files are copied into the folder, so that the run does not depend on their staying."""

    def kept(agent: AgentLike, copy: Path) -> AgentSpec | None:
        if copy.exists():
            name = opponent_name(agent)
            spec = resolve(f"{copy}{name.suffix}", getattr(agent, "model", settings.model))
            return dataclasses.replace(spec, name=name)
        if agent == PAST:
            return None
        if (spec := resolve(agent, settings.model)).file and spec.name.kind == "policy":
            copy.parent.mkdir(exist_ok=True)
            write_atomically(copy, spec.file.data)
        return spec

    return tuple(map(kept, settings.opponents, opponent_copies(settings)))


def latest_run() -> Path:
    """The run that stopped last, and an unfinished one if there is any."""
    runs = [path.parent for path in RUNS.glob(f"*/{SETTINGS_NAME}") if _is_free(path.parent)]
    if not runs:
        raise OhHellError(f"there is no run to resume under {RUNS}/; name its folder with --out")

    def last_saved(folder: Path) -> float:
        return max(path.stat().st_mtime for path in folder.glob("[!.]*"))

    return max(runs, key=lambda folder: (not _is_finished(folder), last_saved(folder)))


def _is_free(folder: Path) -> bool:
    with contextlib.suppress(OhHellError), claim_folder(folder, "run", SETTINGS_NAME):
        return True
    return False


def _is_finished(folder: Path) -> bool:
    with contextlib.suppress(OhHellError):  # resuming it says what is wrong
        last = read_metrics(folder)[-1]
        return stored_settings(folder).share_spent(last["steps"], last["seconds"]) == 1
    return False


def read_metrics(folder: Path) -> list[Report]:
    path, kind = folder / METRICS_NAME, "metrics file"
    lines = filter(str.strip, read_text(path, kind, 16 * _MAX_BYTES).splitlines())
    reports = [parse_json(line, f"{kind} {str(path)!r}", _MAX_DEPTH) for line in lines]
    if not reports:
        raise OhHellError(f"{str(folder)!r} has made no report yet")
    for report in reports:
        for name in ("steps", "seconds", "margin", "margin_ci95"):
            if not isinstance(report, dict) or not isinstance(report.get(name), int | float):
                raise OhHellError(f"{file_label(path, kind)} has a line without its {name}")
    return reports


def stored_settings(folder: Path) -> Settings:
    """The settings that carry on the run in `folder`."""
    return _stored(Path(folder))[0]


def _stored(folder: Path) -> tuple[Settings, dict[str, Any]]:
    """Those, and the same as they were first typed."""
    if not (path := folder / SETTINGS_NAME).exists():
        raise OhHellError(f"there is no run to resume in {str(folder)!r}")
    fields = read_json(path, "run file", _MAX_BYTES, _MAX_DEPTH)
    try:
        settings = dataclasses.replace(decode_settings(fields), out=folder, resume=True)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise OhHellError(f"{file_label(path, 'run file')} cannot be used: {error}") from None
    return settings, fields["settings"]


def encode_settings(typed: Settings, versioned: Settings) -> bytes:
    fields = {"run_version": RUN_VERSION, "settings": typed.to_dict(), "latest": LATEST}
    fields["opponents"] = versioned.to_dict()["opponents"]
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
    opponents = fields.get("opponents", stored["opponents"])
    stored["opponents"] = [str(parse_name(name).pinned(latest)) for name in opponents]
    stored["init"] = stored["init"] and str(parse_name(stored["init"]).pinned(latest))
    stored["rules"] = MIXED if stored["rules"] == MIXED else rules_from_fields(stored["rules"])
    return Settings(**stored).starting_from(None)


def code_names(settings: Settings) -> dict[str, list[str]]:
    """What training would import or start, under the setting that names it."""
    fields, opponents = settings.to_dict(), map(opponent_name, settings.opponents)
    names = {key: [fields[key]] for key in ("algo", "model") if ":" in (fields[key] or "")}
    names["opponents"] = [str(name) for name in opponents if name.kind in ("factory", "program")]
    return {setting: found for setting, found in names.items() if found}


def with_local(stored: Settings, given: Settings) -> Settings:
    """With what no file holds taken from `given`: where to run, and classes and agents."""
    objects = {str(opponent_name(each)): each for each in given.opponents}
    return dataclasses.replace(
        stored,
        **{name: getattr(given, name) for name in LOCAL},
        algo=stored.algo if isinstance(given.algo, str | None) else given.algo,
        model=given.model if callable(given.model) else stored.model,
        opponents=tuple(objects.get(str(opponent_name(e)), e) for e in stored.opponents),
    )


def require_named(stored: Settings, given: Settings, folder: Path) -> None:
    """A run's folder may be from anyone, so only code that the user has named is imported."""
    named, needed = code_names(given), code_names(stored)
    missing = [key for key in needed if not set(needed[key]) <= set(named.get(key, ()))]
    if words := [word for key in missing for word in stored.flags()[key]]:
        raise OhHellError(
            f"the run in {str(folder)!r} uses code from outside ohhell, and a file never runs "
            f"any. If that code is yours, name it again: {printable(command_line(words))}"
        )


def _agreed(given: Settings) -> Settings:
    """The stored settings, once `given` is seen not to contradict them."""
    stored, typed = _stored(folder := Path(given.out or ""))
    if lost := _lost_opponents(with_local(stored, given)):
        if len(given.opponents) != len(stored.opponents) or _lost_opponents(given):
            raise OhHellError(
                f"cannot resume {str(folder)!r} without its opponent {lost[0]!r}: give "
                "its opponents again, with that one or a stand-in in its place"
            )
        stored = dataclasses.replace(stored, opponents=given.opponents)
    require_named(stored, given, folder)
    had, asked, conflicts = stored.to_dict(), given.to_dict(), []
    for name, words in given.flags().items():
        if asked[name] not in (had[name], typed.get(name, had[name])):
            own = command_line(stored.flags().get(name, ["none"]))
            own = own.replace("--rules RULES_FILE", f"the rules in its {SETTINGS_NAME}")
            conflicts.append(f"{command_line(words)} (the run has {own})")
    if conflicts:
        raise OhHellError(
            f"cannot resume {str(folder)!r} with {', '.join(conflicts)}; leave such flags "
            "out, or start a new run from this one's policy with --init"
        )
    return with_local(stored, given).starting_from(None)


def _lost_opponents(settings: Settings) -> list[str]:
    """Agent objects that were not given again, and files that went before a copy was made."""
    names = map(opponent_name, settings.opponents)
    return [
        str(name)
        for name, copy in zip(names, opponent_copies(settings), strict=True)
        if name.kind == "policy" and not (copy.exists() or Path(name.base).exists())
    ]


def _new_folder(settings: Settings) -> Path:
    rules, algo = settings.fixed_rules, settings.to_dict()["algo"].rpartition(":")[2].lower()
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
        for made in (OPPONENTS_NAME, "tensorboard"):
            shutil.rmtree(folder / made, ignore_errors=True)
        (folder / SETTINGS_NAME).unlink(missing_ok=True)
        (folder / LOCK_NAME).unlink(missing_ok=True)
        if not keep_folder:
            folder.rmdir()
