import io
import re

import pytest
from matplotlib.font_manager import findSystemFonts, get_font
from PIL import Image
from rich.console import Console

from ohhell_agents import load
from ohhell_agents.evaluation.duplicate import play_match
from ohhell_agents.evaluation.statistics import with_interval
from ohhell_agents.evaluation.tournament import (
    heat_map,
    play_tournament,
    sequences_in_tournament,
    tournament_markdown,
    tournament_tables,
)
from ohhell_agents.runtime.sheet import short_names
from ohhell_env import OhHellError, Rules

FIELD = {"one": "random", "best": "heuristic", "two": "random"}


@pytest.mark.parametrize("players", [2, 3, 5])
def test_the_stronger_agent_tops_tables_of_any_size(players):
    rules, done = Rules(players=players, hand_sizes=(4, 3)), []
    result = play_tournament(FIELD, rules, games=40, seed=3, progress=done.append)
    best, *others = result.standings
    assert best.agent == "best"
    assert best.margin > best.margin_ci95
    assert all(other.margin < 0 and other.win_rate < best.win_rate for other in others)
    assert all(standing.games >= 40 for standing in result.standings)
    assert len(result.matches) == 6
    alone = play_match("heuristic", "random", rules, games=40, seed=3)
    assert result.matches["best", "two"].margin == alone.margin
    assert sum(done) == pytest.approx(sequences_in_tournament(3, players, 40))


def test_equal_agents_tie():
    result = play_tournament({"a": "heuristic", "b": "heuristic"}, Rules(hand_sizes=(3,)), 20)
    assert [standing.rating for standing in result.standings] == pytest.approx([25, 25])
    assert [standing.margin for standing in result.standings] == [0, 0]


def test_the_seed_fixes_everything():
    rules = Rules(hand_sizes=(2,))
    first, again, other = (play_tournament(FIELD, rules, 10, seed) for seed in (1, 1, 2))
    assert first == again
    assert first.standings != other.standings


def test_names_stay_text_in_markdown_and_the_heat_map():
    names = {r"$\bad{$": "random", "a|b <i>*c*\n": "heuristic"}
    result = play_tournament(names, Rules(hand_sizes=(2,)), games=1)
    assert r"| `a\|b <i>*c*\n` |" in tournament_markdown(result)
    assert Image.open(io.BytesIO(heat_map(result, "t.png"))).format == "PNG"


@pytest.mark.parametrize(
    ("agents", "message"),
    [
        (["random"], "at least two"),
        ("random", "list of agents"),
        (["random", "random"], "two agents are called 'random'"),
        (["random", "heuristic", "heuristik"], "did you mean 'heuristic'"),
    ],
)
def test_a_bad_field_is_refused_before_any_play(agents, message):
    with pytest.raises(OhHellError, match=message):
        play_tournament(agents, progress=lambda done: pytest.fail("a game was played"))


@pytest.mark.parametrize("width", [40, 80, 200])
def test_a_wide_cross_table_goes_on_in_blocks_and_splits_no_number(width):
    names = {f"runs/a-long-name-for-run-{number}": "random" for number in range(7)}
    result = play_tournament(names | {"best": "heuristic"}, Rules(2, (7,)), games=2)
    console = Console(width=width, file=io.StringIO())
    console.print(*tournament_tables(result))
    printed = console.file.getvalue()
    expected = (*result.matches.values(), *result.standings)
    cells = [with_interval(each.margin, each.margin_ci95) for each in expected]
    assert sorted(re.findall(r"[+-]\d+\.\d ± \d+\.\d", printed)) == sorted(cells)
    assert "…" not in printed
    assert max(map(len, printed.splitlines())) <= width


@pytest.mark.filterwarnings("error::UserWarning")  # matplotlib warns of each box that it draws
def test_chinese_and_japanese_names_are_drawn_in_the_heat_map():
    names = {"专家": "random", "すごい名人": "heuristic"}
    if not any(get_font(path).get_char_index(ord("专")) for path in findSystemFonts()):
        pytest.skip("no Chinese font is installed")
    assert heat_map(play_tournament(names, Rules(hand_sizes=(2,)), games=1), "t.png")


def test_a_notebook_gets_tables_and_a_short_repr():
    result = play_tournament({"<b>a": "random", "b": "heuristic"}, Rules(hand_sizes=(2,)), 5)
    match = result.matches["<b>a", "b"]
    for each in (result, match):
        assert len(repr(each)) < 120
        page = each._repr_html_()
        assert "&lt;b&gt;a" in page
        assert "<b>" not in page
        assert f"<td>{with_interval(match.margin, match.margin_ci95)}</td>" in page


def test_checkpoints_get_short_names_that_stay_distinct():
    kept = "{}/checkpoints/000000050000.safetensors".format
    clashing = [kept("x/b"), kept("y/b"), "runs/a", "expert@2"]
    names = short_names([kept("runs/a"), kept("runs/a") + "@1", *clashing])
    assert list(names.values()) == ["a/50000", "a/50000@1", *clashing]


class Fails:
    """Plays the lowest legal action, until it has been asked so many times."""

    act = print

    def __init__(self, calls):
        self.calls = calls

    def act_batch(self, observations, masks):
        self.calls -= 1
        return masks.argmax(axis=1) if self.calls >= 0 else 1 / 0


def test_the_others_finish_when_an_agent_fails_at_any_stage():
    rules, counter = Rules(hand_sizes=(2,)), Fails(10**6)
    play_tournament(FIELD | {"bad": counter}, rules, 5)
    without = play_tournament(FIELD, rules, 5)
    for calls, matches in ((0, 6), (10**6 - counter.calls - 1, 12)):  # at once, and at the very end
        with pytest.raises(OhHellError, match=r"agent 'bad' failed.*ZeroDivision") as caught:
            play_tournament(FIELD | {"bad": Fails(calls)}, rules, 5)
        result = caught.value.result
        assert (list(result.failures), len(result.matches)) == (["bad"], matches)
        assert without.matches.items() <= result.matches.items()
        assert {standing.agent for standing in result.standings} == set(FIELD)


def test_it_plays_its_agents_rules_and_refuses_what_is_not_a_list():
    rules = Rules(hand_sizes=[2])
    agents = (load(name, rules) for name in ("heuristic", "random"))
    assert play_tournament(agents, games=2).rules == rules
    with pytest.raises(OhHellError, match="needs a list of agents"):
        play_tournament(load("random"))
