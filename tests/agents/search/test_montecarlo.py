import _thread
import threading

import pytest

from ohhell_agents import load, sample_games
from ohhell_agents.evaluation.duplicate import play_match
from ohhell_agents.scripted.heuristic_v1 import new_notes
from ohhell_agents.search.montecarlo import MonteCarloAgent, fill_hidden_bids
from ohhell_env import Game, OhHellError, Rules
from ohhell_env.engine.spec import spec_of
from tests.agents.scripted.positions import (
    RULE_SETS,
    as_batch,
    choices,
    move_of,
    peak_round,
    staged,
)


@pytest.mark.parametrize("name", RULE_SETS)
def test_its_moves_are_legal_under_every_rule_set(name):
    rules = peak_round(RULE_SETS[name])
    games = choices(rules, 0)
    games = games[:: len(games) // 40 + 1]
    actions = MonteCarloAgent(rules, deals=2).act_batch(*as_batch(games))
    assert all(a in game.legal_actions() for a, game in zip(actions, games, strict=True))


def test_a_move_depends_on_the_view_and_the_seed_alone():
    rules = Rules()
    games = choices(rules, 0)[:80]
    agent = MonteCarloAgent(rules, seed=5, deals=3)  # so few that its moves vary with the seed
    expected = agent.act_batch(*as_batch(games)).tolist()
    redealt = [sample_games(game.observe(), seed=1)[0] for game in games]
    assert redealt[0].round.hands[1] not in games[0].round.hands
    assert agent.act_batch(*as_batch(redealt[::-1])).tolist() == expected[::-1]
    assert [load("montecarlo:3", seed=5).act(game.observe()) for game in games] == expected
    assert load("montecarlo:3", seed=6).act_batch(*as_batch(games)).tolist() != expected


@pytest.mark.slow
def test_it_beats_the_heuristic():
    result = play_match("montecarlo:48", "heuristic", Rules(players=2, hand_sizes=(8,)), 250)
    assert result.margin > result.margin_ci95


@pytest.mark.parametrize(("bids", "bid"), [("0, 0, 0", "bid 1"), ("1, 1, 1", "bid 0")])
def test_it_reads_the_bids_already_made(bids, bid):
    game = staged(["2C", "3C", "4C", "4S"], bids, turned="2S", hook=False)
    assert move_of(MonteCarloAgent, game) == bid


@pytest.mark.slow
def test_play_outs_fill_in_hidden_bids_without_peeking_at_them():
    rules, notes = Rules(hand_sizes=(5,), bidding="simultaneous"), new_notes()[0]
    for seed in range(10):
        game, expected = Game(rules, seed, dealer=0), []
        for _ in range(3):
            expected.append(load("heuristic", rules).act(game.observe()) - game.actions.first_bid)
            game.step(game.actions.id("bid 5"))
        position = game.to_record()[0]
        fill_hidden_bids(spec_of(rules)[0], position, notes)
        assert (position["turn"], position["bids"][1:4].tolist()) == (0, expected)


@pytest.mark.parametrize("deals", [0, 10**7, 2.0])
def test_an_impossible_number_of_deals_is_refused(deals):
    with pytest.raises(OhHellError, match="number of deals"):
        MonteCarloAgent(Rules(), deals=deals)


def test_ctrl_c_ends_a_long_search():
    game = choices(peak_round(RULE_SETS["twelve players"]), 0)[0]
    MonteCarloAgent(game.rules, deals=1).act(game.observe())  # compiles
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        MonteCarloAgent(game.rules, deals=10**6).act(game.observe())  # an hour's work
