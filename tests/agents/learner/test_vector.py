import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import (
    FlattenObservation,
    NormalizeObservation,
    RecordEpisodeStatistics,
)

from ohhell_agents.learner import LearnerVectorEnv, Pool
from ohhell_env import OhHellError
from tests.agents.learner.players import Cheat, Highest, Lowest, Vague

ID = "ohhell_agents:OhHell-v0"


def run(envs, steps, seed=0, obey_masks=True):
    """What `reset` and each of some random steps return."""
    random, results = np.random.default_rng(0), [envs.reset(seed=seed)]
    for _ in range(steps):
        masks = results[-1][0]["action_mask"]
        results.append(envs.step((random.random(masks.shape) + obey_masks * masks).argmax(axis=1)))
        ended = results[-1][2]
        if envs.metadata["autoreset_mode"] is AutoresetMode.DISABLED and ended.any():
            results.append(envs.reset(options={"reset_mask": ended}))
    return results


def assert_same_info(ours, theirs):
    """Values count only at the tables that Gymnasium's `_key` marks."""
    assert ours.keys() == theirs.keys()
    for key in [key for key in ours if not key.startswith("_")]:
        marked = theirs[f"_{key}"]
        assert np.array_equal(ours[f"_{key}"], marked)
        if key == "final_info":
            assert_same_info(ours[key], theirs[key])
        else:
            assert data_equivalence(ours[key][marked], theirs[key][marked], exact=True), key


@pytest.mark.parametrize(
    "options",
    [
        {"hand_sizes": (3, 1, 2)},
        {"hand_sizes": (1,), "skip_forced": True},
        {"hand_sizes": (1, 4, 1), "skip_forced": True, "reward": "relative"},
        {"rules": "auction", "hand_sizes": (2, 3), "reward": "win"},
        {"hand_sizes": (2, 2), "illegal": "substitute"},
        {"hand_sizes": (3, 1), "observation": "features", "actions": "slots"},
        {"hand_sizes": (2, 2), "actions": "slots", "illegal": "substitute"},
    ],
)
@pytest.mark.parametrize("mode", AutoresetMode)
def test_it_equals_gymnasiums_own_vectoring_of_the_single_environment(options, mode):
    options = {"seat": 2, "opponents": [Highest(), Lowest(), "heuristic"], **options}
    native = gymnasium.make_vec(ID, 6, autoreset_mode=mode, **options)
    synchronous = gymnasium.make_vec(ID, 6, "sync", {"autoreset_mode": mode}, **options)
    assert isinstance(native, LearnerVectorEnv)
    assert native.metadata["autoreset_mode"] is mode
    assert native.observation_space == synchronous.observation_space
    assert native.action_space == synchronous.action_space

    ours, theirs = (run(envs, 30, 7, "illegal" not in options) for envs in (native, synchronous))
    assert sum(result[2].sum() for result in ours if len(result) == 5) >= 6 * 3
    for (*arrays, info), (*expected, expected_info) in zip(ours, theirs, strict=True):
        assert data_equivalence(arrays, expected, exact=True)
        assert_same_info(info, expected_info)


@pytest.mark.parametrize("skip_forced", [False, True])
def test_rewards_add_up_to_each_games_score_while_seats_change(skip_forced):
    options = {"hand_sizes": (1, 3, 1), "scoring": "penalty", "autoreset_mode": "SameStep"}
    envs = LearnerVectorEnv(16, opponents="random", skip_forced=skip_forced, **options)
    returns, seats, games = np.zeros(16), set(), 0
    for observation, rewards, ended, _, info in run(envs, 60)[1:]:
        assert observation in envs.observation_space
        assert observation["action_mask"].any(axis=1).all()
        returns += rewards
        if ended.any():
            assert np.array_equal(returns[ended], info["final_info"]["score"][ended])
            returns[ended], games = 0, games + ended.sum()
        assert np.array_equal(returns, info["score"])
        seats.add(info["seat"][0])
    assert games >= 16 * 7
    assert len(seats) > 1


