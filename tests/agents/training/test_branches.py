import numpy as np
import pytest

from ohhell_agents import load
from ohhell_agents.hidden.views import views_of
from ohhell_agents.models.agent import PolicyAgent
from ohhell_agents.models.layout import payoffs_of
from ohhell_agents.training.branches import choose, gather
from ohhell_env import Game, Rules, observation_from


def by_rote(rules, seed=0):
    """An actor that earlier cards cannot sway, and that is never sure."""
    order = np.random.default_rng(seed).random(len(Game(rules, 0).observe()["action_mask"]))
    return PolicyAgent(lambda _, masks: np.where(masks, order, -np.inf).astype(np.float32), rules)


def played_out(actor, found, others=None):
    """The gain of each branch, from two games of its own."""
    rules = actor.rules
    games = found.decisions(rules, found.places)[2]

    def margin(row, first):
        game = Game.from_record(rules, games[row:], skip_forced=True)
        seat = game.turn
        game.step(int(first))
        while not game.over:
            mover = actor if others is None or game.turn == seat else others
            game.step(mover.act(game.observe()))
        return game.scores[seat] - (sum(game.scores) - game.scores[seat]) / (rules.players - 1)

    pairs = enumerate(zip(found.tried, found.moves[found.places], strict=True))
    gains = [margin(row, tried) - margin(row, usual) for row, (tried, usual) in pairs]
    return np.array(gains) / payoffs_of(rules).unit[4]


@pytest.mark.parametrize(
    "rules",
    [
        Rules(hand_sizes=(4,)),
        Rules.preset("auction", hand_sizes=(4,)),
        Rules.preset("cancellation", hand_sizes=(4,)),
        Rules(3, (4,), must_trump=True, break_trump=True, bidding="simultaneous"),
    ],
)
def test_a_branchs_gain_is_what_playing_it_out_gains(rules):
    actor = by_rote(rules)
    found = gather(actor, 20, np.random.default_rng(0), bid_share=1, diverse=False)
    assert found.gains == pytest.approx(played_out(actor, found), rel=1e-4)
    assert set(found.tried < len(rules.pack)) == {True, False}


def test_strangers_play_out_the_branches_at_their_table(monkeypatch):
    rules = Rules(hand_sizes=(4,))
    actor, stranger = by_rote(rules), by_rote(rules, seed=1)
    for name, value in {"_MIXED_TABLES": 1, "_ODD_TABLES": 0, "load": lambda *_: stranger}.items():
        monkeypatch.setattr(f"ohhell_agents.training.branches.{name}", value)
    found = gather(actor, 80, np.random.default_rng(0), bid_share=1, diverse=True)
    assert found.gains == pytest.approx(played_out(actor, found, stranger), rel=1e-4)
    assert found.gains != pytest.approx(played_out(actor, found), rel=1e-4)


def test_sharing_answers_between_lines_seldom_changes_a_gain():
    actor = load("expert-v1", Rules(hand_sizes=(4,)))
    found = gather(actor, 150, np.random.default_rng(0), bid_share=0.125, diverse=False)
    assert np.isclose(found.gains, played_out(actor, found), rtol=1e-4).mean() > 0.95


@pytest.mark.parametrize(
    ("best", "played", "tried"),
    [("5C", [], "7C 9C 2D"), ("5C", ["6C"], "7C 9C"), ("9C", ["6C"], "4C 5C")],
)
def test_no_branch_tries_a_card_that_is_the_equal_of_the_actors(best, played, tried):
    rules, bids = Rules(hand_sizes=(5,)), ["bid 1"] * 4
    hand, dealer = "4C 5C 7C 9C 2D", 3 - len(played)
    seen = observation_from(rules, 0, dealer, 0, hand, turned="8C", moves=bids + played)
    observations, masks = (np.tile(seen[key], (300, 1)) for key in ("observation", "action_mask"))
    names = [card.name for card in rules.pack]
    logits = np.where(masks, 0, -np.inf).astype(np.float32)
    logits[:, names.index(best)] = 1
    views = views_of(rules, observations, masks)
    _, others = choose(rules, views, logits, 0, np.random.default_rng(0))
    assert {names[card] for card in others} == set(tried.split())


@pytest.mark.parametrize("diverse", [False, True])
def test_only_among_strangers_are_some_moves_not_the_actors(diverse):
    rules = Rules(hand_sizes=(3, 2))
    actor = load("expert-v1", rules)
    found = gather(actor, 200, np.random.default_rng(0), 1, diverse)
    seen, masks, games = found.decisions(rules, np.arange(len(found.moves)))
    strange = actor.act_batch(seen, masks) != found.moves
    assert set(games["plays"][strange] > 0) == ({True, False} if diverse else set())
    assert strange.mean() < 0.3 and not strange[found.places].any()


def test_among_strangers_some_of_the_actors_own_bids_are_odd(monkeypatch):
    monkeypatch.setattr("ohhell_agents.training.branches._MIXED_TABLES", 0)
    actor = load("expert-v1", Rules(hand_sizes=(2,)))
    found = gather(actor, 400, np.random.default_rng(0), 1, diverse=True)
    seen, masks, _ = found.decisions(actor.rules, np.arange(len(found.moves)))
    odd, is_bid = actor.act_batch(seen, masks) != found.moves, found.moves >= 52
    assert odd[~is_bid].sum() == 0 < odd[is_bid].mean() < 0.3
