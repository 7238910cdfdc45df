import collections
import contextlib
import inspect
import itertools
import pickle
import random
import sys

import numpy as np
import pyspiel
import pytest
from hypothesis import given
from open_spiel.python import observation, policy, rl_environment
from open_spiel.python.algorithms import cfr, exploitability, generate_playthrough, ismcts, mcts
from scipy.stats import chisquare

from ohhell_agents import nash_conv
from ohhell_env import Game, OhHellError, Rules, to_openspiel
from ohhell_env.openspiel import redealt_hands
from tests.env.playing import any_rules, play, seeded, table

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
    game = pickle.loads(pickle.dumps(to_openspiel(rules, "points")))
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


def test_public_and_private_observations_split_what_a_seat_knows():
    game = to_openspiel(SHORT.replace(bidding="simultaneous"))
    state = game.new_initial_state()
    for action in (1, 0, 1, 2, 3, 4, 8):
        state.apply_action(action)

    def told(public, private):
        private = getattr(pyspiel.PrivateInfoType, private)
        kind = pyspiel.IIGObservationType(public, perfect_recall=False, private_info=private)
        return observation.make_observation(game, kind).string_from(state, 0)

    assert told(True, "NONE") == "first dealer 1, scores (0, 0)\nround 1, hand ?, shown KD: ?"
    assert told(False, "SINGLE_PLAYER") == "seat 0\nround 1, hand QC KC: bid 2"
    assert told(True, "ALL_PLAYERS").endswith("hand QC KC / AC QD, shown KD: bid 2")


@seeded(15)
@given(any_rules)
def test_a_resampled_state_is_legal_and_looks_the_same_to_its_seat(rules):
    generator, game = random.Random(0), to_openspiel(rules)
    history = played_out(game, generator).history()
    moments = {0, len(history), *generator.choices(range(len(history)), k=5)}
    state = game.new_initial_state()
    for moment, action in enumerate([*history, None]):
        if moment in moments:
            seat = generator.randrange(rules.players)
            twin = state.resample_from_infostate(seat, generator.random)  # replays every move
            assert twin.information_state_string(seat) == state.information_state_string(seat)
            assert twin.observation_tensor(seat) == state.observation_tensor(seat)
            assert twin.current_player() == state.current_player()
            assert len(twin.history()) == moment
        if action is not None:
            state.apply_action(action)


def test_resampling_draws_hidden_bids_and_hands_without_looking_at_them():
    game = to_openspiel(SHORT.replace(bidding="simultaneous"))

    def samples(*history):
        state, generator = game.new_initial_state(), random.Random(0)
        for action in history:
            state.apply_action(action)
        return [str(state.resample_from_infostate(1, generator.random)) for _ in range(60)]

    drawn = samples(1, 0, 1, 2, 3, 4, 8)
    assert drawn == samples(1, 0, 5, 2, 3, 4, 6)
    assert len(set(drawn)) == 3 * 3  # hands, bids


@pytest.mark.parametrize(
    ("hands", "turned", "fields", "moves"),
    [
        (("AC KC QC", "AD KD AH", "JC QD KH"), "JH", {"must_trump": True}, "AC, AH, JC, AD"),
        (("AC KC QC", "AD KD QD", "JC AH KH"), "JH", {"must_trump": True}, "AC, AD, JC, KC, KD"),
        (
            ("AC KC QD", "JC AD KD", "AH KH QH"),
            "JH",
            {"break_trump": True, "dealer_leads": True},
            "AH",
        ),
        (("AC KC QC JD", "AD KD AH JH", "JC QD KH QH"), "QH", {}, "AC, AD, JC"),
    ],
)
def test_every_deal_that_allows_the_moves_is_equally_likely(hands, turned, fields, moves):
    moves = f"bid 0, bid 0, bid 0, {moves}"
    game = play(table(*hands, turned=turned, ranks=4, suits=3, **fields), moves)
    own, fitting = hands[0].split(), set()
    others = [card.name for card in game.rules.pack if card.name not in own]
    for left in itertools.combinations(others, len(own)):
        for right in itertools.combinations(sorted(set(others) - set(left)), len(own)):
            with contextlib.suppress(OhHellError):
                deal = {"hands": [own, left, right], "turned": turned}
                twin = play(Game(game.rules, 0, dealer=2, deals=[deal]), moves)
                fitting.add(twin.round.hands)
    generator, names = np.random.default_rng(0), game.actions.names
    drawn = (redealt_hands(game, 0, generator) for _ in range(15 * len(fitting)))
    counts = collections.Counter(
        tuple(tuple(names[card] for card in sorted(hand)) for hand in deal) for deal in drawn
    )
    assert set(counts) == fitting
    assert chisquare(list(counts.values())).pvalue > 0.001


def test_the_ismcts_bot_plays_a_game_and_finds_a_sure_bid():
    def bot(game, simulations):
        evaluator = mcts.RandomRolloutEvaluator(1, generator := np.random.RandomState(0))
        return ismcts.ISMCTSBot(game, evaluator, 5, simulations, random_state=generator)

    game = to_openspiel(Rules(players=3, hand_sizes=[3, 2], break_trump=True))
    scores = pyspiel.evaluate_bots(game.new_initial_state(), [bot(game, 4) for _ in range(3)], 0)
    assert len(scores) == 3
    game = to_openspiel(Rules(players=2, hand_sizes=[1], trump="spades"))
    state = game.new_initial_state()
    for action in (1, 51, 0):  # seat 0 bids first, on the ace of trumps
        state.apply_action(action)
    assert state.action_to_string(bot(game, 20).step(state)) == "bid 1"


def test_openspiels_other_general_tools_run():
    game = to_openspiel(
        Rules(players=2, hand_sizes=[1], ranks=3, suits=1, trump="none"), "relative"
    )
    assert "PublicObservationString" in generate_playthrough.playthrough(str(game), None, seed=0)
    solver = cfr.CFRPlusSolver(game)
    for _ in range(10):
        solver.evaluate_and_update_policy()
    before = exploitability.nash_conv(game, policy.UniformRandomPolicy(game))
    assert exploitability.nash_conv(game, solver.average_policy()) < before / 5
    env = rl_environment.Environment(game)
    step = env.reset()
    while not step.last():
        step = env.step([step.observations["legal_actions"][step.current_player()][0]])
    assert step.rewards == env.get_state.returns()


def test_mistakes_are_named(monkeypatch):
    state = to_openspiel(SHORT).new_initial_state().child(0).child(3)
    with pytest.raises(OhHellError, match="chance_outcomes"):
        state.apply_action(3)
    with pytest.raises(OhHellError, match="unknown reward"):
        to_openspiel(SHORT, "score")
    monkeypatch.setitem(sys.modules, "pyspiel", None)
    monkeypatch.delitem(sys.modules, "ohhell_env.openspiel")
    with pytest.raises(OhHellError, match="needs the 'openspiel' extra"):
        to_openspiel(SHORT)


def test_its_default_reward_is_that_of_nash_conv():
    default = inspect.signature(nash_conv).parameters["reward"].default
    assert to_openspiel().reward == pyspiel.load_game("python_ohhell").reward == default
