import json
import re
import socket
import sys
from pathlib import Path

import httpx
import pytest

from ohhell_agents.cli import main, play, replay
from ohhell_agents.table.saving import Recorder, last_game
from ohhell_agents.table.server import listen
from ohhell_agents.table.sitting import Review, Sitting
from ohhell_agents.table.web import WebPlay, replay_app
from ohhell_env import PRESETS, Rules
from ohhell_env.record import Record
from tests.agents.table.players import LOWEST, POLICY, SHORT, STUCK, play_out, program
from tests.agents.table.serving import Client, running, served

NEW_GAME = {"rules": "classic", "players": 5, "opponents": ["random"]}
SEED = 987654321


def seated(rules=SHORT, record=None):
    sitting = Sitting(rules, ["random"], POLICY, SEED)
    web = WebPlay(sitting, Recorder(sitting, record))
    return web, Client(web.app())


def move(client, table=None):
    table = table or client.get("/api/table").json()
    name = next(name for name, reason in table["choices"].items() if reason is None)
    return client.post("/api/move", json={"move": name, "ticket": table["ticket"]})


def deal(client, game, **options):
    ticket = client.get("/api/table").json()["ticket"]
    return client.post("/api/new", json={"ticket": ticket} | game, **options)


@pytest.mark.parametrize("preset", [name for name in PRESETS if name != "cancellation"])
def test_no_reply_holds_a_hidden_card_or_the_seed(preset):
    web, client = seated(Rules.preset(preset, hand_sizes=(4,)))
    reply = client.get("/api/table")
    while not web.sitting.game.over:
        now = web.sitting.game.round
        hint = client.post("/api/hint", json={"ticket": reply.json()["ticket"]})
        text = reply.text + hint.text + client.get("/api/record").text
        text = text.translate(str.maketrans("♣♦♥♠", "CDHS"))
        words = set(re.findall(r"\w+", text))
        assert set(now.hands[0]) <= words
        assert not {card for hand in now.hands[1:] for card in hand} & words
        assert str(SEED) not in text
        reply = move(client, reply.json())


def test_a_download_holds_finished_rounds_only_until_the_game_is_over(tmp_path):
    web, client = seated()

    def downloaded():
        (tmp_path / "g.json").write_bytes(client.get("/api/record").content)
        return Record.load(tmp_path / "g.json")

    assert client.get("/api/record").status_code == 400
    for _ in range(4):
        reply = move(client).json()
    assert [scene["phase"] for scene in reply["scenes"]].count("over") == 1
    assert (downloaded().seed, downloaded().rounds) == (None, web.sitting.record().rounds[:1])
    play_out(web.sitting)
    assert downloaded() == web.sitting.record()


def test_every_move_is_checked():
    web, client = seated()
    table, before = client.get("/api/table").json(), web.sitting.record()
    for name in ("AS", "bid 9", "", None, 3, ["bid 0"], "\ud800"):
        body = json.dumps({"move": name, "ticket": table["ticket"]})
        reply = client.post("/api/move", content=body, headers={"content-type": "application/json"})
        assert (reply.status_code, list(reply.json())) == (400, ["error"])
    assert web.sitting.record() == before


def test_a_ticket_is_good_for_one_move():
    web, client = seated()
    table = client.get("/api/table").json()
    assert [move(client, table).status_code for _ in range(2)] == [200, 409]
    assert client.post("/api/hint", json={"ticket": table["ticket"]}).status_code == 409
    assert deal(client, NEW_GAME | {"ticket": table["ticket"]}).status_code == 409
    assert web.sitting.moves_made == 1


@pytest.mark.parametrize("body", [b"", b"[]", b"{", b"\xff", b"[" * 1000, b" " * 70_000 + b"{}"])
def test_a_malformed_request_gets_a_message(body):
    headers = {"content-type": "application/json"}
    reply = seated()[1].post("/api/new", content=body, headers=headers)
    assert reply.status_code == 400
    assert "the request" in reply.json()["error"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "other.test"}, 403),
        ({"host": "127.0.0.1.other.test:8642"}, 403),
        ({"origin": "http://other.test"}, 403),
        ({"origin": "http://127.0.0.1:9"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://127.0.0.1:8642"}, 200),
        ({"host": "localhost:9000", "origin": "http://localhost:9000"}, 200),
    ],
)
def test_foreign_hosts_and_origins_are_refused(headers, status):
    web, client = seated()
    assert client.get("/", headers=headers).status_code == status
    assert client.get("/api/table", headers=headers).status_code == status
    assert deal(client, NEW_GAME, headers=headers).status_code == status
    assert (web.sitting.rules == SHORT) == (status == 403)


