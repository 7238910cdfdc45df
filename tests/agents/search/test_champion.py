import numpy as np
import pytest

from ohhell_agents import BatchAgent, load, play_match
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.evaluation.statistics import mean_interval
from ohhell_agents.loading import CHAMPIONS, resolve
from ohhell_agents.search.champion import ChampionAgent
from ohhell_agents.search.lookahead import standings_of
from ohhell_agents.training.exploit import lookahead_gains
from ohhell_env import OhHellError, Rules, actions_of, observation_from
from ohhell_env.observation import SCORE_SCALE
from tests.agents.scripted.positions import RULE_SETS, as_batch, choices, peak_round, staged

pytestmark = pytest.mark.filterwarnings("ignore:.*rules")


@pytest.mark.parametrize("name", RULE_SETS)
def test_its_moves_are_legal_under_every_rule_set(name):
    rules = peak_round(RULE_SETS[name])
    games = choices(rules, 0)
    games = games[:: len(games) // 5 + 1]
    actions = load("champion:2", rules).act_batch(*as_batch(games))
    assert all(a in game.legal_actions() for a, game in zip(actions, games, strict=True))


def test_a_move_depends_on_the_observation_and_the_seed_alone():
    rules = Rules(hand_sizes=(4,))
    games = [game for seed in range(5) for game in choices(rules, seed)]
    agent = ChampionAgent(load("heuristic", rules), deals=24)
    together = agent.act_batch(*as_batch(games)).tolist()
    assert together != agent.policy.act_batch(*as_batch(games)).tolist()
    assert [agent.act(game.observe()) for game in games[::-1]] == together[::-1]


@pytest.mark.slow
def test_it_beats_the_agent_that_it_searches_on():
    rules = Rules(players=2, hand_sizes=(5,))
    champion = ChampionAgent(load("heuristic", rules), deals=96)
    result = play_match(champion, "heuristic", rules, games=100)
    assert result.margin > result.margin_ci95


@pytest.mark.parametrize(("lead", "move"), [(1, "AH"), (50, "2H")])
def test_it_gives_up_its_bid_when_only_that_can_win_the_game(lead, move):
    # Its one rival has bid both tricks and plays the king, and the other bids promise no trump that
    # could stop it. Making 0 pays 10, and making 2 pays 12.
    hands = ["5H 3C", "3H 4C", "AS KH", "AH 2H"]
    game = staged(hands, "0, 0, 2, 0, 5H, 3H, KH", turned="2S", hook=False)
    seen = game.observe()
    scores = game.layout.split(seen["observation"])["scores"]
    scores[:] = np.array([lead, -50, -50, 0]) / SCORE_SCALE
    assert game.actions.name(load("champion-v1", game.rules).act(seen)) == move


def test_estimates_cover_every_move_and_price_a_certain_mistake():
    game = staged(["5H 6C", "6H 6D", "7H 8C", "QH 2H"], "0, 0, 0, 0, 5H, 6H, 7H", turned="2S")
    estimates = load("champion", game.rules).estimates(game.observe())
    duck, take = (estimates[game.actions.id(card)] for card in ("2H", "QH"))
    assert list(estimates.values()) == [duck, take]
    assert (duck.cost, duck.win_cost, duck.clear) == (0, 0, False)
    assert (take.win_chance, take.clear) == (0, True)
    assert take.cost == duck.margin - take.margin > 8


class Stubborn(BatchAgent):
    """It gives its lowest action a probability of `low`, and the highest all the rest."""

    def __init__(self, rules, low):
        super().__init__(rules)
        self.low = low

    def choose(self, observations, masks):
        return self.action_probabilities(observations, masks).argmax(axis=1)

    def action_probabilities(self, observations, masks):
        rows, probabilities = np.arange(len(masks)), np.zeros(masks.shape, np.float32)
        probabilities[rows, masks.argmax(axis=1)] += self.low
        probabilities[rows, -1 - masks[:, ::-1].argmax(axis=1)] += 1 - self.low
        return probabilities


@pytest.mark.parametrize(("low", "move"), [(1e-30, "2H"), (0, "QH")])
def test_it_never_makes_or_advises_a_move_that_its_policy_rules_out(low, move):
    # Under the stricter policy, the others' bids of 0 have no probability either.
    game = staged(["5H 6C", "6H 6D", "7H 8C", "QH 2H"], "0, 0, 0, 0, 5H, 6H, 7H", turned="2S")
    champion = ChampionAgent(Stubborn(game.rules, low))
    advice = champion.advice(game.observe())
    assert champion.act(game.observe()) == next(iter(advice)) == game.actions.id(move)
    assert advice[game.actions.id("2H")].margin > advice[game.actions.id("QH")].margin + 5


def test_its_advice_mends_a_bid_that_it_leaves_to_the_policy_in_play():
    rules = Rules(hand_sizes=(1, 1, 1))
    seen = observation_from(rules, 0, 3, 0, ["AS"], "2S")
    champion, names = ChampionAgent(Stubborn(rules, 0.9)), actions_of(rules).names
    assert names[champion.act(seen)] == "bid 0"
    assert [(names[move], each.clear) for move, each in champion.advice(seen).items()] == [
        ("bid 1", False),
        ("bid 0", True),
    ]


@pytest.mark.slow
def test_marks_hold_where_few_hands_explain_a_rivals_play():
    # The first marks called the king clearly worse than the queen on three of these seeds.
    moves = ["bid 1", "bid 0", "bid 2", "bid 0", "8C", "5C", "3C", "7C", "6C", "4C"]
    hand = ["3C", "KD", "QH", "9S", "QS"]
    seen = observation_from("river", 0, 1, 2, hand, "3H", moves, [0, 0, 0, 12])
    found = [load("champion-v1", seed=seed).estimates(seen) for seed in range(10)]
    king, queen = map(actions_of(Rules()).id, ("KD", "QH"))
    assert not any(each[king].clear or each[queen].clear for each in found)
    differences = np.array([each[queen].margin - each[king].margin for each in found])
    reaches = [each[king].cost_ci95 + each[queen].cost_ci95 for each in found]
    assert np.count_nonzero(abs(differences - differences.mean()) > reaches) <= 1


MOVES = {
    "champion-v1": "53 52 52 52 19 0 17 41 34 35 41 34 35 28 52 52 52 54 30 25 19 2 30 25 28 54 52 "
    "53 52 50 25 17 26 33 37 27 20 18 47 17 51",
    "champion-v2": "53 52 52 52 19 0 17 49 34 35 41 34 35 28 52 52 52 54 42 25 19 2 42 25 28 54 53 "
    "53 52 51 25 17 40 35 37 36 20 25 47 17 51",
    "champion-v3": "53 52 52 52 19 0 17 49 34 35 41 34 35 28 52 52 52 54 42 25 19 2 30 25 28 54 53 "
    "53 52 19 25 17 40 35 37 36 20 25 47 17 50",
    "champion-v4": "53 52 52 52 19 0 17 49 34 35 41 34 35 28 52 52 52 54 42 25 19 2 30 25 28 54 53 "
    "53 52 19 25 17 40 35 37 36 20 25 47 17 50",
}


@pytest.mark.stored
@pytest.mark.parametrize("name", MOVES)
def test_each_version_keeps_its_moves(name):
    rules = Rules(hand_sizes=(4, 3, 5))
    moves = load(name, rules).act_batch(*as_batch(choices(rules, 1)))
    assert " ".join(map(str, moves)) == MOVES[name]


@pytest.mark.parametrize("rules", [Rules(), Rules.preset("classic")])
def test_the_latest_version_searches_with_the_latest_policy(rules):
    latest = CHAMPIONS[resolve("champion").version(rules)]
    assert set(latest.policies(rules)) == {resolve("expert").version(rules)}


@pytest.mark.stored
def test_each_version_keeps_its_generalists():
    classic = Rules.preset("classic")
    assert CHAMPIONS["champion-v1"].policies(classic) == ("generalist-v2", "generalist-v1")
    assert CHAMPIONS["champion-v2"].policies(classic) == ("generalist-v3", "generalist-v3")
    assert CHAMPIONS["champion-v3"].policies(classic) == ("generalist-v4", "generalist-v4")
    assert CHAMPIONS["champion-v4"].policies(classic) == ("generalist-v5", "generalist-v5")


def test_its_version_is_recorded_with_its_effort():
    latest = resolve("champion").version(Rules())
    assert latest.startswith("champion-v")
    assert resolve("champion:8").version(Rules(players=5)) == f"{latest}:8"
    assert resolve("champion-v1:8").version(Rules()) == "champion-v1:8"
    assert load("champion-v1:8").appraiser.deals == 8


def test_win_chances_follow_the_standings():
    standings = standings_of(Rules())
    scores = np.array([[9, 9, 0, 0], [9, 10, 0, 0], [10, 9, 9, 9]])
    assert standings.win_chances(scores, 12, 0).tolist() == [0.5, 0, 1]
    leads = np.array([[lead, 0, 0, 0] for lead in (-18, 0, 10, 18)])
    last, early = (standings.win_chances(leads, after, 0) for after in (11, 0))
    assert (last[0], last[3]) == (0, 1)  # a round of seven cards pays at most 17
    assert 0 < early[0] < early[1] < early[2] < last[2]
    assert early[1] == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize("name", ["champion:0", "champion:many", "champion:9999999"])
def test_an_impossible_effort_is_refused(name):
    with pytest.raises(OhHellError, match="number of deals"):
        load(name)


def test_lookahead_finds_the_gain_that_can_be_worked_out():
    class Timid:
        def act(self, observation):
            return int(observation["action_mask"].argmax())

        def act_batch(self, observations, masks):
            return masks.argmax(axis=1)

    # One card each, no trump, and both bid 0. The leader takes the trick unless the other holds a
    # higher card of its suit, 6 times in 51. It should bid 1: 11 when it wins, for 10 when not.
    rules = Rules(players=2, hand_sizes=(1,), trump="none", hook=False)
    gains = list(lookahead_gains(Entrant("timid", Timid()), rules, range(300), deals=64))
    gain, half_width = mean_interval(gains)
    assert gain == pytest.approx((11 * 45 - 10 * 6) / 51 / 2, abs=half_width)
    assert half_width < 0.6
