"""Released models stay as they were, and each version can start a later one."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from ohhell_agents import load
from ohhell_agents.models.files import Header, Shape, read_policy, shipped_policy
from ohhell_agents.models.registry import build_model, model_from
from ohhell_env import OhHellError, Rules, VectorEnv
from tests.agents.models.stored import RULES, Drawn, first_weights, legal_probabilities
from tests.agents.models.test_features import decisions_of

STORED = Path(__file__).parents[2] / "stored" / "models"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.mark.stored
@pytest.mark.parametrize("name", ["memory-v1", "mlp-v1", "own"])
def test_a_stored_policy_that_plays_through_torch_gives_what_it_gave(name):
    agent = load(STORED / f"{name}.safetensors", model=Drawn)
    assert legal_probabilities(agent) == pytest.approx(EXPECTED[name]["probabilities"], abs=2e-4)


@pytest.mark.stored
@pytest.mark.parametrize("name", EXPECTED)
def test_a_seed_gives_the_parameters_that_it_gave(name):
    with torch.random.fork_rng():
        torch.manual_seed(5)
        model = build_model(Drawn if name == "own" else name, RULES, Shape(8, 3, 4), True)
    found, wanted = first_weights(model), EXPECTED[name]["first_weights"]
    assert list(found) == list(wanted)
    assert found == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize(
    ("init", "asked", "trained"),
    [
        ("cards-v3", None, "cards-v3"),
        ("cards-v1", "cards", "cards-v1"),
        ("cards-v2", "cards", "cards-v2"),
        ("cards-v1", "memory", "memory-v1"),
        ("cards-v3", "memory", "memory-v2"),
        ("memory-v1", "memory-v2", "memory-v2"),
        ("mlp-v1", "mlp", "mlp-v1"),
        ("old:Net", "new:Net", "new:Net"),
        ("cards-v3", "memory-v1", None),
        ("memory-v1", "cards", None),
        ("mlp-v1", "cards", None),
        ("cards-v1", "mine:Net", None),
        ("mine:Net", None, None),
    ],
)
def test_a_run_trains_the_first_version_that_has_all_the_parts_of_its_init(init, asked, trained):
    header = Header(RULES, init, Shape(), "", 0, 0)
    if trained:
        assert model_from(header, asked) == trained
    else:
        with pytest.raises(OhHellError, match="init"):
            model_from(header, asked)


@pytest.mark.parametrize(
    ("name", "slack"), [("expert-v1", 0.1), ("expert-v2", 1e-4), ("expert-v4", 1e-4)]
)
def test_a_memory_starts_from_where_any_version_is(name, slack, tmp_path):
    """The first version has no belief network, without which some features differ a little."""
    file, rules = shipped_policy(name), Rules()
    trained = model_from(file.header, "memory")
    model = build_model(trained, rules, file.header.shape, needs_values=False)
    model.load(file)
    model.save(tmp_path / "it.safetensors", Header(rules, trained, file.header.shape, "", 0, 0))
    agent, (*_, (_, step)) = load(tmp_path / "it.safetensors"), decisions_of(rules, 12)
    rows = step.observation, step.action_mask
    found = agent.probabilities_batch(*rows, np.ones_like(agent.new_memories(len(rows[0]))))
    np.testing.assert_allclose(found, load(name).probabilities_batch(*rows), atol=slack)


def test_a_memory_keeps_what_it_learned_in_a_later_version():
    file = read_policy(STORED / "memory-v1.safetensors")
    model = build_model("memory-v2", RULES, file.header.shape, needs_values=False)
    model.load(file)
    bids = *VectorEnv(5, RULES, seed=0).reset()[:2], np.ones((5, model.memory_size), np.float32)
    np.testing.assert_allclose(model.policy(RULES)(*bids), load(file.path).policy(*bids), atol=1e-5)


def test_evidence_is_fitted_from_a_single_table():
    model = build_model("cards", rules := Rules(), Shape(4, 1, 4), needs_values=False)
    *_, (env, step) = decisions_of(rules, 3, tables=1)
    model.fit(model.encode(rules, step.observation, step.action_mask, env.games), 0, lambda x: x)
    assert (model.network.tell_factors != 1).any()
