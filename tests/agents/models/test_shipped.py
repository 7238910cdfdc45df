import copy
import pickle
import shutil

import numpy as np
import pytest
import torch

from benchmarks.generalist import HELD_OUT, RULE_SETS
from ohhell_agents import BUILT_IN, load, play_match
from ohhell_agents.core.names import SHIPPED
from ohhell_agents.evaluation.duplicate import games_within
from ohhell_agents.loading import resolve
from ohhell_agents.models.files import shipped_policy
from ohhell_env import Game, OhHellError, Rules, VectorEnv
from tests.agents.training.runs import start


@pytest.mark.parametrize("name", SHIPPED)
def test_each_file_is_small_and_says_what_made_it(name):
    file = shipped_policy(name)
    header = file.header
    assert len(file.data) <= 3_000_000
    assert f"--seed {header.seed}" in header.command
    assert header.steps > 10_000_000


# A match raises on an illegal move, so these also show that every move is legal.
@pytest.mark.slow
def test_expert_beats_heuristic():
    match = play_match("expert", "heuristic", games=1000)
    assert match.margin - match.margin_ci95 > 5.5  # the three-minute run would fail this


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rules", "games"), [("expert", "river", 300), ("generalist", "classic", 100)]
)
def test_the_second_versions_beat_the_first(name, rules, games):
    match = play_match(f"{name}-v2", f"{name}-v1", rules, games)
    assert match.margin - match.margin_ci95 > 0


@pytest.mark.slow
@pytest.mark.parametrize("name", RULE_SETS | HELD_OUT)
def test_generalist_beats_heuristic(name):
    rules = (RULE_SETS | HELD_OUT)[name]
    games = max(60, games_within(120_000, rules))  # fewer cannot show a lead of two points
    match = play_match("generalist", "heuristic", rules, games)
    assert match.margin - match.margin_ci95 > 0


def test_expert_gives_way_to_generalist_under_other_rules():
    with pytest.warns(UserWarning, match="generalist plays in place of expert.*players"):
        player = load("expert", Rules(players=5))
    seen = Game(Rules(players=5), 0).observe()
    wanted = load("generalist", Rules(players=5)).probabilities(seen)
    assert player.probabilities(seen).tolist() == wanted.tolist()


def test_the_best_move_is_played_and_a_temperature_samples_as_the_probabilities_say():
    seen = Game("river", 3).observe()
    greedy, warm = load("expert"), load("expert", temperature=8)
    assert greedy.act(seen) == greedy.probabilities(seen).argmax()
    chances = warm.probabilities(seen)
    assert np.array_equal(chances > 0, seen["action_mask"])
    actions = warm.act_batch(*(np.tile(seen[key], (4000, 1)) for key in seen))
    assert np.bincount(actions, minlength=len(chances)) / 4000 == pytest.approx(chances, abs=0.03)


@pytest.mark.parametrize("temperature", [-1, float("nan"), float("inf"), "hot"])
def test_a_bad_temperature_is_refused(temperature):
    with pytest.raises(OhHellError, match="temperature must be"):
        load("expert", temperature=temperature)


def test_loading_leaves_torchs_generator_alone_and_copies_play_alike():
    before = torch.get_rng_state()
    agent, seen = load("expert"), Game("river", 1).observe()
    assert torch.equal(before, torch.get_rng_state())
    for twin in (copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))):
        assert twin.probabilities(seen).tolist() == agent.probabilities(seen).tolist()


WORKERS = """
import multiprocessing, sys, ohhell_agents, ohhell_env

def moves():
    step = ohhell_env.VectorEnv(2, seed=0).reset()
    agents = map(ohhell_agents.load, ohhell_agents.BUILT_IN)
    return [agent.act_batch(step.observation, step.action_mask).tolist() for agent in agents]

if __name__ == "__main__":
    expected = moves()
    assert "torch" not in sys.modules
    for method in multiprocessing.get_all_start_methods()[:2]:
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.apply_async(moves).get(300) == expected, method
"""


def test_built_in_agents_play_without_torch_and_in_forked_or_spawned_workers(tmp_path):
    (tmp_path / "workers.py").write_text(WORKERS)
    with start(tmp_path / "workers.py") as process:
        output = process.communicate()[0]
    assert process.returncode == 0, output


FREED = """
import ohhell_agents, ohhell_env
for name in ohhell_agents.BUILT_IN:
    match = ohhell_agents.play_match(name, "heuristic", ohhell_env.Rules(hand_sizes=(4,)), 2)
    print("margin", name, match.margin)
"""


@pytest.mark.slow
def test_no_agent_reads_memory_that_it_has_freed(monkeypatch):
    outputs = []
    for filler in ("0", "165"):  # what glibc writes over freed memory, with 0 for nothing
        monkeypatch.setenv("MALLOC_PERTURB_", filler)
        with start("-c", FREED) as process:
            output = process.communicate()[0]
        assert process.returncode == 0, output
        outputs.append([line for line in output.splitlines() if line.startswith("margin")])
    assert len(outputs[0]) == len(BUILT_IN)
    assert outputs[0] == outputs[1]


def test_a_row_gets_the_same_move_alone_and_in_a_batch():
    agent, tables = load("expert"), VectorEnv(100, seed=0, skip_forced=True)
    step = tables.reset()
    for _ in range(12):
        actions = agent.act_batch(step.observation, step.action_mask)
        rows = zip(step.observation, step.action_mask, strict=True)
        alone = [agent.act({"observation": seen, "action_mask": mask}) for seen, mask in rows]
        assert actions.tolist() == alone
        step = tables.step(actions)


def test_a_name_can_give_the_temperature_unless_it_is_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("mine", "other@2"):
        shutil.copy(shipped_policy("expert-v4").path, name)
    names = ("expert@4", "expert-v1@.5", "mine@0.5", "other@2", "other@2@3")
    assert [load(name).temperature for name in names] == [4, 0.5, 0.5, 0, 3]
    for name, message in [("expert@-1", "must be"), ("heuristic@2", "only a"), ("no@2", "'no'")]:
        with pytest.raises(OhHellError, match=message):
            load(name)
    with pytest.raises(OhHellError, match="already has a temperature"):
        load("expert@2", temperature=3)


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_the_levels_rise_in_order_under_any_rules():
    for rules in (Rules(), Rules(players=3, trump="auction")):
        names = ("beginner", "casual", "strong", "generalist")
        margins = [play_match(name, "heuristic", rules, games=100).margin for name in names]
        assert min(np.diff(margins)) > 2


def test_a_versioned_name_says_who_really_plays():
    assert resolve("heuristic").version(Rules()) == "heuristic-v1"
    assert resolve("expert-v1@2").version(Rules(players=5)) == "generalist-v1@2"
    assert resolve("expert").version(Rules()) in SHIPPED
    assert resolve("expert:make").version(Rules()) == "expert:make"
