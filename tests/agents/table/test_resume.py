"""A game is saved after every move, and `--resume` goes on with it."""

import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import ohhell_agents
from ohhell_agents.table.saving import Recorder, last_game, resume
from ohhell_agents.table.sitting import Sitting
from ohhell_env import Game, OhHellError, Record, Rules
from tests.agents.table.players import LOWEST, POLICY, SHORT, play_out, program
from tests.agents.table.serving import OHHELL

PLAY = "play --rules short.json --seed 1 --opponents"


def whole_game(*opponents):
    sitting = Sitting(SHORT, opponents, LOWEST, seed=1)
    return play_out(sitting), sitting.record()


def advised_command(output):
    return "play" + output.split("To go on with it: ")[1].split(" play", 1)[1].rstrip()


def step(sitting, choice=0):
    sitting.play(sitting.game.legal_actions()[choice])


@pytest.mark.parametrize("opponents", ["random", "casual heuristic"])
def test_a_game_that_is_left_after_every_move_ends_as_one_that_was_not(ohhell, games, opponents):
    (first, *middle, last), record = whole_game(*opponents.split())
    assert advised_command(ohhell(f"{PLAY} {opponents}", [first])) == "play --resume"
    for move in middle:
        assert "No:" not in ohhell("play --resume", [move])
    assert "To go on" not in ohhell("play --resume --record g.json", [last])
    assert Record.load("g.json") == record
    assert not list(games.iterdir())
    assert "no unfinished game" in ohhell("play --resume", status=2)


def test_a_recorded_game_goes_on_in_its_file_from_any_folder(ohhell, monkeypatch, tmp_path):
    moves, record = whole_game("random")
    command = f"{PLAY} random --hints heuristic --record g.json"
    assert advised_command(ohhell(command, moves[:2])) == "play --resume g.json"
    assert "add --resume" in ohhell(command, status=2)
    ohhell(f"{command} --resume", moves[2:4])
    ohhell("play --resume g.json", moves[4:5])
    monkeypatch.chdir(tmp_path.parent)
    assert "Hint: heuristic" in ohhell("play --resume", ["hint", *moves[5:]])
    assert Record.load(tmp_path / "g.json") == record
    assert "a finished game" in ohhell("play --resume ~/g.json", status=2)


def test_starting_again_by_mistake_does_not_hide_the_game(ohhell):
    ohhell(f"{PLAY} random", ["0"])
    untouched = advised_command(ohhell("play --opponents random --seed 2"))
    assert "seed 1." in ohhell("play --resume")
    assert "seed 2." in ohhell(untouched)


def test_a_discarded_game_gives_way_to_the_new_one(ohhell, games):
    ohhell(f"{PLAY} random", ["0", "new", "heuristic"])
    assert "heuristic 1" in ohhell("play --resume")
    assert len(list(games.glob("*.json"))) == 1


@pytest.mark.parametrize("flags", ["--rules classic", "--players 4", "--seed 2"])
def test_a_resumed_game_keeps_its_rules_and_cards(ohhell, flags):
    ohhell(f"{PLAY} random", ["0"])
    assert "keeps its own" in ohhell(f"play --resume {flags}", status=2)


def test_a_read_only_record_goes_on_only_in_a_new_file(ohhell):
    ohhell(f"{PLAY} random --record g.json", ["0"])
    Path("g.json").chmod(0o444)
    before = Record.load("g.json")
    assert "read-only" in ohhell("play --resume g.json", status=2)
    assert "Recorded in h.json" in ohhell("play --resume g.json --record h.json")
    assert Record.load("g.json") == Record.load("h.json") == before


def test_a_record_from_elsewhere_seats_its_built_in_players(ohhell):
    game = Game(SHORT, 1)
    game.step(game.legal_actions()[0])
    Record.of(game, ["Ann", "heuristic 1", "amateur-v1"]).save("g.json")
    ohhell("play --resume g.json", ["0", "1"])
    record = Record.load("g.json")
    assert record.players == ("Ann", "heuristic 1", "amateur-v1")
    assert len(record.rounds[0].moves) >= 3


def test_a_policy_file_is_found_again_only_by_who_named_it(ohhell, monkeypatch, tmp_path):
    weights = Path(ohhell_agents.__file__).with_name("weights") / "generalist-v1.safetensors"
    Path("mine.safetensors").write_bytes(weights.read_bytes())
    ohhell(f"{PLAY} mine.safetensors --record g.json", ["0"])
    Record.load("g.json").save("copy.json")
    assert "name the opponents again" in ohhell("play --resume copy.json", status=2)
    monkeypatch.chdir(tmp_path.parent)
    assert "  mine.safetensors 2" in ohhell("play --resume")


