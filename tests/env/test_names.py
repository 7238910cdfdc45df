"""The names of cards and actions."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ohhell_env
from ohhell_env import PRESETS, OhHellError, Rules, actions_of
from tests.env.playing import seeded

EVERY_ACTION = actions_of(Rules.preset("auction", deck="500-73"))


@pytest.mark.parametrize("preset", PRESETS)
def test_names_and_actions_convert_both_ways(preset):
    env = ohhell_env.env(preset)
    actions = list(range(env.action_space("player_0").n))
    assert [env.action_id(env.action_name(action)) for action in actions] == actions


def test_the_order_of_actions():
    names = actions_of(Rules()).names
    assert (len(names), names[0], names[12], names[13], names[51]) == (60, "2C", "AC", "2D", "AS")
    assert names[52:] == tuple(f"bid {bid}" for bid in range(8))
    assert actions_of(Rules(decks=2)).names == names


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("QS", ["qs", " Q S ", "Q♠", "♠q", "Q♠\ufe0f", "q♤", "ＱＳ"]),
        ("10H", ["10h", "TH", "t♥", "H10"]),
        ("13D", ["13d", "13♦"]),
        ("JK", ["jk", "Joker", "🃏"]),
        ("bid 3", ["BID 3", "bid3", "Bid  03"]),
        ("trump S", ["trump s", "Trump ♠", "trump spades"]),
        ("trump none", ["TRUMP NONE", "trump NT"]),
        ("trump inversion", ["Trump Inversion"]),
    ],
)
def test_usual_spellings(name, spellings):
    assert {EVERY_ACTION.name(EVERY_ACTION.id(spelling)) for spelling in spellings} == {name}


@pytest.mark.parametrize(
    "name", ["", "Q", "10", "1S", "QX", "SS", "JK", "11C", "bid 8", "bid -1", "trump S", 3, None]
)
def test_what_is_no_action_of_river(name):
    with pytest.raises(OhHellError):
        actions_of(Rules()).id(name)


@pytest.mark.parametrize("action", [-1, 60, 1.0, "2C"])
def test_what_has_no_name(action):
    with pytest.raises(OhHellError, match="an action must be"):
        actions_of(Rules()).name(action)


PIECES = st.sampled_from([*"0129TJQKAcdhs♠♡ -²٣\0\ud800", "bid", "trump", "none", "joker"])


@seeded(400)
@given(st.text() | st.lists(PIECES, max_size=4).map("".join))
def test_any_text_is_an_action_or_our_error(text):
    with contextlib.suppress(OhHellError):
        assert 0 <= EVERY_ACTION.id(text) < len(EVERY_ACTION)
