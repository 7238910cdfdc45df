import json
import math
import re
import shutil
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image

from ohhell_agents import compare, nash_conv, play_match
from ohhell_agents.benchmark import TASKS
from ohhell_agents.cli import main
from ohhell_agents.runtime.outputs import claim_folder
from ohhell_agents.training import ALGORITHMS
from tests.agents.benchmark import trainers
from tests.agents.benchmark.helpers import OWN, TOY, benchmark, comparisons, results, rows

STORED_RUN = Path(__file__).parents[2] / "stored" / "run-v2-mmd"


def test_trainers_are_scored_on_the_tasks_deals_with_intervals_over_seeds_and_deals(
    out, capsys, pictures
):
    assert benchmark(out, f"{OWN}improving", f"{OWN}erratic") == 0
    assert [(t.rules, t.steps, t.seed) for t in trainers.trials] == 2 * [
        (TOY.rules, 100, seed) for seed in (0, 1)
    ]
    assert len({trial.folder for trial in trainers.trials}) == 4

    improving, erratic = results(out)
    good, bad = (
        play_match(agent, "random", TOY.rules, TOY.games, TOY.deals)
        for agent in ("heuristic", "random")
    )
    assert improving["against"]["random"] == pytest.approx(
        {"margin": good.margin, "margin_ci95": good.margin_ci95}
    )
    assert [r["matches"]["random"]["margin"] for r in erratic["runs"]] == [good.margin, bad.margin]
    by_deal = (good.margins + bad.margins) / 2  # Student's t, for two values and for twenty
    seeds, deals = 12.7062 * (good.margin - bad.margin) / 2, 2.093 * by_deal.std(ddof=1) / 20**0.5
    mean, half_width = by_deal.mean(), math.hypot(seeds, deals)
    assert erratic["against"]["random"] == pytest.approx(
        {"margin": mean, "margin_ci95": half_width}, rel=1e-4
    )
    first, *_, last = improving["curve"]
    assert (first["steps"], last["steps"]) == (50, 100)
    assert first["margin"] < last["margin"] == 0
    assert [point["steps"] for point in erratic["curve"]] == [100]

    table = (out / "results.md").read_text("utf-8")
    assert re.search(f"erratic` . +. 2 .*{re.escape(f'| {mean:+.1f} ± {half_width:.1f} |')}", table)
    assert not re.search(r"± 0\.0+ ", table)
    assert table in capsys.readouterr().out
    assert len(Image.open(out / "curves.png").getcolors(10**6)) > 50


def test_it_carries_on_after_an_interruption_and_repeats_nothing(out):
    assert benchmark(out, f"{OWN}interrupted") == 130
    assert benchmark(out, f"{OWN}interrupted") == 0
    finished = results(out)
    assert benchmark(out, f"{OWN}interrupted") == 0
    assert results(out) == finished
    assert [trial.seed for trial in trainers.trials] == [0, 1, 1]
    for run in finished[0]["runs"]:
        assert [point["steps"] for point in run["curve"]] == [10, 50, 100]


def test_one_seed_has_no_interval_and_another_budget_is_kept_apart(out):
    assert benchmark(out, f"{OWN}improving", seeds=1) == 0
    assert benchmark(out, f"{OWN}improving", seeds=1, more=["--steps", "40"]) == 0
    assert [trial.steps for trial in trainers.trials] == [100, 40]
    (result,) = results(out)
    assert result["task"] == "toy-40-steps"
    assert result["against"]["random"]["margin_ci95"] is None


@pytest.mark.slow
def test_the_built_in_algorithms_run_on_one_budget(out):
    assert benchmark(out, *ALGORITHMS, seeds=1, more=["--steps", "5000"]) == 0
    assert [result["trainer"] for result in results(out)] == list(ALGORITHMS)
    for result in results(out):
        (run,) = result["runs"]
        assert run["curve"][-1]["steps"] >= 5000
        (folder,) = (out / result["task"]).glob(f"{result['trainer']}*/seed-0/training")
        match = play_match(folder, "random", TOY.rules, TOY.games, TOY.deals)
        assert run["matches"]["random"]["margin"] == match.margin
        # The curve is on the deals that a whole trainer's is.
        match = play_match(folder, "heuristic", TOY.rules, TOY.curve_games, TOY.curve_deals)
        assert run["curve"][-1]["margin"] == match.margin


