import json
from pathlib import Path

import pandas as pd
import pytest

from ohhell_agents.cli import main
from ohhell_agents.core.arena import Arena
from ohhell_agents.core.names import LATEST
from ohhell_agents.evaluation.duplicate import default_games, play_match
from ohhell_agents.loading import resolve
from ohhell_agents.runtime.outputs import claim_folder
from ohhell_env import Rules
from ohhell_env.record import Record

RULES = "players = 3\nhand_sizes = [2, 1]\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("short.toml").write_text(RULES)


def ohhell(line):
    command, _, rest = line.partition(" ")
    return main([command, "--rules", "short.toml", "--games", "3", *rest.split()])


def test_evaluate_prints_and_writes_the_figures_of_play_match(capsys):
    assert ohhell("evaluate heuristic --seed 4 --json out.json") == 0
    results = json.loads(Path("out.json").read_text())["results"]
    printed = capsys.readouterr().out
    for result, opponent in zip(results, ("random", "heuristic", "montecarlo"), strict=True):
        assert result == play_match("heuristic", opponent, "short.toml", 3, seed=4).to_dict()
        assert f"{result['margin']:+z.1f} ± {result['margin_ci95']:.1f}" in printed
    assert {"opponent", "games", "score", "win_rate", "bid_accuracy"} < set(results[0])


@pytest.mark.filterwarnings("ignore:.*rules")
def test_results_name_the_versions_that_played():
    assert ohhell("evaluate expert@2 --against heuristic expert-v1 random --json out.json") == 0
    saved = json.loads(Path("out.json").read_text())
    assert (saved["agent"], saved["agent_version"]) == ("expert@2", f"{LATEST['generalist']}@2")
    versions = [result["opponent_version"] for result in saved["results"]]
    assert versions == ["heuristic-v1", "generalist-v1", "random"]
    assert ohhell("tournament heuristic random --json all.json") == 0
    versions = json.loads(Path("all.json").read_text())["agent_versions"]
    assert versions == {"heuristic": "heuristic-v1", "random": "random"}


def test_records_replay_to_the_reported_score_and_are_never_replaced(capsys):
    line = "evaluate heuristic --against random --record games/new --json games/out.json"
    assert ohhell(line) == 0
    records = [Record.load(path) for path in sorted(Path("games/new").iterdir())]
    seats = [record.players.index("heuristic") for record in records]
    assert seats == [0, 1, 2] * 3
    scores = [record.replay().scores[seat] for record, seat in zip(records, seats, strict=True)]
    (result,) = json.loads(Path("games/out.json").read_text())["results"]
    assert sum(scores) / 9 == pytest.approx(result["score"])
    assert ohhell(line) == 2
    assert "already holds" in capsys.readouterr().err
    assert ohhell("evaluate random --against random --record few --record-limit 1") == 0
    assert len(list(Path("few").iterdir())) == 3


def test_tournament_prints_its_tables_and_writes_its_files(capsys):
    assert ohhell("tournament random heuristic --json t.json --markdown t.md --heat-map t.png") == 0
    document, printed = json.loads(Path("t.json").read_text()), capsys.readouterr().out
    assert len(document["standings"]) == len(document["matches"]) == 2
    for match in document["matches"]:
        cell = f"{match['margin']:+z.1f} ± {match['margin_ci95']:.1f}"
        assert cell in printed
        assert cell in Path("t.md").read_text(encoding="utf-8")
    assert Path("t.png").read_bytes().startswith(b"\x89PNG")


def test_each_output_replaces_its_own_kind_and_no_other():
    lines = {
        "e.json": "evaluate random --against random --json",
        "r.csv": "evaluate random --against random --rounds",
        "d.csv": "evaluate random --against random --decisions",
        "t.json": "tournament random heuristic --json",
        "t.md": "tournament random heuristic --markdown",
        "t.svg": "tournament random heuristic --heat-map",
    }
    for name, line in lines.items():
        assert ohhell(f"{line} {name}") == ohhell(f"{line} {name}") == 0
    assert "<svg" in Path("t.svg").read_text()
    for name, line in lines.items():
        assert all(ohhell(f"{line} {other}") == 2 for other in lines if other != name)


def test_pandas_reads_the_rows_and_they_add_up_to_the_margin(capsys):
    files = "--json e.json --rounds r.csv --decisions d.csv"
    assert ohhell(f"evaluate heuristic --against random heuristic {files}") == 0
    rounds, decisions = pd.read_csv("r.csv"), pd.read_csv("d.csv")
    printed = capsys.readouterr().out
    for result in json.loads(Path("e.json").read_text())["results"]:
        own = rounds[rounds.opponent == result["opponent"]]
        assert own.groupby(["deal", "seat"]).margin.sum().mean() == pytest.approx(result["margin"])
        by_place = [each["margin"] for each in result["by_place"]]
        assert list(own.groupby("place").margin.mean()) == pytest.approx(by_place)
        assert all(f"{margin:+z.2f}" in printed for margin in by_place)
        assert f"{(own.bid > own.tricks).mean():.1%}" in printed
    joined = decisions.merge(rounds, on=["opponent", "deal", "seat", "round"])
    assert list(joined.round_margin) == list(joined.margin)
    assert len(joined) == len(decisions)
    assert decisions[decisions.phase == "bid"].bid.isna().all()


