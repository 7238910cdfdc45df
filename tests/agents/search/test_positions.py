import itertools
import random

import pytest

from benchmarks.positions import FAMILIES, mistakes, positions
from benchmarks.proofs import wrong_cards
from ohhell_agents import sample_games
from ohhell_env import Rules, actions_of, observation_from


def wrong_in(hand, bids, trick):
    """Spades are trumps, and the seat plays to the first trick."""
    hand, trick = hand.split(), trick.split()
    moves = [*(f"bid {bid}" for bid in bids.split()), *trick]
    seen = observation_from("river", len(trick), 3, 7 - len(hand), hand, "2S", moves)
    return {actions_of(Rules()).name(card) for card in wrong_cards(seen)}


@pytest.mark.parametrize(
    ("hand", "bids", "trick", "wrong"),
    [
        ("2C 9C", "1 0 0 0", "KH", "2C"),
        ("2C 3C", "1 0 0 0", "KH", ""),  # no card lies between them
        ("5C 9D", "1 0 0 0", "KH", ""),  # either may be the one that is led to
        ("AS 3S", "1 0 0 2", "KH 5H 3H", "AS"),
        ("AS 3S", "1 2 0 0", "KH", ""),  # the 3 may be overruffed now or later
        ("AS 9S", "0 1 0 2", "5H 8S 3H", "AS"),
        ("AH 4H", "1 0 0 2", "QH 5H 3H", "4H"),
        ("5S AD", "1 0 0 2", "KH 5H 3H", "AD"),
        ("AS KS 3S", "1 0 0 3", "KH 5H 3H", "AS KS"),
        ("AS KS QC", "0 0 0 2", "9H 5H 3H", "AS KS"),
        ("AS KC", "0 0 0 1", "9H 5H 3H", "AS"),
        ("AS 7S", "1 1 0 1", "5H 8S 3H", "AS"),
        ("KH 2H", "1 0 0 0", "AH 5H 3H", "2H"),
        ("AC 2D", "1 0 0 0", "KH 5H 3H", "2D"),
        ("KS 2D", "0 1 0 0", "9H AS 3H", "2D"),
        ("QH 2H", "0 0 0 0", "5H 6H 7H", "QH"),
    ],
)
def test_the_proofs_agree_with_well_known_endings(hand, bids, trick, wrong):
    assert wrong_in(hand, bids, trick) == set(wrong.split())


def makes(game, card, order):
    """Whether the bid can be made, when the others play their legal cards in that order."""
    game = game.copy()
    over = game.step(card)
    while not over and game.turn:
        over = game.step(min(game.legal_actions(), key=order.index))
    return game.scores[0] > 0 if over else any(makes(game, c, order) for c in game.legal_actions())


@pytest.mark.parametrize("name", FAMILIES)
def test_no_real_deal_favours_a_wrong_card_over_all_the_right_ones(name):
    chooser = random.Random(0)
    for seen, wrong in positions(8)[name]:
        for game, card in itertools.product(sample_games(seen, count=20, seed=1), wrong):
            order, right = chooser.sample(range(52), 52), set(game.legal_actions()) - wrong
            assert any(makes(game, each, order) for each in right) >= makes(game, card, order)


def test_a_random_player_errs_in_every_family():
    assert all(mistakes("random", 8).values())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "share"), [("expert", 0.99), ("generalist", 0.99), ("champion", 1)]
)
def test_the_default_players_make_no_provable_blunders(agent, share):
    assert {name: n for name, n in mistakes(agent, 200).items() if 200 - n < share * 200} == {}
