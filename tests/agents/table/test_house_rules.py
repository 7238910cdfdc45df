"""Both tables, replays and rendering under house rules."""

import io
import sys
from pathlib import Path

import pytest

from ohhell_agents.table.sitting import Review, Sitting
from ohhell_agents.table.terminal import TerminalPlay, TerminalReplay
from ohhell_agents.table.web import WebPlay
from ohhell_agents.table.words import tell
from ohhell_env import Game, Rules, load_rules
from ohhell_env.picture import draw_table
from ohhell_env.text import guide
from tests.agents.table.players import HIGHEST, LOWEST, play_out
from tests.agents.table.serving import Client

EXAMPLES = sorted(Path(__file__).parents[3].glob("examples/rules/*.toml"))
SECRET = Rules(hand_sizes=(3, 3), bidding="simultaneous")


def against(opponent, seed):
    """Opponents that bid differently under the same names."""
    sitting = Sitting(SECRET, [opponent], "heuristic", seed)
    sitting.names = ("You", "a", "b", "c")
    return sitting


@pytest.mark.parametrize("seed", range(6))
def test_nothing_that_the_page_is_told_depends_on_a_hidden_bid(seed):
    def told(opponent):
        client = Client(WebPlay(against(opponent, seed)).app())
        table = client.get("/api/table").json()
        hint = client.post("/api/hint", json={"ticket": table.pop("ticket")}).json()
        del table["opponents"]
        return table, hint, client.get("/api/record").text

    assert told(LOWEST) == told(HIGHEST)


@pytest.mark.parametrize("seed", range(6))
def test_nothing_that_the_terminal_prints_depends_on_a_hidden_bid(seed, monkeypatch, capsys):
    def printed(opponent):
        monkeypatch.setattr(sys, "stdin", io.StringIO("hint\nscore\n1\n"))
        TerminalPlay(against(opponent, seed)).run()
        return capsys.readouterr().out

    (low, shown), (high, _) = (printed(who).split("All bids are in.") for who in (LOWEST, HIGHEST))
    assert low.splitlines()[:-1] == high.splitlines()[:-1]  # the last bid is open at once
    assert shown.startswith(" You: 1, a: 0, b: 0, c: 0.")


def test_the_moments_after_a_move_hide_the_next_rounds_bids():
    sitting, secrets = against(HIGHEST, seed=0), 0
    while not sitting.game.over:
        for moment in sitting.play(sitting.game.legal_actions()[0]):
            if moment.phase == "bid" and moment.moves and moment.moves[-1].seat:
                assert tell(SECRET, moment, sitting.names, str).endswith(" bid in secret.")
                assert moment.bids[1:] == (None,) * 3
                secrets += 1
    assert secrets


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_game_is_played_replayed_and_drawn(path, monkeypatch, capsys):
    rules = load_rules(path)
    rules = rules.replace(hand_sizes=(1, 2, 2, 2, rules.peak))
    sitting = Sitting(rules, ["random"], LOWEST, seed=1)
    assert "(" not in Client(WebPlay(sitting).app()).get("/api/menu").json()["custom"]["about"]
    assert draw_table(sitting.game).any()
    moves = play_out(sitting)

    monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(["rules", *moves])))
    TerminalPlay(Sitting(rules, ["random"], LOWEST, seed=1)).run()
    TerminalReplay(Review(sitting.record(), "heuristic")).run()
    output = capsys.readouterr().out
    assert "No:" not in output
    assert "Scoring: A bid that you make" in output
    assert output.count("Game over") == 2


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({}, "Hand sizes: 7 down to 1 up to 7."),
        ({"hand_sizes": (1, 1, 2, 3, 4, 8)}, "Hand sizes: 1, 1 up to 4, 8."),
        ({"scoring": "progressive"}, "a bid of 0 scores 3 for each card"),
        ({"scoring": {"made": "5 + bid", "missed": "-off"}}, "5 + bid. A miss scores -off. Here"),
        ({"scoring": lambda bid, tricks, size: bid - tricks}, "scores -1, -2, -3"),
        ({"trump": "hearts"}, "The trump suit is hearts."),
        ({"trump": ["spades", "none"]}, "in this order: spades, none."),
        ({"trump": ["turn-up", "hearts"]}, "turn-up, hearts. In a turn-up round, a card is turned"),
        ({"trump": ["none", "turn-up"], "hand_sizes": (1, 13)}, "the dealer shows one"),
        ({"dealer_leads": True}, "The dealer plays first"),
        ({"break_trump": True}, "may not lead a trump until"),
        ({"trump": "auction", "allow_inversion": True}, "twos high"),
        ({"no_trump_at_peak": True}, "Rounds of 7 cards have no trump."),
        ({"hand_sizes": (13,)}, "the dealer shows one"),
        ({"deck": "500"}, "The joker is the highest trump."),
        ({"decks": 2}, "the first is higher"),
        ({"hook_from": 4}, "only in rounds of 4 cards or more"),
        ({"must_trump": True}, "you must play a trump"),
        ({"bidding": "simultaneous"}, "in secret"),
        ({"ranks": 8, "suits": 2}, "lowest rank is 7. The pack has only clubs, diamonds."),
    ],
)
def test_the_guide_tells_each_rule_only_where_it_holds(changes, said):
    def text(rules):
        return " ".join(guide(rules).values())

    assert said in text(Rules(**changes))
    assert not changes or said not in text(Rules())


def test_the_guide_leaves_out_a_rule_that_never_comes_into_play():
    assert "lead a trump" not in guide(Rules(trump="none", break_trump=True))["Tricks"]
    assert "is left" not in guide(Rules(4, (1, 13), trump=["turn-up", "spades"]))["Trump"]
    assert guide(Rules(trump=["turn-up"])) == guide(Rules())


def test_the_dealer_leads_and_is_told_why_not_a_trump_at_both_tables(monkeypatch, capsys):
    rules = Rules(2, (2, 1), trump=["turn-up", "hearts"], dealer_leads=True, break_trump=True)
    sitting = Sitting(rules, [LOWEST], LOWEST, seed=1)
    deal = {"hands": [["2C", "AS"], ["3C", "4D"]], "turned": "9S"}
    sitting.game = Game(rules, dealer=0, deals=[deal])
    sitting.game.step(sitting.game.actions.id("bid 0"))
    sitting.play(sitting.game.actions.id("bid 1"))
    table = Client(WebPlay(sitting).app()).get("/api/table").json()
    assert (table["scenes"][0]["trick"], table["scenes"][0]["shown"]) == ([], "9S")
    assert table["choices"]["2C"] is None
    assert "trump" in table["choices"]["AS"]

    monkeypatch.setattr(sys, "stdin", io.StringIO("as\n2c\nas\n"))
    TerminalPlay(sitting).run()
    output = capsys.readouterr().out
    assert f"Your card (2C): as\nNo: {table['choices']['AS']}." in output
    assert "Round 2 of 2, 1 card. Trump: hearts\n" in output


@pytest.mark.parametrize("rules", [Rules(hook=False), Rules(hook_from=8), SECRET])
def test_the_guide_tells_of_no_hook_where_there_is_none(rules):
    assert "last bid" in guide(Rules())["Bidding"]
    assert "last bid" not in guide(rules)["Bidding"]
