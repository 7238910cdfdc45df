"""What `cards-v3` adds: the moves that it rules out, and its features of the scoring."""

import numpy as np
import pytest

from ohhell_agents import load, sample_games
from ohhell_agents.hidden.views import views_of
from ohhell_agents.models.cards.scoring import OUTLOOK, OUTLOOK_WIDTH
from ohhell_agents.models.files import Shape, shipped_policy
from ohhell_agents.models.registry import build_model
from ohhell_agents.training.mix import random_rules
from ohhell_env import Rules
from tests.agents.models.test_features import decisions_of, played

MODEL = build_model("cards-v3", Rules(), Shape(1, 1, 1), needs_values=False)


def inputs_of(rules, observations, masks):
    return MODEL.inputs(MODEL.describer(rules)(views_of(rules, observations)), masks)


def inputs_in(game):
    return inputs_of(game.rules, *(each[None] for each in game.observe().values()))


@pytest.mark.parametrize(
    ("hand", "bid", "changes", "left"),
    [
        ("2C 9C", 0, {}, "9C"),
        ("2C 3C", 0, {}, "2C 3C"),  # nothing tells them apart
        ("5C 9D", 0, {}, "5C 9D"),
        ("AC 2C", 0, {"scoring": {"made": "-tricks", "missed": "-tricks"}}, "AC"),
        ("AC 2C", 0, {"scoring": {"made": "tricks", "missed": "tricks"}}, "2C"),
        ("AS 3S", 2, {}, "3S"),
        ("AS KC", 1, {}, "KC"),
        ("AS KC", 1, {"must_trump": True}, "AS"),
        ("AH 4H", 2, {}, "AH"),
        ("2C 9C", 0, {"decks": 2, "duplicates": "cancel"}, "2C 9C"),
    ],
)
def test_the_last_seat_is_left_with_the_cards_that_no_proof_condemns(hand, bid, changes, left):
    hands = ["KH 6D", "5H 7D", "3H 8D", hand]
    game = played(hands, "2S", [1, 1, 1, bid, "KH", "5H", "3H"], **changes)
    masks = inputs_in(game).masks[0]
    assert set(map(game.actions.name, np.flatnonzero(masks))) == set(left.split())


def pays(game, card, pick):
    """Seat 0's points after `card`, at its best, when `pick` chooses the others' cards."""
    game = game.copy()
    game.step(card)
    if game.over:
        return game.scores[0]
    return (pick if game.turn else max)(pays(game, each, pick) for each in game.legal_actions())


@pytest.mark.parametrize(
    "changes", [{}, {"must_trump": True}, {"break_trump": True}, {"decks": 2}, {"players": 3}]
)
def test_with_open_hands_a_card_that_is_left_does_as_well_as_one_that_is_ruled_out(changes):
    rules, proofs = Rules(**{"players": 2, "hand_sizes": [3], "ranks": 4, **changes}), 0
    for _, step in decisions_of(rules, 6, tables=10):
        left = inputs_of(rules, step.observation, step.action_mask).masks.numpy()
        for seen, mask, kept in zip(step.observation, step.action_mask, left, strict=True):
            for card in np.flatnonzero((mask != 0) & ~kept):
                (game,) = sample_games({"observation": seen, "action_mask": mask}, rules, seed=0)
                for pick in (min, max):
                    best = max(pays(game, int(each), pick) for each in np.flatnonzero(kept))
                    assert best >= pays(game, int(card), pick)
                proofs += 1
    assert proofs


@pytest.mark.parametrize("seed", range(25))
def test_a_move_is_always_left_and_the_features_are_small_under_any_rules(seed):
    rules = random_rules(np.random.default_rng(seed))
    for _, step in decisions_of(rules, 30, tables=6):
        inputs = inputs_of(rules, step.observation, step.action_mask)
        assert inputs.masks.any(1).all()
        assert (inputs.masks.numpy() <= step.action_mask).all()
        assert inputs.dense["tables"].abs().max() < 30
        assert inputs.ragged["moves"]["features"].abs().max() < 30


def test_a_bids_value_follows_the_scoring():
    def best_bid(missed):
        hands = ["AS KS QS 9S AH 8H 3C 2D", "2S 3S 4S 5S 2H 3H 4H 5H"]
        game = played(hands, "6S", [], scoring={"made": "5 + bid", "missed": missed})
        moves = inputs_in(game).ragged["moves"]
        rows = moves["features"][:, :OUTLOOK_WIDTH].contiguous().numpy().view(OUTLOOK)[:, 0]
        return moves["action"][rows["values"][:, 1, 0].argmax()]

    timid, bold = "5 + bid if tricks > bid else -20", "5 + bid if tricks < bid else -20"
    assert best_bid(timid) < best_bid("0") < best_bid(bold)


def test_an_earlier_policy_starts_a_deeper_one_from_where_it_is():
    rules, model = Rules(), build_model("cards-v3", Rules(), Shape(256, 3, 96), needs_values=False)
    model.load(shipped_policy("generalist-v2"))
    _, step = next(decisions_of(rules, 1))
    earlier = load("generalist-v2").policy(step.observation, step.action_mask)
    found = model.policy(rules)(step.observation, step.action_mask)
    np.testing.assert_allclose(found, earlier, atol=0.5)