@pytest.mark.parametrize("mode", ["play", "replay"])
def test_nothing_is_answered_without_this_runs_whole_secret(mode):
    web = seated()[0]
    before = web.sitting.record()
    app, other = (web.app() if mode == "play" else replay_app(Review(before)) for _ in range(2))
    secret, known = app.state.secret, Client(app).get("/api/table")
    assert len(secret) >= 32
    assert "set-cookie" not in known.headers
    assert known.headers["referrer-policy"] == "same-origin"
    body = NEW_GAME | {"move": "bid 0", "ticket": known.json().get("ticket")}
    for home in ("", other.state.secret, secret[:-1], f"{secret}0", "é"):
        stranger = Client(app, home)
        replies = [
            *map(stranger.get, ("/", "/main.js", "/api/table", "/api/record", "/api/step/0")),
            *map(stranger.get, ("/api/menu", "/api/open")),
            stranger.get("/", headers={"accept": "text/html"}),
            *(stranger.post(f"/api/{route}", json=body) for route in ("move", "hint", "new")),
        ]
        assert {reply.status_code for reply in replies} == {403}
        assert not any(secret in f"{reply.text}{reply.headers}" for reply in replies)
    assert web.sitting.record() == before


def test_the_command_prints_its_secret_address_once_and_logs_no_request():
    client = httpx.Client(trust_env=False, timeout=None)
    with running("play", "--web", "--port=0", "--opponents=random") as table, client:
        root, secret = table.url.rstrip("/").rsplit("/", 1)
        assert "<title>Oh Hell" in client.get(f"{root}/{secret}", follow_redirects=True).text
        assert client.get(f"{table.url}api/table").json()["mode"] == "play"
        assert client.get(f"{root}/api/table").status_code == 403
    assert secret not in table.farewell
    assert table.returncode == 0


def test_a_table_whose_opponent_is_stuck_still_closes_with_the_last_move_saved():
    with running("play", "--web", "--port=0", "--seed=3", f"--opponents={STUCK}") as table:
        # With this seed the person bids last, so an opponent then leads.
        ticket = httpx.get(f"{table.url}api/table", trust_env=False, timeout=None).json()["ticket"]
        bid, patience = {"move": "bid 0", "ticket": ticket}, httpx.Timeout(None, read=0.5)
        with pytest.raises(httpx.ReadTimeout):
            httpx.post(f"{table.url}api/move", json=bid, trust_env=False, timeout=patience)
        assert "stuck\n" in table.stdout
    assert "The game is saved" in table.farewell
    assert Record.load(last_game()).replay().round.bids[0] == 0


def test_a_request_that_is_cut_short_prints_no_traceback(capfd):
    with served(seated()[0].app()) as url:
        home = httpx.URL(url)
        with socket.create_connection((home.host, home.port)) as line:
            line.sendall(
                f"POST {home.path}api/move HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n"
                "Content-Type: application/json\r\nExpect: 100-continue\r\n\r\n".encode()
            )
            assert b"100 Continue" in line.recv(99)
    assert not capfd.readouterr().err


def test_a_form_from_another_page_cannot_post():
    headers = {"content-type": "text/plain"}
    reply = seated()[1].post("/api/new", content=json.dumps(NEW_GAME), headers=headers)
    assert "must be sent as application/json" in reply.json()["error"]


def test_the_page_may_load_nothing_from_elsewhere():
    assert "default-src 'self'" in seated()[1].get("/").headers["content-security-policy"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"opponents": [LOWEST]}, "unknown agent"),
        ({"opponents": ["montecarlo:999999"]}, "unknown agent"),
        ({"opponents": [program("0")]}, "unknown agent"),
        ({"opponents": ["."]}, "unknown agent"),
        ({"opponents": "random"}, "must be a list"),
        ({"opponents": []}, "4 other seats"),
        ({"rules": "pyproject.toml"}, "unknown rules"),
        ({"players": 13}, "from 2 to 12"),
    ],
)
def test_a_new_game_takes_only_what_is_on_offer(change, message):
    web, client = seated()
    assert message in deal(client, NEW_GAME | change).json()["error"]
    assert web.sitting.rules == SHORT


@pytest.mark.parametrize(
    ("rules", "sizes"),
    [
        (Rules(4, (10, 2)), [2, 3, 4, 5]),
        (Rules(2, (1,), ranks=2, suits=2), [2, 3, 4]),
        (Rules(4, (1,), scoring={"made": "12 / players", "missed": 0}), [2, 3, 4, 6, 12]),
    ],
)
def test_the_menu_offers_only_tables_that_the_rules_can_seat(rules, sizes):
    client = seated(rules)[1]
    assert list(map(int, client.get("/api/menu").json()["custom"]["agents"])) == sizes
    game = {"rules": "custom", "players": 7, "opponents": ["random"]}
    assert deal(client, game).status_code == 400


