"""The engine against the plain-Python reference and against OpenSpiel."""

import random
from collections import Counter

import pyspiel
import pytest
from hypothesis import given

from ohhell_env import PRESETS, Game, Rules
from tests import reference
from tests.env.playing import any_rules, legal, positions, seeded, seeds


def assert_same_game(rules, seed):
    generator = random.Random(seed)
    dealer = generator.randrange(rules.players)
    deals = reference.random_deals(rules, dealer, generator)
    expected = reference.Reference(rules, dealer, deals)
    game = Game(rules, 0, dealer=dealer, deals=deals)
    made = []
    while not expected.over:
        assert (game.over, game.turn, legal(game)) == (False, expected.turn, expected.legal)
        assert len(game.legal_actions()) == len(expected.legal)
        move = generator.choice(sorted(expected.legal))
        made.append((expected.turn, move))
        expected.play(move)
        round_ended = game.step(game.actions.id(move))
        assert (game.rewards().tolist() if round_ended else None) == expected.paid
    assert game.over
    assert list(game.scores) == expected.scores
    assert [move for past in game.finished_rounds for move in past.moves] == made


@seeded(200)
@given(any_rules, seeds)
def test_random_rules_agree_with_the_reference(rules, seed):
    assert_same_game(rules, seed)


@pytest.mark.parametrize("preset", PRESETS)
def test_presets_agree_with_the_reference(preset):
    assert_same_game(Rules.preset(preset), seed=1)


def test_the_largest_rules_agree_with_the_reference():
    deck = {"deck": "500-73", "decks": 4, "duplicates": "cancel"}
    assert_same_game(Rules(players=12, hand_sizes=[24], **deck), seed=2)
    assert_same_game(Rules.preset("auction", players=11, hand_sizes=[26], **deck), seed=3)
    assert_same_game(Rules(players=2, hand_sizes=[1] * 200), seed=4)


@seeded(100)
@given(any_rules, seeds)
def test_the_engines_own_deals_come_from_the_deck(rules, seed):
    game, deck = Game(rules, seed, skip_forced=True), Counter(reference.full_deck(rules))
    for _ in positions(game):
        pass
    for past, size in zip(game.finished_rounds, rules.hand_sizes, strict=True):
        assert [len(hand) for hand in past.dealt] == [size] * rules.players
        assert (past.shown is not None) == reference.shows_a_card(rules, past.index)
        used = Counter(card for hand in past.dealt for card in hand)
        if past.shown and used == deck:
            assert past.shown in past.dealt[past.dealer]
        elif past.shown:
            used[past.shown] += 1
        assert used <= deck


def peer_card(action):
    return "23456789TJQKA"[action // 4] + "CDSH"[action % 4]


@pytest.mark.parametrize("scoring", ["basic", "penalty"])
@pytest.mark.parametrize("players", range(3, 8))
def test_a_thousand_rounds_agree_with_openspiel(players, scoring):
    generator = random.Random(f"{players} {scoring}")
    peer = pyspiel.load_game(
        "oh_hell", {"players": players, "off_bid_penalty": scoring == "penalty"}
    )
    for _ in range(100):
        state = peer.new_initial_state()
        while state.is_chance_node():
            state.apply_action(generator.choice(state.legal_actions()))
        size, dealer, *cards, turned = state.history()
        hands = [list(map(peer_card, cards[seat::players])) for seat in range(players)]
        rules = Rules(players=players, hand_sizes=[size], scoring=scoring)
        game = Game(rules, 0, dealer=dealer, deals=[{"hands": hands, "turned": peer_card(turned)}])
        while not state.is_terminal():
            ours = {
                game.actions.id(peer_card(action) if action < 52 else f"bid {action - 52}"): action
                for action in state.legal_actions()
            }
            assert (game.turn, game.legal_actions()) == (state.current_player(), sorted(ours))
            action = generator.choice(game.legal_actions())
            game.step(action)
            state.apply_action(ours[action])
        assert game.over
        assert list(game.scores) == state.returns()
