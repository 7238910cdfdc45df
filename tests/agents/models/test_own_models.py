"""Policy files of a user's module: they give back what was trained, or are refused."""

import collections
import dataclasses

import numpy as np
import pytest
import torch
from torch import nn

from ohhell_agents import load
from ohhell_agents.models import files
from ohhell_agents.models.files import Shape
from ohhell_agents.models.registry import build_model, model_name
from ohhell_agents.models.state import as_arrays, as_state
from ohhell_env import Game, OhHellError, Rules, VectorEnv
from tests.agents.models.test_files import rewrite

RULES = Rules(players=3, hand_sizes=(2, 3))
SIZE, ACTIONS = (len(array) for array in Game(RULES, 0).observe().values())
SHAPE = Shape(8, 1, 8)


class Net(nn.Module):
    activation = staticmethod(torch.relu)

    def __init__(self, rules):
        super().__init__()
        self.first, self.last = nn.Linear(SIZE, 16), nn.Linear(16, ACTIONS)

    def forward(self, observations):
        return self.last(self.activation(self.first(observations)))


def variant(name, activation, base=Net):
    return type(name, (base,), {"activation": staticmethod(activation), "__module__": "other"})


def built(model, rules=RULES, seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return build_model(model, rules, SHAPE, needs_values=False)


def saved(folder, model, name=Net):
    header = files.Header(RULES, model_name(name), SHAPE, "python train.py", 0, 1)
    model.save(folder / files.POLICY_NAME, header)
    return folder / files.POLICY_NAME


def logits(policy):
    return policy(*VectorEnv(5, RULES, seed=3).reset()[:2]).tolist()


@pytest.mark.filterwarnings("ignore:the policy .* was trained for other rules")
@pytest.mark.parametrize("rules", [RULES, RULES.replace(scoring="basic", hook=False)])
@pytest.mark.parametrize("name", ["Net", "Renamed"])
def test_a_class_loads_under_any_name_if_it_computes_the_same(tmp_path, name, rules):
    path = saved(tmp_path, model := built(Net, seed=1))
    agent = load(path, rules, model=variant(name, torch.relu))
    assert logits(agent.policy) == logits(model.policy(RULES))
    for activation in (torch.tanh, nn.functional.gelu, nn.functional.leaky_relu):
        with pytest.raises(OhHellError, match=rf"other:{name} gives other logits"):
            load(path, rules, model=variant(name, activation))
        with pytest.raises(OhHellError, match="gives other logits"):
            built(variant(name, activation), rules).load(files.read_policy(path))


def test_a_huge_logit_does_not_hide_a_difference(tmp_path):
    class Pruned(Net):
        def forward(self, observations):
            return super().forward(observations) - 1e9 * (torch.arange(ACTIONS) == 52)

    path = saved(tmp_path, built(Pruned))
    with pytest.raises(OhHellError, match="gives other logits"):
        load(path, RULES, model=variant("Net", torch.tanh, Pruned))


def test_the_decisions_of_a_probe_never_change(tmp_path):
    class Sums(Net):
        def forward(self, observations):
            return (observations @ torch.arange(SIZE).float())[:, None].expand(-1, ACTIONS)

    probe = files.read_policy(saved(tmp_path, built(Sums))).header.probe
    assert (len(probe.logits), sum(probe.logits)) == (185, pytest.approx(128058.2))


def test_a_file_from_before_probes_goes_by_the_name_of_its_class(tmp_path):
    path = saved(tmp_path, model := built(Net))
    rewrite(path, lambda header, _: header.pop("probe"))
    moved = load(path, RULES, model=variant("Net", torch.relu))
    assert logits(moved.policy) == logits(model.policy(RULES))
    with pytest.raises(OhHellError, match=r"only renamed, bind it to 'Net'.*'other:Net'"):
        load(path, RULES, model=variant("Other", torch.tanh))


@pytest.mark.parametrize(
    "activation",
    [
        lambda x: nn.functional.dropout(x, 0.5),
        lambda x: x + torch.tensor(np.random.default_rng().normal(size=x.shape)).float(),
    ],
)
def test_a_class_that_does_not_repeat_itself_still_loads(tmp_path, activation):
    noisy, before = variant("Noisy", activation), torch.get_rng_state()
    load(saved(tmp_path, built(noisy)), RULES, model=noisy)
    assert torch.equal(before, torch.get_rng_state())


class Awkward(Net):
    """Tied, transposed, channels-last and float64 weights, a mask, a constant and extra state."""

    def __init__(self, rules):
        super().__init__(rules)
        self.image = nn.Conv2d(4, 4, 2).to(memory_format=torch.channels_last)
        self.square, self.tied = nn.Linear(16, 16), nn.Linear(16, 16)
        self.tied.weight = self.square.weight = nn.Parameter(torch.randn(16, 16).T)
        self.wide = nn.Parameter(torch.rand(16, dtype=torch.float64))
        self.register_buffer("mask", torch.tensor([0, -torch.inf]))
        self.register_buffer("calls", torch.zeros((), dtype=torch.int64))
        self.constant, self.gains = torch.randn(16), [1.0]

    def activation(self, hidden):
        self.calls += 1
        image = self.image(hidden.view(-1, 4, 2, 2)).flatten(1).repeat(1, 4)
        hidden = self.tied(self.square(image + self.constant)) * self.wide
        return hidden.float() * sum(self.gains)

    def get_extra_state(self):
        return {"gains": self.gains}

    def set_extra_state(self, state):
        self.gains = state["gains"]


def test_awkward_weights_and_extra_state_come_back_whole(tmp_path):
    model = built(Awkward)
    model.network.gains += [0.25, 2]
    with torch.no_grad():
        for each in model.parameters():
            each.add_(torch.rand_like(each))
    twin, path = built(Awkward), saved(tmp_path, model)
    twin.load(files.read_policy(path))
    assert twin.network.calls == model.network.calls == 1  # the probes left no trace
    assert torch.equal(twin.network.wide, model.network.wide)
    assert logits(load(path, RULES, model=Awkward).policy) == logits(model.policy(RULES))


@pytest.mark.parametrize(
    "value",
    [
        None,
        {1: (2.5, "list", float("inf")), "a": [{3}, b"\0", ["dict", []], True]},
        collections.OrderedDict(recent=collections.deque([1, 2], 5)),
        torch.tensor([[0.1, -2]], dtype=torch.bfloat16),
        [np.zeros((0, 2), np.int8), np.float32(0.1), np.array(3.0), torch.tensor(7)],
    ],
    ids=["none", "plain", "collections", "tensor", "arrays"],
)
def test_extra_state_keeps_its_types(value):
    assert repr(as_state(as_arrays({"_extra_state": value}))) == repr({"_extra_state": value})


def test_extra_state_that_needs_a_pickle_is_refused_before_training():
    class Holder(Awkward):
        def get_extra_state(self):
            return [dataclasses.make_dataclass("Config", [])()]

    with pytest.raises(OhHellError, match="_extra_state cannot be saved, since it holds a Config"):
        built(Holder)


@pytest.mark.parametrize(
    "text", [b"{", b'["eval", "1"]', b'["tensor", ["array", [1], "int8", [1]], "load"]']
)
def test_damaged_extra_state_is_refused(text):
    with pytest.raises(OhHellError, match=r"'_extra_state\.json' cannot be read"):
        as_state({"_extra_state.json": np.frombuffer(text, np.uint8)})


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(
    ("model", "name"),
    [
        (Net, "first.bias"),
        ("mlp-v1", "0.bias"),
        ("cards-v1", "tell_factors"),
        ("cards-v2", "reader.mix.bias"),
    ],
)
def test_weights_that_are_not_finite_are_named(tmp_path, model, name, bad):
    path = saved(tmp_path, built(model), model)
    rewrite(path, lambda _, weights: weights.update({name: weights[name] + np.float32(bad)}))
    with pytest.raises(OhHellError, match=f"is damaged: {name} is not finite"):
        load(path, RULES, model=model)
    with pytest.raises(OhHellError, match=f"is damaged: {name} is not finite"):
        built(model).load(files.read_policy(path))


class Sequence(Net):
    def __init__(self, rules):
        super().__init__(rules)
        self.cell = nn.LSTM(16, 16, batch_first=True)
        nn.init.zeros_(self.last.weight)

    def activation(self, hidden):
        return self.cell(hidden)[0]


class Valued(Net):
    def forward(self, observations):
        return super().forward(observations), observations.sum(1).cumsum(0)


class Recalling(Net):
    memory_size = 4

    def remember(self, memories, observations):
        return memories + self.first(observations)[:, :4].softmax(0)

    def forward(self, observations, memories):
        return super().forward(observations)


@pytest.mark.parametrize(
    "model",
    [
        Sequence,
        Valued,
        Recalling,
        variant("Normed", nn.BatchNorm1d(16, affine=False, track_running_stats=False)),
        variant("Attentive", lambda x: nn.functional.scaled_dot_product_attention(x, x, x)),
        variant("Scaled", lambda x: x / x.max()),
        variant("Placed", lambda x: x + 0.01 * torch.arange(len(x))[:, None]),
    ],
)
def test_a_module_that_mixes_the_rows_of_its_batch_is_refused_before_training(model):
    with pytest.raises(OhHellError, match="mixes the rows of its batch"):
        built(model)


def test_layers_that_keep_the_rows_apart_in_play_are_accepted_and_left_as_they_were():
    class Apart(Sequence):
        def __init__(self, rules):
            super().__init__(rules)
            self.first = nn.LazyLinear(16)
            self.norm = nn.Sequential(nn.BatchNorm1d(16), nn.Dropout(0.5))

        def activation(self, hidden):
            return self.cell(self.norm(hidden)[:, None])[0][:, 0]

    assert not built(Apart).network.last.weight.any()


@pytest.mark.parametrize("model", ["mlp", "memory", Awkward])
def test_loading_never_touches_torchs_generator_even_for_a_moment(tmp_path, model):
    path, states = saved(tmp_path, built(model), model), set()
    before = torch.get_rng_state().numpy().tobytes()

    def look(*_):
        states.add(torch.get_rng_state().numpy().tobytes())

    with nn.modules.module.register_module_module_registration_hook(look):
        load(path, model=model)
    look()
    assert states == {before}
