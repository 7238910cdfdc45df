"""The runs that a benchmark's folder holds, and whether today's task and code made them.

It has `TASK/task.json`, and for each run `TASK/ENTRY/seed-N/` with `run.json` and `training/`.
"""

import dataclasses
import hashlib
import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ohhell_agents.benchmark.entries import TUNABLE, Entry
from ohhell_agents.benchmark.results import Run, Summary, read_versioned, write_versioned
from ohhell_agents.benchmark.sources import source_digest
from ohhell_agents.benchmark.tasks import Task
from ohhell_agents.loading import BUILT_IN, SEARCHES, versioned_name
from ohhell_agents.models.names import policy_source, split_temperature
from ohhell_agents.runtime.imports import IMPORT_PATH, import_callable
from ohhell_env import OhHellError

RUN_NAME, _TASK_NAME = "run.json", "task.json"


@dataclasses.dataclass(frozen=True)
class Case:
    """One entry on one task."""

    task: Task
    entry: Entry
    label: str
    source: str | None  # the digest of the user's code, if it has any
    out: Path

    @property
    def folder(self) -> Path:
        return self.out / self.task.name / self.entry.tuned_for(self.task).folder

    def run(self, seed: int) -> Run:
        """As far as it has come."""
        file = self.folder / f"seed-{seed}" / RUN_NAME
        return Run.read(file, self.task) if file.exists() else Run(seed, source=self.source)

    def summary(self, seeds: int, errors: dict[int, str]) -> Summary:
        runs = [run for run in map(self.run, range(seeds)) if run.matches]
        entry, remarks = self.entry, (self._notes(runs), bool(self._old_defaults(runs)))
        return Summary(self.task, entry.name, runs, entry.model_name, self.label, errors, *remarks)

    def untuned(self, seeds: int) -> list[Summary]:
        """Its runs from releases that did not tune it, if there are any, as an entry apart."""
        folder = self.out / self.task.name / self.entry.folder
        runs = [run for run in _runs(folder, self.task) if run.matches and run.seed < seeds]
        if folder == self.folder or not runs:
            return []
        name, label = (f"{each} (untuned)" for each in (self.entry.name, self.label))
        note = "an earlier release ran it without the settings that were tuned for it"
        return [Summary(self.task, name, runs, self.entry.model_name, label, notes=[note])]

    def is_stale(self) -> bool:
        return any(run.source not in (None, self.source) for run in _runs(self.folder, self.task))

    def is_doubtful(self) -> bool:
        return bool(self._notes(_runs(self.folder, self.task)))

    def _notes(self, runs: Sequence[Run]) -> list[str]:
        notes = []
        if self.source and any(run.source is None for run in runs):
            notes.append("an earlier release began it, and did not record its code")
        if old := self._old_defaults(runs):
            notes.append(
                f"it keeps an earlier release's defaults ({', '.join(old)}), so it gets no "
                "verdict against an entry with today's"
            )
        return [f"{note}; --redo trains it again" for note in notes]

    def _old_defaults(self, runs: Sequence[Run]) -> list[str]:
        stored = next((run.settings for run in runs if run.settings), None)
        if stored is None or self.entry.model is None:
            return []
        today = self.entry.settings_for(self.task).checked().to_dict()
        return [f"{k}={stored[k]}" for k in TUNABLE if stored.get(k, today[k]) != today[k]]


def make_current(cases: Sequence[Case], redo: bool) -> None:
    """Refuses finished runs of a task or of code that has changed, or with `redo` moves them."""
    definitions = {case.out / case.task.name: case.task for case in cases}.items()
    records = {folder / _TASK_NAME: _definition(task) for folder, task in definitions}
    stale: dict[Path, str] = {}  # what changed, by folder
    for file, record in records.items():
        old = read_versioned(file) if file.exists() else record
        keys = dict.fromkeys([*record, "repeated"])
        # As text, because the order of the opponents matters.
        if changed := [k for k in keys if json.dumps(old.get(k)) != json.dumps(record.get(k))]:
            stale[file.parent] = f"the task {file.parent.name} (in its {', '.join(changed)})"
    for case in (case for case in cases if case.folder.parent not in stale):
        if case.is_stale() or (redo and case.is_doubtful()):
            stale[case.folder] = f"the code of {case.entry.full_name}"
    finished = dict.fromkeys(what for folder, what in stale.items() if _has_results(folder))
    if finished and not redo:
        raise OhHellError(
            f"{' and '.join(finished)} changed after runs were made in {str(cases[0].out)!r}. Add "
            "--redo (in Python, redo=True) to move those runs aside and train again, or choose "
            "another folder"
        )
    for folder in stale:
        names = (folder.with_name(f"{folder.name}.old-{n}") for n in itertools.count(1))
        folder.rename(next(name for name in names if not name.exists()))
    for file, record in records.items():
        file.parent.mkdir(exist_ok=True)
        write_versioned(file, record)


def _runs(folder: Path, task: Task) -> list[Run]:
    runs = (Run.read(file, task) for file in folder.glob(f"seed-*/{RUN_NAME}"))
    return sorted(runs, key=lambda run: run.seed)


def _has_results(folder: Path) -> bool:
    files = (file for depth in ("", "*/") for file in folder.glob(f"{depth}seed-*/{RUN_NAME}"))
    return any(read_versioned(file).get("matches") for file in files)


def _definition(task: Task) -> dict[str, Any]:
    """All that the task's figures depend on."""
    counts = ("steps", "exact", "games", "deals", "curve_games", "curve_deals", "curve_points")
    return {
        "rules": task.rules.to_dict(),
        "opponents": {name: _identity(task.player(name), task) for name in task.opponents},
        **{key: getattr(task, key) for key in counts},
        **({"repeated": True} if task.repeated else {}),
    }


def _identity(player: str, task: Task) -> str:
    """Text that changes when the player does, and not when its file is moved."""
    base, _ = split_temperature(player)
    if base in BUILT_IN or base.partition(":")[0] in SEARCHES:
        return versioned_name(player, task.rules)
    if policy := policy_source(player):
        return f"{hashlib.sha256(policy.path.read_bytes()).hexdigest()}@{policy.temperature}"
    if IMPORT_PATH.fullmatch(player):
        return f"{player} {source_digest(import_callable(player))}"
    return player
