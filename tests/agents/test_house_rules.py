"""Every built-in agent under any rules, house rules included."""

from pathlib import Path

import pytest
from hypothesis import given

from ohhell_agents import load
from ohhell_agents.core import names
from ohhell_agents.evaluation.duplicate import play_match
from ohhell_env import OhHellError, Rules
from tests.agents.scripted.positions import as_batch, positions
from tests.env.playing import any_rules, seeded, seeds

EXAMPLES = sorted((Path(__file__).parents[2] / "examples" / "rules").glob("*.toml"))


@pytest.mark.parametrize("name", ["random", "heuristic", "montecarlo:2", "generalist"])
@seeded(40)
@given(rules=any_rules, seed=seeds)
def test_it_plays_legally(name, rules, seed):
    games = list(positions(rules, seed))
    games = games[:: len(games) // 12 + 1]
    actions = load(name, rules).act_batch(*as_batch(games))
    assert all(action in game.legal_actions() for action, game in zip(actions, games, strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_generalist_beats_heuristic_at_each_example_game(path):
    result = play_match("generalist", "heuristic", path, 40)
    assert result.margin > result.margin_ci95


@pytest.mark.parametrize("name", ["heuristic-v1", "generalist-v2", "casual", "champion:8"])
def test_a_released_player_is_refused_under_a_rule_that_it_is_not_known_to_read(name, monkeypatch):
    monkeypatch.setattr(names, "RULES_READ", names.RULES_READ - {"break_trump"})
    with pytest.raises(OhHellError, match="before the rule break_trump"):
        load(name, Rules(break_trump=True))
    assert load(name).rules == Rules()
    assert load("random", Rules(break_trump=True)).rules.break_trump