@pytest.mark.parametrize("code", [LOWEST, program('position["legal"][0]')], ids=["module", "run"])
def test_an_opponent_that_is_code_must_be_named_again(ohhell, code):
    moves, record = whole_game(code)
    command = advised_command(ohhell(f"{PLAY} {shlex.quote(code)} --record g.json", moves[:3]))
    assert "name the opponents again" in ohhell("play --resume", status=2)
    ohhell(command, moves[3:])
    assert Record.load("g.json") == record


@pytest.mark.parametrize("code", ["run:touch started", "planted:make"])
def test_neither_a_record_nor_a_bookmark_runs_code(ohhell, games, code):
    Path("planted.py").write_text("open('started', 'w')")
    ohhell(f"{PLAY} random --record g.json", ["0"])
    (bookmark,) = games.iterdir()
    agents = dict.fromkeys(("random 1", "random 2", "hints"), code)
    bookmark.write_text(json.dumps(json.loads(bookmark.read_text()) | {"agents": agents}))
    assert "Hint: generalist" in ohhell("play --resume", ["hint"])
    Record.of(Game(SHORT, 1), ["You", f"{code} 1", code]).save("g.json")
    assert code in ohhell("play --resume g.json", status=2)
    assert not Path("started").exists()


@pytest.mark.parametrize("name", ["SIGKILL", "SIGHUP"])
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has neither signal")
def test_a_table_that_is_killed_has_saved_the_last_move(name):
    command = [*OHHELL, "play", "--opponents=random", "--seed=1"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as table:
        print("0", file=table.stdin, flush=True)
        assert any("You bid 0." in line for line in table.stdout)
        table.send_signal(getattr(signal, name))
        table.stdout.read()
    assert Record.load(last_game()).replay().round.bids[0] == 0


def test_a_move_is_saved_before_the_opponents_reply():
    sitting, saved = Sitting(Rules(), [LOWEST], LOWEST, seed=1), []
    sitting.save = lambda _: saved.append(sitting.game.round.moves[-1])
    step(sitting)
    assert tuple(saved[0]) == (0, "bid 0")
    assert saved[-1] == sitting.game.round.moves[-1] != saved[0]


def test_two_tables_that_resume_one_game_do_not_replace_each_others_moves(tmp_path):
    Record.of(Game(SHORT, 1), ["You", "random 1", "random 2"]).save(path := tmp_path / "g.json")
    tables = []
    for _ in range(2):
        tables.append(resume(path, None, POLICY, None))
        Recorder(tables[-1], path)
    step(tables[0], 0)
    step(tables[1], -1)
    assert Record.load(path) == tables[0].record()
    assert Record.load(tmp_path / "g-2.json") == tables[1].record()


def test_a_failed_save_does_not_stop_the_game_and_is_tried_again(tmp_path, capsys):
    sitting, folder = Sitting(SHORT, ["random"], LOWEST, seed=1), tmp_path / "games"
    folder.mkdir()
    recorder = Recorder(sitting, folder / "g.json")
    folder.rename(tmp_path / "moved")
    with pytest.warns(UserWarning, match="cannot write"):
        step(sitting)
    with pytest.raises(OhHellError, match="cannot write"):
        recorder.report()
    folder.mkdir()
    step(sitting)
    recorder.report()
    assert "Recorded in" in capsys.readouterr().out
    assert Record.load(folder / "g.json") == sitting.record()


def test_a_save_spares_another_file_that_took_the_records_name(tmp_path):
    sitting = Sitting(SHORT, ["random"], LOWEST, seed=1)
    Recorder(sitting, tmp_path / "g.json")
    (tmp_path / "g.json").write_text("precious")
    step(sitting)
    assert (tmp_path / "g.json").read_text() == "precious"
    assert Record.load(tmp_path / "g-2.json") == sitting.record()


@pytest.mark.filterwarnings("default:the game is not saved")
def test_a_game_is_played_where_nothing_can_be_saved_and_nothing_is_promised(ohhell, games):
    games.write_text("a file is in the folder's way")
    output = ohhell(f"{PLAY} random", ["0"])
    assert "You bid 0." in output
    assert "The game is saved" not in output
