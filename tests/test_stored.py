"""What users stored with earlier releases still opens. Never regenerate these files."""

import json
import shutil
from itertools import product
from pathlib import Path

import pytest

from ohhell_agents import load
from ohhell_agents.cli import main
from ohhell_agents.core.names import SHIPPED
from ohhell_agents.models.files import read_policy
from ohhell_agents.training.run_folder import decode_settings, stored_settings
from ohhell_env import PRESETS, Game, Rules

STORED = Path(__file__).parent / "stored"

pytestmark = pytest.mark.stored


@pytest.mark.parametrize(
    ("name", "preset"),
    [
        *((name, "river") for name in SHIPPED if "expert" in name),
        *product(("policy-v1", *(name for name in SHIPPED if "generalist" in name)), PRESETS),
    ],
)
def test_a_stored_policy_gives_the_probabilities_that_it_gave(name, preset):
    stored = json.loads((STORED / f"{name}.json").read_text())[preset]
    if name == "policy-v1":
        player, game = load(STORED / "policy-v1.safetensors", preset), Game(preset, 0)
    else:
        player, game = load(name, preset), Game(preset, 1, skip_forced=True)
    compared = 0
    for number, move in enumerate(stored["moves"]):
        if expected := stored["probabilities"].get(str(number)):
            chances = player.probabilities(game.observe())[game.legal_actions()]
            assert chances == pytest.approx(expected, abs=2e-4)
            compared += 1
        game.step(move)
    assert compared == len(stored["probabilities"]) > 10


@pytest.mark.parametrize("name", ["run-v1", "run-v1-dmc", "run-v1-nfsp", "run-v1-past"])
def test_a_version_1_run_resumes_with_its_own_settings(tmp_path, name):
    folder = Path(shutil.copytree(STORED / name, tmp_path / "run"))
    typed = json.loads((folder / "run.json").read_text())["settings"]
    before = (folder / "metrics.jsonl").read_text()
    assert main(["train", "--resume", "--out", str(folder), "--batch", str(typed["batch"])]) == 0
    header = read_policy(folder / "policy.safetensors").header
    assert header.rules == Rules(players=3, hand_sizes=(2, 3))
    assert typed["steps"] <= header.steps < typed["steps"] + 1300
    assert (header.model, header.shape.width) == ("cards-v1", typed["width"])
    for flag in ("batch 1024", "epochs 1", "learning-rate 0.007", "entropy 0.05", "reports 20"):
        assert f"--{flag}" in header.command
    assert before and (folder / "metrics.jsonl").read_text().startswith(before)


@pytest.mark.parametrize("name", ["run-v1", "run-v1-dmc", "run-v1-nfsp", "run-v1-past"])
def test_a_zeroed_version_1_checkpoint_leaves_the_policy_alone(tmp_path, name, capsys):
    folder = Path(shutil.copytree(STORED / name, tmp_path / "run"))
    data = (folder / "checkpoint.safetensors").read_bytes()
    (folder / "checkpoint.safetensors").write_bytes(data[: len(data) // 2].ljust(len(data), b"\0"))
    assert main(["train", "--resume", "--out", str(folder)]) == 2
    assert "--init" in capsys.readouterr().err
    policy = "policy.safetensors"
    assert (folder / policy).read_bytes() == (STORED / name / policy).read_bytes()


def test_a_version_1_run_keeps_the_policy_that_it_started_from():
    fields = json.loads((STORED / "run-v1/run.json").read_text())
    fields["settings"]["init"] = "generalist"
    assert decode_settings(fields).init == "generalist-v1"


@pytest.mark.parametrize(
    ("name", "case", "stored"),
    [
        (name, *case)
        for name in ("heuristic-v1", "amateur-v1")
        for case in json.loads((STORED / f"{name}.json").read_text()).items()
    ],
)
def test_a_scripted_player_makes_the_moves_that_it_made(name, case, stored):
    rules = case if case in PRESETS else Rules(**stored["rules"])
    player, game = load(name, rules, seed=0), Game(rules, 2, skip_forced=True)
    for move in stored["moves"]:
        assert player.act(game.observe()) == move
        game.step(move)
    assert game.over and list(game.scores) == stored["scores"]


@pytest.mark.parametrize(("name", "model"), [("mmd", "cards-v1"), ("cards-v2", "cards-v2")])
def test_a_version_2_run_resumes_with_its_own_settings(tmp_path, name, model):
    folder = Path(shutil.copytree(STORED / f"run-v2-{name}", tmp_path / "run"))
    assert read_policy(folder / "policy.safetensors").header.steps < 4000
    assert main(["train", "--resume", "--out", str(folder)]) == 0
    header = read_policy(folder / "policy.safetensors").header
    assert 4000 <= header.steps < 5300
    assert (header.model, header.shape.width) == (model, 16)
    assert ("--algo mmd" in header.command) == (name == "mmd")


@pytest.mark.parametrize(
    ("name", "flags", "opponents"),
    [
        ("workers", "--algo halving:Halving --workers 2", ()),
        ("cards-v3", "--opponents expert", ("expert-v4",)),
        ("memory", "", ("heuristic-v1", "random")),
    ],
)
def test_runs_of_workers_memory_and_the_third_model_resume(
    tmp_path, monkeypatch, name, flags, opponents
):
    monkeypatch.chdir(shutil.copytree(STORED / f"run-v2-{name}", tmp_path / "run").parent)
    shutil.copy(STORED / "halving.py", tmp_path)
    before = Path("run/metrics.jsonl").read_text()
    assert main(["train", "--resume", "--out", "run", *flags.split()]) == 0
    assert stored_settings(Path("run")).opponents == opponents
    after = Path("run/metrics.jsonl").read_text()
    assert after.startswith(before)
    last = json.loads(after.splitlines()[-1])
    assert last["steps"] >= 4000
    if name == "workers":  # its attributes went on from where they were
        assert last["weight"] == 0.5 ** last["total"] and last["total"] == round(
            last["steps"] / 1050
        )
