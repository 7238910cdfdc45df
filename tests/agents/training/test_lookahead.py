import signal
from collections import Counter

import numpy as np
import pytest
import torch

from ohhell_agents import load, play_match
from ohhell_agents.cli import main
from ohhell_agents.models.files import read_policy
from ohhell_agents.training import Batch, imitate, train
from ohhell_agents.training.lookahead import Lookahead, ranking_loss
from ohhell_env import Game, OhHellError, Rules
from tests.agents.training.runs import SMALL, metrics, policy_bytes, tiny


@pytest.fixture(scope="module")
def novice(tmp_path_factory):
    return train(tiny(tmp_path_factory.mktemp("novice"), steps=1000, reports=1))


def test_the_loss_prefers_a_rare_large_gain_to_frequent_small_losses():
    logits = torch.zeros(2, requires_grad=True)
    tried, gains = torch.ones(4, dtype=torch.long), torch.tensor([1.0, -0.2, -0.2, -0.2])
    extras = {"made": 1 - tried, "teacher": torch.tensor([[1.0, 0.0]]).expand(4, 2)}
    branches = Batch(None, tried, gains, extras)
    ranking_loss(logits.expand(4, 2), branches, trust=0).backward()
    assert logits.grad[1] < 0 < logits.grad[0]


@pytest.mark.slow
def test_the_student_beats_its_teacher(tmp_path, novice):
    path = imitate(novice, tmp_path, rounds=24_000, bids=True)
    assert (read_policy(path).header.model, read_policy(path).header.rules) == ("cards-v3", SMALL)
    match = play_match(tmp_path, novice, SMALL, games=1000)
    assert match.margin - match.margin_ci95 > 1


@pytest.mark.filterwarnings("error")
def test_the_same_call_resumes_and_another_is_refused(tmp_path, novice):
    options, shares = {"rules": "mixed", "rounds": 260, "strangers": True}, []
    load(imitate(novice, tmp_path / "whole", **options, progress=shares.append), "auction")
    assert sum(shares) == pytest.approx(1)

    def stop(share):
        if share:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        imitate(novice, tmp_path / "broken", **options, progress=stop)
    imitate(novice, tmp_path / "broken", **options)
    with pytest.raises(OhHellError, match="--seed 1"):
        imitate(novice, tmp_path / "broken", **options, seed=1)
    assert policy_bytes(tmp_path / "broken") == policy_bytes(tmp_path / "whole")


def test_one_run_goes_from_self_play_to_branches(tmp_path):
    lines = metrics(train(tiny(tmp_path, algo="lookahead", reports=6, workers=2)))
    assert "clip_fraction" in lines[1] and "imitation_loss" not in lines[1]
    assert "imitation_loss" in lines[-1] and "clip_fraction" not in lines[-1]


def test_late_batches_are_joined_by_those_that_have_waited_longest(tmp_path, monkeypatch):
    seeds, batch = [], Lookahead._batches

    def spy(self, part, *others):
        seeds.append(part[1])
        return batch(self, part, *others)

    monkeypatch.setattr(Lookahead, "_batches", spy)
    train(tiny(tmp_path, algo="lookahead", steps=1500, batch=128, options={"self_play": 0}))
    uses = Counter(seeds)
    assert seeds[:3] == list(uses)[:3]
    assert 2 < len(seeds) / len(uses) < 4 and max(uses.values()) <= 6


def test_a_batch_in_which_no_branch_matters_changes_nothing(tmp_path):
    rules = Rules(hand_sizes=(1,), scoring=lambda bid, tricks, size: 1)
    seen = Game(rules, 0).observe()
    after = load(imitate("generalist-v1", tmp_path, rules, rounds=1), rules).probabilities(seen)
    np.testing.assert_allclose(after, load("generalist-v1", rules).probabilities(seen), atol=0.05)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("heuristic --out new", "init must be a policy"),
        ("expert --out new --rounds 0", "rounds must be"),
        ("expert --out new --seed -1", "seed must be"),
        ("expert --out new --rules rivr", "did you mean 'river'"),
        ("expert --out used", "is not empty"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "used").mkdir()
    (tmp_path / "used/notes.txt").touch()
    assert main(["imitate", *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["notes.txt", "used"]
