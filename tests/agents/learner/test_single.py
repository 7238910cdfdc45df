import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import ohhell_env
from ohhell_agents.learner import LearnerEnv, Pool
from ohhell_env import PRESETS, OhHellError
from tests.agents.learner.players import Cheat, Highest, Lowest, Vague


def finish(env, observation):
    """Plays the lowest legal action to the end, and returns every step."""
    steps = []
    while not (steps and steps[-1][2]):
        steps.append(env.step(observation["action_mask"].argmax()))
        observation = steps[-1][0]
    return steps


def play(env, seed=None):
    return finish(env, env.reset(seed=seed)[0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("preset", PRESETS)
def test_gymnasiums_checker_passes(preset):
    env = gymnasium.make(
        "ohhell_agents:OhHell-v0", rules=preset, opponents="random", illegal="substitute"
    )
    check_env(env.unwrapped, skip_render_check=preset != "river")


def test_the_default_opponents_are_heuristic():
    named = gymnasium.make("ohhell_agents:OhHell-v0", opponents="heuristic")
    assert data_equivalence(play(gymnasium.make("ohhell_agents:OhHell-v0"), 1), play(named, 1))


@pytest.mark.parametrize("reward", ["points", "relative", "win"])
@pytest.mark.parametrize("seat", range(4))
def test_it_is_one_seat_of_the_pettingzoo_game(reward, seat):
    opponents = [Highest(), Lowest(), Lowest()]
    table, seen, paid = ohhell_env.env(reward=reward), [], []
    table.reset(seed=5)
    for name in table.agent_iter():
        observation, earned, over, _, _ = table.last()
        place = (table.possible_agents.index(name) - seat) % 4
        if place == 0:
            seen.append(observation["observation"])
            paid.append(earned)
        table.step(None if over else [Lowest(), *opponents][place].act(observation))

    steps = play(LearnerEnv(opponents=opponents, seat=seat, reward=reward), 5)
    assert np.array_equal([step[0]["observation"] for step in steps], seen[1:])
    assert [step[1] for step in steps] == paid[1:]
    assert steps[-1][4] == {"seat": seat, "score": table.game.scores[seat], "illegal_actions": 0}


@pytest.mark.parametrize("hand_sizes", [(1,), (1, 1, 3, 1)])
def test_skipping_forced_moves_loses_no_reward_and_no_episode(hand_sizes):
    options = {"opponents": Lowest(), "hand_sizes": hand_sizes, "scoring": "basic"}
    every, choices = LearnerEnv(**options), LearnerEnv(**options, skip_forced=True)
    for seed in range(20):
        full, short = play(every, seed), play(choices, seed)
        assert len(short) < len(full)
        assert all(step[0]["action_mask"].sum() > 1 for step in short)
        assert sum(step[1] for step in short) == short[-1][4]["score"] == full[-1][4]["score"]


def test_a_seed_repeats_the_seats_the_draws_and_the_opponents_own_chances():
    def three_games(env, seed):
        return [play(env, seed), play(env), play(env)]

    used, fresh = (LearnerEnv(opponents=Pool(["random", Lowest()])) for _ in range(2))
    play(used)
    assert data_equivalence(three_games(used, 3), three_games(fresh, np.int64(3)), exact=True)
    assert not data_equivalence(play(used, 3), play(used, 4))


def test_the_seat_is_drawn_for_each_game():
    env = LearnerEnv(opponents=Lowest())
    env.reset(seed=0)
    assert {env.reset()[1]["seat"] for _ in range(40)} == {0, 1, 2, 3}


def test_a_pool_is_drawn_from_once_a_game_by_weight():
    rare, common, never = Lowest(), Lowest(), Lowest()
    env = LearnerEnv(opponents=Pool([rare, never, common], [1, 0, 3]), players=2, hand_sizes=(2,))
    env.reset(seed=0)
    rare_games = 0
    for _ in range(400):
        rare.asked = common.asked = 0
        play(env)
        assert bool(rare.asked) != bool(common.asked)
        rare_games += bool(rare.asked)
    assert 70 < rare_games < 130
    assert never.asked == 0


def test_action_masks_match_and_are_never_empty():
    env = LearnerEnv(opponents="random", hand_sizes=(2,))
    observation, over = env.reset(seed=0)[0], False
    while not over:
        observation, _, over, _, _ = env.step(env.action_masks().argmax())
        assert env.action_masks().dtype == bool
        assert env.action_masks().any()
        assert np.array_equal(env.action_masks(), observation["action_mask"])


def test_given_deals_are_played():
    env = LearnerEnv(opponents=Lowest(), seat=0, hand_sizes=(1,))
    deal = {"hands": [["AS"], ["2C"], ["KS"], ["9D"]], "turned": "7H"}
    env.reset(options={"dealer": 3, "deals": [deal]})
    env.step(env.action_id("bid 1"))
    assert env.action_name(env.action_masks().argmax()) == "AS"
    assert env.step(env.action_id("AS"))[1:3] == (11, True)


def test_an_illegal_action_changes_nothing_or_is_replaced_and_counted():
    strict, lenient = LearnerEnv(opponents="random"), LearnerEnv(illegal="substitute")
    observation, _ = strict.reset(seed=0)
    with pytest.raises(OhHellError, match="you must bid"):
        strict.step(0)
    assert data_equivalence(finish(strict, observation), play(strict, 0))
    lenient.reset(seed=0)
    assert lenient.step(0)[4]["illegal_actions"] == 1


def test_steps_outside_a_game_are_refused():
    env = LearnerEnv(opponents="random", hand_sizes=(1,))
    with pytest.raises(OhHellError, match="reset"):
        env.step(0)
    with pytest.raises(gymnasium.error.ResetNeeded):
        gymnasium.make("ohhell_agents:OhHell-v0").step(0)
    play(env)
    with pytest.raises(OhHellError, match="the game is over"):
        env.step(0)


@pytest.mark.parametrize("opponent", [Cheat, Vague])
def test_an_opponents_bad_move_names_it_and_is_never_substituted(opponent):
    env = LearnerEnv(opponents=opponent(), illegal="substitute")
    with pytest.raises(OhHellError, match=f"agent '{opponent.__name__}'"):
        play(env, 0)
    with pytest.raises(OhHellError, match="broke off"):
        env.step(52)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_continues_identically(duplicate):
    env = LearnerEnv(opponents="random")
    observation, _ = env.reset(seed=0)
    twin = duplicate(env)
    assert data_equivalence(finish(env, observation), finish(twin, observation), exact=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"opponents": ["random", "random"]}, "each of the 3 other seats, not 2.*Pool"),
        ({"opponents": "heuristc"}, "did you mean 'heuristic'"),
        ({"opponents": None}, "not an agent"),
        ({"seat": 4}, "seat must be from 0 to 3"),
        ({"opponent": "random"}, "unknown rule 'opponent'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(OhHellError, match=message):
        LearnerEnv(**options)


@pytest.mark.parametrize(
    "arguments",
    [
        ([],),
        ("random",),
        ({"random": 1},),
        ([Pool(["random"])],),
        *((["random"] * 2, w) for w in ([1], [0, 0], [2, -1], [1, np.nan], [1, np.inf], ["1", 1])),
    ],
)
def test_bad_pools_are_refused(arguments):
    with pytest.raises(OhHellError, match="pool"):
        Pool(*arguments)


def test_round_episodes_begin_at_any_round_and_go_on_through_the_game():
    scoring = {"made": "hand_size", "missed": "hand_size"}
    env = LearnerEnv(opponents=Lowest(), episode="round", hand_sizes=(1, 2, 3), scoring=scoring)
    orders = {tuple(play(env, seed)[-1][1] for seed in (first, None, None)) for first in range(12)}
    assert orders == {(1, 2, 3), (2, 3, 1), (3, 1, 2)}
    with pytest.raises(OhHellError, match="the round is over"):
        env.step(0)


@pytest.mark.parametrize("mode", ["ansi", "human"])
def test_it_renders_what_the_pettingzoo_game_does(mode, capsys):
    table = ohhell_env.env(render_mode=mode, hand_sizes=(2, 1))
    table.reset(seed=3)
    while not table.game.over:
        table.step(table.game.legal_actions()[0])
    expected = table.render(), capsys.readouterr().out
    env = LearnerEnv(opponents=Lowest(), render_mode=mode, hand_sizes=(2, 1))
    play(env, 3)
    assert (env.render(), capsys.readouterr().out) == expected
