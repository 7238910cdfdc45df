"""A training run's progress bar."""

import dataclasses
import os
import shlex
import shutil
import sys
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from ohhell_agents.runtime.console import say
from ohhell_agents.training.config import Settings
from ohhell_agents.training.run import is_leader, launcher, train
from ohhell_agents.training.status import Status


def train_with_progress(settings: Settings, console: Console) -> Path:
    """Shows a bar on a terminal, and a line for each report anywhere else."""
    if not is_leader():
        return train(settings)
    columns = (BarColumn(18), TaskProgressColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        display = _Display(bar)
        try:
            return train(settings, on_status=display.show)
        except KeyboardInterrupt:
            if display.folder is not None:
                say(console, f"Saved. To carry on: {resume_command(settings, display.folder)}")
            raise


def program() -> str:
    """How to call us from this shell. After `make`, `ohhell` is in .venv but not on the PATH."""
    script = Path(sys.executable).with_name("ohhell")
    if shutil.which("ohhell") or not script.exists():
        return "ohhell"
    return shlex.quote(
        os.path.relpath(script) if script.is_relative_to(Path.cwd()) else str(script)
    )


def resume_command(settings: Settings, folder: Path) -> str:
    start = shlex.join([*launcher(), "-m", "ohhell_agents.cli"]) if launcher() else program()
    words = ["train", "--resume", "--out", str(folder)]
    words += [] if settings.device == "cpu" else ["--device", settings.device]
    words += [] if settings.threads is None else ["--threads", str(settings.threads)]
    return f"{start} {shlex.join(words)}"


@dataclasses.dataclass
class _Display:
    bar: Progress
    folder: Path | None = None
    reports_shown: int = 0

    def show(self, status: Status) -> None:
        console, reports = self.bar.console, status.counts.reports
        if self.folder is None:
            self.folder, self.reports_shown = status.folder, len(reports)
            verb = f"Resuming at {status.progress:.0%}" if status.counts.steps else "Training"
            say(console, f"{verb} in {status.folder}")
            self.bar.add_task("", total=1)
        self.bar.update(self.bar.task_ids[0], completed=status.progress, description=_text(status))
        if len(reports) > self.reports_shown and not console.is_terminal:
            say(console, f"{status.progress:4.0%} {_text(status)}")
        self.reports_shown = len(reports)


def _text(status: Status) -> str:
    counts, parts = status.counts, []
    if counts.seconds:
        left = round(counts.seconds * (1 - status.progress) / status.progress)
        parts += [
            f"{counts.steps / counts.seconds:,.0f} steps/s",
            f"{left // 60}:{left % 60:02} left",
        ]
    if counts.reports:
        parts.append("{margin:+.1f} ± {margin_ci95:.1f} vs heuristic".format(**counts.reports[-1]))
    return "  ".join(parts) or "starting"
