"""What users stored with earlier releases still opens. Never regenerate these files."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from ohhell_agents import load
from ohhell_agents.cli import main
from ohhell_agents.policy import agent
from ohhell_agents.policy.files import read_header
from ohhell_env import PRESETS, Game, Rules

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("preset", PRESETS)
def test_a_version_1_policy_gives_the_probabilities_that_it_gave(preset, monkeypatch):
    monkeypatch.setattr(agent, "fastest_dtype", lambda device: torch.float32)
    stored = json.loads((STORED / "policy-v1.json").read_text())[preset]
    player, game = load(STORED / "policy-v1.safetensors", preset), Game(preset, 0)
    compared = 0
    for number, move in enumerate(stored["moves"]):
        if expected := stored["probabilities"].get(str(number)):
            chances = player.probabilities(game.observe())[game.legal_actions()]
            assert chances == pytest.approx(expected, abs=2e-4)
            compared += 1
        game.step(move)
    assert compared == len(stored["probabilities"]) > 20


def test_a_version_1_run_resumes(tmp_path):
    folder = Path(shutil.copytree(STORED / "run-v1", tmp_path / "run"))
    before = (folder / "metrics.jsonl").read_text()
    assert main(["train", "--resume", "--out", str(folder)]) == 0
    header = read_header(folder / "policy.safetensors")
    assert header.rules == Rules(players=3, hand_sizes=(2, 3))
    assert header.steps >= 4000
    assert before and (folder / "metrics.jsonl").read_text().startswith(before)
