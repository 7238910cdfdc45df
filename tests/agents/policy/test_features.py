import numpy as np
import pytest
import torch

from ohhell_agents import load
from ohhell_agents.policy.beliefs import BELIEF, TELL_CLASSES, tally_tells
from ohhell_agents.policy.feature_layout import MOVE, TABLE
from ohhell_agents.policy.features import Decisions, describe
from ohhell_agents.policy.network import NO_MOVE, Network
from ohhell_agents.policy.segments import Segments
from ohhell_agents.policy.shape import Shape
from ohhell_agents.training.mix import random_rules
from ohhell_agents.views import views_of
from ohhell_env import Game, Rules, VectorEnv
from ohhell_env.engine.spec import spec_of

NEUTRAL = np.ones(TELL_CLASSES, np.float32)


def features(rules, observations):
    return describe(rules, views_of(rules, observations), NEUTRAL, torch.float32, "cpu")


def positions(rules, moves, tables=24, player="random"):
    env, agent = VectorEnv(tables, rules, seed=1, skip_forced=True), load(player, rules)
    step = env.reset(first_round=np.arange(tables) % len(rules.hand_sizes))
    for _ in range(moves):
        yield env, step
        step = env.step(agent.act_batch(step.observation, step.action_mask))


def named_moves(game):
    """The features of the table, and of each legal move by its name."""
    seen = game.observe()["observation"][None]
    decisions, legal = features(game.rules, seen), views_of(game.rules, seen)["legal"][0]
    rows = decisions.moves.numpy().view(MOVE)[:, 0]
    moves = {game.actions.name(action): row for action, row in zip(legal, rows, strict=False)}
    return decisions.tables.numpy().view(TABLE)[0, 0], moves


def played(hands, turned, moves, **changes):
    rules = Rules(players=len(hands), hand_sizes=[len(hands[0].split())], **changes)
    deal = {"hands": [hand.split() for hand in hands], "turned": turned}
    game = Game(rules, 0, dealer=len(hands) - 1, deals=[deal])
    for move in moves:
        game.step(game.actions.id(f"bid {move}" if isinstance(move, int) else move))
    return game


@pytest.mark.parametrize("seed", range(40))
def test_features_are_finite_and_small_under_any_rules(seed):
    rules = random_rules(np.random.default_rng(seed))
    for _, step in positions(rules, 40, tables=6):
        decisions = features(rules, step.observation)
        assert decisions.options.lengths.tolist() == step.action_mask.sum(1).tolist()
        assert max(rows.abs().max() for rows in decisions[:3]) < 30  # also false for NaN


def test_the_top_trump_is_sure_to_win_and_a_low_card_is_sure_to_lose():
    hands = ["5H 7C 8C", "AS 2H 9H", "3D 4D 5D", "6D 7D 8D"]
    _, moves = named_moves(played(hands, "2S", [1, 1, 0, 0, "5H"]))
    assert set(moves) == {"2H", "9H"}
    assert moves["2H"]["wins_now"].tolist() == [0, 0, 0]
    if_contested, if_ducked, _ = moves["9H"]["wins_now"]
    assert 0 < if_contested < if_ducked < 1
    _, moves = named_moves(played(hands, "2S", [1, 1, 0, 0, "7C"]))
    assert moves["AS"]["wins_now"] == pytest.approx([1, 1, 1])


def test_a_seat_that_failed_to_follow_is_known_to_be_void():
    hands = ["AH KH 8C", "2C 3C 4C", "3H 4H 5D", "6H 7H 8D"]
    _, moves = named_moves(played(hands, "2S", [1, 1, 0, 0, "AH", "2C", "3H", "6H"]))
    assert moves["KH"]["void"][0] == 1
    assert moves["KH"]["void"][1] < 1


def test_inversion_turns_the_heights_over():
    hands = ["2H AH", "3C 4C", "5D 6D"]
    auction = [2, 0, 0, "trump inversion", 0, 1]
    _, moves = named_moves(played(hands, None, auction, trump="auction", allow_inversion=True))
    assert (moves["2H"]["height"], moves["AH"]["height"]) == (1, 0)
    assert moves["2H"]["wins_now"] == pytest.approx([1, 1, 1])


def test_scaling_and_shifting_the_scoring_changes_no_feature():
    plain = Rules(scoring="basic")
    scaled = Rules(scoring=lambda *outcome: 7 * plain.points(*outcome) - 40)
    for _, step in positions(plain, 12):
        pairs = zip(
            *(features(rules, step.observation)[:3] for rules in (plain, scaled)), strict=True
        )
        for ours, theirs in pairs:
            torch.testing.assert_close(ours, theirs)


def test_fitted_tells_place_the_hidden_cards_far_better_than_none():
    def misfit(factors):
        rules, tally = Rules(), np.zeros((2, TELL_CLASSES), np.float32)
        for env, step in positions(rules, 40, tables=500, player="expert"):
            views = views_of(rules, step.observation)
            tally_tells(spec_of(rules), views, env.games, factors, np.empty(1, BELIEF), tally)
        held, expected = tally
        return np.abs(held - expected).sum()

    assert misfit(load("expert").network.factors) < misfit(NEUTRAL) / 2


def test_a_decision_scores_the_same_in_any_batch():
    rules = Rules.preset("auction")
    batch = Decisions.join([features(rules, step.observation) for _, step in positions(rules, 12)])
    network, chosen = Network(Shape(32, 3, 16)), torch.tensor([200, 3, 3, 77])
    whole, part = network(batch)[0], network(batch.take(chosen))[0]
    torch.testing.assert_close(part, whole[: len(part), chosen])
    assert (whole > NO_MOVE).sum(0).tolist() == batch.options.lengths.tolist()


def test_the_padding_for_bfloat16_leaves_the_scores_as_they_are():
    rules, network = Rules(), load("expert").network
    *_, (_, step) = positions(rules, 9, tables=100)
    views = views_of(rules, step.observation)
    exact, rough = (network.describe(rules, views, kind) for kind in (torch.float, torch.bfloat16))
    assert (len(exact.padded().tables), len(rough.padded().tables)) == (100, 112)
    chances = [network(batch)[0].softmax(0) for batch in (exact, rough)]
    torch.testing.assert_close(*chances, atol=0.1, rtol=0)


def test_summing_and_spreading_have_the_right_values_and_gradients():
    segments = Segments(torch.tensor([2, 0, 3]))
    rows = torch.arange(10.0, dtype=torch.float64).view(5, 2).requires_grad_()
    assert segments.sum(rows).tolist() == [[2, 4], [0, 0], [18, 21]]
    assert torch.autograd.gradcheck(lambda x: segments.spread(segments.sum(x).square()), rows)
