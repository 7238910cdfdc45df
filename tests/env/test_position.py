import contextlib
import json
import random

import numpy as np
import pytest
from hypothesis import given

from ohhell_env import (
    Game,
    OhHellError,
    Rules,
    observation_from,
    position_from,
    position_text,
    rules_text,
)
from ohhell_env.conversion import last_view_from
from ohhell_env.rounds import KEYS
from tests.env.playing import any_rules, play, seeded, seeds, table


def assert_equal(seen, expected):
    assert seen.keys() == expected.keys()
    for key, values in seen.items():
        assert values.dtype == expected[key].dtype
        assert np.array_equal(values, expected[key])


@seeded(60)
@given(any_rules, seeds)
def test_it_equals_what_the_environment_gives(rules, seed):
    game, generator, moves = Game(rules, seed), random.Random(seed), []
    while True:
        now = game.round
        if game.over or generator.random() < 3 / (rules.players * now.hand_size):
            seat = generator.choice([game.turn, generator.randrange(rules.players)])
            position = (seat, now.dealer, now.index, now.dealt[seat], now.shown, moves, now.scores)
            assert_equal(observation_from(rules, *position), game.observe(seat))
            data = json.loads(json.dumps(game.position(seat)))
            assert data == game.position(seat) == position_from(rules, game.observe(seat), seat)
            keywords = {key: data[key] for key in KEYS}
            assert_equal(observation_from(rules, **keywords), game.observe(seat))
        if game.over:
            break
        action = generator.choice(game.legal_actions())
        moves.append(game.actions.name(action))
        if game.step(action) and not game.over:
            moves = []


def position(moves, hand="AS 7H", turned="2C", seat=2, **fields):
    rules = Rules(**{"players": 3, "hand_sizes": [2, 1]} | fields)
    return observation_from(rules, seat, rules.players - 1, 0, hand, turned, moves)


def test_a_hidden_bid_need_not_be_known():
    game = table("2H 3H", "4H 5H", "AS 7H", trump="none", bidding="simultaneous")
    seen = observation_from(game.rules, 2, 2, 0, ["as", "7♥"], moves=["bid ?", "bid ?"])
    assert_equal(seen, play(game, "bid 2, bid 1").observe(2))


def test_without_scores_a_finished_game_counts_its_last_round():
    moves = "bid 1, bid 1, AS, 2S"
    game = play(table("AS", "2S", trump="none"), moves)
    assert_equal(observation_from(game.rules, 0, 1, 0, ["AS"], moves=moves), game.observe(0))


BIDS = "bid 0, bid 0, bid 0"
FULL = {"players": 3, "ranks": 3, "suits": 2, "hand": "AC AD", "turned": "QC", "seat": 0}


@pytest.mark.parametrize(
    ("moves", "changes", "message"),
    [
        ("bid 1, bid 0, bid 1", {}, r"move 3 \('bid 1'\).*seat 2: the bids may not total 2"),
        ("bid 3", {"hand_sizes": [2, 3]}, "move 1 .*at most 2"),
        ("bid 0, 3C", {}, "move 2 .*you must bid"),
        (f"{BIDS}, bid 0", {}, "move 4 .*must play a card"),
        (f"{BIDS}, 3X", {}, "move 4 .*'3X' is not a card"),
        (f"{BIDS}, 3H 3H", {}, "move 5 .*3H appears 2 times"),
        (f"{BIDS}, AS", {}, "move 4 .*AS appears 2 times"),
        (f"{BIDS}, 2C", {}, "move 4 .*2C appears 2 times"),
        (f"{BIDS}, 3H 4H AS", {}, "move 6 .*must follow hearts"),
        (f"{BIDS}, 3H 4H 5H", {}, "move 6 .*do not hold 5H"),
        (f"{BIDS}, 9H 4D 7H 3D 4H", {}, "move 8 .*seat 1: .*holds no hearts"),
        (f"{BIDS}, 9H 4D 7H 3D 4C", {"must_trump": True}, "move 8 .*holds no clubs"),
        (f"{BIDS}, 9H 4H 7H 3D 4D AS 5D", {}, r"move 10 \('5D'\) comes after the round's last"),
        (f"{BIDS}, 9H 4H 7H 3D 4D AS", {}, "finish the round"),
        (f"{BIDS}, AC QC", FULL, "move 5 .*QC appears 2 times"),
        (f"{BIDS}, AC KC KD", FULL, "move 6 .*dealer holds the shown QC"),
        (f"{BIDS}, AD KC", FULL, "move 5 .*no deal fits"),
        ("", FULL | {"seat": 2}, "dealer's hand must have QC"),
        ("", {"hand": "AS AS"}, "AS appears 2 times"),
        ("", {"hand": "AS 2C"}, "2C appears 2 times"),
        ("", {"hand": "AS 7H 8H"}, "the 2 cards that this round deals.*not 3"),
        ("", {"turned": None}, "'turned' is needed"),
        ("", {"trump": "none"}, "leave out 'turned'"),
        ("", {"seat": 3}, "seat must be from 0 to 2"),
        ("bid ?", {}, "move 1 .*not hidden"),
        ("bid 0, bid ?, bid 0", {"bidding": "simultaneous"}, "move 2: all have bid"),
        ([52], {}, "move 1 .*52 is not a card"),
    ],
)
def test_an_impossible_history_is_refused_with_its_move(moves, changes, message):
    with pytest.raises(OhHellError, match=message):
        position(moves, **changes)


