"""Runs from earlier commands and releases are kept, and never pass for what they are not."""

import dataclasses
import importlib
import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from ohhell_agents.benchmark import Task, run
from ohhell_agents.runtime.console import command_line
from ohhell_env import OhHellError, Rules
from tests.agents.benchmark.helpers import OWN, TOY, TOY_FILE, benchmark, comparisons, results

STORED = Path(__file__).parents[2] / "stored"
V2 = ["--tasks", "tiny", "--steps", "2000"]
V2_ALGOS = [f"{algo},card_width=8,width=16" for algo in ("ppo", "mmd")]


def measured(result):
    """Without the intervals of the margins, which now cover the deals too."""
    if isinstance(result, list):
        return list(map(measured, result))
    margins = {name: each["margin"] for name, each in result["against"].items()}
    curve = [(point["steps"], round(point["margin"], 2)) for point in result["curve"]]
    runs = [
        {key: value for key, value in run.items() if value is not None} for run in result["runs"]
    ]
    return result["trainer"], result.get("nash_conv"), margins, curve, runs


def test_a_version_1_folder_opens_whole_and_says_which_defaults_it_had(out, capsys):
    shutil.copytree(STORED / "benchmark-v1", out)
    before = results(out)
    more = ["--tasks", "small", "--steps", "2000", "--models", "cards-v1"]
    assert benchmark(out, "ppo", seeds=1, more=more) == 2
    assert benchmark(out, "ppo", seeds=1, more=[*more, "--reuse"]) == 0
    assert measured(results(out)) == measured(before)
    assert "the default width was 192" in capsys.readouterr().out


def test_a_version_2_folder_opens_whole_and_takes_more_seeds(out):
    shutil.copytree(STORED / "benchmark-v2", out)
    before = results(out)
    assert benchmark(out, *V2_ALGOS, more=V2) == 0
    assert measured(results(out)) == measured(before)
    assert [each["notes"] for each in results(out)] == [[], []]
    assert [pair["verdict"] for pair in comparisons(out)] == ["undecided"]
    assert benchmark(out, V2_ALGOS[0], seeds=3, more=V2) == 0
    assert results(out)[0]["runs"][:2] == before[0]["runs"]


def test_only_the_report_has_a_new_version_since_its_keys_changed(out):
    def versions():
        files = out / "results.json", out / "ohhell-benchmark.json", *out.glob("*/*/*/run.json")
        return [json.loads(file.read_text())["version"] for file in files]

    shutil.copytree(STORED / "benchmark-v2", out)
    assert versions() == [1] * 6
    assert benchmark(out, *V2_ALGOS, more=V2) == 0
    assert versions() == [2] + [1] * 5


def test_a_version_3_folder_opens_whole_and_its_digests_tell_nothing(out, write):
    shutil.copytree(STORED / "benchmark-v3", out)
    write("mine", (out / "mine.py").read_text())
    before, task = (
        results(out),
        Task("three", Rules(3, [2]), 1000, games=50, curve_games=20, curve_points=1),
    )
    algos = ["ppo,width=4,depth=1", "mine:Mine,width=4,depth=1", "mine:train"]
    assert measured(run(task, algos[0], 2, out, models="mlp")["results"]) == measured(before[:1])
    rival = dataclasses.replace(task, name="rival", opponents=["mine:rival"])
    for each, algo in ((task, algos[1]), (task, algos[2]), (rival, algos[2])):
        with pytest.raises(OhHellError, match="unknown whether the module mine changed"):
            run(each, algo, 2, out, models="mlp")
    after = run([task, rival], algos[2], 2, out, reuse=True)["results"]
    assert [len(each["runs"]) for each in after] == [2, 2]
    after = run(task, algos, 2, out, models="mlp", reuse=True)["results"]
    assert measured(after) == measured(before)
    assert not list(out.rglob("margins.npy"))  # nothing was trained again


def test_a_version_2_run_that_was_trained_but_not_measured_is_finished(out):
    shutil.copytree(STORED / "benchmark-v2", out)
    before = results(out)[0]["runs"][0]
    next(out.glob("*/ppo*/seed-0/run.json")).unlink()
    assert benchmark(out, V2_ALGOS[0], seeds=1, more=V2) == 0
    (after,) = results(out)[0]["runs"]
    assert after["matches"]["heuristic"] == pytest.approx(before["matches"]["heuristic"])
    then = before["matches"]["random"]  # the deals are the same, but `random` now draws otherwise
    assert abs(after["matches"]["random"]["margin"] - then["margin"]) < then["margin_ci95"]
    assert after["curve"] == [pytest.approx(point, abs=0.01) for point in before["curve"]]


def test_runs_from_before_the_tuning_open_on_request(out):
    assert benchmark(out, "dmc,last_epsilon=0.01,width=8", seeds=1, more=V2) == 0
    (untuned,) = results(out)
    (folder,) = out.glob("*/dmc*")
    folder.rename(folder.with_name("dmc,width=8"))  # where earlier releases put these very runs
    assert benchmark(out, "dmc,width=8", seeds=1, more=V2) == 2
    assert benchmark(out, "dmc,width=8", seeds=1, more=[*V2, "--reuse"]) == 0
    assert results(out)[0]["runs"] == untuned["runs"]


def test_new_seeds_keep_the_defaults_of_the_runs_that_are_reused(out):
    assert benchmark(out, "ppo,width=8", seeds=1) == 0
    (folder,) = out.glob("*/ppo*")
    folder.rename(folder.with_name("ppo"))
    assert benchmark(out, "ppo", more=["--reuse"]) == 0
    assert [each["settings"]["width"] for each in results(out)[0]["runs"]] == [8, 8]
    assert benchmark(out, "ppo", seeds=1, more=["--redo"]) == 0
    assert results(out)[0]["runs"][0]["settings"]["width"] != 8


