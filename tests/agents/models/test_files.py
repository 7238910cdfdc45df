import json
import pickle

import numpy as np
import pytest
import safetensors.numpy

from ohhell_agents import load
from ohhell_agents.loading import resolve
from ohhell_agents.models import files
from ohhell_agents.models.cards import Version
from ohhell_agents.models.cards.network import Network
from ohhell_agents.models.files import Shape, write_tensors
from ohhell_env import Game, OhHellError, Rules

SHAPE = Shape(16, 2, 8)
HOUSE = Rules(players=3, hand_sizes=(2, 4), scoring=lambda bid, tricks, size: -abs(bid - tricks))
HEADER = files.Header(HOUSE, "cards-v1", SHAPE, "python train.py", 3, 1000)


@pytest.fixture
def policy(tmp_path):
    weights = {
        name: values.numpy() for name, values in Network(Version(), SHAPE).state_dict().items()
    }
    path = tmp_path / "policy.safetensors"
    files.write_policy(path, HEADER, weights)
    return path


def rewrite(path, change):
    with safetensors.safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["ohhell"])
    weights = safetensors.numpy.load(path.read_bytes())
    del header["sha256"]
    change(header, weights)
    write_tensors(path, header, weights)


def test_the_header_comes_back_whole(policy):
    assert files.read_policy(policy).header == HEADER
    assert resolve(policy.parent).rules == HOUSE
    assert resolve("heuristic").rules is None


@pytest.mark.filterwarnings("error")
def test_its_own_rules_and_options_without_bearing_give_no_warning(policy):
    for rules in (HOUSE, HOUSE.replace(duplicates="cancel", hand_sizes=(4, 4, 2))):
        game = Game(rules, 0)
        assert load(policy, rules).act(game.observe()) in game.legal_actions()


def test_other_rules_give_a_warning_that_names_the_fields(policy):
    with pytest.warns(UserWarning, match="differ in players, hook"):
        load(policy, HOUSE.replace(players=5, hook=False))


@pytest.mark.parametrize("kept", [0, 4, 8, 100, -1])
def test_a_truncated_file_is_refused(policy, kept):
    policy.write_bytes(policy.read_bytes()[:kept])
    with pytest.raises(OhHellError, match="cut short"):
        load(policy, HOUSE)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2].ljust(len(data), b"\0"),
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: data.replace(b"1000", b"1001", 1),
        lambda data: data.replace(b"sha256", b"sha257", 1),
    ],
    ids=["zeroed", "one bit", "header", "checksum's name"],
)
def test_any_change_fails_the_checksum(policy, damage):
    policy.write_bytes(damage(policy.read_bytes()))
    with pytest.raises(OhHellError, match="do not match its checksum"):
        load(policy, HOUSE)


def test_foreign_files_are_refused(policy):
    policy.write_bytes(pickle.dumps({"weights": [1.0] * 20}))
    with pytest.raises(OhHellError, match="not in safetensors format"):
        load(policy, HOUSE)
    policy.write_bytes(safetensors.numpy.save({"weight": np.ones(3)}))
    with pytest.raises(OhHellError, match="not written by ohhell"):
        load(policy, HOUSE)


def test_a_folder_without_a_policy_is_refused(tmp_path):
    with pytest.raises(OhHellError, match=r"policy\.safetensors' does not exist"):
        load(tmp_path)


def test_oversized_files_and_headers_are_refused(policy):
    rewrite(policy, lambda header, _: header.update(command="x" * files.MAX_HEADER_BYTES))
    with pytest.raises(OhHellError, match="has a header over"):
        load(policy, HOUSE)
    with policy.open("ab") as file:
        file.truncate(files.MAX_BYTES + 1)
    with pytest.raises(OhHellError, match="larger than the limit"):
        load(policy, HOUSE)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda h, w: h.update(format_version=3), "format_version 3.*upgrade"),
        (lambda h, w: h.update(feature_version=2), "feature_version 2.*upgrade"),
        (lambda h, w: h.update(observation_version=2), "observation_version 2.*upgrade"),
        (lambda h, w: h.update(model="cards-v99"), "needs a newer ohhell"),
        (lambda h, w: h.pop("shape"), "'shape' is missing"),
        (lambda h, w: h.update(shape=[1]), "bad header"),
        (lambda h, w: h["shape"].update(width=10**9), "width must be from 1 to 2048"),
        (lambda h, w: h["shape"].update(width=2048), "but its model needs"),
        (lambda h, w: h["rules"].update(players=99), "players must be"),
        (lambda h, w: w.pop("mix.bias"), "lacks the weights 'mix.bias'"),
        (lambda h, w: w.update(extra=np.ones(1)), "unknown weights 'extra'"),
        (
            lambda h, w: w.update({"score.bias": np.ones(1, np.int8)}),
            "score.bias is not finite float32",
        ),
        (lambda h, w: w.update({"score.bias": np.float32([np.nan])}), "not finite"),
    ],
)
def test_each_kind_of_damage_is_named(policy, change, message):
    rewrite(policy, change)
    with pytest.raises(OhHellError, match=message):
        load(policy, HOUSE)


def test_extreme_weights_still_give_legal_moves(policy):
    rewrite(policy, lambda _, w: w.update({k: np.full_like(v, -3e38) for k, v in w.items()}))
    agent, game = load(policy, HOUSE, temperature=1), Game(HOUSE, 0)
    while not game.over:
        assert agent.probabilities(game.observe()).sum() == pytest.approx(1)
        game.step(agent.act(game.observe()))
