import re
import shlex
from pathlib import Path

import pytest

from ohhell_agents.cli import main
from ohhell_agents.models.files import read_policy
from ohhell_agents.training import Settings, train
from ohhell_agents.training.run_folder import stored_settings
from ohhell_env import ram
from tests.agents.training.runs import SMALL, TINY_FLAGS, interrupt, policy_bytes, rules_file, tiny


@pytest.fixture
def flags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ["train", "--rules", rules_file(tmp_path), "--steps", "2000", "--seed", "5", *TINY_FLAGS]


def test_each_run_gets_its_own_folder_and_ends_with_results(flags, capsys):
    assert main(flags) == main(flags) == 0
    assert sorted(path.name for path in Path("runs").iterdir()) == ["custom-ppo-1", "custom-ppo-2"]
    output = capsys.readouterr().out
    assert all(
        words in output for words in ("steps/s", "left", "vs heuristic", "random", "win rate")
    )


@pytest.mark.parametrize(
    ("changes", "algo"),
    [
        ({}, "mmd"),
        ({"algo": "ppo"}, "ppo"),
        ({"rules": "classic"}, "ppo"),
        ({"rules": "mixed"}, "ppo"),
        ({"init": "generalist"}, "ppo"),
        ({"opponents": ["past"]}, "ppo"),
        ({"episode": "game"}, "ppo"),
        ({"rules": "river", "minutes": 20}, "lookahead"),
        ({"rules": "river", "minutes": 20, "algo": "ppo"}, "ppo"),
        ({"rules": "river", "minutes": 20, "model": "mlp"}, "ppo"),
    ],
)
def test_the_default_algorithm_follows_the_rules_and_the_budget(changes, algo):
    assert Settings(**{"rules": "auction"} | changes).checked().algo == algo


def test_a_run_resumes_with_its_own_algorithm_and_not_the_default(tmp_path):
    rules = SMALL.replace(trump="auction")
    interrupt(tiny(tmp_path, rules=rules, algo="ppo"))
    train(tiny(tmp_path, rules=rules, resume=True))
    assert "--algo ppo" in read_policy(tmp_path / "policy.safetensors").header.command


def test_a_time_budget_ends_the_run(flags, pictures):
    flags[3:5] = ["--minutes", "0.002"]
    assert main([*flags, "--out", "[red]é run"]) == 0
    assert Path("[red]é run/curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_run_is_never_overwritten(flags, capsys):
    main([*flags, "--out", "run"])
    before = policy_bytes(Path("run"))
    assert main([*flags, "--out", "run", "--seed", "6"]) == 2
    assert "already holds a run" in capsys.readouterr().err
    assert main([*flags, "--out", "."]) == 2
    assert "not empty" in capsys.readouterr().err
    assert policy_bytes(Path("run")) == before


def test_resuming_takes_the_same_flags_or_none_and_names_conflicts(flags, capsys):
    main(flags)
    assert main([*flags, "--resume"]) == main(["train", "--resume", "--threads", "1"]) == 0
    assert "Resuming at 100%" in capsys.readouterr().out
    assert main(["train", "--resume", "--seed", "0", "--rules", "river", "--minutes", "1"]) == 2
    message = capsys.readouterr().err
    assert "--seed 0 (the run has --seed 5)" in message
    assert "--rules river (the run has the rules in its run.json)" in message
    assert "--minutes 1.0" in message


def test_resuming_with_no_folder_named_passes_over_finished_runs(flags, capsys):
    interrupt(tiny(Path("runs/older")))
    main(flags)
    assert main(["train", "--resume"]) == 0
    assert re.search(r"Resuming at \d\d% in runs.older", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("--algo pop", "choose from ppo, dmc, nfsp"),
        ("--rules rivr", "did you mean 'river'"),
        ("--steps 0", "steps must be from 1"),
        ("--minutes nan", "minutes must be a number above 0"),
        ("--minutes 1 --steps 5", "not both"),
        ("--seed -1", "seed must be"),
        ("--workers 0", "workers must be from 1"),
        ("--width 100000", "width must be from 1 to 2048"),
        ("--device abacus", "cannot use the device 'abacus'"),
        ("--device cuda:99", "cannot use the device 'cuda:99'"),
        ("--init heuristic", "init must be a policy"),
        ("--init expert --width 7", "cannot train as"),
        ("--opponents nobody", "unknown agent 'nobody'"),
        ("--model card", "did you mean 'cards'"),
        ("--model mlp --init expert", "init is a cards-v"),
        ("--model mlp --rules mixed", "mixed rules need a cards model"),
        ("--model json:JSONDecoder --width 8", "your model sets its own size"),
        ("--algo json:JSONDecoder", "must be a subclass"),
        ("--options clap=1", "did you mean 'clip'"),
        ("--options clip=wide", "clip must be like its default"),
        ("--reward wins", "choose from relative, points, win"),
        ("--resume", "no run to resume"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(flags, capsys, mistake, message):
    assert main(["train", "--out", "run", *mistake.split()]) == 2
    assert message in capsys.readouterr().err
    assert not Path("run").exists()


def test_a_batch_that_cannot_fit_is_refused_at_once(flags, capsys, monkeypatch):
    monkeypatch.setattr(ram, "free_ram", lambda: 4e9)
    assert main(["train", "--out", "run", "--batch", "4194304"]) == 2
    assert re.search(r"4,194,304 needs about \d\d\.\d GB", capsys.readouterr().err)
    assert not Path("run").exists()


def test_the_closing_advice_can_be_followed(flags, capsys):
    main([*flags, "--algo", "dmc", "--out", "my run"])
    advice = dict(re.findall(r"(To .* it.*): .*? ((?:play|train) .*)", capsys.readouterr().out))
    assert "--opponents 'my run'" in advice["To play against it"]
    further = shlex.split(advice["To train it further"].replace("--minutes 10", "--steps 1000"))
    assert main([*further, "--out", "further"]) == 0
    settings = stored_settings(Path("further"))
    assert (settings.algo, settings.rules, settings.init) == ("dmc", SMALL, "my run")


def test_plot_draws_several_runs_and_names_a_folder_that_is_no_run(flags, capsys):
    for name, algo in (("一", "ppo"), ("$b$", "nfsp")):
        main([*flags, "--algo", algo, "--out", name])
    assert main(["plot", "一", "--out", "one.png"]) == main(["plot", "一", "$b$"]) == 0
    assert Path("one.png").read_bytes() != Path("curves.png").read_bytes()
    assert main(["plot", "一", "nowhere"]) == 2
    assert "nowhere" in capsys.readouterr().err