def test_a_users_algorithm_gets_what_ours_get_and_any_two_methods_are_compared(out):
    algos = ["ppo", f"{OWN}Mine", "ppo,clip=0.01,model=mlp", f"{OWN}improving"]
    more = ["--steps", "3000", "--models", "cards-v1", "mlp"]
    assert benchmark(out, *algos, seeds=1, more=more) == 0
    runs = {(each["trainer"], each["model"]): each["runs"][0] for each in results(out)}
    for model in ("cards-v1", "mlp-v1"):
        assert runs[f"{OWN}Mine", model]["matches"] == runs["ppo", model]["matches"]
    assert runs["ppo,clip=0.01", "mlp-v1"]["settings"]["options"] == {"clip": 0.01}
    assert len(comparisons(out)) == math.comb(6, 2)
    assert {(pair["verdict"], pair["gain_ci95"]) for pair in comparisons(out)} == {
        ("undecided", None)
    }
    assert "`ppo (mlp-v1)`" in (out / "results.md").read_text("utf-8")


@pytest.mark.filterwarnings("ignore:.*was trained for")
def test_first_policies_and_opponents_are_swept_and_a_path_keeps_its_slashes(out, capsys):
    policy = shutil.copytree(STORED_RUN, out.parent / "a" / "b") / "policy.safetensors"
    algos = [f"ppo,init={policy.parent}", "ppo,width=8,opponents=past/past+heuristic"]
    assert benchmark(out, *algos, seeds=1) == 0
    settings = [each["runs"][0]["settings"] for each in results(out)]
    assert (settings[0]["init"], settings[0]["width"]) == (str(policy.parent), 16)
    assert [each["opponents"] for each in settings] == [[], ["past"], ["past", "heuristic-v1"]]
    assert [len(each["notes"]) for each in results(out)] == [0, 0, 1]
    shutil.copy(STORED_RUN.with_name("run-v1-past") / policy.name, policy)
    assert benchmark(out, algos[0], seeds=1, more=["--reuse"]) == 2
    assert f"the policy {policy.parent} changed" in capsys.readouterr().err


def test_a_sweep_gives_each_combination_its_own_run_and_its_threads(out):
    threads = torch.get_num_threads()
    sweep = f"{OWN}watchful,rate=0.1/1e-3,kind=a|b/true"
    assert benchmark(out, sweep, sweep, seeds=1, more=["--threads", "3"]) == 0
    expected = [{"rate": rate, "kind": kind} for rate in (0.1, 0.001) for kind in ("a|b", True)]
    assert [trial.settings for trial in trainers.trials] == expected
    assert len({trial.folder for trial in trainers.trials}) == 4
    assert [point["steps"] for point in results(out)[0]["curve"]] == list(range(5, 101, 5))
    assert torch.get_num_threads() == threads


def test_a_trainer_that_never_reports_gets_its_curve_from_shorter_runs(out):
    assert benchmark(out, f"{OWN}erratic", seeds=1, more=["--reruns", "2"]) == 0
    assert sorted(trial.steps for trial in trainers.trials) == [25, 50, 100]
    assert [point["steps"] for point in results(out)[0]["curve"]] == [25, 50, 100]


def test_an_exact_task_has_exact_curves(out):
    more = ["--tasks", "tiny", "--steps", "6000", "--models", "mlp"]
    assert benchmark(out, "mmd", f"{OWN}improving", seeds=1, more=more) == 0
    (mmd, whole), rules = results(out), TASKS["tiny"].rules
    (folder,) = out.glob("*/mmd*/seed-0/training")
    assert mmd["nash_conv"] == mmd["curve"][-1]["nash_conv"] == nash_conv(f"{folder}@1", rules)
    assert mmd["nash_conv_greedy"] == nash_conv(folder, rules)
    expected = [nash_conv(agent, rules) for agent in ("random", "heuristic")]
    assert [point["nash_conv"] for point in whole["curve"]] == expected


