import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given

from ohhell_env import PRESETS, OhHellError, Rules
from tests.env.playing import any_rules, house_scoring, seeded


def up_and_down(peak):
    return (*range(1, peak), *range(peak, 0, -1))


def test_the_defaults_are_river():
    assert Rules() == Rules.preset("river")
    assert Rules().to_dict() == {
        "players": 4,
        "hand_sizes": [7, 6, 5, 4, 3, 2, 1, 2, 3, 4, 5, 6, 7],
        "deck": "standard",
        "decks": 1,
        "duplicates": "first",
        "trump": "turn-up",
        "full_deal": "dealer-card",
        "no_trump_at_peak": False,
        "allow_no_trump": False,
        "allow_inversion": False,
        "hook": True,
        "scoring": "exact",
        "zero_multiplier": None,
    }


def test_the_presets():
    classic = {"hand_sizes": up_and_down(13), "scoring": "basic"}
    assert {name: Rules.preset(name) for name in PRESETS} == {
        "river": Rules(),
        "classic": Rules(**classic),
        "progressive": Rules(hand_sizes=[*range(1, 14)] * 2, scoring="progressive"),
        "auction": Rules(**classic, trump="auction", allow_no_trump=True, allow_inversion=True),
        "five-hundred": Rules(10, up_and_down(6), deck="500", scoring="basic"),
        "cancellation": Rules(8, **classic, decks=2, duplicates="cancel"),
    }
    assert [Rules.preset(name).name for name in PRESETS] == list(PRESETS)
    assert Rules(hook=False).name == "custom"


@pytest.mark.parametrize(
    ("preset", "changes", "hand_sizes"),
    [
        ("classic", {"players": 5}, up_and_down(10)),
        ("classic", {"players": 2, "decks": 2}, up_and_down(26)),
        ("five-hundred", {"deck": "500-73"}, up_and_down(7)),
        ("progressive", {"players": 12}, (1, 2, 3, 4) * 2),
        ("river", {"players": 2}, Rules().hand_sizes),
        ("river", {"players": 12}, (4, 3, 2, 1, 2, 3, 4)),
        ("classic", {"players": 5, "hand_sizes": [3]}, (3,)),
    ],
)
def test_a_schedule_keeps_its_shape_at_another_table(preset, changes, hand_sizes):
    assert Rules.preset(preset, **changes).hand_sizes == hand_sizes


def test_a_schedule_of_ones_own_is_kept():
    assert Rules(hand_sizes=[5, 2]).replace(players=6).hand_sizes == (5, 2)
    for name in PRESETS:  # even where it has a preset's shape
        written = Rules(**Rules.preset(name).to_dict())
        assert written.replace(players=2).replace(decks=3).hand_sizes == written.hand_sizes


def test_a_presets_schedule_is_refitted_after_other_changes_too():
    rules = Rules.preset("classic", players=12, ranks=3).replace(hook=False)
    assert rules.replace(players=5, ranks=13).hand_sizes == up_and_down(10)
    assert Rules(players=12).replace(players=3).hand_sizes == Rules().hand_sizes


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"players": 1}, "players must be from 2 to 12"),
        ({"players": 13}, "players must be from 2 to 12"),
        ({"players": 4.0}, "players must be an integer"),
        ({"players": 10**5000}, "players must be from 2 to 12"),
        ({"decks": True}, "decks must be an integer"),
        ({"decks": 5}, "decks must be from 1 to 4"),
        ({"players": 7, "hand_sizes": [13]}, "hand_sizes can go up to 7 with 7 players"),
        ({"hand_sizes": [0]}, "hand_sizes must be from 1 to 26"),
        ({"players": 2, "decks": 2, "hand_sizes": [27]}, "hand_sizes must be from 1 to 26"),
        ({"hand_sizes": []}, "from 1 to 200 rounds"),
        ({"hand_sizes": [1] * 201}, "from 1 to 200 rounds"),
        ({"hand_sizes": 7}, "hand_sizes must be a list"),
        ({"hand_sizes": np.array(7)}, "hand_sizes must be a list"),
        ({"hand_sizes": "765"}, "hand_sizes must be a list"),
        ({"hand_sizes": {7, 3}}, "hand_sizes must be a list"),
        ({"trump": "spade"}, "did you mean 'spades'"),
        ({"deck": 500}, "unknown deck 500"),
        ({"hook": "no"}, "hook must be true or false"),
        ({"hook": np.array([True, False])}, "hook must be true or false"),
        ({"scoring": "best"}, "unknown scoring"),
        ({"scoring": 3}, "scoring must be one of"),
        ({"scoring": lambda bid, tricks, size: 0.5}, "hand size 1 must be an integer"),
        ({"scoring": lambda bid, tricks, size: 10**6}, "from -10000 to 10000"),
        ({"scoring": lambda bid, tricks, size: 1 // bid}, "bid 0, .* ZeroDivisionError"),
        ({"scoring": [[[1, 0], [0, 1]]]}, "up to 1 cards, but hand_sizes goes up to 7"),
        ({"scoring": [[[1, 0]]], "hand_sizes": [1]}, "must be 2 rows"),
        ({"zero_multiplier": -1}, "zero_multiplier must be from 0"),
        ({"player": 5}, "did you mean 'players'"),
    ],
)
def test_impossible_rules_name_the_field_and_its_limit(fields, message):
    with pytest.raises(OhHellError, match=message):
        Rules.preset("river", **fields)


def test_numpy_values_give_the_same_rules():
    rules = Rules(np.int8(5), np.arange(1, 4), hook=np.False_)
    assert repr(rules) == repr(Rules(5, (1, 2, 3), hook=False))


def test_rules_are_frozen_and_hashable():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Rules().players = 5
    assert len({Rules(), Rules(), Rules(scoring=house_scoring), Rules(scoring=house_scoring)}) == 2


@seeded(30)
@given(any_rules)
def test_rules_come_back_from_a_dict_or_a_pickle(rules):
    assert Rules(**rules.to_dict()) == pickle.loads(pickle.dumps(rules)) == rules
