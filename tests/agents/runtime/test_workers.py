import functools
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest
import threadpoolctl
import torch

from ohhell_agents.runtime.workers import WorkerLostError, share_out, worker_count
from ohhell_env import OhHellError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these use Linux's signals")


def square(number, tell):
    tell(number)
    return number**2, os.getpid()


@pytest.mark.parametrize("workers", [1, 3])
def test_results_come_in_order_and_messages_arrive(workers):
    messages = []
    with share_out([functools.partial(square, n) for n in range(9)], workers, messages.append) as r:
        squares, processes = zip(*r, strict=True)
    assert list(squares) == [number**2 for number in range(9)]
    assert sorted(messages) == list(range(9))
    assert len(set(processes) - {os.getpid()}) == (0 if workers == 1 else workers)
    assert not multiprocessing.active_children()


def test_each_worker_has_one_thread_whatever_its_parent_has():
    def threads(_):
        pools = threadpoolctl.threadpool_info()
        return {torch.get_num_threads(), *(pool["num_threads"] for pool in pools)}

    with threadpoolctl.threadpool_limits(2), share_out([threads] * 2, 2) as results:
        assert list(results) == [{1}, {1}]


def test_the_default_count_keeps_within_a_containers_quota(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setattr("ohhell_agents.runtime.workers.cgroup_folders", lambda _: [tmp_path])
    for name, text, count in [
        ("cpu.max", "max 100000", 64),
        ("cpu.max", "800000 100000", 8),
        ("cpu.cfs_period_us", "100000", 8),
        ("cpu.cfs_quota_us", "-1", 8),
        ("cpu.cfs_quota_us", "250000", 3),
        ("cpu.cfs_quota_us", "10000", 1),
    ]:
        (tmp_path / name).write_text(f"{text}\n")
        assert worker_count(None, bytes_each=1) == count


class Unpicklable(Exception):
    def __init__(self, one, two):
        super().__init__(one + two)


def fail(error):
    raise error


@pytest.mark.parametrize(
    ("job", "error", "message"),
    [
        (lambda _: fail(OhHellError("a mistake")), OhHellError, "^a mistake$"),
        (lambda _: 1 / 0, ZeroDivisionError, "in <lambda>"),
        (lambda _: fail(Unpicklable("o", "dd")), RuntimeError, r"Unpicklable\('odd'\)"),
        (lambda _: os.kill(os.getpid(), signal.SIGKILL), WorkerLostError, "signal 9.*memory"),
        (lambda _: os._exit(3), WorkerLostError, "status 3"),
    ],
)
def test_a_failure_ends_the_other_workers_at_once(job, error, message):
    jobs = [lambda _: time.sleep(600), job]
    with pytest.raises(error, match=message), share_out(jobs, 2) as results:
        list(results)
    assert not multiprocessing.active_children()


def test_spawned_workers_take_what_pickles_and_refuse_the_rest():
    messages, lock = [], threading.Lock()
    with share_out([lambda tell: tell("word") or 7] * 2, 2, messages.append, fork=False) as results:
        assert list(results) == [7, 7]
    assert messages == ["word"] * 2
    with pytest.raises(OhHellError, match="workers 1"):
        share_out([lambda _: lock] * 2, 2, fork=False).__enter__()


SCRIPT = """
import sys, time
from ohhell_agents.runtime.workers import share_out
try:
    with share_out([lambda tell: (tell("ready"), time.sleep(600))] * 2, 2, print) as results:
        list(results)
except KeyboardInterrupt:
    sys.exit("interrupted")
"""


@pytest.mark.parametrize(
    ("send", "number", "message"),
    [
        (os.killpg, signal.SIGINT, "interrupted"),
        (os.kill, signal.SIGKILL, "main process was killed"),
    ],
)
def test_a_stopped_parent_leaves_one_message_and_no_process(send, number, message):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-uc", SCRIPT], process_group=0, **pipes) as parent:
        assert [parent.stdout.readline() for _ in range(2)] == ["ready\n"] * 2
        workers = psutil.Process(parent.pid).children()
        send(parent.pid, number)
        (line,) = parent.stderr.read().splitlines()  # the pipe closes with the last worker
    assert len(workers) == 2
    assert message in line


def test_the_default_count_follows_the_cores_and_the_memory(monkeypatch):
    assert 1 <= worker_count(None) <= len(os.sched_getaffinity(0))
    assert worker_count(None, bytes_each=10**15) == worker_count(None, most=1) == 1
    assert worker_count(7, bytes_each=10**15, most=1) == 7
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {5})
    assert worker_count(None) == 1
    with pytest.raises(OhHellError, match="workers must be from 1"):
        worker_count(0)
