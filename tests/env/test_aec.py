import copy
import functools
import pickle
import random

import numpy as np
import pettingzoo
import pytest
import torch
from pettingzoo.test import api_test, render_test, seed_test
from pettingzoo.test.state_test import test_state as check_states
from pettingzoo.test.state_test import test_state_space as check_state_space
from pettingzoo.utils import wrappers

import ohhell_env
from ohhell_env import PRESETS, Game, OhHellError
from tests.env.playing import past_bidding, play, sights, table


def started(*arguments, **options):
    env = ohhell_env.env(*arguments, **options)
    env.reset(seed=0)
    return env


def turns(env, limit=2**63):
    """Plays on at random, and yields what `last` gave each agent, after its step."""
    generator = random.Random(0)
    for name in env.agent_iter(limit):
        seen, reward, terminated, truncated, _ = env.last()
        legal = seen["action_mask"].nonzero()[0]
        env.step(None if terminated or truncated else generator.choice(legal.tolist()))
        yield name, seen["observation"].tobytes(), len(legal), reward


def snapshot(env):
    return sights(env.game), env.agent_selection, repr((env.rewards, env.last(False), env.infos))


# PettingZoo's checks warn about every dict observation but those of its own games.
@pytest.mark.filterwarnings("ignore:Observation (is not a NumPy array|space for each agent)")
@pytest.mark.parametrize("preset", PRESETS)
class TestPettingZoo:
    def test_api(self, preset):
        api_test(ohhell_env.env(preset), num_cycles=400)

    def test_seed(self, preset):
        seed_test(functools.partial(ohhell_env.env, preset), num_cycles=100)

    def test_render(self, preset):
        render_test(functools.partial(ohhell_env.env, preset))

    def test_state(self, preset):
        env = ohhell_env.env(preset, illegal="substitute")  # this check ignores masks
        check_state_space(env)
        check_states(env, num_cycles=400)


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="the registry came in PettingZoo 1.27")
def test_the_registry_makes_it():
    assert pettingzoo.make("aec", "ohhell/OhHell-v0", players=5).unwrapped.rules.players == 5


@pytest.mark.parametrize("skip_forced", [False, True])
@pytest.mark.parametrize("reward", ["points", "relative", "win"])
def test_each_reward_arrives_once_by_either_route(reward, skip_forced):
    env = started(reward=reward, skip_forced=skip_forced, scoring="penalty")
    from_last, from_rewards = np.zeros(4), np.zeros(4)
    for name, _, _, paid in turns(env):
        from_last[env.possible_agents.index(name)] += paid
        from_rewards += [env.rewards.get(agent, 0) for agent in env.possible_agents]
    scores = np.array(env.game.scores)
    expected = {
        "points": scores,
        "relative": scores - (scores.sum() - scores) / 3,
        "win": (scores == scores.max()) / (scores == scores.max()).sum(),
    }[reward]
    assert from_last == pytest.approx(expected, abs=1e-4)
    assert from_rewards == pytest.approx(expected, abs=1e-4)


def test_every_move_is_a_step_unless_forced_ones_are_skipped():
    choices = [count for _, _, count, _ in turns(started())]
    assert len(choices) == 4 * (13 + 55) + 4
    assert 1 in choices
    assert 1 not in [count for _, _, count, _ in turns(started(skip_forced=True))]


def test_a_waiting_seat_gets_an_empty_mask():
    env = started()
    for _ in turns(env, 40):
        acting = [name for name in env.agents if env.observe(name)["action_mask"].any()]
        assert acting == [env.agent_selection]


def test_observations_are_never_overwritten():
    env = started()
    kept = env.last()[0]
    before = copy.deepcopy(kept)
    list(turns(env, 10))
    assert all(np.array_equal(kept[key], before[key]) for key in before)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("moves", [0, 20, 36, 50])
def test_a_copy_continues_identically(clone, moves):
    env = ohhell_env.env("auction", hand_sizes=[7, 1, 2], reward="relative")
    first, second = Game(env.rules, 9).round.dealt, [["2C"], ["3C"], ["4C"], ["5C"]]
    env.reset(seed=0, options={"deals": [{"hands": first}, {"hands": second}]})
    list(turns(env, moves))
    twin = clone(env)
    assert list(turns(twin)) == list(turns(env))
    assert twin.game.finished_rounds == env.game.finished_rounds
    env.reset()
    twin.reset()
    assert snapshot(twin) == snapshot(env)


@pytest.mark.parametrize("clone", [Game.copy, copy.copy, copy.deepcopy])
def test_a_copy_of_a_game_is_independent(clone):
    game = table("2C", "3C", turned="AS")
    before = sights(game)
    assert play(clone(game), "bid 0, bid 0, 2C, 3C").over
    assert (sights(game), game.over, game.finished_rounds) == (before, False, [])


def test_a_reset_without_a_seed_follows_from_the_last_seed():
    env, other = started(), started()
    first = env.game
    list(turns(other, 50))
    env.reset()
    other.reset()
    assert sights(env.game) == sights(other.game) != sights(first)


@pytest.mark.parametrize(
    "integer", [np.int64, np.int32, np.uint8, np.array, torch.tensor, lambda n: torch.tensor([n])]
)
def test_numpy_and_torch_integers_are_actions(integer):
    env = started()
    env.step(integer(54))
    assert 2 in env.game.round.bids


