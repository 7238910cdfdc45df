import numpy as np
import pytest
import torch

from ohhell_agents.hidden.views import views_of
from ohhell_agents.models.cards.beliefs import BANDS, CAN_TRUMP, ONLY, SEVERAL, VOID
from ohhell_agents.models.cards.features import MOVE
from ohhell_agents.models.files import Shape, shipped_policy
from ohhell_agents.models.inputs import Inputs
from ohhell_agents.models.registry import build_model
from ohhell_agents.training.mix import random_rules
from ohhell_env import Rules
from tests.agents.models.test_features import decisions_of, played


@pytest.fixture(scope="module")
def expert():
    model = build_model("cards-v2", Rules(), Shape(256, 3, 96), needs_values=False)
    model.load(shipped_policy("expert-v2"))
    return model.requires_grad_(False)


def features(model, rules, observations, masks):
    return model.inputs(model.describer(rules)(views_of(rules, observations)), masks)


def examples(model, rules, env, step):
    return model.examples(rules, views_of(rules, step.observation), env.games)


def named_moves(model, game):
    moves = features(model, game.rules, *(each[None] for each in game.observe().values()))
    rows = moves.ragged["moves"]
    names = map(game.actions.name, rows["action"].tolist())
    return dict(zip(names, rows["features"].numpy().view(MOVE)[:, 0], strict=True))


@pytest.mark.parametrize("seed", range(40))
def test_evidence_and_features_are_finite_and_small_under_any_rules(expert, seed):
    rules = random_rules(np.random.default_rng(seed))
    for env, step in decisions_of(rules, 40, tables=6):
        inputs = features(expert, rules, step.observation, step.action_mask)
        known = examples(expert, rules, env, step)
        rows = (*inputs.ragged.values(), known.ragged["suits"])
        for each in (*inputs.dense.values(), known.dense["seats"], *(r["features"] for r in rows)):
            assert each.abs().max() < 30
        suits = known.ragged["suits"]
        assert not suits["truth"][:, :BANDS][suits["features"][:, :BANDS] == 0].any()


def test_the_compiled_belief_network_gives_the_chances_that_torch_was_taught(expert):
    rules = Rules(hand_sizes=(5,))
    for env, step in decisions_of(rules, 14, tables=8, player="expert-v1"):
        known = examples(expert, rules, env, step)
        suits = known.ragged["suits"]
        corrections = expert.network.reader(known.dense["seats"], suits)[:, VOID]
        void = (suits["features"][:, VOID].logit() + corrections).sigmoid().view(8, 3, 4)
        cards = features(expert, rules, step.observation, step.action_mask).ragged["cards"]
        views = views_of(rules, step.observation)
        held = np.concatenate([view["hands"][0, : view["held"][0]] for view in views]).astype(int)
        start = MOVE.fields["void"][1] // 4
        found = cards["features"][:, start : start + 3]
        torch.testing.assert_close(found, void[cards.owners, :, held // 13], atol=1e-4, rtol=0)


def test_the_answers_are_the_real_hands(expert):
    hands = ["5H 7C 8C", "AS 2H 9H", "3D 4D 5D"]
    game = played(hands, "2S", [1, 1, 0])
    views = views_of(game.rules, game.observe()["observation"][None])
    games = views.copy()  # the view, with the other hands filled in
    games["hands"][0, 1:3, :3] = [list(map(game.actions.id, hand.split())) for hand in hands[1:]]
    truth = expert.examples(game.rules, views, games).ragged["suits"]["truth"].view(2, 4, -1)
    assert truth[..., :BANDS].sum(2).tolist() == [[0, 0, 2, 1], [0, 3, 0, 0]]
    assert truth[0, 2, [VOID, SEVERAL, ONLY, CAN_TRUMP]].tolist() == [0, 1, 0, 1]
    assert truth[1, 1, [VOID, SEVERAL, ONLY, CAN_TRUMP]].tolist() == [0, 1, 1, 0]


def test_with_several_decks_each_held_card_is_counted_once(expert):
    rules = Rules(players=5, decks=3, hand_sizes=(12,))
    for env, step in decisions_of(rules, 30, tables=6):
        truth = examples(expert, rules, env, step).ragged["suits"]["truth"]
        opponents = (step.seat[:, None] + np.arange(1, 5)) % 5
        held = np.take_along_axis(env.games["held"], opponents, axis=1)
        assert truth[:, :BANDS].reshape(6, 4, -1).sum(2).numpy() == pytest.approx(held, abs=1e-4)


def test_what_is_certain_stays_certain(expert):
    hands = ["AH KH AS", "2C 3C 4C", "3H 4H 5D", "6H 7H 8D"]
    moves = named_moves(expert, played(hands, "2S", [1, 1, 0, 0, "AH", "2C", "3H", "6H"]))
    assert moves["KH"]["void"][0] == 1
    assert moves["AS"]["wins_now"] == pytest.approx([1, 1, 1])


def test_the_trained_belief_network_places_the_cards_better_than_the_evidence_alone(expert):
    rules = Rules()
    seen = [examples(expert, rules, *each) for each in decisions_of(rules, 30, 200, "expert-v1")]
    assert expert.network.reader.loss(Inputs.join(seen)) < -0.4
    fresh = build_model("cards-v2", rules, Shape(1, 1, 1), needs_values=False)
    assert fresh.network.reader.loss(seen[0]) == 0
