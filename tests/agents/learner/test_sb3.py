from types import SimpleNamespace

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
    ends = sorted(np.array([step[2] for step in steps]).T.tolist())
    assert ends == [[0, 0, 1, 0, 1], [0, 1, 0, 0, 1]]
    assert all(np.array_equal(rewards != 0, dones) for _, rewards, dones, _ in steps)


@pytest.mark.parametrize("tables", [1, 3, 48])
@pytest.mark.parametrize("skip_forced", [False, True])
def test_evaluate_policy_gives_the_mean_of_all_rounds(tables, skip_forced):
    evaluation = pytest.importorskip("sb3_contrib.common.maskable.evaluation")
    model = SimpleNamespace(predict=lambda _, action_masks, **__: (action_masks.argmax(1), None))
    rules = {"hand_sizes": (4, 1, 1), "scoring": {"made": "hand_size", "missed": "hand_size"}}
    envs = learner.for_sb3(tables, episode="round", skip_forced=skip_forced, **rules)
    mean, _ = evaluation.evaluate_policy(model, vec_env.VecMonitor(envs), n_eval_episodes=48)
    assert mean == 2


def test_opponents_change_through_wrappers_and_for_all_tables_at_once():
    envs, new = vec_env.VecMonitor(learner.for_sb3(4)), Lowest()
    with pytest.raises(OhHellError, match="indices"):
        envs.env_method("set_opponents", new, indices=[0])
    envs.env_method("set_opponents", new)
    envs.reset()
    assert new.asked
    envs.set_attr("opponents", "random")
    assert envs.get_attr("opponents") == ["random"] * 4
