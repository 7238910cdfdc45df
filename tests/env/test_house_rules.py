"""The house rules, one worked case at a time. The property tests try them in any combination."""

import itertools
import json
from pathlib import Path

import pytest

import ohhell_env
from ohhell_env import Game, OhHellError, Record, Rules, VectorEnv, load_rules
from tests.env.playing import legal, past_bidding, play, positions, sights, table

EXAMPLES = Path(__file__).parents[2] / "examples" / "rules"


def trumps(rules):
    game = Game(rules, 0)
    for _ in positions(game):
        pass
    assert {past.shown for past in game.finished_rounds} == {None}
    return [past.trump for past in game.finished_rounds]


def test_any_suit_can_be_trump_throughout():
    assert trumps(Rules(hand_sizes=[1, 2], trump="diamonds")) == ["D", "D"]


def test_a_rotation_repeats_and_the_peak_does_not_shift_it():
    rules = Rules(hand_sizes=[1, 2, 1, 1, 1], trump=["spades", "hearts", "none"])
    assert trumps(rules) == ["S", "H", "none", "S", "H"]
    assert trumps(rules.replace(no_trump_at_peak=True)) == ["S", "none", "none", "S", "H"]


@pytest.mark.parametrize(("hook_from", "hooked"), [(1, True), (2, True), (3, False)])
def test_the_hook_holds_from_a_hand_size(hook_from, hooked):
    game = play(table("2C 3C", "4C 5C", trump="none", hook_from=hook_from), "bid 1")
    assert ("bid 1" not in legal(game)) == hooked


def test_a_void_seat_must_trump_but_need_not_overtrump():
    game = table("2C 3C 4C", "KS 2H 3H", "2S AS 4H", "5H 6H 2D", trump="spades", must_trump=True)
    assert legal(play(past_bidding(game), "2C")) == {"KS"}
    assert "must play a trump" in game.why_illegal(game.actions.id("2H"))
    assert legal(play(game, "KS")) == {"2S", "AS"}
    assert legal(play(game, "AS")) == {"5H", "6H", "2D"}
    assert legal(play(game, "2D")) == {"2S", "4H"}  # a leader is free
    voids = game.layout.split(game.observe(0)["observation"])["voids"]
    assert voids.tolist() == [[0, 0, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0], [1, 0, 0, 1]]


@pytest.mark.parametrize("trump", ["spades", "none"])
def test_the_joker_is_a_trump_that_must_be_played(trump):
    game = table("2C 3C", "JK 2H", deck="500", trump=trump, must_trump=True)
    assert legal(play(past_bidding(game), "2C")) == {"JK"}


def test_hidden_bids_reach_no_other_seat_until_all_have_bid():
    rules = Rules(players=3, hand_sizes=[2], bidding="simultaneous")
    envs = [ohhell_env.env(rules) for _ in range(3)]
    for env, bid in zip(envs, range(3), strict=True):
        env.reset(seed=0, options={"dealer": 2})
        for move in (f"bid {bid}", "bid 0"):
            env.step(env.action_id(move))
    for first, second in itertools.combinations(envs, 2):
        assert sights(first.game)[1:] == sights(second.game)[1:]
        assert sights(first.game)[0] != sights(second.game)[0]
        assert first.game.round_seen_by(2) == second.game.round_seen_by(2)
        assert first.infos == second.infos
    game = envs[1].game
    seen = game.round_seen_by(1)
    assert (seen.bids, seen.sealed) == ((None, 0, None), (0, 1))
    assert seen.hands == seen.dealt == ((), game.round.hands[1], ())
    assert legal(game) == {"bid 0", "bid 1", "bid 2"}  # no hook
    assert play(game, "bid 1").round_seen_by(1).bids == (1, 0, 1)


def test_many_tables_hide_bids_too():
    tables = VectorEnv(2, Rules(bidding="simultaneous"), seed=[5, 5])
    tables.reset()
    first, second = tables.step([52, 55]).observation
    assert first.tolist() == second.tolist()


def test_a_short_pack_shrinks_the_actions_observations_and_schedule():
    game = Game(Rules.preset("auction", players=3, ranks=3, suits=2), 0)
    assert game.rules.hand_sizes == (1, 2, 1)
    assert game.actions.names == (
        *("QC", "KC", "AC", "QD", "KD", "AD", "bid 0", "bid 1", "bid 2"),
        *("trump C", "trump D", "trump none", "trump inversion"),
    )
    assert (game.layout.parts["hand"].shape, game.layout.parts["voids"].shape) == ((6,), (3, 2))
    assert Rules(ranks=8).pack[0].name == "7C"
    assert (Rules(ranks=8).peak, Rules.preset("classic", ranks=8).peak) == (7, 8)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"ranks": 1}, "ranks must be from 2 to 13"),
        ({"suits": 5}, "suits must be from 1 to 4"),
        ({"ranks": 8, "deck": "500"}, "shorten the standard deck"),
        ({"suits": 3, "deck": "500-73"}, "shorten the standard deck"),
        ({"ranks": 2, "suits": 1}, "2 cards, too few for 4 players"),
        ({"ranks": 8, "hand_sizes": [9]}, "can go up to 8"),
        ({"suits": 3, "trump": "spades"}, "trump cannot be spades"),
        ({"suits": 2, "trump": ["clubs", "hearts"]}, "trump cannot be hearts"),
        ({"trump": []}, "from 1 to 200 entries"),
        ({"trump": ["spades", "auction"]}, "unknown trump in a rotation 'auction'"),
        ({"trump": "auction", "bidding": "simultaneous"}, 'cannot be "simultaneous"'),
        ({"bidding": "hidden"}, "unknown bidding"),
        ({"hook_from": 0}, "hook_from must be from 1 to 26"),
        ({"must_trump": "yes"}, "must_trump must be true or false"),
    ],
)
def test_impossible_house_rules_are_refused(fields, message):
    with pytest.raises(OhHellError, match=message):
        Rules.preset("river", **fields)


