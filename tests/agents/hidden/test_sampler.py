import functools
import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from ohhell_agents import load, sample_games
from ohhell_agents.hidden import sampler as internals
from ohhell_env import Game, OhHellError, Rules
from ohhell_env.cards import pack
from tests.agents.scripted.positions import RULE_SETS, peak_round, positions, staged


def suit_of(card, trump):
    return card[-1] if card != "JK" else trump if trump in tuple("CDHS") else "joker"


def voids_of(now, seat):
    """The suits that `seat` has failed to follow, worked out from the plays."""
    return {
        suit_of(plays[0].card, now.trump)
        for plays in (*(trick.plays for trick in now.finished_tricks), now.trick)
        for play in plays
        if play.seat == seat and suit_of(play.card, now.trump) != suit_of(plays[0].card, now.trump)
    }


def stock_of(rules, now):
    """The cards in no hand, less a turned one. It fails if a card was dealt too often."""
    stock = Counter([card.name for card in rules.pack] * rules.decks)
    stock.subtract(itertools.chain(*now.dealt))
    if now.shown and now.hand_size * rules.players < rules.cards:
        stock[now.shown] -= 1
    assert min(stock.values()) >= 0
    return list(stock.elements())


def every_deal(game):
    """The hidden hands that fit seat 0's view, counted over all orders of the physical cards."""
    now, rivals = game.round, range(1, game.rules.players)
    hidden = stock_of(game.rules, now) + [card for seat in rivals for card in now.hands[seat]]
    edges = [0, *itertools.accumulate(len(now.hands[seat]) for seat in rivals)]
    voids = [voids_of(now, seat) for seat in rivals]
    dealer_played = Counter(now.dealt[now.dealer]) - Counter(now.hands[now.dealer])
    is_full = now.hand_size * game.rules.players == game.rules.cards
    known = now.shown and is_full and now.dealer != 0 and now.shown not in dealer_played
    deals = Counter()
    for order in itertools.permutations(range(len(hidden))):
        hands = [order[low:high] for low, high in itertools.pairwise(edges)]
        if known and hidden.index(now.shown) not in hands[now.dealer - 1]:
            continue
        suits = ({suit_of(hidden[card], now.trump) for card in hand} for hand in hands)
        if not any(map(set.intersection, suits, voids)):
            deals[tuple(tuple(sorted(hidden[card] for card in hand)) for hand in hands)] += 1
    return deals


def hidden_hands(game):
    """Read from the state, which is several times quicker than describing the round."""
    counts = game.state()[game.layout.size :].reshape(game.rules.players - 1, -1).astype(int)
    names = np.array(game.actions.names[: counts.shape[1]])
    return tuple(tuple(sorted(names.repeat(hand).tolist())) for hand in counts)


def late_position(rules, seed, moves_left):
    return list(positions(rules, seed))[-moves_left]


def assert_fair(found, exact):
    assert set(found) <= set(exact)
    scale = found.total() / exact.total()
    test = chisquare([found[deal] for deal in exact], [n * scale for n in exact.values()])
    assert test.pvalue > 1e-4


@pytest.mark.parametrize(
    ("rules", "moves_left"),
    [
        pytest.param(Rules(hand_sizes=(13,)), 9, id="full deal"),
        pytest.param(Rules(players=3, hand_sizes=(16,)), 6, id="turned card and stock"),
        pytest.param(Rules(players=3, deck="500", hand_sizes=(20,)), 6, id="joker"),
        pytest.param(Rules(decks=2, hand_sizes=(26,)), 9, id="identical cards"),
    ],
)
def test_deals_are_as_likely_as_enumeration_says(rules, moves_left):
    candidates = (late_position(rules, seed, moves_left) for seed in itertools.count())
    enumerated = ((game, every_deal(game)) for game in candidates)
    for game, exact in itertools.islice((pair for pair in enumerated if len(pair[1]) > 3), 3):
        samples = sample_games(game.observe(0), rules, 1500, seed=0)
        assert_fair(Counter(map(hidden_hands, samples)), exact)


def test_the_dealers_shown_card_stays_put_and_its_twin_does_not():
    rules = Rules(decks=2, hand_sizes=(26,))
    candidates = (late_position(rules, seed, 9) for seed in itertools.count())
    game = next(
        game
        for game in candidates
        if (now := game.round).dealer != 0
        and now.dealt[now.dealer].count(now.shown) == now.hands[now.dealer].count(now.shown) > 0
        and sum(hand.count(now.shown) for hand in now.hands[1:]) == 2
    )
    samples = sample_games(game.observe(0), rules, 3000, seed=0)
    assert_fair(Counter(map(hidden_hands, samples)), every_deal(game))


