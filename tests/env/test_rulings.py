"""Each worked example and ruling of docs/rules.md, on a position drawn for it."""

import pytest

from ohhell_env import Game, Rules
from ohhell_env.cards import pack
from tests.env.playing import legal, past_bidding, play, positions, table

FIVE_CARDS = ("2C 3C 4C 5C 6C", "2D 3D 4D 5D 6D", "2H 3H 4H 5H 6H", "2S 3S 4S 5S 6S")
AUCTION = {"trump": "auction", "allow_no_trump": True, "allow_inversion": True}
CANCEL = {"decks": 4, "duplicates": "cancel"}


def bids(*numbers):
    return {f"bid {number}" for number in numbers}


def winner(cards, call=None, **fields):
    """Who takes a round of one trick, in which seat 0 leads the first of `cards`."""
    game = table(*cards.split(), **(AUCTION if call else {}), **fields)
    if call:
        play(game, "bid 0," * game.rules.players + f"trump {call}")
    return play(past_bidding(game), cards.replace(" ", ",")).round.tricks.index(1)


def finished(rules, seed=0):
    game = Game(rules, seed, skip_forced=True)
    for _ in positions(game):
        pass
    return game


class TestARound:
    def test_the_seed_draws_the_first_dealer(self):
        assert {Game("river", seed).round.dealer for seed in range(40)} == {0, 1, 2, 3}

    def test_the_deal_moves_left_and_the_dealers_left_leads(self):
        rounds = finished("river").finished_rounds
        for past in rounds:
            assert past.dealer == (rounds[0].dealer + past.index) % 4
            assert past.finished_tricks[0].plays[0].seat == (past.dealer + 1) % 4

    def test_bidding_runs_from_the_dealers_left_to_the_dealer(self):
        game = Game("river", 0, dealer=1)
        assert legal(game) == bids(*range(8))
        assert [game.turn] + [play(game, "bid 0").turn for _ in range(4)] == [2, 3, 0, 1, 2]

    @pytest.mark.parametrize(
        ("before", "allowed"),
        [("bid 2, bid 1, bid 0", (0, 1, 3, 4, 5)), ("bid 3, bid 1, bid 2", range(6))],
    )
    def test_the_hook(self, before, allowed):
        assert legal(play(table(*FIVE_CARDS, turned="AS"), before)) == bids(*allowed)

    def test_the_hook_holds_in_one_card_rounds(self):
        assert legal(play(table("2C", "3C", turned="AS"), "bid 0")) == bids(0)
        assert legal(play(table("2C", "3C", turned="AS"), "bid 1")) == bids(1)

    def test_the_hook_can_be_turned_off(self):
        assert legal(play(table("2C", "3C", turned="AS", hook=False), "bid 0")) == bids(0, 1)

    def test_following_suit(self):
        game = past_bidding(table("2S 5H", "3H AS", "4S 9C", turned="KS"))
        assert legal(game) == {"2S", "5H"}, "trumps may be led at once"
        assert legal(play(game, "5H")) == {"3H"}
        assert legal(play(game, "3H")) == {"4S", "9C"}, "nobody has to trump"

    def test_who_takes_a_trick(self):
        assert winner("KH AH 2H AC", turned="2S") == 1
        assert winner("AH 2S 3S KH", turned="AS") == 2
        assert winner("2H AC AD KC", turned="2S") == 0

    def test_the_winner_leads(self):
        game = past_bidding(table("2H 2C", "3H 3C", "AH 4C", turned="2S"))
        assert play(game, "2H, 3H, AH").turn == 2

    def test_equal_totals_share_the_win(self):
        game = play(table("2C", "3C", "AC", turned="2S"), "bid 0, bid 0, bid 0, 2C, 3C, AC")
        assert game.scores == (10, 10, 0)
        assert game.rewards("win").tolist() == [0.5, 0.5, 0]


