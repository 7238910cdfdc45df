import pickle
import random
import sys

import pyspiel
import pytest
from hypothesis import given

from ohhell_env import OhHellError, Rules, to_openspiel
from tests.env.playing import any_rules, seeded

SHORT = Rules(players=2, hand_sizes=[2], ranks=3, suits=2)


@pytest.mark.parametrize(
    ("rules", "reward"),
    [
        (SHORT, "relative"),
        (SHORT.replace(players=3, hand_sizes=[2], bidding="simultaneous"), "win"),
        (SHORT.replace(decks=2, duplicates="cancel", hand_sizes=[1, 3]), "points"),
        (Rules.preset("auction", deck="500", hand_sizes=[2, 1], scoring="penalty"), "relative"),
    ],
)
def test_it_passes_openspiels_own_checks(rules, reward):
    pyspiel.random_sim_test(to_openspiel(rules, reward), num_sims=3, serialize=True, verbose=False)


def played_out(game, generator):
    state = game.new_initial_state()
    while not state.is_terminal():
        state.apply_action(generator.choice(state.legal_actions()))
    return state


@seeded(15)
@given(any_rules)
def test_any_rules_play_to_the_end_and_survive_pickling(rules):
    game = pickle.loads(pickle.dumps(to_openspiel(rules)))
    state = played_out(game, random.Random(0))
    assert len(state.game.finished_rounds) == len(rules.hand_sizes)
    assert state.game.rules == rules
    assert state.returns() == list(state.game.scores)
    assert game.min_utility() <= min(state.returns()) <= max(state.returns()) <= game.max_utility()


def test_each_deal_comes_about_once_and_all_are_equally_likely():
    def deals(state, probability):
        if not state.is_chance_node():
            yield str(state), probability
        for outcome, chance in state.chance_outcomes() if state.is_chance_node() else ():
            yield from deals(state.child(outcome), probability * chance)

    names, chances = zip(*deals(to_openspiel(SHORT).new_initial_state(), 1), strict=True)
    count = 2 * 15 * 6 * 2  # dealers, hands, hands, shown cards
    assert len(set(names)) == len(names) == count
    assert chances == pytest.approx([1 / count] * count)


def test_a_seat_is_told_neither_other_hands_nor_sealed_bids():
    state = to_openspiel(SHORT.replace(bidding="simultaneous")).new_initial_state()
    for action in (1, 0, 1, 2, 3, 4, 8):  # the dealer, two hands, the shown card and a bid
        state.apply_action(action)
    assert state.information_state_string(0).endswith("hand QC KC, shown KD: bid 2")
    assert state.information_state_string(1).endswith("hand AC QD, shown KD: ?")
    assert state.observation_tensor(1) == state.game.observe(1)["observation"].tolist()


def test_mistakes_are_named(monkeypatch):
    with pytest.raises(OhHellError, match="unknown reward"):
        to_openspiel(SHORT, "score")
    monkeypatch.setitem(sys.modules, "pyspiel", None)
    monkeypatch.delitem(sys.modules, "ohhell_env.openspiel")
    with pytest.raises(OhHellError, match="needs the 'openspiel' extra"):
        to_openspiel(SHORT)