@pytest.mark.parametrize("scores", [[1, 2], [1, 2, 3, 0.5], [0, 0, 0, 2**40], 7])
def test_scores_must_be_a_whole_number_for_each_seat(scores):
    with pytest.raises(OhHellError, match="scores must be"):
        observation_from("river", 0, 3, 6, ["AS"], "2C", scores=scores)


@pytest.mark.parametrize("must_trump", [False, True])
def test_it_accepts_exactly_the_histories_that_some_deal_allows(must_trump):
    rules = Rules(3, [2], ranks=2, suits=3, must_trump=must_trump)
    hand, turned, others = ["AC", "KD"], "KH", ["KC", "AD", "AH"]
    cards = [*hand, turned, *others]

    def histories(game, played):
        yield played
        for action in game.legal_actions():
            twin = game.copy()
            twin.step(action)
            yield from histories(twin, (*played, game.actions.name(action)))

    possible = set()
    for card in others:
        hands = [hand, [other for other in others if other != card], [turned, card]]
        game = Game(rules, 0, dealer=2, deals=[{"hands": hands, "turned": turned}])
        possible.update(histories(play(game, BIDS), ()))
    accepted = set()
    for history in {(*start, card) for start in possible for card in cards} | {()}:
        with contextlib.suppress(OhHellError):
            observation_from(rules, 0, 2, 0, hand, turned, [*BIDS.split(", "), *history])
            accepted.add(history)
    assert accepted == possible


def test_a_position_is_what_its_seat_knows():
    game = play(table("2H 3H", "4H 5S", "AS 7H", turned="2C"), "bid 1, bid 0, bid 2, 3H, 4H")
    assert game.position() == {
        **{"seat": 2, "dealer": 2, "round": 0, "hand": ["7H", "AS"], "turned": "2C"},
        **{"moves": ["bid 1", "bid 0", "bid 2", "3H", "4H"], "scores": [0, 0, 0], "legal": ["7H"]},
        **{"phase": "play", "turn": 2, "movers": [0, 1, 2, 0, 1], "trump": "C"},
        **{"bids": [1, 0, 2], "tricks": [0, 0, 0], "trick": ["3H", "4H"], "held": ["7H", "AS"]},
    }
    assert (game.position(0)["legal"], game.position(0)["held"]) == ([], ["2H"])
    text = position_text(game.position())
    assert "Trump: clubs" in text and "seat 1 4H" in text and "Your cards: 7H AS" in text
    assert game.actions.id(text.rpartition(": ")[2]) == game.legal_actions()[0]


def test_nothing_hidden_changes_a_position_its_text_or_its_picture():
    hidden = {"trump": "none", "bidding": "simultaneous"}
    one = play(table("2H 3H", "4H 5S", "AS 7H", **hidden), "bid 1, bid 0")
    other = play(table("KD 3C", "9D 8S", "7H AS", **hidden), "bid 2, bid 2")
    assert one.position() == other.position()
    assert one.position()["moves"] == ["bid ?", "bid ?"]
    assert one.position(1)["bids"] == [None, 0, None]
    assert repr(one.show(2)) == repr(other.show(2)) and "7H AS" in repr(one.show(2))
    assert one.show(2)._repr_png_() == other.show(2)._repr_png_()
    assert "2H 3H" in repr(one) and one._repr_png_() != other._repr_png_()
    assert one._repr_png_().startswith(b"\x89PNG")


def test_finished_rounds_give_the_last_views():
    game = Game(Rules(players=3, hand_sizes=[2, 1, 2]), 0)
    while game.round.index < 2:
        game.step(game.legal_actions()[0])
    finished = game.position(1, finished=True)["finished"]
    assert [past["round"] for past in finished] == [0, 1]
    for index, past in enumerate(finished):
        view = last_view_from(game.rules, **{key: past[key] for key in KEYS})
        assert np.array_equal(view, game.last_views(index)[1])
        seen = {"observation": view, "action_mask": np.zeros(len(game.actions))}
        assert position_from(game.rules, seen, 1).items() >= past.items()


@pytest.mark.parametrize("seen", [None, {}, {"observation": [0] * 350, "action_mask": [0] * 60}])
def test_what_is_no_observation_has_no_position(seen):
    with pytest.raises(OhHellError, match="not an observation dict of the river rules"):
        position_from("river", seen)


def test_the_text_keeps_the_earlier_rounds():
    deals = [{"hands": [["AS"], ["2C"]], "turned": "7H"}]
    game = Game(Rules(players=2, hand_sizes=(1, 2)), dealer=1, deals=deals)
    for move in ("bid 1", "bid 1", "AS", "2C"):
        game.step(game.actions.id(move))
    assert position_text(game.position(0, finished=True)) == (
        "Earlier, in round 1, seat 1 dealt, and 7H was turned up. Your cards: AS. Moves: bid 1, "
        "bid 1, AS, 2C. From seat 0 on, bids 1 1; tricks 1 0; scores 11 0.\n"
    ) + position_text(game.position(0))


def test_the_rules_in_words_follow_the_rules():
    assert "for 4 players" in rules_text() and "7 down to 1 up to 7" in rules_text("river")
    assert "A miss scores nothing" in rules_text()
    assert "A miss costs 1 for each trick" in rules_text(Rules(scoring="penalty"))
