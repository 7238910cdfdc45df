"""`ohhell bot`: our agents in other programs' games."""

import io
import json
import os
import subprocess
import sys

import pytest

from ohhell_agents import load, play_match
from ohhell_agents.cli import main
from ohhell_env import Game, Rules
from ohhell_env.rounds import KEYS
from tests.agents.scripted.positions import choices
from tests.agents.test_memories import RULES

POSITION = {"seat": 2, "dealer": 3, "round": 5, "hand": ["AS", "7H"], "turned": "2C"}
POSITION |= {"moves": ["bid 1", "bid 0"], "scores": [10, 0, 21, 11]}


@pytest.fixture
def bot(monkeypatch, capfd):
    def bot(command, *lines):
        data = (each if isinstance(each, bytes) else json.dumps(each).encode() for each in lines)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"\n".join(data))))
        assert main(["bot", *command.split()]) == 0
        return [json.loads(line) for line in capfd.readouterr().out.splitlines()]

    return bot


@pytest.mark.parametrize("name", ["expert", "heuristic", "champion:4"])
def test_it_makes_the_agents_moves(bot, name):
    games, agent = choices(Rules(), 0)[::12], load(name)
    replies = bot(name, *({key: game.position()[key] for key in KEYS} for game in games))
    for game, reply in zip(games, replies, strict=True):
        assert reply["move"] == game.actions.name(agent.act(game.observe()))
        assert ("probabilities" in reply) == (name == "expert")
        for move, probability in reply.get("probabilities", {}).items():
            declared = agent.probabilities(game.observe())[game.actions.id(move)]
            assert probability == pytest.approx(declared, abs=1e-5)


def test_a_bad_line_gets_an_error_and_the_bot_reads_on(bot):
    bad = {
        b"": "not JSON",
        b"\xff{": "not JSON",
        b"[" * 100_000: "not JSON",
        b"x" * 2_500_000: "longer than the limit",
        b"[1]": "must be a JSON object",
        b'{"seat": 0}': "lacks dealer, round, hand",
    }
    changes = [
        ({"seat": 1}, "not this seat's turn"),
        ({"seat": "2"}, "seat must be an integer"),
        ({"hand": ["AS", ["7H"]]}, "not a card"),
        ({"turned": {}}, "not a card"),
        ({"moves": [None]}, "move 1"),
        ({"scores": [1e400] * 4}, "scores must be"),
        ({"scores": [0.5] * 4}, "scores must be"),
        ({"protocol": 2}, "for protocol 2"),
        ({"legal": ["AS"]}, "none of the moves"),
        ({"legal": ["pass"]}, "not a card"),
        ({"rules": __file__}, "unknown preset"),
        ({"rules": {"players": 1}}, "players must be"),
    ]
    good = b"\xef\xbb\xbf" + json.dumps(POSITION | {"hand": "A♠ 7♥", "new": 1}).encode() + b"\r"
    *errors, last = bot("expert", *bad, *(POSITION | change for change, _ in changes), good)
    for reply, message in zip(errors, [*bad.values(), *(m for _, m in changes)], strict=True):
        assert list(reply) == ["error"] and message in reply["error"]
    assert last["move"] == "bid 0"


def test_a_positions_own_rules_are_obeyed_unless_others_were_given(bot):
    game = Game("auction", 0)
    position = game.position() | {"rules": game.rules.to_dict()}
    assert all("move" in reply for reply in bot("heuristic", position, POSITION, position))
    assert "not those that --rules gave" in bot("heuristic --rules river", position)[0]["error"]


@pytest.mark.parametrize("name", ["expert", "casual", "heuristic", "random"])
def test_it_takes_whole_floats_and_keeps_within_the_legal_list(bot, name):
    floats = {"seat": 2.0, "round": 5.0, "scores": [10.0, 0, 21, 1.1e1], "protocol": 1.0}
    (reply,) = bot(name, POSITION | floats | {"legal": ["bid 2", "bid 7"]})
    assert reply["move"] == "bid 2" and reply.get("probabilities", {"bid 2": 1}) == {"bid 2": 1}


def test_many_rule_sets_in_turn_do_not_repeat_its_random_moves(bot):
    lines = [POSITION | {"rules": {"hook_from": number}} for number in range(2, 12)] * 8
    moves = [reply["move"] for reply in bot("random", *lines)]
    assert all(len(set(moves[start::10])) > 1 for start in range(10))
    assert moves == [reply["move"] for reply in bot("random", *lines)]


def test_what_is_printed_as_it_exits_stays_off_its_standard_output(tmp_path):
    (tmp_path / "loud.py").write_text(
        "import atexit, sys, ohhell_agents\n"
        "def agent(rules, seed):\n"
        "    atexit.register(print, 'bye')\n"
        "    print('buffered', file=sys.__stdout__)\n"
        "    return ohhell_agents.load('random', rules)\n"
    )
    command = [sys.executable, "-m", "ohhell_agents.cli", "bot", "loud:agent"]
    line = json.dumps(POSITION).encode()
    done = subprocess.run(command, input=line, capture_output=True, cwd=tmp_path, check=True)
    assert "move" in json.loads(done.stdout) and b"bye" in done.stderr


class Chatty:
    def __init__(self, rules, seed):
        print("loading")

    def act(self, observation):
        raise NotImplementedError

    def act_batch(self, observations, masks):
        os.write(1, b"thinking\n")
        return masks.argmax(axis=1) * (masks.sum() == 3)


def test_standard_output_carries_only_replies(bot):
    hooked = POSITION | {"seat": 3, "moves": ["bid 1", "bid 0", "bid 0"]}
    failure, reply = bot(f"{__name__}:Chatty", hooked, POSITION)
    assert "illegal move" in failure["error"] and reply == {"move": "bid 0"}


def test_an_agent_remembers_the_finished_rounds(bot):
    game = choices(RULES, 3)[-1]
    position = game.position(finished=True) | {"rules": RULES.to_dict()}
    shuffled = position | {"finished": position["finished"][::-1]}
    lines = position, position | {"finished": []}, shuffled, position | {"finished": None}
    right, forgetful, refused, missing = bot("tests.agents.test_memories:Auditor", *lines)
    assert "move" in right and "AssertionError" in forgetful["error"]
    assert "finished round 2" in refused["error"]
    assert 'list them under "finished"' in missing["error"]


def test_the_two_directions_fit_together():
    through = play_match(
        f"run:{sys.executable} -m ohhell_agents.cli bot heuristic", "random", RULES, 5
    )
    assert through.margin == play_match("heuristic", "random", RULES, 5).margin
