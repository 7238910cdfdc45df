"""The runs in a benchmark's folder, and whether today's task, settings and code made them.

It has `TASK/task.json`, and for each run `TASK/METHOD/seed-N/` with `run.json`, `training/` and
`margins.npy`, which has a row for each opponent and a column for each deal sequence.
"""

import contextlib
import dataclasses
import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ohhell_agents.benchmark.fingerprint import FILE, POLICY, Fingerprint
from ohhell_agents.benchmark.methods import Method
from ohhell_agents.benchmark.tasks import COUNTS, Task
from ohhell_agents.loading import AgentSpec
from ohhell_agents.runtime.outputs import RESULTS_VERSION, json_bytes
from ohhell_agents.training.run_folder import stored_settings
from ohhell_env import OhHellError
from ohhell_env.engine import Doubles
from ohhell_env.files import file_label, read_json, write_atomically

RUN_NAME, MARGINS_NAME = "run.json", "margins.npy"
NAME_COLUMNS = ("task", "trainer", "label", "model", "seed")
# Of the final agent against one opponent. The interval is over deal sequences.
METRICS = ("margin", "margin_ci95", "score", "win_rate", "bid_accuracy")
# Settings that a method's name and its fingerprint answer for. A stored run never chooses them.
NAMED = ("algo", "model", "rules", "opponents", "init")

_KIND, _MAX_BYTES, _MAX_DEPTH = "benchmark file", 16_000_000, 16


class Point(NamedTuple):
    """A moment of a run."""

    steps: int
    seconds: float  # of training so far
    margin: float  # against the task's first opponent
    nash_conv: float | None = None  # on an exact task; one of our policies samples its moves
    nash_conv_greedy: float | None = None  # of that policy's best moves

    def to_dict(self) -> dict[str, float]:
        return {name: value for name, value in self._asdict().items() if value is not None}


@dataclasses.dataclass
class Run:
    """One method on one task from one seed. It is finished once it has `matches`."""

    seed: int
    curve: list[Point] = dataclasses.field(default_factory=list)
    matches: dict[str, dict[str, float]] = dataclasses.field(default_factory=dict)  # by opponent
    settings: dict[str, Any] | None = None  # all that it trained with
    source: Any = None  # a fingerprint's digests; earlier releases' single digest tells us nothing

    def to_dict(self) -> dict[str, Any]:
        fields = {key: value for key, value in vars(self).items() if value or key != "source"}
        return fields | {"curve": [point.to_dict() for point in self.curve]}

    @classmethod
    def read(cls, path: Path, task: Task) -> Self:
        saved = read_versioned(path)
        with contextlib.suppress(KeyError, TypeError, ValueError, OverflowError, AttributeError):
            curve = [
                Point(int(point.pop("steps")), **{key: float(point[key]) for key in point})
                for point in saved["curve"]
            ]
            matches = {
                name: {key: float(saved["matches"][name][key]) for key in METRICS}
                for name in (task.opponents if saved["matches"] else ())
            }
            complete = all(point.nash_conv is not None for point in curve if task.exact)
            settings = None if saved.get("settings") is None else {**saved["settings"]}
            if complete and (curve or not matches):
                return cls(int(saved["seed"]), curve, matches, settings, saved.get("source"))
        raise OhHellError(f"{file_label(path, _KIND)} is damaged; delete it to make it again")


