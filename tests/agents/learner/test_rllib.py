import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import ohhell_env
from ohhell_agents.learner import LearnerEnv, for_rllib
from ohhell_env import OhHellError


def assert_converted(converted, original, space):
    assert converted.keys() == {"observations", "action_mask"}
    assert converted in space
    assert converted["action_mask"].dtype == np.float32
    assert np.array_equal(converted["observations"], original["observation"])
    assert np.array_equal(converted["action_mask"], original["action_mask"])


def test_the_gymnasium_environment_gets_rllibs_keys():
    plain, wrapped = LearnerEnv(opponents="random"), for_rllib(LearnerEnv(opponents="random"))
    assert_converted(wrapped.reset(seed=0)[0], plain.reset(seed=0)[0], wrapped.observation_space)
    action = plain.action_masks().argmax()
    assert_converted(wrapped.step(action)[0], plain.step(action)[0], wrapped.observation_space)


def test_the_pettingzoo_environment_gets_rllibs_keys_and_keeps_its_rewards():
    plain = ohhell_env.env(hand_sizes=(2, 1))
    wrapped, returns = for_rllib(plain), dict.fromkeys(plain.possible_agents, 0)
    wrapped.reset(seed=0)
    for name in wrapped.agent_iter():
        observation, reward, over, _, _ = wrapped.last()
        assert_converted(observation, plain.observe(name), wrapped.observation_space(name))
        returns[name] += reward
        wrapped.step(None if over else observation["action_mask"].argmax())
    assert tuple(returns.values()) == plain.game.scores


def test_the_wrapped_environments_pass_their_libraries_checks():
    single = LearnerEnv(opponents="random", illegal="substitute", hand_sizes=(2, 1))
    check_env(for_rllib(single), skip_render_check=True)
    table = for_rllib(ohhell_env.env(hand_sizes=(2, 1)))
    table.reset(seed=0)
    for name in table.agents:
        seen = table.observe(name)
        assert seen in table.observation_spaces[name]
        assert seen["action_mask"].any() == (name == table.agent_selection)


def test_a_module_that_masks_as_rllibs_does_plays_only_legal_moves():
    env, generator = for_rllib(LearnerEnv(opponents="random")), np.random.default_rng(0)
    assert env.observation_space["action_mask"].shape == (env.action_space.n,)
    seen, over, moves = env.reset(seed=0)[0], False, 0
    while not over:
        with np.errstate(divide="ignore"):
            logits = generator.normal(size=env.action_space.n) + np.log(seen["action_mask"])
        seen, _, over, _, _ = env.step(logits.argmax())
        moves += 1
    assert moves == sum(size + 1 for size in env.unwrapped.rules.hand_sizes)


def test_anything_else_is_refused():
    with pytest.raises(OhHellError, match="Gymnasium or PettingZoo"):
        for_rllib(ohhell_env.VectorEnv(2))
