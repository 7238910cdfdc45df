"""Shows how a training run is going, and how to resume it if it is stopped."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from ohhell_agents.runtime.console import Console, progress_bar, say
from ohhell_agents.training.config import Settings
from ohhell_agents.training.launch import is_leader, launcher
from ohhell_agents.training.run import train
from ohhell_agents.training.status import Status


def train_with_progress(
    settings: Settings,
    console: Console,
    command: Sequence[str] | None = None,
    on_start: Callable[[Path], None] = lambda _: None,
) -> Path:
    """Shows a bar on a terminal, and a line for each report anywhere else.

    `command` is what to type after `ohhell` to resume the run, less `--resume` and `--out`.
    """
    if not is_leader():
        return train(settings)
    folders: list[Path] = []
    shown: list[int] = []  # the reports at each status

    def start(folder: Path) -> None:
        on_start(folder)
        folders.append(folder)

    def show(status: Status) -> None:
        bar.show(status.progress, _text(status))
        if not shown:
            verb = f"Resuming at {status.progress:.0%}" if status.counts.steps else "Training"
            say(console, f"{verb} in {status.folder}")
        elif len(status.counts.reports) > shown[-1] and not console.is_terminal:
            left = round(status.counts.seconds * (1 - status.progress) / (status.progress or 1))
            say(
                console, f"{status.progress:4.0%} {left // 60}:{left % 60:02} left  {_text(status)}"
            )
        shown[:] = [len(status.counts.reports)]

    try:
        with progress_bar(1, "starting", console) as bar:
            return train(settings, on_status=show, on_start=start)
    except KeyboardInterrupt:
        for folder in folders:
            say(console, f"Saved. To carry on: {resume_command(settings, folder, command)}")
        raise


def program() -> str:
    """How to call us from this shell. After `make`, `ohhell` is in .venv but not on the PATH."""
    script = Path(sys.executable).with_name("ohhell")
    if not script.exists():
        return shlex.join([sys.executable, "-m", "ohhell_agents.cli"])
    if script.samefile(shutil.which("ohhell") or os.devnull):
        return "ohhell"
    return shlex.quote(
        os.path.relpath(script) if script.is_relative_to(Path.cwd()) else str(script)
    )


def resume_command(settings: Settings, folder: Path, command: Sequence[str] | None = None) -> str:
    start = shlex.join([*launcher(), "-m", "ohhell_agents.cli"]) if launcher() else program()
    words = [start, shlex.join([*(command or ["train"]), "--resume", "--out", str(folder)])]
    if command is None:  # what the folder does not hold, or may not have us import
        words += [settings.flags()[name] for name in settings.code_names()]
        for name, usual in (("device", "cpu"), ("workers", None), ("threads", None)):
            if (value := getattr(settings, name)) != usual:
                words.append(shlex.join([f"--{name}", str(value)]))
    return " ".join(words)


def _text(status: Status) -> str:
    counts, parts = status.counts, []
    if counts.seconds:
        parts.append(f"{counts.steps / counts.seconds:,.0f} steps/s")
    if counts.reports:
        parts.append("{margin:+.1f} ± {margin_ci95:.1f} vs heuristic".format(**counts.reports[-1]))
    return "  ".join(parts) or "starting"
