import dataclasses
import errno
import os
import shutil
import signal
import sys
import time
from pathlib import Path
from typing import ClassVar

import pytest
import torch

from ohhell_agents import load
from ohhell_agents.cli.train import resume_command
from ohhell_agents.core.names import LATEST
from ohhell_agents.loading import resolve
from ohhell_agents.training import PPO, Settings, trainer
from ohhell_agents.training.run import train
from ohhell_agents.training.run_folder import claim, stored_settings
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


def learning_curve(folder):
    return [(line["steps"], line["margin"], line.get("value_loss")) for line in metrics(folder)]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"algo": "dmc"},
        {"algo": "nfsp"},
        {"algo": "lookahead"},
        {"algo": "mmd", "options": {"magnet_refreshes": 3}},
        {"opponents": ("past", "random", "generalist@2")},
        pytest.param({"rules": "mixed", "model": "cards-v2"}, marks=pytest.mark.slow),
    ],
    ids=["ppo", "dmc", "nfsp", "lookahead", "magnet", "opponents", "mixed"],
)
def test_resuming_twice_ends_as_an_unbroken_run_does(tmp_path, changes):
    whole, broken = train(tiny(tmp_path / "whole", **changes)), tmp_path / "broken"
    interrupt(tiny(broken, **changes))
    interrupt(tiny(broken, resume=True, **changes), signal.SIGTERM)
    assert policy_bytes(broken) != policy_bytes(whole)
    train(tiny(broken, resume=True, **changes))
    assert policy_bytes(broken) == policy_bytes(whole)
    assert learning_curve(broken) == learning_curve(whole)


def test_a_finished_run_drops_its_replay_buffer_and_stays_as_it_is(tmp_path):
    interrupt(tiny(tmp_path, algo="nfsp"))
    early, size = metrics(tmp_path), (tmp_path / "checkpoint.safetensors").stat().st_size
    train(stored_settings(tmp_path))
    assert metrics(tmp_path)[: len(early)] == early
    assert metrics(tmp_path)[-1]["steps"] >= 6000
    assert (tmp_path / "checkpoint.safetensors").stat().st_size < size / 4
    finished = policy_bytes(tmp_path)
    assert policy_bytes(train(stored_settings(tmp_path))) == finished


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_resumes_exactly(tmp_path):
    whole, killed = train(tiny(tmp_path / "whole", steps=8000)), tmp_path / "killed"
    flags = ["--rules", rules_file(tmp_path), "--steps", 8000, "--out", killed, *TINY_FLAGS]
    with start("train.py", *flags) as process:
        while process.poll() is None and not (
            (killed / "metrics.jsonl").exists() and metrics(killed)
        ):
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    (killed / ".checkpoint.safetensors.0badf00d.tmp").write_bytes(b"torn")
    train(tiny(killed, steps=8000, resume=True))
    assert policy_bytes(killed) == policy_bytes(whole)
    assert [line["steps"] for line in metrics(killed)] == [line["steps"] for line in metrics(whole)]
    assert not list(killed.glob("*.tmp"))


def test_saves_come_by_the_clock_between_reports(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "SAVE_SECONDS", 0)
    saved = []

    def watch(status):
        saved.extend([policy_bytes(tmp_path)] if status.counts.steps else [])
        if len(saved) == 3:  # the third batch makes no report
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        train(tiny(tmp_path, steps=10**9), on_status=watch)
    assert len(set(saved)) == 3
    assert metrics(tmp_path)[-1]["steps"] < resolve(tmp_path).file.header.steps


def test_a_full_disk_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    whole, folder = train(tiny(tmp_path / "whole")), tmp_path / "run"
    with monkeypatch.context() as patch, pytest.raises(OhHellError, match=r"No space.*is kept"):
        train(tiny(folder), on_report=lambda _: patch.setattr(os, "fsync", no_space))
    assert len(metrics(folder)) == 2
    assert policy_bytes(train(tiny(folder, resume=True))) == policy_bytes(whole)


class Failing(PPO):
    defaults: ClassVar = {"how": "loss"}

    def penalty(self, log_probs, batch):
        if self.progress and self.options["how"] == "device":
            raise torch.OutOfMemoryError("CUDA out of memory")
        return torch.inf if self.progress else 0.0


@pytest.mark.parametrize(
    ("how", "message"), [("loss", "loss is no longer finite"), ("device", "memory ran out")]
)
def test_a_failure_is_named_and_keeps_the_last_checkpoint(tmp_path, how, message):
    with pytest.raises(OhHellError, match=rf"{message}.*is kept"):
        train(tiny(tmp_path, algo=Failing, options={"how": how}))
    assert len(metrics(tmp_path)) == 2
    load(tmp_path, SMALL)  # refuses weights that are not finite


def test_two_runs_cannot_share_a_folder(tmp_path):
    with claim(tiny(tmp_path)), pytest.raises(OhHellError, match="another command is using"):
        train(tiny(tmp_path, resume=True))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("checkpoint.safetensors", b"junk", "cut short"),
        ("checkpoint.safetensors", None, "has lost its checkpoint"),
        ("run.json", b'{"run_version": 3}', "newer ohhell"),
        ("run.json", b"[]", "cannot be used"),
    ],
)
def test_a_damaged_folder_is_refused_and_keeps_its_policy(tmp_path, name, content, message):
    interrupt(tiny(tmp_path))
    before = policy_bytes(tmp_path)
    (tmp_path / name).unlink()
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(OhHellError, match=message):
        train(tiny(tmp_path, resume=True))
    assert policy_bytes(tmp_path) == before


