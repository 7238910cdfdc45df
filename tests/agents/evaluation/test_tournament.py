import io

import pytest
from PIL import Image

from ohhell_agents.evaluation.duplicate import play_match
from ohhell_agents.evaluation.tournament import play_tournament, sequences_in_tournament
from ohhell_agents.evaluation.tournament_report import heat_map, tournament_markdown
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
    assert [standing.margin for standing in result.standings] == pytest.approx([0, 0])


def test_the_seed_fixes_everything():
    rules = Rules(hand_sizes=(2,))
    first, again, other = (play_tournament(FIELD, rules, 10, seed) for seed in (1, 1, 2))
    assert first == again
    assert first.standings != other.standings


def test_names_stay_text_in_markdown_and_the_heat_map():
    names = {r"$\bad{$": "random", "a|b <i>*c*\n": "heuristic"}
    result = play_tournament(names, Rules(hand_sizes=(2,)), games=1)
    assert r"| a\|b \<i\>\*c\*\\n |" in tournament_markdown(result)
    assert Image.open(io.BytesIO(heat_map(result))).format == "PNG"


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
