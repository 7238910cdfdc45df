"""A new user's first commands, on any system, with the ohhell that is installed beside this Python.

It works in a temporary folder, and expects an installation without extras.
"""

import contextlib
import importlib.metadata
import importlib.util
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import psutil

OHHELL = shutil.which("ohhell", path=sysconfig.get_path("scripts")) or sys.exit("no ohhell here")
STEPS = 100_000  # the least for which the default is more than one worker
SECONDS = 900
RUN = Path("my runs", "first")
BOT = """
import json, sys
for line in sys.stdin:
    print(json.dumps({"move": json.loads(line)["legal"][0]}), flush=True)
"""


def run(command: list[str] | str, typed: str = "", status: int = 0, **variables: str) -> str:
    """The output of `ohhell` with a list of arguments, or of a line for the system's shell."""
    print("$", command if isinstance(command, str) else " ".join(["ohhell", *command]), flush=True)
    done = subprocess.run(
        command if isinstance(command, str) else [OHHELL, *command],
        shell=isinstance(command, str),
        input=typed,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        env=os.environ | variables,
        timeout=SECONDS,
    )
    assert done.returncode == status and "Traceback" not in done.stdout, done.stdout
    return done.stdout


def the_wheel_is_whole() -> None:
    files = {file.as_posix() for file in importlib.metadata.files("ohhell") or ()}
    assert importlib.util.find_spec("agents") is None, "a top-level agents package was installed"
    assert {"ohhell_env/py.typed", "ohhell_agents/py.typed"} < files
    assert "ohhell_agents/table/static/index.html" in files
    assert 'pip install ".[web]"' in run(["play", "--web"], status=2)


def help_fits_a_narrow_encoding() -> None:
    assert "ohhell advise" in run(["advise", "--help"], PYTHONIOENCODING="cp1252")


def is_worker(process: psutil.Process) -> bool:
    try:
        return "popen_loky" in " ".join(process.cmdline())
    except psutil.NoSuchProcess:
        return False


def a_killed_run_resumes_while_it_is_watched() -> None:
    print("$ ohhell train, killed at its first checkpoint", flush=True)
    command = [OHHELL, "train", "--steps", str(STEPS), "--out", str(RUN)]
    with subprocess.Popen(command) as training:
        deadline = time.monotonic() + SECONDS
        while not (RUN / "checkpoint.safetensors").exists():
            if training.poll() is not None or time.monotonic() > deadline:
                training.kill()
                sys.exit("training wrote no checkpoint")
            time.sleep(0.05)
        started = psutil.Process(training.pid).children(recursive=True)
        workers = [each for each in started if is_worker(each)]
        training.kill()
    assert workers or psutil.cpu_count() == 1, "training used one process"
    assert not psutil.wait_procs(workers, timeout=60)[1], "a worker outlived its command"

    # Windows refuses to replace a file that is open.
    with (RUN / "metrics.jsonl").open("a+"):
        printed = run(["train", "--resume", "--out", str(RUN)])
    print(printed)
    assert json.loads((RUN / "metrics.jsonl").read_text().splitlines()[-1])["steps"] >= STEPS
    pasted = re.search(r"For more opponents: (.*)", printed)
    assert pasted, "training printed no command to go on with"
    assert "heuristic" in run(f"{pasted[1]} --against heuristic --games 10")


def a_program_plays() -> None:
    bot = Path("bots", "first.py")
    bot.parent.mkdir()
    bot.write_text(BOT)
    name = f'run:"{sys.executable}" {bot}'
    run(["evaluate", name, "--against", "random", "--games", "2", "--json", "match.json"])
    assert "first.py" in Path("match.json").read_text("utf-8")


def a_person_plays_a_hand() -> None:
    Path("one.toml").write_text("hand_sizes = [1]")
    printed = run(["play", "--rules", "one.toml", "--seed", "1"], typed="hint\n0\n1\n")
    assert re.search("Hint: .* would bid", printed), printed


def main() -> None:
    versions = (f"{name} {importlib.metadata.version(name)}" for name in ("numba", "torch"))
    print(platform.platform(), f"Python {platform.python_version()}", *versions, sep=", ")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["OHHELL_GAMES"] = folder  # where `ohhell play` saves
        the_wheel_is_whole()
        help_fits_a_narrow_encoding()
        a_killed_run_resumes_while_it_is_watched()
        a_program_plays()
        a_person_plays_a_hand()


if __name__ == "__main__":
    main()
