"""Loading by name and by factory, and the checks that every built-in agent shares."""

import pickle
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import ohhell_agents
from ohhell_agents import Agent, load
from ohhell_agents.core.names import SCRIPTED
from ohhell_agents.loading import resolve
from ohhell_env import Game, OhHellError, Rules, VectorEnv

STORED = Path(__file__).parents[1] / "stored"

MODULE = """
class Mine:
    def __init__(self, rules, seed):
        self.rules, self.seed = rules, seed
    def act(self, observation): ...
    def act_batch(self, observations, masks): ...

def broken(rules, seed):
    raise KeyError("oops")

def useless(rules, seed):
    return 3

number = 3
"""


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    (tmp_path / "own_agents.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("own_agents", None)


@pytest.mark.parametrize("name", [*SCRIPTED, "montecarlo:4"])
def test_scripted_agents_answer_singly_and_in_batches(name):
    agent, step = load(name), VectorEnv(3, seed=0).reset()
    assert isinstance(agent, Agent)
    assert load(agent) is agent
    actions = agent.act_batch(step.observation.tolist(), step.action_mask.astype(bool))
    assert actions.dtype == np.int64
    assert step.action_mask[range(3), actions].all()
    assert agent.act_batch(step.observation[:0], step.action_mask[:0]).shape == (0,)
    game = Game(seed=0)
    assert type(action := agent.act(game.observe())) is int
    assert action in game.legal_actions()


def test_random_takes_each_legal_action_equally_often_and_follows_its_seed():
    game = Game(seed=0)
    batch = [np.tile(array, (8000, 1)) for array in game.observe().values()]
    first, again, other = (load("random", seed=seed).act_batch(*batch) for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()
    assert Counter(first.tolist()) == pytest.approx(dict.fromkeys(game.legal_actions(), 1000), 0.12)


def test_a_factory_in_the_working_folder_gets_the_rules_and_the_seed(own_module):
    agent = load("own_agents:Mine", "classic", seed=np.int64(5))
    assert (agent.rules, agent.seed) == (Rules.preset("classic"), 5)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Heuristic", "did you mean 'heuristic'.*random, amateur, heuristic, montecarlo, expert"),
        ("", "unknown agent"),
        ("runs/none", "there is none by that name"),
        ("montecarlo:many", "number of deals"),
        ("montecarlo:0", "number of deals"),
        ("no_such_module:make", "cannot import"),
        ("own_agents:missing", "cannot import"),
        ("own_agents:number", "cannot be called"),
        ("own_agents:broken", "failed.*oops"),
        ("own_agents:useless", "not an agent"),
        (None, "not an agent"),
    ],
)
def test_a_bad_name_gets_a_clear_error(own_module, name, message):
    with pytest.raises(OhHellError, match=message):
        load(name)


def test_only_a_policy_has_a_temperature():
    with pytest.raises(OhHellError, match="only a policy"):
        load("heuristic", temperature=1.0)


@pytest.mark.parametrize("name", SCRIPTED)
def test_observations_that_an_agent_cannot_use_are_refused(name):
    agent, game = load(name), Game(seed=0)
    for observation, message in [
        (game.observe()["observation"], "must be a dict"),
        (Game("classic", 0).observe(), "load it with the rules that are being played"),
        (game.observe((game.turn + 1) % 4), "not that seat's turn"),
    ]:
        with pytest.raises(OhHellError, match=message):
            agent.act(observation)


@pytest.mark.parametrize("name", ["heuristic", "montecarlo"])
def test_a_rescaled_observation_is_refused(name):
    seen = Game(seed=0).observe()
    with pytest.raises(OhHellError, match=r"not an observation of a game.*rescaled"):
        load(name).act(seen | {"observation": seen["observation"] / 4})


@pytest.fixture
def run(tmp_path):
    """A folder with a policy that was trained for three players."""
    shutil.copy(STORED / "run-v1" / "policy.safetensors", tmp_path)
    return tmp_path


@pytest.mark.filterwarnings("error")
def test_without_rules_a_policy_plays_those_that_it_was_trained_for(run):
    assert load(run).rules == Rules(players=3, hand_sizes=(2, 3))
    assert load("generalist").rules == load("expert").rules == load("random").rules == Rules()


def test_a_resolved_name_keeps_its_player_when_the_file_changes(run):
    spec = pickle.loads(pickle.dumps(resolve(f"{run}@2")))
    seen = Game(spec.rules, 0).observe()
    first = load(spec).probabilities(seen)
    shutil.copy(STORED / "run-v1-dmc" / "policy.safetensors", run)
    assert load(spec) is not load(spec)
    assert load(spec).probabilities(seen).tolist() == first.tolist()
    assert load(f"{run}@2").probabilities(seen).tolist() != first.tolist()


@pytest.mark.parametrize("name", ["casual", "expert@9", "montecarlo:1", "champion:8"])
def test_a_reseeded_agent_plays_as_one_that_was_loaded_with_that_seed(name):
    rules = Rules(hand_sizes=(4,))
    rows = VectorEnv(24, rules, seed=0).reset()[:2]
    agent = pickle.loads(pickle.dumps(load(name, rules, seed=1)))
    first = agent.act_batch(*rows).tolist()
    agent.reseed(2)
    assert (
        agent.act_batch(*rows).tolist() == load(name, rules, 2).act_batch(*rows).tolist() != first
    )


def test_tab_completion_sees_the_names_that_are_imported_late():
    assert {"play_match", "save_policy", "LearnerEnv"} <= set(dir(ohhell_agents))