def test_the_menu_offers_the_levels_and_says_who_will_sit():
    client, levels = seated()[1], ["beginner", "casual", "strong", "expert", "champion"]
    agents = client.get("/api/menu").json()["river"]["agents"]
    assert list(agents["4"]) == [*levels, "random", POLICY]
    assert (agents["4"]["expert"][1], agents["6"]["expert"][1]) == ("expert", "generalist")
    game = {"rules": "river", "players": 6, "opponents": levels}
    names = deal(client, game).json()["names"]
    assert names[1:] == ["beginner 1", "casual 2", "strong 3", "generalist 4", "champion 5"]


def test_a_new_game_may_use_what_the_command_line_named():
    web, client = seated()
    game = {"rules": "custom", "players": 3, "opponents": [POLICY, "random"]}
    assert deal(client, game).json()["opponents"] == [POLICY, "random"]
    assert (web.sitting.rules, web.sitting.game.seed) == (SHORT, SEED + 1)


def test_a_program_named_on_the_command_line_plays_hints_and_is_on_offer():
    first = program('position["legal"][0]')
    web = WebPlay(Sitting(SHORT, [first], first, seed=1))
    client = Client(web.app())
    table = client.get("/api/table").json()
    assert client.post("/api/hint", json={"ticket": table["ticket"]}).json()["move"] == "bid 0"
    game = {"rules": "custom", "players": 2, "opponents": table["opponents"][:1]}
    assert max(map(len, deal(client, game).json()["names"])) <= 24
    while not web.sitting.game.over:
        assert move(client).is_success


def test_an_opponents_failure_shows_its_cards_in_the_terminal_alone(capsys):
    sitting = Sitting(SHORT, [program('position["legal"][0][:3] == "bid" and "bid 0"')], POLICY, 1)
    client = Client(WebPlay(sitting).app())
    while (reply := move(client)).is_success:
        pass
    assert reply.json()["error"].endswith("failed, and the terminal says why")
    hidden = {card for hand in sitting.game.round.hands[1:] for card in hand}
    assert not hidden & set(re.findall(r"\w+", reply.text))
    assert hidden & set(re.findall(r"\w+", capsys.readouterr().err))


def test_each_game_that_was_played_keeps_its_own_record(tmp_path):
    (tmp_path / "g-2.json").write_text("precious")
    _, client = seated(record=tmp_path / "g.json")
    deal(client, NEW_GAME)
    move(client)
    deal(client, NEW_GAME | {"players": 6})
    assert Record.load(tmp_path / "g.json").rules.players == 5
    assert (tmp_path / "g-2.json").read_text() == "precious"
    assert Record.load(tmp_path / "g-3.json").rules.players == 6


def test_replay_serves_each_step_with_every_hand():
    sitting = Sitting(SHORT, [LOWEST], LOWEST, seed=1)
    play_out(sitting)
    client = Client(replay_app(Review(sitting.record(), POLICY)))
    table = client.get("/api/table").json()
    assert (table["steps"], table["roundStarts"]) == (23, [0, 13])
    hands = [tuple(seat["hand"]) for seat in client.get("/api/step/13").json()["seats"]]
    assert tuple(hands) == sitting.game.finished_rounds[1].dealt
    marked = client.get(f"/api/step/{table['differences'][0]}").json()
    assert (marked["mover"], marked["difference"]["move"]) == (0, "bid 0")
    assert [client.get(f"/api/step/{step}").status_code for step in (23, -1, "x")] == [400] * 3


def test_a_busy_port_is_reported_before_a_record_is_begun(capsys, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert main(["play", "--web", "--port", port, "--record", str(tmp_path / "g.json")]) == 2
    assert f"cannot serve on port {port}" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_without_a_port_a_busy_one_gives_way_to_a_free_one(monkeypatch):
    with listen(0) as taken:
        usual = taken.getsockname()[1]
        monkeypatch.setattr("ohhell_agents.table.server.DEFAULT_PORT", usual)
        with listen(replay.Options(Path()).port) as other:
            assert other.getsockname()[1] != usual
    with listen(play.Options().port) as first:
        assert first.getsockname()[1] == usual


def test_a_missing_extra_gets_its_install_command(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    monkeypatch.delitem(sys.modules, "ohhell_agents.table.server")
    assert main(["play", "--web"]) == 2
    assert 'pip install ".[web]"' in capsys.readouterr().err
