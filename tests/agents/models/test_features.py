import numpy as np
import pytest

from ohhell_agents import load, models
from ohhell_agents.hidden.views import views_of
from ohhell_agents.models.cards import Version
from ohhell_agents.models.cards.beliefs import EVIDENCE_CLASSES
from ohhell_agents.models.cards.features import MOVE, TABLE
from ohhell_agents.models.cards.forward import Describer, weight_shapes
from ohhell_agents.models.files import shipped_policy
from ohhell_agents.training.mix import random_rules
from ohhell_env import Game, OhHellError, Rules, VectorEnv

NEUTRAL = np.ones(EVIDENCE_CLASSES, np.float32)


def features(rules, observations):
    return Describer(Version(), rules, {"tell_factors": NEUTRAL})(views_of(rules, observations))


def decisions_of(rules, moves, tables=24, player="random"):
    env, agent = VectorEnv(tables, rules, seed=1, skip_forced=True), load(player, rules)
    step = env.reset(first_round=np.arange(tables) % len(rules.hand_sizes))
    for _ in range(moves):
        yield env, step
        step = env.step(agent.act_batch(step.observation, step.action_mask))


def named_moves(game):
    """The features of the table, and of each legal move by its name."""
    decisions = features(game.rules, game.observe()["observation"][None])
    names = map(game.actions.name, decisions.actions)
    moves = dict(zip(names, decisions.moves.view(MOVE)[:, 0], strict=True))
    return decisions.tables.view(TABLE)[0, 0], moves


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
    for _, step in decisions_of(rules, 40, tables=6):
        decisions = features(rules, step.observation)
        assert decisions.lengths[1].tolist() == step.action_mask.sum(1).tolist()
        assert max(abs(rows).max() for rows in decisions[:3]) < 30
        assert not any(np.isnan(rows).any() for rows in decisions[:3])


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
    for _, step in decisions_of(plain, 12):
        pairs = zip(
            *(features(rules, step.observation)[:3] for rules in (plain, scaled)), strict=True
        )
        for ours, theirs in pairs:
            np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_fitted_evidence_places_the_hidden_cards_far_better_than_none():
    def misfit(factors):
        rules, tally = Rules(), np.zeros((2, EVIDENCE_CLASSES), np.float32)
        for env, step in decisions_of(rules, 40, tables=500, player="expert-v1"):
            views = views_of(rules, step.observation)
            Describer(Version(), rules, {"tell_factors": factors})(views, (env.games, tally))
        held, expected = tally
        return np.abs(held - expected).sum()

    file = shipped_policy("expert-v1")
    fitted = file.weights(weight_shapes(Version(), file.header.shape))["tell_factors"]
    assert misfit(fitted) < misfit(NEUTRAL) / 2


def test_the_public_features_list_moves_by_trump_and_rank_and_pad_with_zeros():
    hands = ["AH 3S 9C KD", "2C 3C 4C 5C", "3D 4D 5D 6D"]
    game = played(hands, "2S", [1, 1, 0])
    seen = game.observe()
    tables, cards, moves, actions = models.features(game.rules, seen["observation"][None])
    assert [game.actions.name(action) for action in actions[0, :4]] == ["9C", "KD", "AH", "3S"]
    assert (tables.shape, cards.shape, moves.shape) == ((1, 192), (1, 4, 48), (1, 5, 80))
    assert moves.view(MOVE)[0, :, 0]["trump"].tolist() == [0, 0, 0, 1, 0]
    assert actions[0, 4] == -1
    assert not moves[0, 4].any()
    seen["action_mask"][actions[0, 0]] = 0
    narrowed = models.features(game.rules, *(array[None] for array in seen.values()))
    assert narrowed.actions[0].tolist() == [*actions[0, 1:], -1]


@pytest.mark.parametrize("seed", range(30))
def test_the_history_is_every_move_that_the_observer_has_seen(seed):
    random = np.random.default_rng(seed)
    rules = random_rules(random)
    game, made, players = Game(rules, seed), [], rules.players
    while game.round == 0 and not game.over and len(made) < 60:
        observer = int(random.integers(players))
        seen = game.observe(observer)["observation"][None]
        hidden = rules.bidding == "simultaneous" and len(made) < players
        expected = [
            1 + action * players + (seat - observer) % players
            for seat, action in made
            if not hidden or seat == observer
        ]
        tokens = models.history_tokens(rules, seen)[0]
        assert np.trim_zeros(tokens, "b").tolist() == expected
        assert tokens.max() < models.vocabulary_size(rules)
        made.append((game.turn, int(random.choice(game.legal_actions()))))
        game.step(made[-1][1])


def test_observations_of_the_wrong_shape_are_named():
    for function in (models.features, models.history_tokens):
        with pytest.raises(OhHellError, match=r"must have shape \(n, \d+\), not \(5,\)"):
            function("river", np.zeros(5))