def zero_second_half(path):
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2].ljust(len(data), b"\0"))


def test_a_zeroed_checkpoint_leaves_the_policy_alone_and_says_how_to_go_on(tmp_path):
    interrupt(tiny(tmp_path / "run"))
    before = policy_bytes(tmp_path / "run")
    zero_second_half(tmp_path / "run/checkpoint.safetensors")
    with pytest.raises(OhHellError, match=r"do not match its checksum.*--init"):
        train(tiny(tmp_path / "run", resume=True))
    assert policy_bytes(tmp_path / "run") == before
    train(tiny(tmp_path / "again", init=tmp_path / "run", steps=1000))


def test_a_run_outlives_the_files_that_it_started_from(tmp_path):
    rival = shutil.copy(resolve("generalist").file.path, tmp_path / "rival.safetensors")
    start = train(tiny(tmp_path / "start", steps=1000))
    changes = {"opponents": (f"{rival}@2",), "init": start}
    whole = train(tiny(tmp_path / "whole", **changes))
    interrupt(tiny(tmp_path / "broken", **changes))
    rival.unlink()
    shutil.rmtree(start)
    assert policy_bytes(train(stored_settings(tmp_path / "broken"))) == policy_bytes(whole)


def test_an_opponent_that_left_no_copy_takes_a_stand_in(tmp_path):
    rival = shutil.copy(resolve("generalist").file.path, tmp_path / "rival.safetensors")
    interrupt(tiny(tmp_path / "run", opponents=(rival,)))
    rival.unlink()
    shutil.rmtree(tmp_path / "run/opponents")
    with pytest.raises(OhHellError, match=r"without its opponent.*rival.*stand-in"):
        train(stored_settings(tmp_path / "run"))
    train(tiny(tmp_path / "run", opponents=("heuristic",), resume=True))
    assert metrics(tmp_path / "run")[-1]["steps"] >= 6000


def test_a_name_keeps_the_version_that_it_had_when_the_run_began(tmp_path, monkeypatch):
    interrupt(tiny(tmp_path, opponents=("heuristic",)))
    monkeypatch.setitem(LATEST, "heuristic", "random")
    with claim(tiny(tmp_path, opponents=("heuristic",), resume=True)) as run:
        assert run.settings.opponents == ("heuristic-v1",)


def test_the_hint_for_resuming_has_the_device_and_the_launcher(tmp_path, monkeypatch):
    settings = tiny(tmp_path, device="cuda:1", threads=None)
    settings = dataclasses.replace(settings, workers=None)
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    assert resume_command(settings, Path("my run")) == (
        "torchrun --standalone --nproc_per_node=2 -m ohhell_agents.cli "
        "train --resume --out 'my run' --device cuda:1"
    )
    host = {"WORLD_SIZE": "4", "GROUP_RANK": "0", "MASTER_ADDR": "first", "MASTER_PORT": "7"}
    for name, value in host.items():
        monkeypatch.setenv(name, value)
    assert resume_command(settings, Path("a"), ["exploit", "expert"]) == (
        "torchrun --nnodes=2 --node_rank=0 --master_addr=first --master_port=7 --nproc_per_node=2 "
        "-m ohhell_agents.cli exploit expert --resume --out a"
    )


def test_settings_that_were_never_given_contradict_nothing(tmp_path):
    own = {"seed": 3, "episode": "game", "reward": "points", "keep": 2, "optimizer": "adam"}
    interrupt(tiny(tmp_path, opponents=["random"], opponent_share=0.5, **own))
    with pytest.raises(OhHellError, match=r"--seed 0 \(the run has --seed 3\)"):
        train(Settings(resume=True, out=tmp_path, seed=0))
    assert metrics(train(Settings(resume=True, out=tmp_path)))[-1]["steps"] >= 6000


def test_resuming_with_no_folder_named_passes_over_a_run_that_is_still_going(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    interrupt(tiny(Path("runs/killed")))
    with claim(tiny(Path("runs/going"))):
        assert train(Settings(resume=True)) == Path("runs/killed")


def test_a_run_seats_the_player_that_a_match_would(tmp_path):
    with pytest.warns(UserWarning, match="plays in place of expert"):
        interrupt(tiny(tmp_path, opponents=["expert"]))
    assert stored_settings(tmp_path).opponents == (resolve("expert").version(SMALL),)
    assert stored_settings(tmp_path).opponents == (LATEST["generalist"],)
    train(tiny(tmp_path, opponents=["expert"], resume=True))


def test_a_second_ctrl_c_ends_a_run_whose_opponent_blocks(tmp_path, caplog):
    opponent = load("heuristic", SMALL)

    def blocked(*_):
        signal.raise_signal(signal.SIGINT)
        assert "saving" in caplog.text
        signal.raise_signal(signal.SIGINT)
        raise AssertionError("the second did not end it")

    def block(status):
        if status.counts.batches == 1:
            opponent.act_batch = blocked

    with pytest.raises(KeyboardInterrupt):
        train(tiny(tmp_path, opponents=[opponent]), on_status=block)
    train(tiny(tmp_path, opponents=[load("heuristic", SMALL)], resume=True))


def test_an_opponent_may_opt_out_of_reseeding_as_in_a_match(tmp_path):
    opponent = load("random", SMALL)
    opponent.reseed = None
    train(tiny(tmp_path, steps=500, opponents=[opponent], workers=2))
    assert "--workers 1" in resolve(tmp_path).file.header.command
