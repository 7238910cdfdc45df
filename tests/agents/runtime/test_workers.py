import functools
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import types
import warnings

import pytest

from ohhell_agents.runtime.workers import Pool, WorkerLostError, spawn, worker_count
from ohhell_env import OhHellError

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these use Linux's signals")


@pytest.mark.parametrize("workers", [1, 3])
def test_results_come_in_order_and_messages_arrive(workers):
    def square(number, tell):
        tell(number)
        return number**2, os.getpid()

    messages = []
    with Pool(workers) as pool:
        results = pool.run([functools.partial(square, n) for n in range(9)], messages.append)
        squares, processes = zip(*results, strict=True)
    assert list(squares) == [number**2 for number in range(9)]
    assert sorted(messages) == list(range(9))
    assert len(set(processes) - {os.getpid()}) == (0 if workers == 1 else workers)
    assert not multiprocessing.active_children()


def test_each_worker_has_one_thread_and_the_caller_is_as_it_was(monkeypatch):
    def threads(_):
        import torch

        return torch.get_num_threads()

    def state():
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [])
        return dict(os.environ), mask, [signal.getsignal(number) for number in signal.Signals]

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    before = state()
    with spawn([lambda parent: parent.send(threads(None))]) as (worker,):
        assert worker.receive() == 1
    assert state() == before


def unpicklable(_):
    class Odd(Exception):
        def __init__(self, one, two):
            super().__init__(one + two)

    raise Odd("o", "dd")


@pytest.mark.parametrize(
    ("job", "error", "message"),
    [
        (lambda _: worker_count(0), OhHellError, "^workers must be from 1[^\n]*$"),
        (lambda _: 1 / 0, ZeroDivisionError, "in <lambda>"),
        (types.FunctionType(unpicklable.__code__, {}), RuntimeError, r"Odd\('odd'\)"),
        pytest.param(
            lambda _: os.kill(os.getpid(), 9), WorkerLostError, "signal 9.*memory", marks=posix
        ),
        (lambda _: os._exit(3), WorkerLostError, "status 3"),
    ],
)
def test_a_failure_ends_the_other_workers_at_once(job, error, message):
    jobs = [lambda _: time.sleep(600), job]
    with pytest.raises(error, match=message), Pool(2) as pool:
        list(pool.run(jobs))
    assert not multiprocessing.active_children()


def test_work_that_cannot_travel_is_refused():
    class Unwelcome:
        def __reduce__(self):
            return int, ("not a number",)

    for held in (threading.Lock(), Unwelcome()):
        jobs = [lambda _, held=held: held] * 2
        with pytest.raises(OhHellError, match="workers 1"), Pool(2) as pool:
            list(pool.run(jobs))


def test_a_job_in_the_background_talks_warns_and_fails():
    def invert(parent):
        warnings.warn("careful", stacklevel=1)
        while True:
            parent.send(1 / parent.receive())

    with spawn([invert]) as (worker,):
        worker.send(4)
        with pytest.warns(UserWarning, match="careful"):
            assert worker.receive() == 0.25
        worker.send(0)
        with pytest.raises(ZeroDivisionError):
            worker.send(bytes(10**7))


def test_workers_find_the_working_folder_after_the_libraries(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text("ANSWER = 42")
    (tmp_path / "random.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*filter(None, sys.path), str(tmp_path)])
    with spawn([lambda parent: parent.send(__import__("mine").ANSWER)]) as (worker,):
        assert worker.receive() == 42


SCRIPT = """
import subprocess, sys, time
from ohhell_agents.runtime.signals import handle_stops
from ohhell_agents.runtime.workers import Pool

def job(tell):
    subprocess.Popen(["sleep", "600"], start_new_session=True)
    tell("ready")
    time.sleep(600)

try:
    with handle_stops(), Pool(2) as pool:
        list(pool.run([job] * 2, print))
except KeyboardInterrupt:
    sys.exit("interrupted")
"""


@posix
@pytest.mark.parametrize(
    ("send", "name", "message"),
    [
        ("killpg", "SIGINT", "interrupted"),
        ("killpg", "SIGHUP", "interrupted"),
        ("kill", "SIGTERM", "interrupted"),
        ("kill", "SIGKILL", "main process was killed"),
    ],
)
def test_a_stopped_script_leaves_one_message_and_no_process(send, name, message, tmp_path):
    (script := tmp_path / "unguarded.py").write_text(SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-u", script], process_group=0, **pipes) as parent:
        assert [parent.stdout.readline() for _ in range(2)] == ["ready\n"] * 2
        getattr(os, send)(parent.pid, signal.Signals[name])
        (line,) = parent.stderr.read().splitlines()  # the pipe closes with the last descendant
    assert message in line


@pytest.mark.skipif(sys.platform != "linux", reason="needs CPU affinity")
def test_the_default_count_follows_the_cores_and_the_memory(monkeypatch):
    assert 1 <= worker_count(None) <= len(os.sched_getaffinity(0))
    assert worker_count(None, bytes_each=10**15) == worker_count(None, most=1) == 1
    assert worker_count(7, bytes_each=10**15, most=1) == 7
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {5})
    assert worker_count(None) == 1
    with pytest.raises(OhHellError, match="workers must be from 1"):
        worker_count(0)