def test_without_autoreset_a_finished_game_waits_for_its_reset():
    envs = LearnerVectorEnv(2, opponents="random", hand_sizes=(1,), autoreset_mode="Disabled")
    envs.reset(seed=0)
    for _ in range(2):
        envs.step(envs.action_masks().argmax(axis=1))
    envs.reset(options={"reset_mask": np.array([True, False])})
    assert envs.action_masks().all(axis=1).tolist() == [False, True]
    with pytest.raises(OhHellError, match="table 1: the episode is over"):
        envs.step([52, 52])


@pytest.mark.parametrize("mode", [None, "NextStep", "NEXT_STEP"])
def test_gymnasiums_vector_wrappers_work_under_next_step_which_is_the_default(mode):
    envs = gymnasium.make_vec(ID, 3, hand_sizes=(2, 1), scoring="penalty", autoreset_mode=mode)
    envs = RecordEpisodeStatistics(NormalizeObservation(FlattenObservation(envs)))
    envs.reset(seed=0)
    for step in range(1, 18):
        observations, _, ended, _, info = envs.step(envs.unwrapped.action_masks().argmax(axis=1))
        assert observations.shape == envs.observation_space.shape
        assert ended.all() == (step % 6 == 5)
        if ended.all():
            assert info["episode"]["l"].tolist() == [5] * 3
            assert np.array_equal(info["episode"]["r"], info["score"])


DEALS = [
    {"hands": [["AS"], ["2C"], ["KS"], ["9D"]], "turned": "7H"},
    {"hands": [["AS", "2S"], ["2C", "3C"], ["KS", "KH"], ["9D", "9H"]], "turned": "7C"},
]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("steps", [1, 2, 7])  # within a round, after it, and after the game
@pytest.mark.parametrize(
    ("seed", "options"),
    [
        ([1, None, 3], {}),
        (None, {}),
        (None, {"reset_mask": np.array([True, False, True])}),
        ([None, 8, 9], {"reset_mask": np.array([True, True, False])}),
        (5, {"reset_mask": np.array([False, True, False]), "dealer": 1}),
        (None, {"dealer": 3, "deals": DEALS}),
        (4, {"deals": DEALS}),
    ],
)
def test_it_takes_every_reset_that_gymnasiums_own_does(seed, options, steps, mode):
    def played(envs):
        results = run(envs, steps)
        results.append(envs.reset(seed=seed, options=dict(options)))
        for _ in range(10):
            results.append(envs.step([mask.argmax() for mask in envs.call("action_masks")]))
        return [result[:-1] for result in results], envs.render()

    common = {"seat": 2, "opponents": Highest(), "hand_sizes": (1, 2, 1), "render_mode": "ansi"}
    native = gymnasium.make_vec(ID, 3, autoreset_mode=mode, **common)
    synchronous = gymnasium.make_vec(ID, 3, "sync", {"autoreset_mode": mode}, **common)
    assert data_equivalence(played(native), played(synchronous), exact=True)


def test_attributes_are_read_and_set_as_in_gymnasiums_own():
    envs, new = LearnerVectorEnv(2, max_episode_steps=None), Lowest()
    assert envs.get_attr("action_space") == (envs.single_action_space,) * 2
    envs.set_attr("opponents", [new, new])
    assert envs.get_attr("opponents") == (new, new)
    assert envs.call("set_opponents", "random") == (None, None)
    assert envs.opponents == "random"


def test_the_action_of_a_table_that_restarts_may_be_anything():
    envs = LearnerVectorEnv(2, opponents="random", hand_sizes=(1,), actions="slots")
    assert run(envs, 2)[-1][2].all()
    assert not envs.step([None, -7])[2].any()


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("skip_forced", [False, True])
def test_every_round_is_one_episode_even_if_it_offers_no_choice(mode, skip_forced):
    rules = {"hand_sizes": (1, 2, 1, 1), "scoring": {"made": "hand_size", "missed": "hand_size"}}
    envs = LearnerVectorEnv(
        8, episode="round", skip_forced=skip_forced, autoreset_mode=mode, seat=0, **rules
    )
    steps = [result for result in run(envs, 40) if len(result) == 5]
    for table in range(8):
        assert all(rewards[table] == 0 for _, rewards, ended, _, _ in steps if not ended[table])
        paid = [rewards[table] for _, rewards, ended, _, _ in steps if ended[table]]
        assert len(paid) >= 8
        assert np.array_equal(paid, np.resize(np.roll([2, 1, 1, 1], paid.index(2)), len(paid)))


