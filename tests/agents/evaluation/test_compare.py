import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.compare import wrong_verdicts
from ohhell_agents import BatchAgent, compare, load, play_match
from ohhell_agents.cli import main
from ohhell_env import OhHellError, Rules

RULES = Rules(players=3, hand_sizes=[2])
RUN = Path(__file__).parents[2] / "stored" / "benchmark-v3" / "three"
RUN /= "ppo,depth=1,width=4,model=mlp-v1"
GAMES = 1600


def runs(random, count, spread):
    return random.normal(0, spread, (count, 1)) + random.normal(0, 3, (count, GAMES))


def rare_losses(chance):
    """Nearly always a little ahead, and now and then far behind."""
    return lambda r: (12 * (chance - (r.random((1, GAMES)) < chance)), np.zeros((1, GAMES)))


@pytest.mark.parametrize(
    "draw",
    [
        pytest.param(lambda r: (runs(r, 1, 0), runs(r, 1, 0)), id="two agents"),
        pytest.param(rare_losses(0.03), id="skewed"),
        pytest.param(rare_losses(0.005), id="very skewed"),
        pytest.param(lambda r: (runs(r, 5, 1), runs(r, 5, 1)), id="two groups"),
        pytest.param(lambda r: (runs(r, 2, 1), runs(r, 8, 0)), id="unlike groups"),
        pytest.param(lambda r: (runs(r, 3, 0.3), runs(r, 1, 0)), id="a group and an agent"),
    ],
)
def test_equals_get_a_wrong_verdict_at_most_one_time_in_twenty(draw):
    random = np.random.default_rng(0)
    assert wrong_verdicts(lambda: draw(random), 600) <= 0.05


class Slips(BatchAgent):
    """The heuristic, but one move in a hundred is random."""

    def __init__(self, seed):
        super().__init__(RULES)
        self.random = np.random.default_rng(seed)
        self.players = load("random", RULES, seed), load("heuristic", RULES)

    def choose(self, observations, masks):
        slips = self.random.random(len(masks)) < 0.01
        return np.where(slips, *(each.act_batch(observations, masks) for each in self.players))


def test_real_equals_that_seldom_differ_get_no_verdict():
    results = [
        compare(Slips(2 * seed), Slips(2 * seed + 1), games=400, within=0, seed=seed)
        for seed in range(40)
    ]
    assert len({result.gain for result in results}) > 10
    assert sum(result.verdict != "undecided" for result in results) <= 2


def test_a_clear_gap_is_settled_at_the_first_look_on_the_deals_of_a_match():
    result = compare("heuristic", "random", rules=RULES, seed=3)
    a, b = (play_match(each, "heuristic", RULES, 100, 3).margin for each in ("heuristic", "random"))
    assert (result.verdict, result.games, result.gain) == ("better", 100, pytest.approx(a - b))
    other = compare("random", "heuristic", rules=RULES, seed=3)
    assert (other.verdict, other.gain) == ("worse", -result.gain)
    assert other.gain_ci95 == result.gain_ci95


def test_an_agent_equals_itself_but_not_on_a_few_games():
    result = compare("heuristic", "heuristic", rules=RULES, within=0.2)
    assert (result.verdict, result.gain) == ("equal", 0)
    assert 0.1 < result.gain_ci95 <= 0.2
    for games in (1, 150):
        result = compare("heuristic", "heuristic", rules=RULES, within=0.2, games=games)
        assert (result.verdict, result.games) == ("undecided", games)


def test_it_gives_up_early_when_only_more_seeds_would_help():
    result = compare(["heuristic", "random"], ["random", "heuristic"], rules=RULES, games=10**6)
    assert (result.verdict, result.needs_seeds) == ("undecided", True)
    assert result.games < 2000
    assert "needs more seeds" in result.sentence()


def test_substituted_moves_are_counted():
    class Stubborn(BatchAgent):
        def choose(self, observations, masks):
            return masks.argmin(1)

    match = play_match(Stubborn(RULES), "heuristic", games=20, illegal="substitute")
    result = compare(Stubborn(RULES), "heuristic", games=20, illegal="substitute")
    assert result.illegal_actions == match.illegal_actions > 0


def test_the_command_takes_patterns_and_the_runs_own_rules(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed in (0, 1):
        shutil.copytree(RUN / f"seed-{seed}" / "training", f"wide-{seed}")
    Path("wide-0.log").write_text("not a run")
    assert main(["compare", "heuristic", "wide-*", "--games", "200", "--json", "a.json"]) == 0
    expected = compare("heuristic", ["wide-0", "wide-1"], rules=RULES, games=200)
    assert expected.to_dict().items() <= json.loads(Path("a.json").read_text()).items()
    assert expected.sentence("heuristic", "wide-*") in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"a": "nowhere/run-*"}, "fits the pattern"),
        ({"a": []}, "at least one run"),
        ({"b": "heuristik"}, "did you mean 'heuristic'"),
        ({"within": -1}, "within must be"),
        ({"games": 0}, "games must be"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(OhHellError, match=message):
        compare(**{"a": "random", "b": "heuristic"} | arguments)
