import json

import numpy as np
import pytest
import torch

from ohhell_agents import load, play_match
from ohhell_agents.arena import Entrant
from ohhell_agents.cli import main
from ohhell_agents.policy.files import find_policy, read_header
from ohhell_agents.policy.network import Network
from ohhell_agents.policy.payoffs import payoffs_of
from ohhell_agents.policy.shape import Shape
from ohhell_agents.training.ppo import lambda_returns
from ohhell_agents.training.rollout import LAST, Experience, Seating, play_rounds
from ohhell_agents.training.run import train
from ohhell_agents.training.stopwatch import Stopwatch
from ohhell_env import Rules
from tests.agents.training.runs import SMALL, metrics, rules_file, tiny


def first_moves(*seatings):
    def choose(turn):
        slots = torch.zeros(len(turn.players), dtype=torch.int64)
        return slots, torch.tensor(np.stack([turn.players, turn.luck]))

    network, random = Network(Shape(8, 1, 8)), np.random.default_rng(0)
    return play_rounds(seatings, network, choose, torch.float32, random, Stopwatch())


def test_each_seats_decisions_are_chained_and_share_its_reward():
    experience = first_moves(Seating(Rules(hook=False), 20), Seating(SMALL, 10))
    goes_on = experience.successors != LAST
    later = experience.successors[goes_on]
    assert (later > np.flatnonzero(goes_on)).all()
    assert torch.equal(experience.notes[:, later], experience.notes[:, goes_on])
    assert torch.equal(experience.outcomes[later], experience.outcomes[goes_on])
    assert experience.outcomes[~goes_on].sum() == pytest.approx(0, abs=1e-4)
    assert experience.decisions.options.lengths.min() == 2  # forced moves are left out


def test_against_opponents_only_the_learners_seat_is_kept():
    rules = Rules(players=2, hand_sizes=(1,), hook=False)
    experience = first_moves(Seating(rules, 50, Entrant("random", load("random", rules))))
    assert len(experience) == 50
    # It bids 0 for 10 points or none, against a bid worth 0, 10 or 11.
    points = experience.outcomes * payoffs_of(rules).unit[1]
    assert set(points.round().tolist()) == {10, -1, 0, -10}


def test_lambda_returns_follow_a_seats_own_decisions():
    outcomes, successors = torch.tensor([8.0, -2, 8, 8]), np.array([2, LAST, 3, LAST])
    experience = Experience(None, None, None, None, outcomes, successors, None)
    returns = lambda_returns(experience, torch.tensor([9.0, 9, 2, 4]), 0.5)
    assert returns.tolist() == [4, -2, 6, 8]


# Under these rules, always bidding 0 gains 2.1 points on random players, and heuristic gains 6.5.
@pytest.mark.parametrize(("algo", "margin"), [("ppo", 5), ("dmc", 4), ("nfsp", 2.5)])
def test_each_algorithm_learns(tmp_path, algo, margin):
    settings = tiny(tmp_path, algo=algo, steps=100_000, batch=2048, learning_rate=0.02)
    match = play_match(train(settings), "random", SMALL, games=500)
    assert match.margin > margin
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert len(metrics(tmp_path)) == 20


def test_a_small_budget_is_not_overshot_by_a_whole_batch(tmp_path):
    train(tiny(tmp_path, steps=5000, batch=32_768))
    assert 5000 <= metrics(tmp_path)[-1]["steps"] < 6200


def test_a_mixed_run_gives_a_policy_for_any_rules(tmp_path, recwarn):
    train(tiny(tmp_path, rules="mixed", steps=3000, opponents=("heuristic",)))
    assert read_header(find_policy(tmp_path)).rules is None
    load(tmp_path, "cancellation")
    assert not [warning for warning in recwarn if "rules" in str(warning.message)]


def test_init_starts_from_a_policy_of_its_own_shape(tmp_path):
    train(tiny(tmp_path, init="generalist", width=None, card_width=None, learning_rate=1e-4))
    assert read_header(find_policy(tmp_path)).shape == read_header(find_policy("generalist")).shape
    assert play_match(tmp_path, "random", SMALL, games=300).margin > 4


def test_tensorboard_gets_each_report(tmp_path):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    train(tiny(tmp_path))
    events = reader.EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("margin")
    assert [event.step for event in events] == [line["steps"] for line in metrics(tmp_path)]


def test_exploit_finds_the_gain_against_a_weak_agent(tmp_path, capsys):
    result = tmp_path / "gain.json"
    flags = ["--rules", rules_file(tmp_path), "--out", str(tmp_path / "run"), "--json", str(result)]
    assert main(["exploit", "random", "--steps", "120000", "--games", "300", *flags]) == 0
    found = json.loads(result.read_text())
    assert found["gain"] - found["gain_ci95"] > 3
    assert "lower bound" in capsys.readouterr().out
