import numpy as np
import pytest

from ohhell_agents import load, play_match
from ohhell_env import Rules
from tests.agents.models.test_features import decisions_of


@pytest.mark.parametrize("rules", ["river", "auction", "five-hundred", "cancellation"])
def test_it_plays_between_random_and_heuristic(rules):
    assert play_match("amateur", "random", rules, 10).margin > 10
    assert play_match("amateur", "heuristic", rules, 10).margin < 0


def test_the_seed_alone_picks_its_style():
    def moves(seed):
        agent, steps = load("amateur-v1", seed=seed), decisions_of(Rules(), 40)
        return np.array([agent.act_batch(s.observation, s.action_mask) for _, s in steps])

    assert (moves(0) == moves(0)).all()
    assert 0.02 < (moves(0) != moves(1)).mean() < 0.4
