import pickle

import gymnasium
import numpy as np
import pytest

from ohhell_agents.learner import LearnerEnv, LearnerVectorEnv, Pool
from ohhell_env import OhHellError
from tests.agents.learner.players import Lowest

ID = "ohhell_agents:OhHell-v0"
CHANGES = [
    lambda env, opponents: env.unwrapped.set_opponents(opponents),
    lambda env, opponents: setattr(env, "opponents", opponents),
]


def play(env, steps):
    for _ in range(steps):
        env.step(env.unwrapped.action_masks().argmax(axis=-1))


@pytest.mark.parametrize("change", CHANGES)
def test_new_opponents_start_with_the_next_game(change):
    old, new = Lowest(), Lowest()
    env = gymnasium.make(ID, opponents=old, hand_sizes=(3, 3))
    env.reset(seed=0)
    change(env, new)
    play(env, 8)
    assert (new.asked, env.opponents) == (0, new)
    old.asked = 0
    env.reset()
    play(env, 8)
    assert (old.asked, new.asked > 0) == (0, True)


@pytest.mark.parametrize("change", CHANGES)
def test_each_table_finishes_its_game_with_the_opponents_that_it_has(change):
    old, passed_over, new = Lowest(), Lowest(), Lowest()
    envs = gymnasium.make_vec(ID, 8, opponents=old, hand_sizes=(3, 3), autoreset_mode="SameStep")
    envs.reset(seed=0)
    change(envs, passed_over)
    play(envs, 2)
    change(envs, ["random", new, Pool([new, "heuristic"])])
    play(envs, 5)
    assert new.asked == 0
    play(envs, 1)
    old.asked = 0
    play(envs, 8)
    assert (old.asked, passed_over.asked, new.asked > 0) == (0, 0, True)


@pytest.mark.parametrize("make", [LearnerEnv, lambda **options: LearnerVectorEnv(4, **options)])
def test_reset_takes_opponents_and_bad_ones_change_nothing(make):
    old, new = Lowest(), Lowest()
    env = make(opponents=old)
    env.reset(seed=0, options={"opponents": new})
    with pytest.raises(OhHellError, match="did you mean"):
        env.set_opponents("heuristc")
    env.reset()
    play(env, 3)
    assert (old.asked, new.asked > 0, env.opponents) == (0, True, new)


def test_a_seed_repeats_a_curriculum():
    def scores():
        envs = LearnerVectorEnv(8, hand_sizes=(3,), autoreset_mode="SameStep")
        envs.reset(seed=0)
        envs.set_opponents("random")
        return [envs.step(envs.action_masks().argmax(axis=1))[1] for _ in range(16)]

    assert np.array_equal(scores(), scores())


@pytest.mark.parametrize("use", [lambda pool: LearnerEnv(opponents=pool), pickle.dumps])
def test_a_pool_can_change_only_until_it_is_used(use):
    pool = Pool(["random", "heuristic"])
    pool.weights = [0, 1]
    use(pool)
    with pytest.raises(OhHellError, match="set_opponents"):
        pool.weights = [1, 0]
    assert pool.weights == (0, 1)