FAULTY = """
class Faulty:
    act = print

    def __init__(self, rules, seed):
        pass

    def act_batch(self, observations, masks):
        raise self.error

class Raises(Faulty):
    error = RuntimeError("broken")

class Interrupts(Faulty):
    error = KeyboardInterrupt()
"""


@pytest.mark.parametrize(
    ("name", "status", "finished"),
    [("faulty:Raises", 2, ["random", "heuristic"]), ("faulty:Interrupts", 130, ["random"])],
)
def test_what_was_finished_outlasts_a_failure(name, status, finished, capsys):
    Path("faulty.py").write_text(FAULTY)
    assert ohhell(f"evaluate heuristic --against random {name} heuristic --json e.json") == status
    document, (printed, errors) = json.loads(Path("e.json").read_text()), capsys.readouterr()
    assert [result["opponent"] for result in document["results"]] == finished
    assert document["failures"][0]["opponent"] == name
    assert f"{document['results'][0]['margin']:+z.1f}" in printed
    assert (f"agent '{name}' failed" if status == 2 else "interrupted") in errors

    assert ohhell(f"tournament heuristic random {name} --json t.json --heat-map t.png") == status
    document = json.loads(Path("t.json").read_text())
    assert len(document["matches"]) == len(finished)
    assert len(document["standings"]) == (2 if status == 2 else 0)
    assert f"{document['matches'][0]['margin']:+z.1f}" in capsys.readouterr().out


def test_a_folder_of_records_is_held_against_a_second_command(capsys):
    with claim_folder(Path("games"), "records", "*"):
        assert ohhell("evaluate random --record games") == 2
    assert "another command" in capsys.readouterr().err


def test_search_gets_fewer_games_by_default():
    expert, search = resolve("expert"), resolve("montecarlo:64")
    assert default_games([expert], Rules()) == 1000
    assert default_games([expert, search], Rules()) == 90
    assert default_games([search], Rules.preset("cancellation")) == 10


GLOBAL = """
import random
import numpy as np

class Draws:
    act = print

    def __init__(self, rules, seed):
        self.taste, self.calls = np.random.random(), 0

    def act_batch(self, observations, masks):
        self.calls += 1
        noise = np.random.random(masks.shape) + random.random() + self.taste + self.calls / 7
        return ((1 + noise % 1) * masks).argmax(axis=1) - (self.calls == 2) * 99
"""


def test_a_tournaments_cell_is_the_match_of_evaluate(capsys):
    Path("drawing.py").write_text(GLOBAL)
    flags = "--illegal substitute --json"
    assert ohhell(f"evaluate drawing:Draws --against heuristic random {flags} e.json") == 0
    assert "Illegal moves" in capsys.readouterr().out
    assert ohhell(f"tournament random heuristic drawing:Draws {flags} t.json") == 0
    cells = json.loads(Path("t.json").read_text())["matches"]
    for result in json.loads(Path("e.json").read_text())["results"]:
        assert result in cells
        assert result["illegal_actions"] > 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate heuristic --against random nobody", "unknown agent 'nobody'"),
        ("evaluate heuristic --against", "at least one opponent"),
        ("evaluate heuristic --games 0", "games must be"),
        ("evaluate heuristic --json missing/out.json", "cannot write 'missing/out.json'"),
        ("evaluate heuristic --json .", "it is a folder"),
        ("evaluate heuristic --json short.toml", "would replace"),
        ("evaluate heuristic --rounds short.toml", "would replace"),
        ("evaluate heuristic --json a --decisions a", "another output"),
        ("evaluate heuristic --workers 0", "workers must be"),
        ("evaluate heuristic --rules river --games 9000000 --decisions d.csv", "GB of memory"),
        ("tournament heuristic random --markdown short.toml", "would replace"),
        ("tournament heuristic random --heat-map map.txt", "must end in"),
        ("evaluate heuristic --record short.toml", "cannot use the folder"),
        ("tournament heuristic", "at least two"),
        ("tournament heuristic random --json same --markdown same", "another output"),
    ],
)
def test_a_mistake_ends_with_one_message_before_any_play(line, message, capsys, monkeypatch):
    monkeypatch.setattr(Arena, "play", lambda _: pytest.fail("a game was played"))
    assert ohhell(line) == 2
    assert message in capsys.readouterr().err
    assert [path.read_text() for path in Path().iterdir()] == [RULES]
