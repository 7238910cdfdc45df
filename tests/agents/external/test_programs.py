"""`run:COMMAND`: outside programs at our tables."""

import gc
import json
import os
import pickle
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from ohhell_agents import LearnerEnv, LearnerVectorEnv, load, play_match
from ohhell_agents.cli import main
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.external.agent import _words_of
from ohhell_env import Game, OhHellError, Rules, position_from
from tests.agents.learner.players import Lowest
from tests.agents.scripted.positions import as_batch

RULES = Rules(players=3, hand_sizes=(2, 3))
EXAMPLES = Path(__file__).parents[3] / "examples" / "javascript"


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rules.json").write_text(json.dumps(RULES.to_dict()))
    script = Path(__file__).with_name("programs.py")
    return lambda how: (
        f"run:{shlex.join([sys.executable, '-S', str(script), how, str(tmp_path / 'a log')])}"
    )


def started():
    return [int(pid) for pid in Path("a log.pids").read_text().split()]


def all_ended():
    running = [psutil.Process(pid) for pid in started() if psutil.pid_exists(pid)]
    for _ in range(300):
        if all(not each.is_running() or each.status() == "zombie" for each in running):
            return True
        time.sleep(0.1)
    return False


def test_it_plays_as_the_same_agent_does_in_python(program):
    result = play_match(program("lowest"), "heuristic", RULES, 6)
    assert result.margin == play_match(Lowest(), "heuristic", RULES, 6).margin
    gc.collect()
    assert len(started()) == 1 and all_ended()


def test_it_is_sent_the_position_the_rules_and_the_finished_rounds(program):
    entrant, game = Entrant("it", load(program("lowest"), RULES)), Game(RULES, 0)
    while game.round.index == 0 or game.turn != 0:
        game.step(game.legal_actions()[0])
    assert entrant.move(game) == game.legal_actions()[0]
    sent = json.loads(Path("a log").read_text())
    assert sent == game.position(finished=True) | {"protocol": 1, "rules": RULES.to_dict()}
    assert sent.items() > position_from(RULES, game.observe()).items() and sent["finished"]


def test_a_batch_is_sent_without_waiting_for_each_reply(program):
    games = [Game(RULES, seed) for seed in range(400)]  # more than a pipe holds
    actions = load(program("pairs"), RULES).act_batch(*as_batch(games))
    assert actions.tolist() == [game.legal_actions()[0] for game in games]


@pytest.mark.parametrize(
    "command",
    [
        "evaluate {} --against random heuristic --games 300 --workers 2",
        "tournament {} random heuristic --games 300 --workers 2",
        "exploit {} --steps 1000 --games 2 --out run",
        "train --opponents {} --steps 1000 --out run",
    ],
)
def test_one_process_serves_a_whole_command_and_ends_with_it(program, command):
    words = [program("stubborn") if word == "{}" else word for word in command.split()]
    assert main([*words, "--rules", "rules.json"]) == 0
    assert len(started()) == 2 and all_ended()  # the program, and a child of its own


def test_each_of_gymnasiums_environments_keeps_its_process_through_resets(program):
    single, tables = (
        LearnerEnv(RULES, program("lowest")),
        LearnerVectorEnv(2, RULES, program("lowest")),
    )
    for seed in range(3):
        single.step(single.reset(seed=seed)[0]["action_mask"].argmax())
        tables.step(tables.reset(seed=seed)[0]["action_mask"].argmax(axis=1))
    assert len(started()) == 2


def test_each_load_and_each_copy_has_a_process_of_its_own(program):
    agents = [load(program("lowest"), RULES) for _ in range(2)]
    agents.append(pickle.loads(pickle.dumps(agents[0])))
    for agent in agents:
        agent.act(Game(RULES, 0).observe())
    for agent in agents:
        agent.close()
    assert len(started()) == 3 and all_ended()


def test_without_its_memory_it_is_not_told_that_there_were_no_earlier_rounds(program):
    agent = load(program("lowest"), RULES)
    for first_round in (0, 1):
        agent.act(Game(RULES, first_round=first_round).observe())
    sent = map(json.loads, Path("a log").read_text().splitlines())
    assert [position.get("finished") for position in sent] == [[], None]


def test_a_path_keeps_its_backslashes_on_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    command = r'C:\Python\python.exe "D:\my bots\" #1'
    assert _words_of(command) == [r"C:\Python\python.exe", "D:\\my bots\\", "#1"]


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("exits", "exited with status 3"),
        ("hangs", "gave no answer in 3 seconds"),
        ("floods", "a line too many|illegal move"),
        ("rambles", "a line of over 65,536 bytes"),
        ("nonsense", "answered 'hello'"),
        ("number", "answered with no move"),
        ("illegal", "made an illegal move, 'AS'"),
    ],
)
def test_a_fault_stops_the_match_with_one_message(program, how, message, monkeypatch):
    if how == "hangs":
        monkeypatch.setenv("OHHELL_MOVE_SECONDS", "3")
    with pytest.raises(OhHellError, match=message) as caught:
        play_match(program(how), "random", RULES, 2)
    text = str(caught.value)
    assert text.startswith("agent ") and f"programs.py {how}" in text and '"hand":' in text
    assert text.endswith(r"\x1b[31mthe last words") and len(text) < 2000
    assert all_ended()


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_it_ends_when_its_owner_is_stopped(program, name):
    stop = getattr(signal, name)
    words = ["evaluate", program("hangs"), "--against", "random", "--games", "1"]
    with subprocess.Popen([sys.executable, "-m", "ohhell_agents.cli", *words]) as owner:
        while not Path("a log").exists() and owner.poll() is None:
            time.sleep(0.1)
        owner.send_signal(stop)
    assert owner.returncode == (-stop if stop == signal.SIGKILL else 130) and all_ended()


@pytest.mark.parametrize("command", ["", "no-such-program", "'unclosed", "echo$IFS>made; true"])
def test_what_cannot_start_is_refused_and_no_shell_reads_it(program, command):
    with pytest.raises(OhHellError, match="cannot start the program"):
        load(f"run:{command}")
    assert not Path("made").exists()


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_the_javascript_examples(monkeypatch):
    bot = f"run:node {shlex.quote(str(EXAMPLES / 'bot.js'))}"
    result = play_match(bot, "random", "river", 10)
    assert result.margin > result.margin_ci95
    assert play_match(bot, bot, Rules(hand_sizes=[3], deck="500", trump="auction"), 5).margin == 0
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    played = subprocess.check_output(["node", EXAMPLES / "game.js"], text=True).splitlines()
    assert played[3].startswith("seat 3: bid") and played[4] == "seat 0: AS" and len(played) == 8
