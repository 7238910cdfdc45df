"""Runs from earlier commands and releases are kept, and never pass for what they are not."""

import importlib
import json
import shutil
import sys
from pathlib import Path

import pytest

from ohhell_agents.benchmark import run
from ohhell_env import OhHellError
from tests.agents.benchmark.helpers import OWN, TOY, TOY_FILE, benchmark, results

STORED = Path(__file__).parents[2] / "stored"
V2 = ["--tasks", "tiny", "--steps", "2000"]
V2_ALGOS = [f"{algo},card_width=8,width=16" for algo in ("ppo", "mmd")]


def without_additions(result, before):
    return {key: result[key] for key in before}


def test_a_version_1_folder_opens_and_is_not_compared_with_new_runs(out):
    shutil.copytree(STORED / "benchmark-v1", out)
    (before,) = results(out)
    more = ["--tasks", "small", "--steps", "2000", "--models", "cards-v1"]
    assert benchmark(out, "ppo", "mmd", seeds=1, more=more) == 0
    ppo, mmd = results(out)
    assert ppo["runs"][0].pop("settings") is None
    assert without_additions(ppo, before) == before
    assert ppo["track"] != mmd["track"]


def test_a_version_2_folder_opens_whole_and_takes_more_seeds(out):
    shutil.copytree(STORED / "benchmark-v2", out)
    before = json.loads((out / "results.json").read_text())
    assert benchmark(out, *V2_ALGOS, more=V2) == 0
    after = json.loads((out / "results.json").read_text())
    for part in ("results", "comparisons"):
        assert list(map(without_additions, after[part], before[part])) == before[part]
    assert [each["notes"] for each in after["results"]] == [[], []]
    assert benchmark(out, V2_ALGOS[0], seeds=3, more=V2) == 0
    assert results(out)[0]["runs"][:2] == before["results"][0]["runs"]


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


def test_stored_untuned_runs_are_shown_apart_from_the_tuned_ones(out):
    assert benchmark(out, "dmc,last_epsilon=0.01", seeds=1, more=V2) == 0
    (untuned,) = results(out)
    (folder,) = out.glob("*/dmc*")
    folder.rename(folder.with_name("dmc"))  # where earlier releases put these very runs
    assert benchmark(out, "dmc", seeds=1, more=V2) == 0
    tuned, old = results(out)
    assert (tuned["trainer"], old["trainer"]) == ("dmc", "dmc (untuned)")
    assert tuned["runs"][0]["settings"]["options"] == {"last_epsilon": 0.3}
    assert old["runs"] == untuned["runs"]


def test_an_entry_on_earlier_defaults_says_so_and_its_new_seeds_keep_them(out):
    assert benchmark(out, "ppo,width=8", seeds=1) == 0
    (folder,) = out.glob("*/ppo*")
    folder.rename(folder.with_name("ppo"))
    assert benchmark(out, "ppo", "dmc") == 0
    assert json.loads((out / "results.json").read_text())["comparisons"] == []
    assert [each["settings"]["width"] for each in results(out)[0]["runs"]] == [8, 8]
    assert "earlier release's defaults (width=8)" in (out / "results.md").read_text("utf-8")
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
        for name in ("entry", "choice"):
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
    assert "the code of entry:train changed" in capsys.readouterr().err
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


def test_a_run_that_did_not_record_its_code_says_so(out):
    assert benchmark(out, f"{OWN}improving", seeds=1) == 0
    (file,) = out.rglob("run.json")
    file.write_text(file.read_text().replace('"source"', '"unknown"'))
    assert benchmark(out, f"{OWN}improving", seeds=1) == 0
    assert "did not record its code" in (out / "results.md").read_text("utf-8")


CELL = """
from ohhell_agents.training import PPO
from argparse import Namespace
WEIGHT, FLAGS = 0.5, Namespace(scale=3)
def doubt(log_probs):
    return WEIGHT * FLAGS.scale * log_probs.exp().square().sum(1).mean()
class Mine(PPO):
    defaults = {"unused": 1}
    def penalty(self, log_probs, batch):
        return doubt(log_probs) + super().penalty(log_probs, batch)
"""


def test_a_script_or_notebook_counts_as_the_class_and_what_it_uses(out):
    def attempt(cell):
        exec(cell, namespace := {"__name__": "__main__"})
        return run([TOY], [(namespace["Mine"], {"width": 8})], 1, out)

    assert attempt(CELL) == attempt(f"mean = 8\n{CELL}")
    edits = {"0.5": "0.6", "=3": "=4", "square": "sqrt", ": 1": ": 2", ") + s": ") - s"}
    for old, new in edits.items():
        with pytest.raises(OhHellError, match="the code of __main__:Mine,width=8 changed"):
            attempt(CELL.replace(old, new))
