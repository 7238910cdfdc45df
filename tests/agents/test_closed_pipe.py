"""What every command does about its output: a closed pipe is no error, and nor is any encoding."""

import contextlib
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ohhell_agents import cli
from ohhell_env import Game, Record


@contextlib.contextmanager
def closed_pipe():
    """Closing it flushes, as Python's exit does, so that must not fail either."""
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        yield pipe


@pytest.mark.parametrize(
    ("line", "status", "made"),
    [
        ("--help", 0, None),
        ("evaluate random --against random --games 2 --json made.json", 0, "made.json"),
        ("tournament random heuristic --games 2 --markdown made.md", 0, "made.md"),
        ("train --steps 2000 --batch 1024 --rules one.toml --out run", 0, "run/policy.safetensors"),
        ("play --opponents random --record made.json", 0, "made.json"),
        ("replay game.json", 0, None),
        ("replay missing.json", 2, None),
    ],
)
def test_a_command_ends_as_if_it_were_read(line, status, made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", None)
    Path("one.toml").write_text("hand_sizes = [7]")
    Record.of(Game(seed=0)).save("game.json")
    with (
        closed_pipe() as out,
        closed_pipe() as err,
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        assert cli.main(line.split()) == status
    assert made is None or Path(made).exists()


def test_the_process_exits_in_silence():
    with closed_pipe() as out:
        command = [sys.executable, "-m", "ohhell_agents.cli", "play", "--help"]
        done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")


def test_no_command_makes_a_console_that_exits_on_a_closed_pipe():
    for path in Path(cli.__file__).parent.glob("*.py"):
        source = path.read_text("utf-8")
        assert "from rich.console import Console" not in source or "Console(" not in source, path


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_no_encoding_crashes_a_command_and_the_stream_is_put_back(encoding, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Record.of(Game(seed=0), players=["专家", "b", "c", "d"]).save("game.json")
    lines = ["evaluate random --against random --games 2", "replay game.json", "--version"]
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding)) as out:
        assert [cli.main(line.split()) for line in lines] == [0, 0, 0]
        for command in cli.COMMANDS:
            with pytest.raises(SystemExit, match="0"):
                cli.main([command, "--help"])
    assert out.errors == "strict"
    assert re.search(rb"win rate.*ohhell \d+\.\d+.*--json", out.buffer.getvalue(), re.DOTALL)
