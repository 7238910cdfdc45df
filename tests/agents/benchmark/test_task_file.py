import shutil
import sys
from pathlib import Path

import pytest

from ohhell_agents import play_match
from ohhell_agents.benchmark import Task, run
from ohhell_agents.benchmark.tasks import load_task
from ohhell_env import OhHellError, Rules
from tests.agents.benchmark.helpers import OWN

POLICY = Path(__file__).parents[2] / "stored" / "policy-v1.safetensors"
THREE = """# a comment
steps = 500000
opponents = ["heuristic-v1", "casual"]
rules = { players = 3, hand_sizes = [4] }
"""


@pytest.mark.parametrize(
    "content",
    [
        THREE.encode(),
        THREE.replace("\n", "\r\n").encode("utf-8-sig"),
        THREE.encode("utf-16"),
        THREE.replace("500000", '"500000"').replace("hand_sizes", "Hand-Sizes").encode(),
        THREE.replace("500000", "5e5").replace("casual", " Casual").encode(),
        THREE.replace("{ players = 3, hand_sizes = [4] }", '"house.toml"').encode(),
    ],
)
def test_a_file_as_people_save_it(tmp_path, content):
    (tmp_path / "house.toml").write_text("players = 3\nhand_sizes = [4]")
    (tmp_path / "three.toml").write_bytes(content)
    expected = Task("three", Rules(3, [4]), 500_000, ["heuristic-v1", "casual"])
    assert load_task(tmp_path / "three.toml") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('rules = "river"', "lacks 'steps'"),
        ("steps = 9", "lacks 'rules'"),
        ('steps = 9\nrules = "rivr"', "did you mean 'river'"),
        ('steps = 0.5\nrules = "river"', "steps must be an integer"),
        ('steps = 9\nrules = "river"\noponents = []', "did you mean 'opponents'"),
        ('steps = 9\nrules = "river"\nopponents = []', "one or more names"),
        ('steps = 9\nrules = "river"\nopponents = [1]', "list of names"),
        ('steps = 9\nrules = "river"\nexact = "no"', "true or false"),
        ('steps = 9\nrules = "river"\nopponents = ["this:s"]', "cannot name code"),
        ('steps = 9\nrules = "river"\nopponents = ["run:echo"]', "cannot name code"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_imported(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(OhHellError, match=f"mine.toml.*{message}"):
        load_task(tmp_path / "mine.toml")
    assert "this" not in sys.modules


@pytest.mark.filterwarnings("ignore:the policy .* was trained for other rules")
def test_a_policy_beside_the_file_ranks_and_may_move_but_not_change(tmp_path):
    (folder := tmp_path / "tasks").mkdir()
    shutil.copy(POLICY, folder / "rival.safetensors")
    lines = ["steps = 9", "games = 4", "curve_games = 4", "rules = { hand_sizes = [3] }"]
    (folder / "duel.toml").write_text("\n".join([*lines, 'opponents = ["rival.safetensors"]']))
    task, rest = load_task(folder / "duel.toml"), ([f"{OWN}silent"], 1, tmp_path / "out")
    (result,) = run([folder / "duel.toml"], *rest)["results"]
    match = play_match("random", POLICY, task.rules, 4, task.deals)
    assert result["against"]["rival.safetensors"]["margin"] == match.margin
    match = play_match("random", POLICY, task.rules, 4, task.curve_deals)
    assert result["curve"][0]["margin"] == match.margin

    folder = folder.rename(tmp_path / "moved")
    assert run([folder / "duel.toml"], *rest)["results"][0]["runs"] == result["runs"]
    shutil.copy(POLICY.parent / "run-v1" / "policy.safetensors", folder / "rival.safetensors")
    with pytest.raises(OhHellError, match=r"task duel \(in its opponents\) changed"):
        run([folder / "duel.toml"], *rest, reuse=True)