def test_stirring_reaches_deals_that_no_single_swap_does():
    """Three hands may each hold two of three suits, so cards can only go round in a ring."""
    sampler = np.zeros(1, internals.SAMPLER)[0]
    sampler["bound"] = sampler["dealt"] = sampler["hidden"] = 6
    sampler["voids"][:6] = 0b100, 0b100, 0b001, 0b001, 0b010, 0b010
    sampler["suit"][:6] = 0, 0, 1, 1, 2, 2
    sampler["cards"][:6] = range(6)
    fits = (
        order
        for order in itertools.permutations(range(6))
        if not any(sampler["voids"][place] >> card // 2 & 1 for place, card in enumerate(order))
    )
    found = Counter()
    for _ in range(4000):
        internals._stir(sampler, 30)
        found[tuple(sampler["cards"][:6].tolist())] += 1
    assert_fair(found, Counter(fits))


def test_a_tight_twelve_player_ending_has_the_exact_chances():
    rules = Rules(players=12, decks=3, hand_sizes=(13,), full_deal="none")
    game = late_position(rules, 0, 12)
    now = game.round
    cards = tuple(hand[0] for hand in now.hands[1:])
    voids = {seat: voids_of(now, seat) for seat in range(1, 12)}

    @functools.cache
    def ways(seats, left):
        if not seats:
            return 1
        return sum(
            ways(seats[1:], left[:index] + left[index + 1 :])
            for index, card in enumerate(left)
            if card[-1] not in voids[seats[0]]
        )

    assert ways(tuple(voids), cards) < 0.03 * np.prod(range(1, 12))  # so shuffles often fail
    samples = [hidden_hands(each) for each in sample_games(game.observe(0), rules, 1500, seed=0)]
    for seat in voids:
        others, exact = tuple(other for other in voids if other != seat), Counter()
        for index, card in enumerate(cards):
            if card[-1] not in voids[seat]:
                exact[card] += ways(others, cards[:index] + cards[index + 1 :])
        if len(exact := +exact) > 1:
            assert_fair(Counter(hands[seat - 1][0] for hands in samples), exact)


@pytest.mark.parametrize("name", RULE_SETS)
def test_samples_fit_the_view_on_and_off_turn_and_can_be_played_out(name):
    rules = peak_round(RULE_SETS[name])
    for number, game in enumerate(positions(rules, 3)):
        seen = game.observe(number % rules.players)
        (sample,) = sample_games(seen, rules, seed=number)
        assert all(np.array_equal(seen[key], sample.observe(0)[key]) for key in seen)
        now = sample.round
        stock_of(rules, now)
        for seat, hand in enumerate(now.hands):
            assert not voids_of(now, seat) & {suit_of(card, now.trump) for card in hand}
        if now.shown and now.hand_size * rules.players == rules.cards:
            assert now.shown in now.dealt[now.dealer]
        if number % 10 == 0:
            while not sample.over:
                sample.step(sample.legal_actions()[0])
            assert sum(sample.round.tricks) == now.hand_size


def test_a_seat_that_did_not_trump_when_it_had_to_holds_no_trump():
    hands = ["AC 2H 3H", "2D 3D 4D", "KC 2S 3S"]

    def suits_of_seat_one(must_trump):
        game = staged(hands, "0, 0, 0, AC, 2D", trump="spades", must_trump=must_trump)
        samples = sample_games(game.observe(0), game.rules, 100, seed=0)
        return {card[-1] for sample in samples for card in sample.round.hands[1]}

    assert (suits_of_seat_one(True), suits_of_seat_one(False)) == ({*"DH"}, {*"DHS"})


def test_hidden_bids_are_sampled_too():
    game = staged(["2C", "3C", "4C", "5C"], "1, 0", trump="none", bidding="simultaneous")
    samples = sample_games(game.observe(0), game.rules, 40, seed=0)
    assert {sample.round.bids for sample in samples} == {(1, 0, None, None), (1, 1, None, None)}


def test_the_undealt_stock_is_dealt_from_too():
    game = Game(Rules(hand_sizes=(1,)), 0)
    samples = sample_games(game.observe(), game.rules, 1000, seed=0)
    unseen = {*game.actions.names[:52]} - {game.round.shown, *game.round.hands[game.turn]}
    assert_fair(Counter(hidden_hands(sample)[0][0] for sample in samples), Counter(unseen))


def test_a_seed_repeats_its_games_and_each_has_a_future_of_its_own():
    game = Game("river", 0)
    first, again, other = (sample_games(game.observe(), count=5, seed=seed) for seed in (1, 1, 2))
    assert [each.round for each in first] == [each.round for each in again]
    assert [each.round for each in first] != [each.round for each in other]
    assert len({each.seed for each in (game, *first, *other)}) == 11
    assert sample_games(game.observe(), count=0) == []


def test_a_forged_observation_that_no_deal_fits_is_refused():
    cards = [card.name for card in pack("standard")]
    game = staged([" ".join(cards[:26]), " ".join(cards[26:])], "0, 0, 2C, 2H", trump="none")
    seen = game.observe()
    hand = game.layout.split(seen["observation"])["hand"]
    hand[cards.index("3C")], hand[cards.index("3H")] = 0, 1  # leaves a club for a hand with none
    with pytest.raises(OhHellError, match="no deal fits"):
        sample_games(seen, game.rules)
    with pytest.raises(OhHellError, match="no deal fits"):
        load("montecarlo", game.rules).act(seen)


def test_bad_input_is_refused():
    seen = Game("river", 0).observe()
    for arguments, message in [
        ((seen["observation"],), "observation dict"),
        ((seen, "classic"), "rules that are being played"),
        ((seen, "river", -1), "count"),
        ((seen, "river", 1, 0.5), "seed"),
        (({"observation": seen["observation"] * np.nan},), "not an observation"),
    ]:
        with pytest.raises(OhHellError, match=message):
            sample_games(*arguments)


def test_a_seat_that_led_an_unbroken_trump_is_dealt_only_trumps():
    hands = ["2C 3C 4S", "2H 3H 4H", "AS KS QS"]
    game = staged(hands, "0, 0, 0, AS", trump="spades", break_trump=True, dealer_leads=True)
    samples = sample_games(game.observe(0), game.rules, 50, seed=0)
    assert {card[-1] for sample in samples for card in sample.round.hands[2]} == {"S"}
    assert len({sample.round.hands[2] for sample in samples}) > 10
