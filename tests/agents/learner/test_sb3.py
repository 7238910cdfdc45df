import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from ohhell_agents import learner
from ohhell_env import OhHellError
from tests.agents.learner.players import Highest, Lowest

vec_env = pytest.importorskip("stable_baselines3.common.vec_env")


@pytest.mark.parametrize("encoding", [{}, {"observation": "features", "actions": "slots"}])
def test_it_equals_sb3s_own_vectoring_of_the_single_environment(encoding):
    options = {"opponents": Highest(), "seat": 1, "hand_sizes": (2, 1), **encoding}
    native = learner.for_sb3(3, **options)
    dummy = vec_env.DummyVecEnv([lambda: learner.LearnerEnv(**options)] * 3)
    assert native.observation_space == dummy.observation_space
    native.seed(4), dummy.seed(4)
    assert data_equivalence(native.reset(), dict(dummy.reset()), exact=True)
    for _ in range(12):
        masks = np.stack(native.env_method("action_masks"))
        assert np.array_equal(masks, dummy.env_method("action_masks"))
        ours, theirs = native.step(masks.argmax(axis=1)), dummy.step(masks.argmax(axis=1))
        assert data_equivalence(ours[:3], (dict(theirs[0]), *theirs[1:3]), exact=True)
        for info, expected in zip(ours[3], theirs[3], strict=True):
            assert data_equivalence({"TimeLimit.truncated": False} | info, expected, exact=True)


def test_a_round_can_be_an_episode():
    envs = learner.for_sb3(2, hand_sizes=(2, 1), scoring="penalty", episode="round")
    envs.reset()
    steps = [envs.step(envs.action_masks().argmax(axis=1)) for _ in range(5)]
    assert [step[2].tolist() for step in steps] == [[end] * 2 for end in (0, 0, 1, 0, 1)]
    assert all(np.array_equal(rewards != 0, dones) for _, rewards, dones, _ in steps)


def test_opponents_change_through_wrappers_and_for_all_tables_at_once():
    envs, new = vec_env.VecMonitor(learner.for_sb3(4)), Lowest()
    with pytest.raises(OhHellError, match="indices"):
        envs.env_method("set_opponents", new, indices=[0])
    envs.env_method("set_opponents", new)
    envs.reset()
    assert new.asked
    envs.set_attr("opponents", "random")
    assert envs.get_attr("opponents") == ["random"] * 4