def test_the_verdict_is_that_of_compare(out, capsys):
    assert benchmark(out, f"{OWN}silent", f"{OWN}improving") == 0
    groups = ["heuristic"] * 2, ["random"] * 2
    expected = compare(*groups, rules=TOY.rules, games=TOY.games, seed=TOY.deals)
    (pair,) = comparisons(out)
    assert expected.to_dict().items() <= pair.items()
    assert (pair["first"], pair["verdict"]) == (f"{OWN}improving", "better")
    assert "improving` is better than" in capsys.readouterr().out


def test_the_picture_ranks_as_the_table_does_whatever_the_curves_say(out, pictures):
    more = ["--labels", "boasts", "delivers", "--picture", str(out / "a.svg")]
    assert benchmark(out, f"{OWN}boasting", f"{OWN}modest", more=more) == 0
    for name in ("results.md", "a.svg"):
        assert re.findall("boasts|delivers", (out / name).read_text("utf-8"))[0] == "delivers"


def test_a_trainer_that_swallows_ctrl_c_has_not_finished(out):
    assert benchmark(out, f"{OWN}swallowing", seeds=1) == 130
    assert benchmark(out, f"{OWN}swallowing", seeds=1) == 0
    assert results(out)[0]["against"]["heuristic"]["margin"] == 0


def test_the_command_seeds_the_global_generators_for_each_run(out):
    assert benchmark(out, f"{OWN}unseeded,copy=1/2") == 0
    first, second, *copies = (file.read_text() for file in sorted(out.rglob("drawn")))
    assert first != second
    assert copies == [first, second]


def test_failures_are_named_and_the_other_methods_get_their_report(out, capsys):
    algos = [OWN + name for name in ("Diverging", "unlucky", "improving", "erratic")]
    assert benchmark(out, *algos) == 2
    printed, document = capsys.readouterr(), json.loads((out / "results.json").read_text())
    failures = [(each["trainer"], each["seed"]) for each in document["failures"]]
    assert failures == [(algos[0], 0), (algos[0], 1), (algos[1], 1)]
    assert [(each["trainer"], len(each["runs"])) for each in results(out)] == [
        *((algos[1], 1), (algos[2], 2), (algos[3], 2))
    ]
    assert [[pair["first"], pair["second"]] for pair in document["comparisons"]] == [algos[2:]]
    assert "1 (1 failed)" in printed.out
    assert "bad luck" in printed.out
    assert "Diverging failed on toy from seed 0" in printed.err.splitlines()[-1]
    assert [bool(row["error"]) for row in rows(out / "results.csv")] == [1, 1, 0, 1, 0, 0, 0, 0]


def test_the_output_for_a_paper(out, pictures):
    more = ["--labels", "=ours", "$theirs$", "--picture", str(out / "figure.svg")]
    assert benchmark(out, f"{OWN}improving", f"{OWN}erratic", more=more) == 0
    runs = [run for each in results(out) for run in each["runs"]]
    table, curves = rows(out / "results.csv"), rows(out / "curves.csv")
    assert [(row["label"], row["seed"]) for row in table] == [
        (label, seed) for label in ("'=ours", "$theirs$") for seed in "01"
    ]
    for column, opponent in (("margin", "heuristic"), ("margin_against_random", "random")):
        assert [float(row[column]) for row in table] == [
            run["matches"][opponent]["margin"] for run in runs
        ]
    assert [(int(row["steps"]), float(row["margin"])) for row in curves] == [
        (point["steps"], point["margin"]) for run in runs for point in run["curve"]
    ]
    assert "<!-- $theirs$ -->" in (out / "figure.svg").read_text("utf-8")
    assert "| `=ours` |" in (out / "results.md").read_text("utf-8")