def test_a_seed_repeats_everything():
    used, fresh = (
        LearnerVectorEnv(4, opponents=Pool(["random", Lowest()]), hand_sizes=(2,)) for _ in range(2)
    )
    run(used, 5, seed=None)
    assert data_equivalence(run(used, 12, 3), run(fresh, 12, [3, 4, 5, 6]), exact=True)
    assert not data_equivalence(run(used, 12, 3), run(used, 12, 4))


def test_each_seat_of_each_table_draws_from_the_pool():
    rare, common = Lowest(), Lowest()
    run(LearnerVectorEnv(400, opponents=Pool([rare, common], [1, 3]), hand_sizes=(2,)), 3)
    assert rare.asked / (rare.asked + common.asked) == pytest.approx(0.25, abs=0.04)


def test_one_illegal_action_changes_no_table():
    envs = LearnerVectorEnv(3, opponents="random")
    envs.reset(seed=0)
    legal = envs.action_masks().argmax(axis=1)
    with pytest.raises(OhHellError, match="table 1: action 0"):
        envs.step([legal[0], 0, legal[2]])
    after_refusal = envs.step(legal)
    envs.reset(seed=0)
    assert data_equivalence(after_refusal, envs.step(legal), exact=True)


def test_substitution_takes_any_integer_and_nothing_else():
    envs = LearnerVectorEnv(3, opponents="random", illegal="substitute")
    envs.reset(seed=0)
    for actions in ([52.0, 52.0, 52.0], [52, 52]):
        with pytest.raises(OhHellError, match="3 integers"):
            envs.step(actions)
    actions = [-1, 10**6, envs.action_masks()[2].argmax()]
    assert envs.step(actions)[4]["illegal_actions"].tolist() == [1, 1, 0]


@pytest.mark.parametrize("opponent", [Cheat, Vague])
def test_an_opponents_bad_move_names_it(opponent):
    envs = LearnerVectorEnv(4, opponents=opponent(), illegal="substitute")
    with pytest.raises(OhHellError, match=f"agent '{opponent.__name__}'"):
        run(envs, 1)
    with pytest.raises(OhHellError, match="reset"):
        envs.step([52] * 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda envs: envs.step([52, 52]), "reset"),
        (lambda envs: envs.reset(seed=[1]), "one integer or 2, not 1"),
        (lambda envs: envs.reset(seed=-1), "seed must be at least 0"),
        (lambda envs: envs.reset(options={"reset_mask": [True, False]}), "reset.. first"),
        (lambda envs: envs.reset(options={"reset_mask": [0, 1]}), "2 booleans"),
        (lambda envs: envs.reset(options={"dealer": 4}), "dealer must be from 0 to 3"),
        (lambda envs: envs.reset(options=["dealer"]), "must be a mapping"),
        (lambda envs: envs.set_attr("opponents", ["random", "casual"]), "share opponents"),
        (lambda envs: LearnerVectorEnv(2, max_episode_steps=5), "no time limit"),
        (lambda envs: LearnerVectorEnv(2, episode="round", reward="win"), "whole game"),
        (lambda envs: LearnerVectorEnv(2, autoreset_mode="same"), "SameStep"),
        (lambda envs: LearnerVectorEnv(0), "num_envs must be at least 1"),
        (lambda envs: LearnerVectorEnv(2, render_mode="text"), "unknown render_mode"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(OhHellError, match=message):
        call(LearnerVectorEnv(2, opponents="random"))