class TestScoring:
    @pytest.mark.parametrize(
        ("scoring", "made", "over", "under"),
        [
            ("exact", 12, 0, 0),
            ("basic", 12, 5, 1),
            ("progressive", 14, 5, 1),
            ("penalty", 12, -3, -1),
        ],
    )
    def test_a_bid_of_two(self, scoring, made, over, under):
        assert [Rules(scoring=scoring).points(2, won, 7) for won in (2, 5, 1)] == [
            made,
            over,
            under,
        ]

    def test_progressive_bids_pay_their_square(self):
        rules = Rules(scoring="progressive")
        assert [rules.points(bid, bid, 7) for bid in (1, 2, 3, 4)] == [11, 14, 19, 26]

    @pytest.mark.parametrize(("players", "multiplier"), [(2, 6), (4, 3), (5, 2), (7, 1), (12, 1)])
    def test_a_zero_bid_pays_less_at_a_larger_table(self, players, multiplier):
        assert Rules(players, scoring="progressive").points(0, 0, 4) == 4 * multiplier
        assert Rules(players, scoring="progressive", zero_multiplier=0).points(0, 0, 4) == 0

    def test_a_function_is_turned_into_a_table_once(self):
        calls = []

        def scoring(bid, tricks, hand_size):
            calls.append((bid, tricks, hand_size))
            return 100 * hand_size + 10 * bid + tricks

        game = table("2C", "3C", turned="AS", scoring=scoring)
        assert play(game, "bid 1, bid 1, 2C, 3C").scores == (110, 111)
        assert sorted(calls) == [(0, 0, 1), (0, 1, 1), (1, 0, 1), (1, 1, 1)]
        assert game.rules.to_dict()["scoring"] == [[[100, 101], [110, 111]]]


class TestTrump:
    def test_the_turned_card_stays_out_of_play(self):
        for past in finished("river").finished_rounds:
            assert past.trump == past.shown[-1]
            assert not any(past.shown in hand for hand in past.dealt)

    def test_a_full_deal_shows_a_card_of_the_dealers(self):
        game = Game(Rules(hand_sizes=[13]), 5)
        start = game.round
        assert start.shown in start.hands[start.dealer]
        assert start.trump == start.shown[-1]
        for seat in range(4):
            shown = game.layout.split(game.observe(seat)["observation"])["shown"]
            assert shown.nonzero()[0].tolist() == [game.actions.id(start.shown)]

    @pytest.mark.parametrize(
        ("fields", "trump"),
        [({"full_deal": "none"}, "none"), ({"trump": "spades"}, "S"), ({"trump": "none"}, "none")],
    )
    def test_trump_with_no_card_shown(self, fields, trump):
        start = Game(Rules(hand_sizes=[13], **fields), 0).round
        assert (start.trump, start.shown) == (trump, None)

    @pytest.mark.parametrize("trump", ["turn-up", "spades"])
    def test_no_trump_at_peak(self, trump):
        rules = Rules(hand_sizes=[3, 2, 3], trump=trump, no_trump_at_peak=True)
        first, second, third = finished(rules).finished_rounds
        assert (first.trump, first.shown) == (third.trump, third.shown) == ("none", None)
        assert second.trump in "CDHS"


class TestTheAuction:
    def test_the_first_pass_has_no_hook(self):
        game = play(table(*FIVE_CARDS, **AUCTION), "bid 2, bid 1, bid 0")
        assert (legal(game), game.round.shown, game.round.trump) == (bids(*range(6)), None, None)

    @pytest.mark.parametrize(
        ("first_pass", "declarer"),
        [("1 0 3 2", 2), ("1 3 3 3", 1), ("0 0 0 0", 0), ("0 0 0 1", 3)],
    )
    def test_the_earliest_highest_bidder_names_trump(self, first_pass, declarer):
        game = table(*FIVE_CARDS, **AUCTION)
        play(game, ",".join(f"bid {bid}" for bid in first_pass.split()))
        assert (game.round.phase, game.turn) == ("trump", declarer)

    @pytest.mark.parametrize(
        ("fields", "extra"),
        [
            ({}, []),
            ({"allow_no_trump": True}, ["none"]),
            ({"allow_inversion": True}, ["inversion"]),
        ],
    )
    def test_what_may_be_named(self, fields, extra):
        game = play(table("2C", "3C", trump="auction", **fields), "bid 0, bid 0")
        assert legal(game) == {f"trump {call}" for call in [*"CDHS", *extra]}

    def test_the_others_bid_again_and_the_last_of_them_is_hooked(self):
        game = play(table(*FIVE_CARDS, **AUCTION), "bid 1, bid 2, bid 0, bid 3, trump H")
        assert (game.turn, legal(game)) == (0, bids(*range(6)))
        assert play(game, "bid 1").turn == 1
        assert play(game, "bid 0").turn == 2
        assert legal(game) == bids(0, 2, 3, 4, 5), "the bids that stand are 1, 0 and 3"
        now = play(game, "bid 2").round
        assert now.bids == (1, 0, 2, 3), "the winner's bid stands"
        assert (now.phase, now.turn) == ("play", 0), "the dealer's left still leads"

    def test_inversion_has_no_trump_and_reverses_the_ranks(self):
        assert winner("AH 3H 2H 2S", call="inversion") == 2
        assert winner("AH KH 2C 2S", call="inversion") == 1
        assert winner("JH 12H 11H", call="inversion", deck="500") == 2


