from collections import Counter

import numpy as np
import pytest

from ohhell_agents import load, sample_games
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.hidden.rollouts import _EXACT_SLIP, Posterior, RolloutAgent
from ohhell_agents.hidden.views import views_of
from ohhell_env import Game, observation_from
from tests.agents.scripted.positions import RULE_SETS, choices, peak_round, staged


def sample(game, count, thorough=False):
    view = views_of(game.rules, game.observe()["observation"][None])
    rollout_agent = RolloutAgent(Entrant("heuristic", load("heuristic", game.rules)), game.rules)
    games = Posterior(rollout_agent, view, 0, None).sample(count, thorough).games
    return [Game.from_record(game.rules, games[row:]) for row in range(count)]


@pytest.mark.parametrize("name", RULE_SETS)
def test_every_deal_fits_what_the_seat_has_seen(name):
    rules = RULE_SETS[name]
    for played in (rules.replace(hand_sizes=(2,)), peak_round(rules)):
        games = choices(played, 0)
        for game in games[:: len(games) // 6 + 1]:
            for dealt in sample(game, 8):
                assert np.array_equal(dealt.observe()["observation"], game.observe()["observation"])
                position = dealt.to_record()[0]
                cards = [card for hand in dealt.round.hands for card in hand]
                cards += map(dealt.actions.name, position["log_cards"][: position["plays"]])
                assert max(Counter(cards).values()) <= rules.decks


@pytest.mark.parametrize("decks", [1, 2])
def test_hands_are_as_likely_as_bayes_rule_makes_them(decks):
    game = staged(["KS", "5C", "9S"], "1, 0", turned="2S", decks=decks)
    agent, weights = load("heuristic", game.rules), Counter()
    for dealt in sample_games(game.observe(), game.rules, 3000, seed=0):
        mine, first, second = map(list, dealt.round.hands)
        deal = {"hands": [first, second, mine], "turned": "2S"}
        replayed, weight = Game(game.rules, 0, dealer=2, deals=[deal]), 1.0
        for bid in map(game.actions.id, ("bid 1", "bid 0")):
            weight *= (agent.act(replayed.observe()) == bid) + _EXACT_SLIP
            replayed.step(bid)
        weights[first[0][-1] == "S", second[0][-1] == "S"] += weight
    found = Counter(tuple(h[0][-1] == "S" for h in g.round.hands[1:]) for g in sample(game, 3000))
    assert weights[True, False] > 0.4 * weights.total()  # against 0.17 for uniform deals
    for trumps, weight in weights.items():
        assert found[trumps] / 3000 == pytest.approx(weight / weights.total(), abs=0.04)


def test_a_thorough_sample_finds_more_of_the_rare_hands_that_explain_a_move():
    game = staged(["AS KS QS", "2C 3C 4C", "5D 6D 7D"], "3, 0", turned="2S")
    agent = load("heuristic", game.rules)

    def explaining(thorough):
        hands = {dealt.round.hands[1] for dealt in sample(game, 200, thorough)}
        firsts = (observation_from(game.rules, 0, 2, 0, hand, "2S") for hand in hands)
        return sum(game.actions.name(agent.act(seen)) == "bid 3" for seen in firsts)

    assert explaining(True) > 4 * explaining(False) > 0
