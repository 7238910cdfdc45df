import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from ohhell_agents import play_match
from ohhell_agents.learner import LearnerEnv, LearnerVectorEnv, as_agent
from ohhell_agents.models import features
from ohhell_env import OhHellError, Rules
from tests.agents.learner.players import Lowest
from tests.agents.scripted.positions import RULE_SETS, peak_round

BOTH = {"observation": "features", "actions": "slots"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [BOTH, {"observation": "features"}, {"actions": "slots"}])
def test_gymnasiums_checker_passes(options):
    env = gymnasium.make("ohhell_agents:OhHell-v0", illegal="substitute", **options)
    check_env(env.unwrapped, skip_render_check=True)


@pytest.mark.parametrize("name", RULE_SETS)
def test_a_slot_plays_the_move_that_its_features_describe(name):
    rules, random = peak_round(RULE_SETS[name]), np.random.default_rng(0)
    raw, env = LearnerEnv(rules, Lowest()), LearnerEnv(rules, Lowest(), **BOTH)
    plain, shown, over = raw.reset(seed=0)[0], env.reset(seed=0)[0], False
    while not over:
        assert shown in env.observation_space
        assert shown["action_mask"].sum() == plain["action_mask"].sum()
        slot = random.choice(np.flatnonzero(env.action_masks()))
        described = features(rules, plain["observation"][None])
        moves = shown["observation"][-described.moves.size :].reshape(described.moves.shape)
        assert np.array_equal(moves[0, slot], described.moves[0, slot])
        assert env.action_name(slot) == raw.action_name(described.actions[0, slot])
        assert env.action_id(env.action_name(slot)) == slot
        plain, *expected = raw.step(described.actions[0, slot])
        shown, *outcome = env.step(slot)
        assert outcome == expected
        over = outcome[1]


def test_slots_hold_bids_in_order_and_cards_by_trump_and_rank():
    env = LearnerEnv(opponents=Lowest(), seat=0, players=2, hand_sizes=(3,), actions="slots")
    deal = {"hands": [["2H", "AC", "5S"], ["3C", "4C", "5C"]], "turned": "7H"}
    env.reset(options={"dealer": 1, "deals": [deal]})
    assert [env.action_name(slot) for slot in range(4)] == [f"bid {bid}" for bid in range(4)]
    env.step(1)
    assert [env.action_name(slot) for slot in range(3)] == ["5S", "AC", "2H"]
    for slot in (3, -1, 10**30):
        with pytest.raises(OhHellError, match="slots 0 to 2"):
            env.step(slot)


def test_an_illegal_slot_changes_no_table():
    envs = LearnerVectorEnv(2, hand_sizes=(2,), autoreset_mode="SameStep", **BOTH)
    before = envs.reset(seed=0)[0]["action_mask"]
    with pytest.raises(OhHellError, match="table 1: slot 3"):
        envs.step([0, 3])
    assert np.array_equal(envs.action_masks(), before)


def test_as_agent_plays_as_its_policy_did_in_the_environment():
    def last_slot(batch):
        assert batch["observation"].shape[1:] == env.observation_space["observation"].shape
        return batch["action_mask"].sum(axis=1) - 1

    rules = Rules(hand_sizes=(4, 3))
    raw, env = LearnerEnv(rules), LearnerEnv(rules, **BOTH)
    agent, plain, over = as_agent(last_slot, rules, **BOTH), raw.reset(seed=0)[0], False
    env.reset(seed=0)
    while not over:
        slot = env.action_masks().sum() - 1
        assert raw.action_name(agent.act(plain)) == env.action_name(slot)
        plain, over = raw.step(agent.act(plain))[0], env.step(slot)[2]
    assert play_match(agent, "random", rules, games=2).agent == "last_slot"
    with pytest.raises(OhHellError, match="its mask forbids"):
        as_agent(lambda batch: [9], rules, **BOTH).act(raw.reset()[0])