@pytest.mark.parametrize(
    ("name", "players", "rounds", "made_zero", "made_three", "two_off"),
    [
        ("romanian-whist", 4, 24, 5, 8, -2),
        ("judgement", 4, 15, 10, 13, 0),
        ("plump", 4, 19, 5, 13, 0),
        ("squares", 5, 23, 10, 19, -15),
    ],
)
def test_the_example_games(tmp_path, name, players, rounds, made_zero, made_three, two_off):
    rules = load_rules(EXAMPLES / f"{name}.toml")
    assert (rules.players, len(rules.hand_sizes)) == (players, rounds)
    paid = [rules.points(bid, tricks, 8) for bid, tricks in ((0, 0), (3, 3), (3, 1), (3, 5))]
    assert paid == [made_zero, made_three, two_off, two_off]
    game = Game(rules, 0)
    for _ in positions(game):
        pass
    Record.of(game).save(tmp_path / "game.json")
    assert Record.load(tmp_path / "game.json").replay().finished_rounds == game.finished_rounds
    saved = json.loads((tmp_path / "game.json").read_text())["rules"]["scoring"]
    assert f'made = "{saved["made"]}"' in (EXAMPLES / f"{name}.toml").read_text("utf-8")


def test_house_rules_in_a_file_as_people_write_them(tmp_path):
    (tmp_path / "ours.toml").write_text(
        'Must Trump = "yes"\nHook-From = "4"\nTRUMP = ["Spades", " NONE"]\nRanks = 8.0\n'
        'bidding = "Simultaneous"\n[Scoring]\nMade = "5 + Bid"\nMISSED = 0\n'
    )
    assert load_rules(tmp_path / "ours.toml") == Rules(
        must_trump=True,
        hook_from=4,
        trump=("spades", "none"),
        ranks=8,
        bidding="simultaneous",
        scoring={"made": "5 + Bid", "missed": 0},
    )


def test_the_dealer_leads_and_the_bidding_is_as_ever():
    game = table("AS 2C", "3C 4C", "5C KS", trump="none", dealer_leads=True)
    assert (game.turn, play(game, "bid 1, bid 0").turn, legal(game)) == (0, 2, {"bid 0", "bid 2"})
    assert (play(game, "bid 0").turn, play(game, "KS").turn) == (2, 0)
    game = table("AS 2C", "3C 4C", "5C KS", trump="auction", dealer_leads=True)
    play(game, "bid 0, bid 2, bid 0, trump C, bid 0, bid 1")
    assert [move.seat for move in game.round.moves] == [0, 1, 2, 1, 0, 2]
    assert (game.turn, game.round.phase) == (2, "play")


def test_trump_is_not_led_until_it_is_broken():
    game = past_bidding(table("AS AC AH 2H", "3C 4C 2S 3S", trump="spades", break_trump=True))
    assert legal(game) == {"AC", "AH", "2H"}
    assert "until one has been played" in game.why_illegal(game.actions.id("AS"))
    assert legal(play(game, "AC, 3C")) == {"AH", "2H"}
    assert legal(play(game, "AH, 2S")) == {"4C", "3S"}


def test_a_seat_with_nothing_else_leads_trump_and_so_shows_its_voids():
    game = past_bidding(table("JK 2S", "3C 4S", trump="spades", break_trump=True, deck="500"))
    assert legal(game) == {"JK", "2S"}
    seen = game.layout.split(play(game, "2S").observe(1)["observation"])
    assert seen["voids"][1].tolist() == [1, 1, 1, 0, 0]


def test_the_joker_is_a_trump_to_break_only_beside_a_trump_suit():
    for trump, allowed in (("spades", {"2C"}), ("none", {"JK", "2C"})):
        game = table("JK 2C", "3C 4S", trump=trump, break_trump=True, deck="500")
        assert legal(past_bidding(game)) == allowed


def test_a_rotation_may_turn_a_card_up():
    rules = Rules(hand_sizes=[1] * 4, trump=["spades", "turn-up", "none"])
    game = Game(rules, 0)
    for _ in positions(game):
        pass
    turned = game.finished_rounds[1].shown
    assert [past.shown for past in game.finished_rounds] == [None, turned, None, None]
    assert [past.trump for past in game.finished_rounds] == ["S", turned[-1], "none", "S"]
    assert Record.of(game).replay().finished_rounds == game.finished_rounds