@pytest.mark.parametrize("illegal", ["raise", "substitute"])
@pytest.mark.parametrize(
    "action", [52.0, 52.5, np.float32(52), torch.tensor(52.0), True, np.True_, "52", None, [52]]
)
def test_other_values_are_never_converted(action, illegal):
    env = started(illegal=illegal)
    before = snapshot(env)
    with pytest.raises(OhHellError, match="an action must be an integer"):
        env.step(action)
    assert snapshot(env) == before


@pytest.mark.parametrize("action", [0, -1, 60, 52 + 256, 52 + 2**64, 59])
def test_an_illegal_action_lists_the_legal_ones_and_changes_nothing(action):
    env = started()
    list(turns(env, 32))  # a round has just been paid
    before = snapshot(env)
    with pytest.raises(OhHellError, match=r"legal actions are 52 \(bid 0\), .*58 \(bid 6\)$"):
        env.step(action)
    assert snapshot(env) == before


def test_why_an_action_is_illegal():
    def reason(game, move):
        return game.why_illegal(game.actions.id(move))

    game = play(table("2H 2C", "3H 3C", turned="AS"), "bid 1")
    assert reason(game, "bid 1") == "the bids may not total 2"
    assert reason(game, "3H") == "you must bid"
    assert reason(game, "bid 0") is None
    play(past_bidding(game), "2H")
    assert reason(game, "3C") == "you must follow hearts"
    assert reason(game, "AH") == "you do not hold AH"
    assert reason(game, "bid 0") == "you must play a card"
    assert reason(play(game, "3H, 3C, 2C"), "AH") == "the game is over"
    assert reason(Game("classic"), "bid 2") == "you may bid at most 1"
    assert (
        reason(play(table("2H", "3H", trump="auction"), "bid 0, bid 0"), "2H")
        == "you must name trump"
    )


def test_substitute_plays_the_lowest_legal_action_and_counts_it():
    env = started(illegal="substitute")
    seat, name = env.game.turn, env.agent_selection
    assert env.infos == {agent: {"illegal_actions": 0} for agent in env.agents}
    env.step(0)
    env.step(55)
    assert (env.game.round.bids[seat], env.game.round.bids[(seat + 1) % 4]) == (0, 3)
    assert env.infos == {agent: {"illegal_actions": int(agent == name)} for agent in env.agents}


def test_before_reset():
    env = ohhell_env.env(render_mode="ansi")
    assert (env.agents, env.rewards, env.terminations, env.infos) == ([], {}, {}, {})
    for call in (env.last, env.state, env.render, env.agent_iter):
        with pytest.raises(OhHellError, match=r"call reset\(\) first"):
            call()
    for call, argument in ((env.step, 52), (env.observe, "player_0")):
        with pytest.raises(OhHellError, match=r"call reset\(\) first"):
            call(argument)


def test_after_the_end():
    env = started(hand_sizes=[1])
    list(turns(env, 8))
    assert all(env.terminations.values())
    with pytest.raises(OhHellError, match="last step must be None"):
        env.step(52)
    with pytest.raises(OhHellError, match="the game is over"):
        env.game.step(52)
    assert len(list(turns(env))) == 4
    for call in (env.last, lambda: env.step(None)):
        with pytest.raises(OhHellError, match="the game is over: call reset"):
            call()


@pytest.mark.parametrize("option", ["reward", "illegal", "render_mode", "player"])
def test_unknown_options_are_refused_at_once(option):
    with pytest.raises(OhHellError, match=r"unknown .*choose from"):
        ohhell_env.env(**{option: "other"})


def test_an_unknown_agent_cannot_observe():
    with pytest.raises(OhHellError, match="unknown agent 'player_4'"):
        started().observe("player_4")


def test_rendering(capsys):
    text = started(render_mode="ansi").render()
    assert not capsys.readouterr().out
    started(render_mode="human")
    assert capsys.readouterr().out == text + "\n"
    with pytest.warns(UserWarning, match="without a render_mode"):
        assert started().render() is None


def test_pettingzoos_wrappers_change_nothing():
    env = wrappers.OrderEnforcingWrapper(wrappers.AssertOutOfBoundsWrapper(ohhell_env.env()))
    env.reset(seed=0)
    assert list(turns(env)) == list(turns(started()))


def test_a_wrapper_can_end_the_game_early():
    env = wrappers.TerminateIllegalWrapper(ohhell_env.env(), illegal_reward=-1)
    env.reset(seed=0)
    offender = env.agent_selection
    env.last()
    env.step(0)
    paid = {name: reward for name, _, _, reward in turns(env)}
    assert paid == {name: -(name == offender) for name in env.possible_agents}


def test_observations_are_the_callers_to_keep_and_to_change():
    env, kept = ohhell_env.env(hand_sizes=[7]), []
    env.reset(seed=0)
    twin = env.game.copy()
    while not twin.over:
        spoilt, seen = env.last()[0], env.last()[0]
        spoilt["observation"].fill(7)
        kept.append((seen, {key: each.copy() for key, each in twin.observe().items()}))
        action = seen["action_mask"].argmax()
        env.step(action), twin.step(action)
    assert all((seen[key] == true[key]).all() for seen, true in kept for key in true)


def test_each_observation_owns_its_memory():
    env = ohhell_env.env()
    env.reset(seed=0)
    first = env.last()[0]
    env.step(first["action_mask"].argmax())
    for observation in (first, env.last()[0], env.observe("player_0")):
        assert all(array.base is None for array in observation.values())


def test_tab_completion_shows_every_public_name():
    assert {*ohhell_env.__all__, "VectorEnv", "Game", "rules_text"} <= set(dir(ohhell_env))
