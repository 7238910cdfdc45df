import json
import random
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file

from examples.awr import AWR
from examples.transformer import Transformer
from ohhell_agents import load, play_match
from ohhell_agents.cli import main
from ohhell_agents.loading import resolve
from ohhell_agents.models.files import Shape, read_policy
from ohhell_agents.models.registry import build_model
from ohhell_agents.training import PPO, Settings, train
from ohhell_agents.training.ranks import World, seeded
from ohhell_agents.training.reports import REPORT_SEED, Schedule
from ohhell_env import Rules
from tests.agents.training.runs import SMALL, metrics, rules_file, tiny


# Under these rules, always bidding 0 gains 2.1 points on random players, and heuristic gains 6.5.
@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [
        *({"algo": algo} for algo in ("dmc", "nfsp", "mmd", "lookahead", AWR)),
        {"reward": "points"},
        {"model": "cards-v2"},
        {"model": "cards-v3"},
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


def test_the_default_algorithm_learns_and_its_curve_shows_the_whole_rise(tmp_path, monkeypatch):
    monkeypatch.setattr("ohhell_agents.training.reports._GRACE", 1e9)  # for a slow machine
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
    chosen = Settings(steps=5000, batch=32_768, width=7).checked()
    assert (chosen.batch, chosen.width) == (32_768, 7)


@pytest.mark.parametrize("changes", [{}, {"episode": "game", "model": "memory"}])
def test_a_reports_margin_is_that_of_a_duplicate_match(tmp_path, changes):
    report = metrics(train(tiny(tmp_path, reports=1, **changes)))[-1]
    match = play_match(tmp_path, "heuristic", SMALL, report["games"], REPORT_SEED)
    for name in ("margin", "margin_ci95", "bid_accuracy"):
        assert report[name] == pytest.approx(getattr(match, name))
    assert {"clip_fraction", "explained_variance", "kl", "time_reports"} < set(report)


def test_ppo_skips_most_sure_moves_and_weighs_the_rest_to_stand_for_them(tmp_path):
    counts = []

    class Counting(PPO):
        def minibatches(self, rollout):
            is_sure = torch.arange(len(rollout)) % 2 == 0
            rollout.extras["log_probs"] = torch.where(is_sure, 0.0, -3.0)
            for batch in super().minibatches(rollout):
                sure, weights = batch.extras["log_probs"] == 0, batch.extras["sure_share_weights"]
                counts.append(
                    [sure.sum(), (~sure).sum(), weights[sure].sum(), weights[~sure].sum()]
                )
                yield batch

    train(tiny(tmp_path, algo=Counting, steps=8000, options={"sure_share": 0.25}))
    sure, unsure, sure_weight, unsure_weight = torch.tensor(counts).sum(0).tolist()
    assert sure / unsure == pytest.approx(0.25, abs=0.03)
    assert sure_weight / unsure_weight == pytest.approx(1, abs=0.12)


def test_a_users_extra_called_weights_does_not_reach_ppos_loss(tmp_path):
    class Keeping(PPO):
        def act(self, turn):
            actions, extras = super().act(turn)
            return actions, extras | {"weights": torch.zeros(len(actions))}

    assert metrics(train(tiny(tmp_path, algo=Keeping)))[-1]["value_loss"] > 0


def test_keep_leaves_evenly_spaced_policies(tmp_path):
    kept = sorted((train(tiny(tmp_path, steps=9000, keep=3)) / "checkpoints").iterdir())
    assert [read_policy(path).header.steps // 3000 for path in kept] == [1, 2, 3]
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
    assert resolve(tmp_path).file.header.rules is None
    load(tmp_path, "cancellation")
    assert not [warning for warning in recwarn if "rules" in str(warning.message)]


def test_init_starts_from_a_policy_of_its_own_shape(tmp_path):
    train(tiny(tmp_path, init="generalist", width=None, card_width=None, learning_rate=1e-4))
    assert resolve(tmp_path).file.header.shape == resolve("generalist").file.header.shape
    assert play_match(tmp_path, "random", SMALL, games=300).margin > 4


@pytest.mark.slow
def test_a_cards_v1_policy_can_start_a_run_of_cards_v2_whose_reader_then_learns(tmp_path):
    start = {"init": "generalist-v1", "model": "cards-v2", "width": None, "card_width": None}
    pace = {"steps": 20_000, "batch": 2048, "minibatches": 8, "learning_rate": 0.01, "reports": 1}
    train(tiny(tmp_path, rules=Rules(hand_sizes=(3,)), **start, **pace))
    assert resolve(tmp_path).file.header.model == "cards-v2"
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


def test_init_brings_the_rules_that_it_was_trained_for(tmp_path):
    first = train(tiny(tmp_path, steps=500))
    assert Settings(init=first).checked().rules == SMALL
    assert Settings(init=first, rules="river").checked().rules == Rules()
    assert Settings(init="generalist").checked().rules == Rules()


def test_the_past_holds_no_untrained_weights_once_there_are_others(tmp_path):
    pools = []

    def watch(status):
        if status.progress == 1:
            pools.append(load_file(tmp_path / "checkpoint.safetensors"))

    train(tiny(tmp_path, steps=10_000, batch=1000, opponents=["past"]), on_status=watch)
    with seeded(0, torch.device("cpu")):
        untrained = build_model("cards", SMALL, Shape(32, 2, 16), True).network.card.weight
    for place in range(8):
        assert not torch.equal(pools[0][f"pool.{place}.card.weight"], untrained)


def test_a_metric_that_is_logged_only_now_and_then_is_kept(tmp_path):
    class Fitful(PPO):
        calls = 0

        def loss(self, batch):
            loss, logged = super().loss(batch)
            self.calls += 1
            return loss, logged | {2: {"late": 2.5}, 9: {"early": torch.tensor(9)}}.get(
                self.calls, {}
            )

    lines = metrics(train(tiny(tmp_path, algo=Fitful, reports=1)))
    for name, value in (("late", 2.5), ("early", 9)):
        assert [line[name] for line in lines if name in line] == [value]


def test_slow_reports_are_left_out_unless_they_were_asked_for():
    def due(asked):
        schedule, marks = Schedule(asked, 10**7), []
        schedule.spend(1000)
        for batch in range(1, 21):
            marks += [batch] * schedule.is_due((batch - 1) / 20, batch / 20, batch, World(None))
        return marks

    assert (due(None), due(4)) == ([20], [5, 10, 15, 20])
