"""A command that is told to stop keeps its finished matches, and leaves nothing running."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these send POSIX signals")

STUBBORN = """
import time

class Retries:
    act = print

    def __init__(self, rules, seed):
        pass

    def act_batch(self, observations, masks):
        while True:
            try:
                print("waiting", flush=True)
                time.sleep(600)
            except BaseException:
                pass
"""
BOT = """
import subprocess, sys
sys.stdin.readline()
child = subprocess.Popen(["sleep", "600"])
open("child", "w").write(str(child.pid))
child.wait()
"""


def evaluate(opponent, folder, stdout=subprocess.PIPE):
    line = "-m ohhell_agents.cli evaluate random --games 2 --json e.json --against random"
    command = [sys.executable, *line.split(), opponent]
    return subprocess.Popen(command, cwd=folder, stdout=stdout, text=True)


def test_a_closed_terminal_keeps_finished_matches_and_ends_a_programs_children(tmp_path):
    (tmp_path / "bot.py").write_text(BOT)
    window, terminal = os.openpty()
    with evaluate(f"run:{sys.executable} bot.py", tmp_path, terminal) as process:
        os.close(terminal)
        while not (tmp_path / "child").exists() or not (tmp_path / "child").read_text():
            assert process.poll() is None
            time.sleep(0.05)
        child = psutil.Process(int((tmp_path / "child").read_text()))
        os.close(window)
        process.send_signal(signal.SIGHUP)
    assert process.returncode == 130
    assert len(json.loads((tmp_path / "e.json").read_text())["results"]) == 1
    deadline = time.monotonic() + 60
    with contextlib.suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_a_second_ctrl_c_ends_an_agent_that_swallows_it(tmp_path):
    (tmp_path / "stubborn.py").write_text(STUBBORN)
    with evaluate("stubborn:Retries", tmp_path) as process:
        for _ in range(2):
            assert process.stdout.readline() == "waiting\n"
            process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
