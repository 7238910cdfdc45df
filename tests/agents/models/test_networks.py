import numpy as np
import pytest
import torch

from ohhell_agents import load
from ohhell_agents.core.names import SHIPPED
from ohhell_agents.models.base import ILLEGAL_LOGIT
from ohhell_agents.models.compiled import linear, pack
from ohhell_agents.models.files import Shape, shipped_policy
from ohhell_agents.models.inputs import Inputs, Rows
from ohhell_agents.models.registry import CARD_MODELS, MODELS, build_model
from ohhell_agents.training.mix import random_rules
from ohhell_env import Rules
from tests.agents.models.test_features import decisions_of


def encoded(model, rules, env, step):
    return model.encode(rules, step.observation.copy(), step.action_mask, env.games)


def assert_same_logits(model, policy, rules):
    for env, step in decisions_of(rules, 25):
        wanted = model(encoded(model, rules, env, step)).logits.detach().numpy()
        wanted[wanted == ILLEGAL_LOGIT] = -np.inf
        found = policy(step.observation, step.action_mask)
        np.testing.assert_allclose(found, wanted, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_policy_computes_without_torch_what_its_network_does(name):
    header = shipped_policy(name).header
    rules = header.rules or Rules.preset("auction")
    model = build_model(header.model, rules, header.shape, needs_values=False)
    model.load(shipped_policy(name))
    assert_same_logits(model, load(name, rules).policy, rules)


@pytest.mark.parametrize("name", CARD_MODELS)
@pytest.mark.parametrize("shape", [(7, 1, 5), (16, 2, 300), (300, 3, 8), (9, 4, 9)], ids=str)
def test_so_does_any_shape_under_any_rules(name, shape):
    rules = random_rules(np.random.default_rng(shape))
    model = build_model(name, rules, Shape(*shape), needs_values=True)
    assert_same_logits(model, model.policy(rules), rules)


@pytest.mark.parametrize("width", [1, 16, 35])
def test_a_compiled_layer_rounds_a_row_the_same_way_in_any_batch(width):
    random = np.random.default_rng(width)
    weight, bias, rows = (
        random.standard_normal(n, np.float32) for n in ((width, 9), width, (14, 11))
    )
    weights, (layer,) = pack({"it": (9, width)}, {"it.weight": weight, "it.bias": bias})
    together = linear(weights, layer, rows := rows.clip(0))
    np.testing.assert_allclose(together, rows[:, :9] @ weight.T + bias, atol=1e-5)
    assert np.array_equal(together, [linear(weights, layer, row[None])[0] for row in rows])


@pytest.mark.parametrize("name", MODELS)
def test_a_decision_has_the_same_outputs_in_any_batch(name):
    rules, chosen = Rules.preset("auction"), torch.tensor([200, 3, 3, 77])
    model = build_model(name, rules, Shape(32, 3, 16), needs_values=True)
    inputs = Inputs.join([encoded(model, rules, *each) for each in decisions_of(rules, 12)])
    for whole, part in zip(model(inputs), model(inputs.take(chosen)), strict=True):
        torch.testing.assert_close(part, whole[chosen])


@pytest.mark.parametrize("name", MODELS)
def test_hidden_hands_reach_the_values_but_never_the_logits(name):
    rules = Rules()
    model = build_model(name, rules, Shape(32, 2, 16), needs_values=True)
    *_, (env, step) = decisions_of(rules, 6)
    true = model(encoded(model, rules, env, step))
    env.games["hands"] = np.roll(env.games["hands"], 1, axis=1)
    false = model(encoded(model, rules, env, step))
    assert torch.equal(true.logits, false.logits)
    assert not torch.equal(true.values, false.values)


def test_summing_and_spreading_have_the_right_values_and_gradients():
    rows = Rows(torch.tensor([2, 0, 3]))
    values = torch.arange(10.0, dtype=torch.float64).view(5, 2).requires_grad_()
    assert rows.sum(values).tolist() == [[2, 4], [0, 0], [18, 21]]
    assert torch.autograd.gradcheck(lambda x: rows.spread(rows.sum(x).square()), values)
