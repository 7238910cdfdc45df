"""NashConv, against OpenSpiel's: on its own `oh_hell`, and on our rules through `to_openspiel`."""

import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms import exploitability
from open_spiel.python.policy import Policy

from ohhell_agents import BatchAgent, load, nash_conv
from ohhell_agents.evaluation.exact import response_gain
from ohhell_agents.evaluation.game_tree import estimated_endings, game_tree
from ohhell_agents.models.agent import PolicyAgent
from ohhell_agents.scripted.random_agent import RandomAgent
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
        ({"ranks": 2, "dealer_leads": True}, "relative"),
        ({"ranks": 2, "break_trump": True}, "relative"),
        ({"ranks": 2, "trump": ["turn-up", "clubs"]}, "points"),
        ({"ranks": 2, "trump": ["clubs", "turn-up"]}, "points"),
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
    greedy, sampling = (load("generalist-v2", SHORT, temperature=each) for each in (0, 1))
    one_at_a_time = Plain(sampling)
    one_at_a_time.probabilities = sampling.probabilities
    assert nash_conv("generalist-v2", SHORT) == nash_conv(Plain(greedy), SHORT)
    assert nash_conv(sampling, SHORT) == pytest.approx(nash_conv(one_at_a_time, SHORT), abs=0.05)
    assert abs(nash_conv(sampling, SHORT) - nash_conv(greedy, SHORT)) > 0.05


TINY = Rules(players=2, hand_sizes=[2], ranks=5, suits=1, trump="none", bidding="simultaneous")


def uneven(temperature, seed=0, noise=0.0):
    """A policy without a network, so that nothing needs compiling."""
    random = np.random.default_rng(seed)

    def logits(observations, masks):
        with np.errstate(divide="ignore"):
            exact = np.log(Uneven().probabilities_batch(observations, masks))
        return exact + noise * random.normal(size=masks.shape)

    return PolicyAgent(logits, TINY, seed, temperature)


class Uniform(BatchAgent):
    def choose(self, observations, masks):
        return (np.random.default_rng().random(masks.shape) * masks).argmax(axis=1)


class Reseeds(BatchAgent):
    def choose(self, observations, masks):
        return (np.random.default_rng(0).random(masks.shape) * masks).argmax(axis=1)


class Lowest(RandomAgent):
    def choose(self, observations, masks):
        return masks.argmax(axis=1)


class Wrapper:
    """Declares what `agent` does, and makes a share of its moves as `other` would."""

    def __init__(self, agent, other, share):
        self.agent, self.other, self.share = agent, other, share
        self.random = np.random.default_rng(0)

    def __getattr__(self, name):
        return getattr(self.agent, name)

    def act(self, observation):
        return self.act_batch(*(part[None] for part in observation.values()))[0]

    def act_batch(self, *rows):
        swapped = self.random.random(len(rows[0])) < self.share
        return np.where(swapped, self.other.act_batch(*rows), self.agent.act_batch(*rows))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Uniform(TINY),
        lambda: Reseeds(TINY),
        lambda: Wrapper(Uniform(TINY), Uniform(TINY), 0),  # passes the default probabilities on
        lambda: Wrapper(load("heuristic", TINY), RandomAgent(TINY, 0), 0.001),
        lambda: uneven(0, noise=1),
        lambda: uneven(1, noise=1),
    ],
)
def test_an_agent_that_samples_and_declares_no_steady_probabilities_is_refused(make):
    with pytest.raises(OhHellError, match="moves at random"):
        nash_conv(make(), TINY)
    with pytest.raises(OhHellError, match="moves at random"):
        response_gain(make(), RandomAgent(TINY), TINY)


def test_a_wrapper_or_subclass_gets_the_value_of_its_own_moves():
    greedy, sampling = nash_conv(uneven(0), TINY), nash_conv(uneven(1), TINY)
    assert abs(greedy - sampling) > 0.1
    assert nash_conv(Wrapper(uneven(1), uneven(0), 1), TINY) == greedy
    assert nash_conv(Wrapper(uneven(0), uneven(1), 1), TINY) == sampling
    assert (
        nash_conv(Lowest(TINY), TINY)
        == nash_conv(Plain(Lowest(TINY)), TINY)
        != nash_conv("random", TINY)
    )
    honest = Wrapper(RandomAgent(TINY, 0), RandomAgent(TINY, 1), 0.5)
    assert nash_conv(honest, TINY) == pytest.approx(11.29, abs=0.005)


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
        (answering(act_batch=lambda _, masks: masks.argmin(1)), SHORT, "points", "illegal move"),
        (answering(probabilities_batch=lambda _, masks: masks), SHORT, "points", "add up to 1"),
        (answering(probabilities_batch=lambda _, m: m * np.nan), SHORT, "points", "add up to 1"),
        (answering(probabilities_batch=lambda seen, _: seen), SHORT, "points", "must have shape"),
    ],
)
def test_mistakes_are_named(agent, rules, reward, message):
    with pytest.raises(OhHellError, match=message):
        nash_conv(agent, rules, reward)


def test_the_rules_are_by_default_the_agents_own():
    assert nash_conv(load("heuristic", TINY)) == nash_conv("heuristic", TINY)
    assert nash_conv(load("amateur", TINY)) == nash_conv("amateur", TINY)