def test_a_changed_task_is_refused_until_it_is_redone(out, capsys):
    assert benchmark(out, f"{OWN}improving") == 0
    before = results(out)
    (out.parent / "toy.toml").write_text(f"# reworded\n{TOY_FILE}")
    assert benchmark(out, f"{OWN}improving") == 0
    (out.parent / "toy.toml").write_text(TOY_FILE.replace("4, 5", "4"))
    assert benchmark(out, f"{OWN}improving") == 2
    assert "the task toy (in its rules) changed" in capsys.readouterr().err
    assert results(out) == before
    assert benchmark(out, f"{OWN}improving", more=["--redo"]) == 0
    assert results(out)[0]["against"] != before[0]["against"]
    assert len(list(out.glob("toy.old-1/*/seed-*/run.json"))) == 2


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a user's module, which the next command imports afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("entry", "choice", "mine", "pack", "pack.entry", "pack.choice"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    def write(name, text):
        (tmp_path / f"{name}.py").write_text(text)
        forget()

    yield write
    forget()


ENTRY = "def train(trial):\n    from choice import AGENT\n    return AGENT\n"


@pytest.mark.parametrize(
    ("module", "text"),
    [
        ("entry", ENTRY.replace("return AGENT", "return 'heuristic'")),
        ("choice", "AGENT = 'heuristic'"),
    ],
)
def test_changed_code_is_refused_until_it_is_redone(out, write, capsys, module, text):
    write("choice", "AGENT = 'random'")
    write("entry", ENTRY)
    assert benchmark(out, "entry:train", f"{OWN}improving") == 0
    _, other = results(out)
    write("entry", f"# a comment\n\n{ENTRY}")
    assert benchmark(out, "entry:train") == 0
    write(module, text)
    assert benchmark(out, "entry:train") == 2
    assert re.search(f"the module {module} changed.*--redo.*--reuse", capsys.readouterr().err)
    assert benchmark(out, "entry:train", more=["--reuse"]) == 0
    assert f"although the module {module} changed" in capsys.readouterr().out
    assert benchmark(out, "entry:train", f"{OWN}improving", more=["--redo"]) == 0
    assert results(out)[0]["against"]["heuristic"]["margin"] == 0
    assert results(out)[1] == other


def test_code_that_never_finished_a_run_is_simply_tried_again(out, write):
    write("choice", "AGENT = 1 / 0")
    write("entry", ENTRY)
    assert benchmark(out, "entry:train") == 2
    write("choice", "AGENT = 'random'")
    assert benchmark(out, "entry:train") == 0


def test_code_that_was_edited_but_not_reloaded_is_refused(out, write, capsys):
    write("entry", "def train(trial):\n    return 'random'")
    assert benchmark(out, "entry:train") == 0
    (out.parent / "entry.py").write_text("def train(trial):\n    return 'heuristic'")
    assert benchmark(out, "entry:train", more=["--redo"]) == 2
    assert "reload it" in capsys.readouterr().err


def test_a_package_counts_with_its_relative_imports(out, write):
    (out.parent / "pack").mkdir()
    write("pack/choice", "AGENT = 'random'")
    write("pack/entry", ENTRY.replace("from choice", "from .choice"))
    assert benchmark(out, "pack.entry:train") == 0
    write("pack/choice", "AGENT = 'heuristic'")
    assert benchmark(out, "pack.entry:train") == 2


READER = """
from pathlib import Path
def train(trial):
    with open("calls.log", "a") as log:
        log.write("x")
    return Path(trial.settings.get("file", "agent.txt")).read_text()
"""


@pytest.mark.parametrize(
    ("algo", "file"), [("entry:train", "agent.txt"), ("entry:train,file=a/b.txt", "a/b.txt")]
)
def test_a_file_that_it_reads_counts_and_one_that_it_writes_does_not(
    out, write, monkeypatch, algo, file
):
    monkeypatch.chdir(out.parent)
    write("entry", READER)
    Path("a").mkdir()
    Path("calls.log").touch()
    Path(file).write_text("random")
    assert [benchmark(out, algo), benchmark(out, algo, more=["--redo"])] == [0, 0]
    assert Path("calls.log").read_text() == "xx"
    Path(file).write_text("heuristic")
    assert [benchmark(out, algo), benchmark(out, algo, more=["--redo"])] == [2, 0]
    assert results(out)[0]["against"]["heuristic"]["margin"] == 0


def test_a_live_object_is_never_vouched_for(out):
    config = {"agent": "random"}

    def attempt(**flags):
        document = run(TOY, lambda trial: config["agent"], 1, out, **flags)
        return document["results"][0]["against"]["heuristic"]["margin"]

    first, config["agent"] = attempt(), "heuristic"
    with pytest.raises(OhHellError, match=r"unknown whether the Python object.*--redo.*--reuse"):
        attempt()
    assert attempt(reuse=True) == first < attempt(redo=True) == 0
    assert len(list(out.glob("toy/*.old-1/seed-0/run.json"))) == 1


def test_a_program_is_never_vouched_for(out):
    bot = f"run:{command_line([sys.executable, '-m', 'ohhell_agents.cli', 'bot', 'random'])}"
    task = Task("duel", Rules(2, [1]), 9, [bot], games=2, curve_games=2)
    first = run(task, f"{OWN}silent", 1, out)["results"][0]["runs"]
    with pytest.raises(OhHellError, match="unknown whether the program"):
        run(task, f"{OWN}silent", 1, out)
    assert run(task, f"{OWN}silent", 1, out, reuse=True)["results"][0]["runs"] == first