class Case:
    """One method on one task."""

    def __init__(
        self, task: Task, opponents: Mapping[str, AgentSpec], method: Method, label: str, out: Path
    ) -> None:
        self.task, self.opponents, self.method, self.label = task, opponents, method, label
        # Early releases did not tune a method, and so did not spell that out in its folder's name.
        tuned, plain = (out / task.name / each.folder for each in (method.tuned_for(task), method))
        self.folder = plain if plain.exists() and not tuned.exists() else tuned
        code = [str(e) for e in opponents.values() if e.name.kind in ("factory", "program")]
        self.fingerprint = Fingerprint(task.rules)
        self.fingerprint.add([method.given, method.model, code])
        trained = vars(method.settings_for(task)) if method.model else {}
        for key, value in method.settings.items():
            kind = POLICY if method.model and key in ("init", "opponents") else FILE
            self.fingerprint.add(trained.get(key, value), kind)

    def names(self, seed: int) -> dict[str, Any]:
        """The first columns of a run's rows."""
        names = self.task.name, self.method.name, self.label, self.method.model_name, seed
        return dict(zip(NAME_COLUMNS, names, strict=True))

    def run_folder(self, seed: int) -> Path:
        return self.folder / f"seed-{seed}"

    def run(self, seed: int) -> Run:
        """As far as it has come."""
        if (file := self.run_folder(seed) / RUN_NAME).exists():
            return Run.read(file, self.task)
        return Run(seed, source=dict(self.fingerprint.digests))

    def margins(self, runs: Sequence[Run]) -> Doubles | None:
        """(runs, opponents, deal sequences), or None if any run is from before they were kept."""
        files = [self.run_folder(run.seed) / MARGINS_NAME for run in runs]
        shape = len(files), len(self.opponents), self.task.games
        if not all(map(Path.exists, files)):
            return None
        with contextlib.suppress(ValueError, EOFError):
            return np.array([np.load(file, "r") for file in files], float).reshape(shape)
        raise OhHellError(f"a {MARGINS_NAME} in {str(self.folder)!r} is damaged; delete it")

    def doubts(self) -> Iterator[str]:
        """What has changed since its stored runs began, or may have."""
        today = self.fingerprint.digests
        for file in sorted(self.folder.glob(f"seed-*/{RUN_NAME}")):
            run = Run.read(file, self.task)
            then = run.source if isinstance(run.source, dict) else dict.fromkeys(today)
            for key, digest in then.items():
                if digest is None or digest != today.get(key):
                    yield f"{key} changed" if digest else f"it is unknown whether {key} changed"
            if self.method.model:
                usual = self.method.settings_for(self.task).checked().to_dict()
                if run.settings is None and (file.parent / "training" / RUN_NAME).exists():
                    run.settings = stored_settings(file.parent / "training").to_dict()
                for key, value in (run.settings or {}).items():
                    if key not in (*NAMED, "seed") and value != usual.get(key, value):
                        yield f"the default {key} was {value}"


def make_current(cases: Sequence[Case], reuse: bool, redo: bool) -> None:
    """Moves aside or refuses the runs that may be out of date, unless they are to be reused."""
    records = {case.folder.with_name("task.json"): _definition(case) for case in cases}
    stale: dict[Path, str] = {}  # why, by folder
    for file, record in records.items():
        old = read_versioned(file) if file.exists() else record
        keys = dict.fromkeys([*record, "repeated"])
        if changed := ", ".join(k for k in keys if not _is_same(old.get(k), record.get(k))):
            stale[file.parent] = f"the task {file.parent.name} (in its {changed}) changed"
    for case in (case for case in cases if case.folder.parent not in stale):
        for doubt in case.doubts():
            if not reuse or doubt.startswith(POLICY):
                stale.setdefault(case.folder, f"for {case.method.full_name}, {doubt}")
    if not redo and (held := [why for folder, why in stale.items() if _holds_work(folder)]):
        raise OhHellError(
            f"stored runs may be out of date: {'; '.join([*dict.fromkeys(held)][:3])}. Add --redo "
            "(in Python, redo=True) to move them aside and train again. Add --reuse (reuse=True) "
            "if your code and programs work as they did; that never covers a changed task or policy"
        )
    for folder in stale:
        names = (folder.with_name(f"{folder.name}.old-{n}") for n in itertools.count(1))
        folder.rename(next(name for name in names if not name.exists()))
    for file, record in records.items():
        file.parent.mkdir(exist_ok=True)
        write_atomically(file, json_bytes(record))


def _holds_work(folder: Path) -> bool:
    """Code that failed before it saved anything is simply tried again."""
    files = (file for depth in ("", "*/") for file in folder.glob(f"{depth}seed-*/{RUN_NAME}"))
    return any(read_versioned(e).get("matches") or any(e.parent.glob("training/*")) for e in files)


def _definition(case: Case) -> dict[str, Any]:
    """All that a task's results depend on, but for code. A policy file may move."""
    task, opponents = case.task, {}
    for name, spec in case.opponents.items():
        file = spec.name.kind == "policy" and spec.file
        opponents[name] = f"{file.sha256}@{spec.temperature}" if file else spec.version(task.rules)
    counts = {key: getattr(task, key) for key in (*COUNTS, "exact")}
    repeated = {"repeated": True} if task.repeated else {}
    return {"rules": task.rules.to_dict(), "opponents": opponents, **counts, **repeated}


def _is_same(old: object, new: object) -> bool:
    """As text, since the order of opponents matters. Earlier releases put a digest after code."""
    return re.sub(r'(:\w+) (None|[0-9a-f]{64})"', r'\1"', json.dumps(old)) == json.dumps(new)


def read_versioned(path: Path) -> dict[str, Any]:
    saved = read_json(path, _KIND, _MAX_BYTES, _MAX_DEPTH)
    if not isinstance(saved, dict) or saved.get("version") != RESULTS_VERSION:
        raise OhHellError(
            f"{file_label(path, _KIND)} is not in format {RESULTS_VERSION}: it is from another "
            "program, or from a newer ohhell"
        )
    return saved
