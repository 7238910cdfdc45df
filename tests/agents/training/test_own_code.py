"""A user's model, algorithm and opponents, from the command line and from Python."""

import copy
import shlex
import sys
from pathlib import Path
from typing import ClassVar

import pytest
import torch
from torch import nn

from ohhell_agents import BatchAgent, load
from ohhell_agents.cli import main
from ohhell_agents.training import ALGORITHMS, DMC, PPO, Algorithm, Settings, train
from ohhell_agents.training.run_folder import stored_settings
from ohhell_env import Game, OhHellError, VectorEnv
from tests.agents.training.runs import SMALL, interrupt, metrics, policy_bytes, rules_file, tiny

SIZE, ACTIONS = (len(array) for array in Game(SMALL, 0).observe().values())

MINE = """
import signal
import torch
from ohhell_agents import load
from ohhell_agents.training import PPO
from ohhell_env import VectorEnv

class Net(torch.nn.Linear):
    def __init__(self, rules):
        tables = VectorEnv(1, rules)
        super().__init__(tables.layout.size, len(tables.actions))

class Mine(PPO):
    def learn(self, rollout):
        if self.progress == 0 and self.options["clip"] == 0.3:
            signal.raise_signal(signal.SIGINT)
        return super().learn(rollout)

def rival(rules, seed):
    return load("heuristic", rules)
"""


class Awkward(nn.Module):
    """It has dropout, a counter, a frozen layer and an unused one, and writes to its input."""

    def __init__(self, rules):
        super().__init__()
        self.frozen, self.unused = nn.Linear(SIZE, 16).requires_grad_(False), nn.Linear(3, 3)
        self.rest = nn.Sequential(nn.BatchNorm1d(16), nn.Dropout(0.2), nn.Linear(16, ACTIONS))

    def forward(self, observations):
        return self.rest(self.frozen(observations.mul_(2)))


def returning(outputs):
    class Net(nn.Linear):
        def __init__(self, rules):
            super().__init__(SIZE, ACTIONS + 1)

        def forward(self, observations):
            return outputs(super().forward(observations))

    return Net


def own(out, model=Awkward, **changes):
    return tiny(
        out, **{"model": model, "width": None, "card_width": None, "steps": 4000, **changes}
    )


@pytest.fixture
def mine(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MINE)
    monkeypatch.chdir(tmp_path)
    yield ["train", "--rules", rules_file(tmp_path), "--steps", "2000"]
    sys.modules.pop("mine", None)


def test_the_commands_take_a_model_and_an_algorithm_but_a_file_imports_nothing(mine, capsys):
    flags = ["--model", "mine:Net", "--algo", "mine:Mine", "--options", "clip=0.1"]
    assert main([*mine, *flags, "--out", "a"]) == 0
    assert "evaluate a --model mine:Net" in capsys.readouterr().out
    assert main([*mine, *flags, "--init", "a", "--opponents", "a@1", "past", "--out", "b"]) == 0
    del sys.modules["mine"]
    for command in (["evaluate", "a"], [*mine, "--init", "a"], [*mine, "--opponents", "a"]):
        assert main(command) == 2
        assert "--model 'mine:Net'" in capsys.readouterr().err
    assert "mine" not in sys.modules
    game = Game(SMALL, 0)
    assert load("a", SMALL, model="mine:Net").act(game.observe()) in game.legal_actions()


@pytest.mark.parametrize(
    "code", ["--algo mine:Mine", "--model mine:Net", "--opponents random mine:rival@0"]
)
def test_resuming_imports_only_what_is_named_again(mine, capsys, code):
    assert main([*mine, *code.split(), "--out", "runs/a"]) == 0
    del sys.modules["mine"]
    assert main(["train", "--resume"]) == 2
    assert capsys.readouterr().err.endswith(f"name it again: {code}\n")
    with pytest.raises(OhHellError, match="name it again"):
        train(Settings(rules=SMALL, out="runs/a", resume=True))
    assert "mine" not in sys.modules
    assert main(["train", "--resume", *code.split()]) == 0


def test_a_run_file_starts_no_program(tmp_path):
    interrupt(tiny(tmp_path / "run", opponents=("random",)))
    file, trace = tmp_path / "run/run.json", tmp_path / "started"
    program = f"run:touch {trace.as_posix()}"
    file.write_text(file.read_text().replace('"random"', f'"{program}"'))
    with pytest.raises(OhHellError, match="name it again: --opponents 'run:touch"):
        train(tiny(tmp_path / "run", resume=True))
    assert not trace.exists()


def test_the_hint_after_ctrl_c_resumes_and_sys_path_stays_as_it_was(mine, capsys):
    path, flags = list(sys.path), "--algo mine:Mine --options clip=0.3 --opponents mine:rival"
    assert main([*mine, *flags.split(), "--model", "mine:Net", "--out", "my run"]) == 130
    hint = shlex.split(capsys.readouterr().out.partition("To carry on: ")[2])
    assert main(hint[hint.index("train") :]) == 0
    assert metrics(Path("my run"))[-1]["steps"] >= 2000
    assert sys.path == path


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_every_algorithm_trains_an_awkward_model_and_resumes(tmp_path, algo):
    whole = train(own(tmp_path / "whole", algo=algo, opponents=("past",)))
    interrupt(own(tmp_path / "broken", algo=algo, opponents=("past",)))
    broken = train(own(tmp_path / "broken", algo=algo, opponents=("past",), resume=True))
    assert policy_bytes(broken) == policy_bytes(whole)
    agent, step = load(whole, SMALL, model=Awkward), VectorEnv(5, SMALL, seed=0).reset()
    first, again = (agent.probabilities_batch(*step[:2]).tolist() for _ in range(2))
    assert first == again


