import random

import numpy as np
import pytest
from scipy import stats

import ohhell_env
from ohhell_env import Game, OhHellError, Rules, VectorEnv
from tests.env.playing import positions, sights

HANDS = [["AS"], ["2C"], ["KS"], ["9H"]]
FULL_DEAL = [[rank + suit for rank in "23456789TJQKA"] for suit in "CDHS"]


def deals_of(game, play_seed):
    for _ in positions(game, play_seed):
        pass
    return [(past.dealer, past.dealt, past.shown) for past in game.finished_rounds]


def test_deals_follow_from_the_seed_and_never_from_the_play():
    assert deals_of(Game("river", 7), 1) == deals_of(Game("river", 7, skip_forced=True), 2)
    assert deals_of(Game("river", 7), 1) != deals_of(Game("river", 8), 1)


def test_rounds_of_the_same_size_get_different_deals():
    deals = deals_of(Game(Rules(hand_sizes=[7] * 20), 0), 0)
    assert len({dealt for _, dealt, _ in deals}) == 20


def test_the_global_generators_are_neither_used_nor_disturbed():
    def deals_after(global_seed):
        random.seed(global_seed)
        np.random.seed(global_seed)  # noqa: NPY002
        before = random.getstate(), np.random.get_state()[1].tobytes()  # noqa: NPY002
        deals = deals_of(Game("river", 3), 0), VectorEnv(3, seed=3).reset().observation.tobytes()
        unseeded = Game("river").seed
        assert (random.getstate(), np.random.get_state()[1].tobytes()) == before  # noqa: NPY002
        return deals, unseeded

    assert deals_after(1)[0] == deals_after(2)[0]
    assert deals_after(1)[1] != deals_after(1)[1]


@pytest.mark.parametrize("seed", [np.int64(5), np.uint8(5), np.uint64(5), np.array(5)])
def test_numpy_integers_are_seeds(seed):
    env = ohhell_env.env()
    env.reset(seed=seed)
    assert sights(env.game) == sights(Game("river", 5))


def test_large_seeds_keep_their_high_bits():
    seeds = [0, 2**32, 2**63, 2**64 - 1, 2**64, 2**200]
    assert len({Game("river", seed).round.dealt for seed in seeds}) == len(seeds)


@pytest.mark.parametrize("seed", [-1, 1.0, "1", True])
def test_what_is_no_seed(seed):
    with pytest.raises(OhHellError, match="seed must be"):
        Game("river", seed)


def test_the_shuffle_is_uniform_even_over_consecutive_seeds():
    tables = VectorEnv(20_000, hand_sizes=[7], seed=np.arange(20_000, dtype=np.uint64))
    tables.reset()
    games = tables.games
    cards = np.column_stack([games["hands"][:, :4, :7].reshape(-1, 28), games["shown"]]).astype(int)

    def chance(values, kinds):
        return stats.chisquare(np.bincount(values, minlength=kinds)).pvalue

    chances = [chance(place, 52) for place in cards.T]
    chances.append(chance(games["dealer"] * 52 + cards[:, 0], 4 * 52))
    chances.append(chance(cards[:-1, 0] * 52 + cards[1:, 0], 52 * 52))  # neighbouring seeds
    first, second = cards[:, 0], cards[:, 1]
    chances.append(chance(first * 51 + second - (second > first), 52 * 51))
    assert min(chances) > 0.01 / len(chances)


def test_given_deals_are_played_and_the_seed_deals_the_rest():
    env = ohhell_env.env(hand_sizes=[1, 1, 3])
    deals = [{"hands": HANDS, "turned": "7H"}, {"hands": np.array(HANDS[::-1]), "turned": "t♣"}]
    env.reset(seed=0, options={"dealer": 3, "deals": deals, "something else": 1})
    assert env.agent_selection == "player_0"
    first, second, third = deals_of(env.game, 0)
    assert first == (3, (("AS",), ("2C",), ("KS",), ("9H",)), "7H")
    assert second == (0, first[1][::-1], "10C")
    assert third == deals_of(Game(env.rules, 0, dealer=3), 0)[2]


@pytest.mark.parametrize(
    ("fields", "deal", "message"),
    [
        ({}, {"hands": HANDS}, "'turned' is needed"),
        ({}, {"hands": HANDS, "turned": "AS"}, "AS appears 2 times"),
        ({}, {"hands": [["AS"]] * 4, "turned": "7H"}, "AS appears 4 times"),
        ({}, {"hands": HANDS[:3], "turned": "7H"}, "a list of 4 hands"),
        ({}, {"hands": [*HANDS[:3], ["9H", "8H"]], "turned": "7H"}, "seat 3 must be a list of 1"),
        ({}, {"hands": [*HANDS[:3], "9"], "turned": "7H"}, "seat 3 must be a list"),
        ({}, {"hands": HANDS, "turned": "JK"}, "no 'JK' under these rules"),
        ({}, {"hands": HANDS, "turned": "bid 1"}, "is not a card"),
        ({}, {"hands": HANDS, "turn": "7H"}, "did you mean 'turned'"),
        ({}, HANDS, "a mapping with 'hands'"),
        ({"trump": "spades"}, {"hands": HANDS, "turned": "7H"}, "leave out 'turned'"),
        ({"hand_sizes": [13]}, {"hands": FULL_DEAL, "turned": "7H"}, r"dealer \(seat 3\) must"),
    ],
)
def test_an_impossible_deal_leaves_the_game_as_it_was(fields, deal, message):
    env = ohhell_env.env(**{"hand_sizes": [1]} | fields)
    env.reset(seed=0)
    before = sights(env.game)
    with pytest.raises(OhHellError, match=f"the deal of round 1: .*{message}"):
        env.reset(seed=1, options={"dealer": 3, "deals": [deal]})
    assert sights(env.game) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dealer": 4}, "dealer must be from 0 to 3"),
        ({"dealer": -1}, "dealer must be from 0 to 3"),
        ({"deals": {"hands": HANDS}}, "deals must be a list"),
        ({"deals": [{}] * 14}, "14 deals for 13 rounds"),
        ([], "options must be a mapping"),
    ],
)
def test_impossible_options(options, message):
    with pytest.raises(OhHellError, match=message):
        ohhell_env.env().reset(options=options)