def test_a_killed_worker_costs_only_the_runs_under_way(out, capsys):
    assert benchmark(out, f"{OWN}killed", seeds=4, more=["--workers", "2"]) == 2
    assert "exited with status 9" in capsys.readouterr().err
    assert 2 <= len(results(out)[0]["runs"]) < 4
    assert benchmark(out, f"{OWN}killed", seeds=4) == 0
    assert len(results(out)[0]["runs"]) == 4


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--tasks", "rivr"], "did you mean 'river'?); choose from small, river, hard"),
        (["--algos", "dqn"], "choose from ppo, dmc, nfsp, mmd, lookahead, or package.module:name"),
        (["--algos", "ppo,dmc"], "put spaces between methods"),
        (["--algos", "ppo,clip=0.1,clip=0.2"], "give each setting once"),
        (["--algos", "ppo,clip=0.1/"], "cannot read 'clip=0.1/'"),
        (["--algos", "ppo,steps=9"], "sets steps, which is the benchmark's to set"),
        (["--algos", "dmc", "ppo,clp=0.1"], "ppo,clp=0.1: unknown option of PPO 'clp'"),
        (["--algos", "ppo,entropy=0.1/high"], "entropy must be a number"),
        (["--algos", "ppo," + ",".join(f"{name}=1/2/3" for name in "abcdefghijklmnopq")], "1,000"),
        (["--models", "mpl"], "unknown model 'mpl'"),
        (["--threads", "0"], "threads must be from 1"),
        (["--algos", "ppo", "no.such:trainer"], "cannot import no.such:trainer"),
        (["--algos"], "at least one task and one algorithm"),
        (["--workers", "0"], "workers must be from 1"),
        (["--algos", "ppo,clip=0.1/0.2", "--labels", "A"], "for each of the 2 methods"),
        (["--picture", "curves.bmp"], "must end in one of .png"),
        (["--reuse", "--redo"], "not both"),
        (["--algos", "ppo,opponents=nobody"], "unknown agent 'nobody'"),
        (["--seeds", "0"], "seeds must be from 1"),
        (["--steps", "0"], "steps must be from 1"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(out, capsys, more, message):
    assert main(["benchmark", "--out", str(out), *more]) == 2
    assert message in capsys.readouterr().err
    assert not out.exists()


@pytest.mark.parametrize(
    ("trainer", "message"),
    [
        ("failing", "ZeroDivisionError"),
        ("failing", "trainers.py"),
        ("forgetful", "must return"),
        ("quitting", "stopped after 10 of its 100 steps"),
    ],
)
def test_a_trainers_fault_is_named(out, capsys, trainer, message):
    assert benchmark(out, OWN + trainer) == 2
    assert message in capsys.readouterr().err


def test_a_folder_with_other_files_is_left_alone(out, capsys):
    out.mkdir()
    (out / "results.json").write_text("mine")
    assert benchmark(out, f"{OWN}improving") == 2
    assert "holds no benchmark" in capsys.readouterr().err
    assert [path.read_text() for path in out.iterdir()] == ["mine"]


def test_two_benchmarks_cannot_share_a_folder(out, capsys):
    with claim_folder(out, "benchmark", "ohhell-benchmark.json"):
        assert benchmark(out, f"{OWN}improving") == 2
    assert "another command is using" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"version": 2}, "newer ohhell"),
        ({"curve": [{"steps": 1}]}, "damaged"),
        ({"curve": []}, "damaged"),
        ({"matches": {"random": 1}}, "damaged"),
    ],
)
def test_a_damaged_run_is_refused(out, capsys, damage, message):
    benchmark(out, f"{OWN}improving", seeds=1)
    (file,) = out.rglob("run.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | damage))
    assert benchmark(out, f"{OWN}improving", seeds=1) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_the_manuals_recipe_runs(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[3] / "docs" / "benchmark.md").read_text("utf-8")
    code, command = re.findall(r"^```\w+\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[:2]
    (tmp_path / "mine.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    assert main([*command.split()[1:], "--steps", "1000", "--seeds", "2"]) == 0
    del sys.modules["mine"]
    assert capsys.readouterr().out.count("the gain is") == 3
    assert len({each["nash_conv"] for each in results(tmp_path / "runs" / "benchmark")}) == 3