def test_a_model_may_bring_its_own_values(tmp_path):
    model = returning(lambda out: (out[:, 1:], out[:, :1]))
    train(own(tmp_path / "own", model))
    train(own(tmp_path / "further", model, init=tmp_path / "own"))
    train(own(tmp_path / "ours", returning(lambda out: out[:, 1:])))
    for name, has_critic in (("own", False), ("ours", True)):
        assert (
            b"critic" in (tmp_path / name / "checkpoint.safetensors").read_bytes()
        ) == has_critic


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (returning(lambda out: out), rf"logits of shape \(3, {ACTIONS + 1}\).*\(3, {ACTIONS}\)"),
        (returning(lambda out: out[:, 1:] / 0), "logits that are not finite"),
        (returning(lambda out: (out[:, 1:], out)), "values of shape"),
        (returning(lambda out: (out[:, 1:], out[:, 0] / 0)), "values that are not finite"),
        (returning(lambda out: {"logits": out}), "tensor of floats, not 'dict'"),
        (returning(lambda out: out[:3, 1:]), "logits of shape"),
        (returning(lambda out: out.nothing), r"AttributeError.*line \d+ of .*test_own_code"),
        (nn.ReLU, "must be a torch.nn.Module with parameters"),
        (nn.Linear, r"Linear\(rules\) failed"),
    ],
)
def test_a_models_mistake_is_named_and_leaves_no_folder(tmp_path, model, message):
    with pytest.raises(OhHellError, match=message):
        train(own(tmp_path / "run", model))
    assert not (tmp_path / "run").exists()


class Lagging(DMC):
    """Options, a second network, a buffer and torch's generator, as a user might have."""

    defaults: ClassVar = {"noise": 0.5}

    def __init__(self, model, settings):
        super().__init__(model, settings)
        self.target = copy.deepcopy(model).requires_grad_(False)
        self.register_buffer("updates", torch.zeros((), dtype=torch.int64))

    def loss(self, batch):
        self.updates += 1
        gap = (self.model(batch.inputs).logits - self.target(batch.inputs).logits).square().mean()
        loss = super().loss(batch)[0] + self.options["noise"] * torch.rand(()) * gap
        return loss, {"updates": self.updates.clone(), "noise": torch.tensor(self.options["noise"])}


def test_an_algorithms_own_state_and_options_survive_resuming(tmp_path):
    changes = {"algo": Lagging, "options": {"noise": 2, "last_epsilon": 0.5}}
    whole = train(tiny(tmp_path / "whole", **changes))
    interrupt(tiny(tmp_path / "broken", **changes))
    broken = train(tiny(tmp_path / "broken", resume=True, **changes))
    assert policy_bytes(broken) == policy_bytes(whole)
    assert metrics(broken)[-1]["updates"] == metrics(whole)[-1]["updates"] > 10
    assert metrics(broken)[-1]["noise"] == 2


class Picky(PPO):
    """It learns only from decisions with more than two legal moves, and in one batch from none."""

    def minibatches(self, rollout):
        wanted = (rollout.inputs.masks.sum(1) > 2) & (self.progress > 0)
        return super().minibatches(rollout.take(wanted))

    def loss(self, batch):
        return super().loss(batch)[0], {"fewest": batch.inputs.masks.sum(1).min()}


def test_an_algorithm_may_learn_from_part_of_a_rollout(tmp_path):
    assert metrics(train(tiny(tmp_path, algo=Picky, steps=2000)))[-1]["fewest"] == 3


def test_a_built_in_class_is_stored_under_its_name(tmp_path):
    assert stored_settings(train(tiny(tmp_path, algo=PPO, steps=500))).algo == "ppo"


class Mute(Algorithm):
    def act(self, turn):
        return torch.zeros(1), {}


@pytest.mark.parametrize(
    ("algo", "message"), [(Algorithm, "must define loss"), (Mute, "act must give actions")]
)
def test_an_algorithms_mistake_is_named(tmp_path, algo, message):
    with pytest.raises(OhHellError, match=message):
        train(tiny(tmp_path, algo=algo))


class Timid(BatchAgent):
    asked = 0

    def choose(self, observations, masks):
        self.asked += len(masks)
        return masks.argmax(1)


def test_an_agent_object_is_an_opponent_and_must_be_given_again_to_resume(tmp_path):
    interrupt(tiny(tmp_path, opponents=(Timid(SMALL),)))
    with pytest.raises(OhHellError, match=r"without its opponent '<.*:Timid>'"):
        train(stored_settings(tmp_path))
    timid = Timid(SMALL)
    train(tiny(tmp_path, opponents=(timid,), resume=True))
    assert timid.asked > 500