class TestDecks:
    def test_the_packs(self):
        standard, six_handed, long = (
            {c.name for c in pack(d)} for d in ("standard", "500", "500-73")
        )
        assert (len(standard), len(six_handed), len(long)) == (52, 63, 73)
        numbers = {f"{rank}{suit}" for rank in (11, 12) for suit in "CDHS"}
        assert six_handed - standard == {*numbers, "13H", "13D", "JK"}
        assert long - standard == {f"{r}{s}" for r in range(11, 16) for s in "CDHS"} | {"JK"}

    def test_number_cards_rank_between_the_ten_and_the_jack(self):
        assert winner("10H 11H", turned="2S", deck="500") == 1
        assert winner("15H JH 14H", turned="2S", deck="500-73") == 1

    def test_there_are_no_bowers(self):
        assert winner("JH JD QH", turned="2H", deck="500") == 2

    def test_the_joker_is_the_highest_trump_and_follows_as_one(self):
        assert winner("AS JK", turned="2S", deck="500") == 1
        game = past_bidding(table("AS 2H", "JK 3H", turned="2S", deck="500"))
        assert legal(play(game.copy(), "AS")) == {"JK"}
        assert legal(play(game.copy(), "2H")) == {"3H"}
        game = past_bidding(table("JK 2H", "3S 3H", turned="2S", deck="500"))
        assert legal(play(game, "JK")) == {"3S"}

    @pytest.mark.parametrize("call", ["none", "inversion"])
    def test_without_a_trump_suit_the_joker_is_its_own_and_counts_as_trump(self, call):
        assert winner("AH JK 2H", call=call, deck="500") == 1
        game = table("JK 2H", "JK 3H", "2S 4H", deck="500", decks=2, **AUCTION)
        past_bidding(play(game, f"bid 0, bid 0, bid 0, trump {call}"))
        assert legal(play(game.copy(), "2H")) == {"3H"}
        assert legal(play(game, "JK")) == {"JK"}
        assert legal(play(game, "JK")) == {"2S", "4H"}

    def test_a_shown_joker_means_no_trump_suit(self):
        assert table("2C", "3C", turned="JK", deck="500").round.trump == "none"


class TestIdenticalCards:
    def test_the_first_ranks_higher(self):
        assert winner("2H AH AH", turned="2S", decks=2) == 1

    def test_cancelled_cards_cannot_win(self):
        assert winner("AH 2H AH 3H", turned="2S", **CANCEL) == 3
        assert winner("AH AS AS 3S", turned="2S", **CANCEL) == 3
        assert winner("2H AS AS 3H", turned="2S", **CANCEL) == 3

    def test_three_or_four_copies_all_cancel(self):
        assert winner("AH AH AH 2H", turned="2S", **CANCEL) == 3
        assert winner("AH AH AH AH 2H", turned="2S", **CANCEL) == 4

    def test_dead_tricks_add_up_for_the_next_winner(self):
        game = past_bidding(table("AH KH 2H", "AH KH 3H", "2C 3C 4C", turned="2S", **CANCEL))
        now = play(game, "AH, AH, 2C").round
        assert (now.turn, now.carried, now.tricks) == (0, 1, (0, 0, 0))
        assert play(game, "KH, KH, 3C").round.carried == 2
        now = play(game, "2H, 3H, 4C").round
        assert (now.carried, now.tricks) == (0, (0, 3, 0))

    def test_the_leader_takes_a_dead_last_trick_and_all_that_were_carried(self):
        game = past_bidding(table("2H KH AH", "3H KH AH", turned="2S", **CANCEL))
        assert play(game, "2H, 3H, KH, KH, AH, AH").round.tricks == (0, 3)

    def test_the_tricks_always_add_up_to_the_hand_size(self):
        rounds = finished(Rules(2, hand_sizes=[26] * 10, **CANCEL)).finished_rounds
        assert any(trick.winner is None for past in rounds for trick in past.finished_tricks)
        assert [sum(past.tricks) for past in rounds] == [26] * 10

    def test_cancel_does_nothing_with_one_deck(self):
        assert (
            finished(Rules(duplicates="cancel")).finished_rounds
            == finished(Rules()).finished_rounds
        )
