import pytest

from ohhell_agents.evaluation.duplicate import play_match
from ohhell_agents.scripted.heuristic_v1 import (
    HeuristicAgent,
    choose_move,
    fewest_tricks,
    most_tricks,
    new_notes,
    rate_hand,
)
from ohhell_env import Rules
from ohhell_env.engine.spec import spec_of
from tests.agents.scripted.positions import (
    RULE_SETS,
    as_batch,
    choices,
    move_of,
    peak_round,
    positions,
    staged,
)

OTHERS = ["5C 6C 7C", "5D 6D 7D", "5H 6H 7H"]


def test_it_beats_random_by_fifty_points_under_river():
    result = play_match("heuristic", "random", games=300)
    assert result.margin - result.margin_ci95 > 50


@pytest.mark.parametrize("name", RULE_SETS)
def test_it_beats_random_under_every_rule_set(name):
    result = play_match("heuristic", "random", RULE_SETS[name], games=12)
    assert result.margin > result.margin_ci95


@pytest.mark.slow
@pytest.mark.parametrize("name", RULE_SETS)
def test_open_hands_change_nothing_so_playouts_do_not_peek(name):
    rules = peak_round(RULE_SETS[name])
    games = choices(rules, 0) + choices(rules, 1)
    from_observations = HeuristicAgent(rules).act_batch(*as_batch(games))
    spec, notes = spec_of(rules)[0], new_notes()[0]
    for game, expected in zip(games, from_observations, strict=True):
        before = game.round
        assert choose_move(spec, game.to_record()[0], notes) == expected
        assert game.round == before


@pytest.mark.parametrize(("hand", "bid"), [("AS KS QS", "bid 3"), ("2C 2D 2H", "bid 0")])
def test_it_bids_what_the_hand_is_worth(hand, bid):
    assert move_of(HeuristicAgent, staged([hand, *OTHERS], turned="2S")) == bid


def test_it_ducks_with_its_highest_loser():
    hands = ["QH 2C 3C", "2H 2D 3D", "3H 4C 4D", "AH JH 4H"]
    assert move_of(HeuristicAgent, staged(hands, "1, 0, 0, 0, QH, 2H, 3H", turned="2S")) == "JH"


def test_it_takes_the_trick_that_it_needs():
    hands = ["QH 2C", "2H 2D", "3H 4C", "AH 4H"]
    assert move_of(HeuristicAgent, staged(hands, "1, 1, 0, 1, QH, 2H, 3H", turned="2S")) == "AH"


def test_it_throws_a_winner_away_once_it_has_its_bid():
    game = staged(["AH KH QH", "AC 2D 3D", "5C 6C 7C", "5D 6D 7D"], "3, 0, 0, 1, AH", turned="2S")
    assert move_of(HeuristicAgent, game) == "AC"


@pytest.mark.parametrize(
    ("hand", "call"), [("AH KH QH JH", "trump H"), ("2C 2D 2H 2S", "trump inversion")]
)
def test_it_names_the_trump_that_suits_its_hand(hand, call):
    hands = [hand, "5C 6C 7C 8C", "5D 6D 7D 8D", "5H 6H 7H 8H"]
    game = staged(hands, "4, 0, 0, 0", trump="auction", allow_inversion=True)
    assert move_of(HeuristicAgent, game) == call


@pytest.mark.parametrize(
    "scoring",
    [
        lambda bid, tricks, size: tricks,
        lambda bid, tricks, size: -tricks,
        lambda bid, tricks, size: 10 * (tricks == bid + 1),
        lambda bid, tricks, size: 10 * bid if tricks >= bid else -10 * bid,
    ],
)
def test_it_plays_for_the_scoring_in_force(scoring):
    unaware = HeuristicAgent(Rules())
    result = play_match("heuristic", unaware, Rules(scoring=scoring), games=150)
    assert result.margin > result.margin_ci95


LOW = ["5C 6C 7C", "5D 6D 7D", "8C 8D 9C"]


@pytest.mark.parametrize("scoring", ["exact", "basic", "progressive", "penalty"])
@pytest.mark.parametrize(
    ("hand", "turned", "bids", "possible"),
    [
        ("AS 2H 2D", "2S", "1, 1, 0", {2, 3}),
        ("KS 2H 2D", "AS", "1, 1, 0", {2, 3}),  # the ace is out of play
        ("AS KS 2D", "2S", "1, 0, 0", {3}),
        ("KS QS 2D", "2S", "1, 1, 0", {2, 3}),  # the ace can beat only one of them
    ],
)
def test_a_hooked_dealer_makes_no_bid_below_its_sure_tricks(hand, turned, bids, possible, scoring):
    game = staged([*LOW, hand], bids, turned, scoring=scoring)
    assert int(move_of(HeuristicAgent, game).split()[1]) in possible


def test_it_makes_a_hopeless_bid_where_failing_that_way_scores_better():
    def scoring(bid, tricks, size):
        return 10 if tricks == bid else 5 if tricks > bid else -100

    game = staged([*LOW, "AS 2H 2D"], "1, 1, 0", "2S", scoring=scoring)
    assert move_of(HeuristicAgent, game) == "bid 0"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hands", "bids", "changes", "bounds"),
    [
        (["AC AD KD", "2C 3C 4C"], "", {"trump": "none"}, (3, 3)),
        (["2C 3C 4C", "AC AD KD"], "0", {"trump": "none"}, (0, 3)),
        (["2C 3C 4C 5C 6C", "AC AD AH AS 2S"], "0", {"trump": "none"}, (1, 5)),
        (["3C 4C 5C", "2C 2D 2H"], "0", {"trump": "spades"}, (0, 0)),
        (["AS", "2C"], "", {"trump": "spades", "decks": 2}, (1, 1)),
        (["2C", "AS"], "0", {"trump": "spades", "decks": 2}, (0, 1)),
    ],
)
def test_the_bounds_on_a_hands_tricks(hands, bids, changes, bounds):
    assert trick_bounds(staged(hands, bids, **changes)) == bounds


@pytest.mark.slow
@pytest.mark.parametrize("name", RULE_SETS)
def test_no_round_ends_outside_the_bounds(name):
    rules = RULE_SETS[name].replace(hand_sizes=(1, 2, 3, RULE_SETS[name].peak))
    for seed in range(5):
        noted = {}
        for game in positions(rules, seed):
            if game.round.trump and game.actions.name(game.legal_actions()[0]).startswith("bid"):
                noted[len(game.finished_rounds), game.turn] = trick_bounds(game)
        game.step(game.legal_actions()[0])
        assert noted
        for (index, seat), (fewest, most) in noted.items():
            assert fewest <= game.finished_rounds[index].tricks[seat] <= most


def trick_bounds(game):
    position = spec_of(game.rules)[0], game.to_record()[0], new_notes()[0]
    rate_hand(*position)
    return fewest_tricks(*position), most_tricks(*position)
