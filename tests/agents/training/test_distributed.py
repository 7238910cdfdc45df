"""Several ranks: our own workers, and those of torchrun."""

import multiprocessing
import os
import re
import signal
import sys
import time

import psutil
import pytest
import torch

from ohhell_agents import load, play_match
from ohhell_agents.loading import resolve
from ohhell_agents.training import PPO, Settings, train
from ohhell_agents.training.reports import REPORT_SEED
from ohhell_agents.training.run import count_ranks
from ohhell_agents.training.run_folder import Run
from ohhell_env import OhHellError
from tests.agents.training.runs import (
    SMALL,
    TINY_FLAGS,
    interrupt,
    metrics,
    policy_bytes,
    rules_file,
    start,
    tiny,
)
from tests.agents.training.test_state import Dice

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")


def test_workers_split_the_batch_and_the_report_and_use_no_network(tmp_path):
    class Local(PPO):  # it has no importable name, like a notebook's
        def learn(self, rollout):
            with (tmp_path / f"{self.optimizer.world.rank}.log").open("a") as log:
                print(len(rollout), float(rollout.rewards.abs().sum()), file=log)
            return super().learn(rollout)

    listening = set()

    def watch(status):
        for process in (psutil.Process(), *psutil.Process().children()):
            sockets = process.net_connections()
            listening.update(each.laddr.ip for each in sockets if each.status == "LISTEN")

    folder = train(tiny(tmp_path / "run", algo=Local), on_status=watch, workers=2)
    logs = [(tmp_path / f"{rank}.log").read_text().split() for rank in range(2)]
    sizes, report = [int(each) for log in logs for each in log[::2]], metrics(folder)[-1]
    assert logs[0] != logs[1]
    assert sum(sizes) == report["steps"]
    assert 400 < min(sizes) <= max(sizes) < 650  # of 1,024
    match = play_match(folder, "heuristic", SMALL, report["games"], REPORT_SEED)
    assert report["margin"] == pytest.approx(match.margin)
    assert not listening
    assert not multiprocessing.active_children()


class Uneven(PPO):
    """Its ranks take different numbers of steps, and also move a weight by themselves."""

    def learn(self, rollout):
        for batch in self.minibatches(rollout.take(torch.arange(len(rollout) % 2 * 99))):
            self.update(self.model(batch.inputs).values.square().mean())
        with torch.no_grad():
            self.model.network.move.bias += rollout.rewards.abs().mean() / 100
        return super().learn(rollout)


def test_ranks_that_update_unevenly_stay_together_and_resume_with_any_count(tmp_path):
    whole = train(tiny(tmp_path / "whole", algo=Uneven, workers=2))
    for name, counts in (("same", (2, 2, 2)), ("other", (2, 3, 1))):
        for workers in counts[:-1]:
            interrupt(tiny(tmp_path / name, algo=Uneven, resume=True, workers=workers))
        train(tiny(tmp_path / name, algo=Uneven, resume=True, workers=counts[-1]))
    assert policy_bytes(tmp_path / "same") == policy_bytes(whole)
    assert 6000 <= metrics(tmp_path / "other")[-1]["steps"] < 7200


def on_rank_1(mishap):
    class Unlucky(PPO):
        def learn(self, rollout):
            if self.progress and self.optimizer.world.rank == 1:
                mishap()
            return super().learn(rollout)

    return Unlucky


@posix
@pytest.mark.parametrize(
    ("mishap", "error", "message"),
    [
        (lambda: 1 / 0, OhHellError, r"Unlucky failed with ZeroDivisionError.*is kept"),
        (lambda: signal.raise_signal(signal.SIGKILL), OhHellError, "killed by signal 9.*is kept"),
        (lambda: signal.raise_signal(signal.SIGTERM), KeyboardInterrupt, None),
    ],
    ids=["error", "killed", "terminated"],
)
def test_a_workers_end_stops_all_and_leaves_a_run_that_resumes(tmp_path, mishap, error, message):
    with pytest.raises(error, match=message):
        train(tiny(tmp_path, algo=on_rank_1(mishap), workers=3))
    assert not multiprocessing.active_children()
    train(tiny(tmp_path, algo=on_rank_1(mishap), resume=True))
    assert metrics(tmp_path)[-1]["steps"] >= 6000


