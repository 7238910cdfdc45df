"""NashConv, against OpenSpiel's: on its own `oh_hell`, and on our rules through `to_openspiel`."""

import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms import exploitability
from open_spiel.python.policy import Policy

from ohhell_agents import load, nash_conv
from ohhell_agents.evaluation.every_deal import estimated_endings
from ohhell_agents.evaluation.game_tree import game_tree
from ohhell_env import OhHellError, Rules, to_openspiel

SHORT = Rules(players=2, hand_sizes=[2], ranks=3, suits=2)


def test_it_agrees_with_openspiels_own_game():
    options = {"players": 3, "num_suits": 2, "num_cards_per_suit": 3, "num_tricks_fixed": 1}
    game = pyspiel.load_game("oh_hell", options)
    ours = Rules(players=3, hand_sizes=[1], ranks=3, suits=2, scoring="basic")
    theirs = pyspiel.nash_conv(game, pyspiel.UniformRandomPolicy(game))
    assert nash_conv("random", ours, "points") == pytest.approx(theirs, abs=1e-9)


class Uneven:
    """Mixes its moves in a way that depends on every number of the observation."""

    def probabilities_batch(self, observations, masks):
        weights = np.random.default_rng(0).normal(size=(observations.shape[1], masks.shape[1]))
        odds = np.exp(observations @ weights) * masks
        return odds / odds.sum(axis=1, keepdims=True)

    def act(self, observation):
        raise NotImplementedError

    def act_batch(self, observations, masks):
        raise NotImplementedError


class InOpenSpiel(Policy):
    def __init__(self, game, agent):
        super().__init__(game, list(range(game.num_players())))
        self.agent, self.known = agent, {}

    def action_probabilities(self, state, player_id=None):
        if (key := state.information_state_string()) not in self.known:
            seen = (part[None] for part in state.game.observe().values())
            row = self.agent.probabilities_batch(*seen)[0]
            self.known[key] = {action: row[action] for action in state.legal_actions()}
        return self.known[key]


@pytest.mark.parametrize(
    ("changes", "reward"),
    [
        ({"ranks": 2}, "relative"),  # a full deal, with the dealer's card shown
        ({"ranks": 2, "suits": 1, "decks": 2, "duplicates": "cancel"}, "points"),
        ({"ranks": 2, "hand_sizes": [1], "trump": "auction", "allow_no_trump": True}, "points"),
        ({"ranks": 2, "hand_sizes": [1], "players": 3, "bidding": "simultaneous"}, "relative"),
    ],
)
def test_it_agrees_with_openspiels_best_response_on_our_rules(changes, reward):
    rules = SHORT.replace(**{"hand_sizes": [2], **changes})
    game = to_openspiel(rules, reward)
    theirs = exploitability.nash_conv(game, InOpenSpiel(game, Uneven()))
    assert theirs > 1
    assert nash_conv(Uneven(), rules, reward) == pytest.approx(theirs, abs=1e-6)


class Plain:
    """An agent that has only the two methods that every agent must."""

    def __init__(self, agent):
        self.act, self.act_batch = agent.act, agent.act_batch


def test_an_agent_is_taken_as_it_acts():
    greedy, sampling = (load("generalist", SHORT, temperature=each) for each in (0, 1))
    one_at_a_time = Plain(sampling)
    one_at_a_time.probabilities = sampling.probabilities
    assert nash_conv("generalist", SHORT) == nash_conv(Plain(greedy), SHORT)
    assert nash_conv(sampling, SHORT) == pytest.approx(nash_conv(one_at_a_time, SHORT), abs=0.05)
    assert abs(nash_conv(sampling, SHORT) - nash_conv(greedy, SHORT)) > 0.05


@pytest.mark.parametrize("rules", [SHORT, SHORT.replace(decks=2, hand_sizes=[2])])
def test_the_estimate_of_a_games_size_is_close(rules):
    assert estimated_endings(rules) == pytest.approx(len(game_tree(rules).leaves), rel=0.2)


def answering(**methods):
    agent = Plain(load("random", SHORT))
    vars(agent).update(methods)
    return agent


@pytest.mark.parametrize(
    ("agent", "rules", "reward", "message"),
    [
        ("random", "river", "points", "one round, and these have 13"),
        ("random", Rules(hand_sizes=[13]), "points", r"too large .* about \d\.\de\+\d\d endings"),
        ("random", Rules(12, [17], decks=4), "points", r"about \d\.\de\+\d\d\d endings"),
        ("random", SHORT, "win", "unknown reward"),
        (answering(), SHORT, "points", "moves at random"),
        (answering(act_batch=lambda _, masks: masks.argmin(1)), SHORT, "points", "legal action"),
        (answering(probabilities_batch=lambda _, masks: masks), SHORT, "points", "add up to 1"),
        (answering(probabilities_batch=lambda _, m: m * np.nan), SHORT, "points", "add up to 1"),
        (answering(probabilities_batch=lambda seen, _: seen), SHORT, "points", "must have shape"),
    ],
)
def test_mistakes_are_named(agent, rules, reward, message):
    with pytest.raises(OhHellError, match=message):
        nash_conv(agent, rules, reward)
