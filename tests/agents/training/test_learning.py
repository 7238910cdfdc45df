import json
import random
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from types import SimpleNamespace

import pytest
import torch

from examples.awr import AWR
from examples.transformer import Transformer
from ohhell_agents import load, play_match
from ohhell_agents.cli import main
from ohhell_agents.models.files import read_header
from ohhell_agents.models.names import find_policy
from ohhell_agents.training import Settings, train
from ohhell_agents.training.devices import seeded
from ohhell_agents.training.metrics import REPORT_SEED
from ohhell_env import Rules
from tests.agents.training.runs import SMALL, metrics, rules_file, tiny


# Under these rules, always bidding 0 gains 2.1 points on random players, and heuristic gains 6.5.
@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [
        *({"algo": algo} for algo in ("dmc", "nfsp", "mmd", AWR)),
        {"reward": "points"},
        {"model": "cards-v2"},
        {"model": "mlp", "width": 64},
        {"model": Transformer, "width": None, "card_width": None},
    ],
    ids=str,
)
def test_each_algorithm_and_model_learns(tmp_path, changes):
    settings = tiny(tmp_path, steps=100_000, minibatches=4, learning_rate=0.02, **changes)
    agent = load(train(settings), SMALL, model=Transformer)
    match = play_match(agent, "random", SMALL, games=1000)
    assert match.margin - match.margin_ci95 > 4


def test_the_default_algorithm_learns_and_its_curve_shows_the_whole_rise(tmp_path):
    heard = []
    train(tiny(tmp_path, steps=40_000, minibatches=4, learning_rate=0.02), heard.append)
    lines = metrics(tmp_path)
    assert heard == lines
    steps = [line["steps"] for line in lines]
    assert (steps[0], len(steps)) == (0, 7)
    assert [round(each / steps[1]) for each in steps[1:5]] == [1, 2, 4, 8]
    assert [each // 20_000 for each in steps[-2:]] == [1, 2]
    assert lines[0]["margin"] + 3 < lines[-1]["margin"]
    match = play_match(tmp_path, "random", SMALL, games=1000)
    assert match.margin - match.margin_ci95 > 4


def test_defaults_follow_the_budget_and_flags_always_win():
    short, long = (Settings(steps=steps).checked() for steps in (5000, 10**8))
    assert short.batch <= 1024 < long.batch
    assert short.width < long.width
    assert (short.reports, long.reports) == (1, 10)
    chosen = Settings(steps=5000, batch=32_768, width=7).checked()
    assert (chosen.batch, chosen.width) == (32_768, 7)


def test_a_reports_margin_is_that_of_a_duplicate_match(tmp_path):
    report = metrics(train(tiny(tmp_path, reports=1)))[-1]
    match = play_match(tmp_path, "heuristic", SMALL, report["games"], REPORT_SEED)
    for name in ("margin", "margin_ci95", "bid_accuracy"):
        assert report[name] == pytest.approx(getattr(match, name))
    assert {"clip_fraction", "explained_variance", "kl", "time_reports"} < set(report)


def test_keep_leaves_evenly_spaced_policies(tmp_path):
    kept = sorted((train(tiny(tmp_path, steps=9000, keep=3)) / "checkpoints").iterdir())
    assert [read_header(path).steps // 3000 for path in kept] == [1, 2, 3]
    assert kept[-1].read_bytes() == (tmp_path / "policy.safetensors").read_bytes()


def test_training_leaves_the_callers_generator_and_threads_alone(tmp_path, monkeypatch):
    for name in ("manual_seed", "manual_seed_all"):  # a run on the CPU has no business with these
        monkeypatch.setattr(torch.cuda, name, None)
    state, threads, own = torch.get_rng_state(), torch.get_num_threads(), random.getstate()
    torch.set_num_threads(threads + 1)
    train(tiny(tmp_path, steps=500, threads=None))
    after = torch.get_num_threads()
    torch.set_num_threads(threads)
    assert torch.equal(state, torch.get_rng_state())
    assert (after, random.getstate()) == (threads + 1, own)


@pytest.mark.parametrize("kind", ["cuda", "mps", "xpu"])
def test_any_devices_generator_is_seeded_and_put_back(monkeypatch, kind):
    calls = []
    stand_in = SimpleNamespace(
        get_rng_state=lambda device: "the caller's",
        manual_seed=calls.append,
        set_rng_state=lambda state, device: calls.append(state),
    )
    monkeypatch.setattr(torch, "get_device_module", {kind: stand_in}.get)
    with seeded(7, torch.device(kind)):
        assert calls == [7]
    assert calls == [7, "the caller's"]


def test_a_mixed_run_gives_a_policy_for_any_rules(tmp_path, recwarn):
    train(tiny(tmp_path, rules="mixed", steps=3000, opponents=("heuristic",)))
    assert read_header(find_policy(tmp_path)).rules is None
    load(tmp_path, "cancellation")
    assert not [warning for warning in recwarn if "rules" in str(warning.message)]


def test_init_starts_from_a_policy_of_its_own_shape(tmp_path):
    train(tiny(tmp_path, init="generalist", width=None, card_width=None, learning_rate=1e-4))
    assert read_header(find_policy(tmp_path)).shape == read_header(find_policy("generalist")).shape
    assert play_match(tmp_path, "random", SMALL, games=300).margin > 4


@pytest.mark.slow
def test_a_cards_v1_policy_can_start_a_run_of_cards_v2_whose_reader_then_learns(tmp_path):
    start = {"init": "generalist-v1", "model": "cards-v2", "width": None, "card_width": None}
    pace = {"steps": 20_000, "batch": 2048, "minibatches": 8, "learning_rate": 0.01, "reports": 1}
    train(tiny(tmp_path, rules=Rules(hand_sizes=(3,)), **start, **pace))
    assert read_header(find_policy(tmp_path)).model == "cards-v2"
    assert metrics(tmp_path)[-1]["side_loss"] < -0.02
    assert play_match(tmp_path, "random", SMALL, games=300).margin > 4


def test_tensorboard_gets_each_report(tmp_path):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    train(tiny(tmp_path))
    events = reader.EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("margin")
    assert [event.step for event in events] == [line["steps"] for line in metrics(tmp_path)]


def test_a_folder_called_tensorboard_is_not_taken_for_the_library(tmp_path, monkeypatch):
    (tmp_path / "tensorboard").mkdir()
    monkeypatch.setitem(
        sys.modules,
        "tensorboard",
        module_from_spec(PathFinder.find_spec("tensorboard", [str(tmp_path)])),
    )
    monkeypatch.delitem(sys.modules, "torch.utils.tensorboard", raising=False)
    assert not (train(tiny(tmp_path / "run", steps=500)) / "tensorboard").exists()


@pytest.mark.slow
def test_exploit_finds_the_gain_against_a_weak_agent(tmp_path, capsys):
    result = tmp_path / "gain.json"
    flags = ["--rules", rules_file(tmp_path), "--out", str(tmp_path / "run"), "--json", str(result)]
    assert main(["exploit", "random", "--steps", "120000", "--games", "300", *flags]) == 0
    found = json.loads(result.read_text())
    assert found["gain"] - found["gain_ci95"] > 3
    assert "lower bound" in capsys.readouterr().out
