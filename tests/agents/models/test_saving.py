"""`save_policy`, and ONNX policies from torch or from another tool."""

import pickle
import sys

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from ohhell_agents import load, models, play_match, save_policy
from ohhell_env import OhHellError, Rules, VectorEnv
from tests.agents.models.test_own_models import ACTIONS, RULES, SIZE, Net, built, saved

SEEN = VectorEnv(7, RULES, seed=3).reset()[:2]
WEIGHTS = np.random.default_rng(0).normal(size=(SIZE, ACTIONS)).astype(np.float32)


class Actor(Net):
    """With a value head, and layers that differ between training and play."""

    def __init__(self, rules):
        super().__init__(rules)
        self.middle = nn.Sequential(nn.BatchNorm1d(16), nn.Dropout(0.5), nn.Tanh())

    def forward(self, observations):
        hidden = self.middle(self.first(observations))
        return self.last(hidden), hidden.sum(1)


def softmax(logits):
    return torch.as_tensor(logits).masked_fill(torch.tensor(SEEN[1] == 0), -torch.inf).softmax(1)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    network, path = Actor(RULES), tmp_path_factory.mktemp("onnx") / "mine.onnx"
    before = torch.get_rng_state()
    save_policy(network, path, RULES)
    assert torch.equal(before, torch.get_rng_state())
    assert all(module.training for module in network.modules())
    return network.eval().requires_grad_(False), path


def foreign(path, shape=("n", SIZE), weights=WEIGHTS, kind=TensorProto.FLOAT, constant=False):
    """A linear policy, as a tool that knows nothing of us would write it."""
    tensor = numpy_helper.from_array(weights, "w")
    nodes = [helper.make_node("Constant", [], ["w"], value=tensor)] * constant
    graph = helper.make_graph(
        [*nodes, helper.make_node("MatMul", ["x", "w"], ["y"])],
        "policy",
        [helper.make_tensor_value_info("x", kind, shape)],
        [helper.make_tensor_value_info("y", kind, None)],
        [] if constant else [tensor],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, path)
    return path


def test_an_exported_network_plays_with_no_class_under_its_own_rules(exported):
    network, path = exported
    agent = pickle.loads(pickle.dumps(load(path)))
    assert agent.rules == RULES
    wanted = softmax(network(torch.tensor(SEEN[0]))[0])
    assert agent.probabilities_batch(*SEEN) == pytest.approx(wanted.numpy(), abs=1e-5)
    assert agent.act({"observation": SEEN[0][0], "action_mask": SEEN[1][0]}) == wanted[0].argmax()
    assert play_match(f"{path}@1", "random", RULES, games=2).games == 2
    assert b"test_saving.py" not in path.read_bytes()


def test_weights_load_with_their_class_and_a_loaded_policy_can_be_saved_again(exported, tmp_path):
    network, path = exported
    save_policy(network, tmp_path / "mine.safetensors", RULES)
    agent = load(tmp_path / "mine.safetensors", model=Actor)
    wanted = load(path).probabilities_batch(*SEEN)
    assert agent.probabilities_batch(*SEEN) == pytest.approx(wanted, abs=1e-5)
    for name in ("again.safetensors", "again.onnx"):
        save_policy(agent, tmp_path / name)
        again = load(tmp_path / name, model=Actor).probabilities_batch(*SEEN)
        assert again == pytest.approx(wanted, abs=1e-5)


def test_a_file_from_another_tool_plays(tmp_path):
    agent = load(foreign(tmp_path / "theirs.ONNX"), RULES, threads=2)
    assert agent.probabilities_batch(*SEEN) == pytest.approx(softmax(SEEN[0] @ WEIGHTS), abs=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"shape": ("n", 9), "weights": WEIGHTS[:9]}, rf"\('n', 9\).*\(batch, {SIZE}\)"),
        ({"shape": (1, SIZE)}, "a batch of any size"),
        ({"shape": (SIZE,)}, "one float32 input"),
        ({"weights": WEIGHTS.astype(float), "kind": TensorProto.DOUBLE}, "one float32 input"),
        ({"weights": WEIGHTS[:, :5]}, rf"\(2, 5\).*logits of shape \(2, {ACTIONS}\)"),
        ({"weights": WEIGHTS[1:]}, "cannot be run"),
        ({"weights": WEIGHTS * np.float32("nan")}, "not finite"),
    ],
)
def test_a_wrong_network_is_named(tmp_path, changes, message, capfd):
    with pytest.raises(OhHellError, match=message):
        load(foreign(tmp_path / "theirs.onnx", **changes), RULES).act_batch(*SEEN)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("constant", [False, True])
def test_weights_in_another_file_are_refused(tmp_path, monkeypatch, constant):
    monkeypatch.chdir(tmp_path)
    model = onnx.load(foreign("theirs.onnx", constant=constant))
    onnx.save(model, "theirs.onnx", save_as_external_data=True, convert_attribute=True)
    with pytest.raises(OhHellError, match="keeps weights in another file"):
        load("theirs.onnx", RULES)


def test_a_damaged_file_is_refused(exported, tmp_path):
    network, path = exported
    data, weight = path.read_bytes(), network.last.weight[3, :4].numpy().tobytes()
    for damaged in (
        b"",
        data[: len(data) // 2],
        pickle.dumps([1]),
        data.replace(weight, bytes(16)),
    ):
        (tmp_path / "bad.onnx").write_bytes(damaged)
        with pytest.raises(OhHellError, match="damaged"):
            load(tmp_path / "bad.onnx")


@pytest.mark.parametrize("missing", ["onnx", "onnxruntime", "onnxscript"])
def test_a_missing_library_names_the_extra(exported, tmp_path, monkeypatch, missing):
    network, path = exported
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(OhHellError, match=r"\[onnx\]"):
        load(path)
        save_policy(network, tmp_path / "mine.onnx", RULES)


class OnFeatures(Net):
    def forward(self, observations):
        return super().forward(observations) + torch.tensor(
            models.features(RULES, observations).tables[:, :ACTIONS]
        )


def test_what_cannot_be_saved_says_why_and_writes_nothing(tmp_path):
    mlp = load(saved(tmp_path, built("mlp"), "mlp"))
    for network, name, rules, message in [
        (load("expert"), "it.onnx", None, "cards models.*compiled.*ohhell bot"),
        (OnFeatures(RULES), "it.onnx", RULES, "without `features`.*ohhell bot"),
        (load("heuristic"), "it.onnx", None, "only a torch module or a loaded policy"),
        (mlp, "it.pt", None, r"ends in \.safetensors or \.onnx"),
        (Net(RULES), "it.safetensors", Rules(), "cannot be multiplied"),
    ]:
        with pytest.raises(OhHellError, match=message):
            save_policy(network, tmp_path / name, rules)
    assert not list(tmp_path.glob("it.*"))