def test_workers_with_several_threads_finish(tmp_path):
    train(tiny(tmp_path, steps=2000, model="mlp", workers=2, threads=2))
    assert metrics(tmp_path)[-1]["steps"] >= 2000


@posix
def test_a_worker_that_dies_before_the_ranks_meet_is_reported(tmp_path):
    first = os.getpid()

    class Doomed(PPO):
        def __init__(self, model, settings):
            super().__init__(model, settings)
            if os.getpid() != first:
                signal.raise_signal(signal.SIGKILL)

    with pytest.raises(OhHellError, match="killed by signal 9"):
        train(tiny(tmp_path, algo=Doomed, workers=2))


def test_the_default_count_stops_where_more_would_not_help(monkeypatch):
    monkeypatch.setattr("ohhell_agents.training.run.worker_count", lambda n, _, most: n or most)

    def ranks(*opponents, workers=None, **settings):
        checked = Settings(workers=workers, **settings).checked()
        return count_ranks(Run(checked, None, tuple(map(resolve, opponents))))

    assert ranks(workers=1) == ranks(steps=5000) == 1
    assert ranks(Dice(), workers=2) == ranks("run:bot") == 1  # neither declares `reseed`
    assert ranks(load("random"), workers=2) == 2
    assert ranks(threads=2) == ranks(device="cuda") == 1
    assert (ranks(minutes=0.5), ranks(), ranks(batch=2**18)) == (4, 8, 8)


@pytest.mark.slow
@posix
@pytest.mark.parametrize(
    ("stop", "message"),
    [
        (lambda pid: os.killpg(pid, signal.SIGINT), "ohhell: interrupted"),
        (lambda pid: os.killpg(pid, signal.SIGHUP), "ohhell: interrupted"),
        (lambda pid: os.kill(pid, signal.SIGKILL), "ohhell: the main process was killed"),
    ],
    ids=["ctrl-c", "hang-up", "killed"],
)
def test_stopping_the_command_leaves_one_message_and_no_process(tmp_path, stop, message):
    flags = ["--rules", rules_file(tmp_path), "--steps", 10**9, "--workers", 2, *TINY_FLAGS]
    with start("train.py", *flags, "--out", folder := tmp_path / "run") as process:
        while process.poll() is None and not (folder / "metrics.jsonl").exists():
            time.sleep(0.05)
        stop(process.pid)
        output = process.communicate(timeout=600)[0]  # it ends when the workers have gone too
    said = [line for line in output.splitlines() if line.startswith("ohhell:")]
    assert [line[: len(message)] for line in said if not re.search("compil|saving", line)] == [
        message
    ], output
    assert "Traceback" not in output
    before = metrics(folder)[-1]["steps"]
    interrupt(tiny(folder, steps=10**9, resume=True))
    assert metrics(folder)[-1]["steps"] >= before > 0


@pytest.mark.slow
def test_one_launched_script_trains_three_times_and_only_rank_0_needs_files(tmp_path):
    with start("tests/agents/training/two_ranks.py", tmp_path, ranks=2) as process:
        output = process.communicate(timeout=600)[0]
    assert process.returncode == 0, output
    assert policy_bytes(tmp_path / "broken") == policy_bytes(tmp_path / "whole")
    assert not (tmp_path / "elsewhere").exists()
    own = train(tiny(tmp_path / "own", opponents=(tmp_path / "rival",), workers=2))
    assert [each["margin"] for each in metrics(own)] == [
        each["margin"] for each in metrics(tmp_path / "whole")
    ]
