import numpy as np
import pytest
import torch

from ohhell_agents import load
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.models.files import Shape
from ohhell_agents.models.layout import payoffs_of
from ohhell_agents.models.registry import build_model
from ohhell_agents.training import Rollout
from ohhell_agents.training.rollout import LAST, Episodes, Stopwatch, collect
from ohhell_env import Rules
from tests.agents.training.runs import SMALL


def first_moves(*groups):
    def act(turn):
        return turn.inputs.masks.int().argmax(1), {"draws": turn.episode_draws}

    model = build_model("cards", Rules(), Shape(8, 1, 8), needs_values=False)
    return collect(groups, model, act, Stopwatch())


def test_each_seats_decisions_are_chained_and_share_its_reward():
    rollout = first_moves(
        Episodes(Rules(hook=False), 20, "relative", 0, actions=70),
        Episodes(SMALL, 10, "relative", 1, actions=70),
    )
    goes_on = rollout.next_steps != LAST
    later, draws = rollout.next_steps[goes_on], rollout.extras["draws"]
    assert (later > goes_on.nonzero()[:, 0]).all()
    assert torch.equal(draws[later], draws[goes_on])
    assert len(draws.unique()) == (~goes_on).sum()
    assert torch.equal(rollout.rewards[later], rollout.rewards[goes_on])
    assert rollout.rewards[~goes_on].sum() == pytest.approx(0, abs=1e-4)
    assert rollout.inputs.masks.sum(1).min() == 2  # forced moves are left out


# It bids 0 for 10 points or none, against a bid worth 0, 10 or 11.
@pytest.mark.parametrize(("reward", "paid"), [("relative", {10, -1, 0, -10}), ("points", {10, 0})])
def test_against_opponents_only_the_learners_seat_is_kept(reward, paid):
    rules = Rules(players=2, hand_sizes=(1,), hook=False)
    rollout = first_moves(
        Episodes(rules, 50, reward, 0, [Entrant("random", load("random", rules))])
    )
    assert len(rollout) == 50
    assert set(np.round(rollout.rewards.numpy() * payoffs_of(rules).unit[1])) == paid


def test_the_first_bidder_sees_the_made_up_scores():
    tables = Episodes(Rules(), 20, "relative", 0)
    seen, _, games = tables.decisions()
    assert games["scores"].any()
    for table, observation in enumerate(seen):
        assert (observation == tables.arena.tables.game(table).observe()["observation"]).all()


def test_advantages_follow_a_seats_own_decisions():
    rewards, next_steps = torch.tensor([8.0, -2, 8, 8]), torch.tensor([2, LAST, 3, LAST])
    rollout, values = Rollout(None, None, rewards, {}, next_steps), torch.tensor([9.0, 9, 2, 4])
    assert (values + rollout.advantages(values, 0.5)).tolist() == [4, -2, 6, 8]
    assert (values + rollout.advantages(values, 1)).tolist() == rewards.tolist()


def test_an_exploring_move_does_not_count_against_the_decisions_before_it():
    rewards, next_steps = torch.tensor([8.0, -2, 8, 8]), torch.tensor([2, LAST, 3, LAST])
    rollout, values = Rollout(None, None, rewards, {}, next_steps), torch.tensor([9.0, 9, 2, 4])
    explored = torch.tensor([False, False, True, False])
    assert (values + rollout.advantages(values, 1, explored)).tolist() == [2, -2, 2, 8]
