import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from ohhell_agents import load, play_tournament
from ohhell_agents.evaluation import lineup
from ohhell_agents.evaluation.duplicate import play_match
from ohhell_agents.evaluation.statistics import mean_interval
from ohhell_agents.loading import resolve
from ohhell_env import Game, OhHellError, Rules

SHORT = Rules(players=3, hand_sizes=(3, 1, 3), scoring="penalty")


class Lowest:
    def __init__(self, spoil=lambda actions: actions):
        self.spoil = spoil

    def act(self, observation):
        return int(observation["action_mask"].argmax())

    def act_batch(self, observations, masks):
        return self.spoil(masks.argmax(axis=1))


def played_singly(agent, opponent, seed, seat, rules=SHORT):
    game = Game(rules, seed)
    while not game.over:
        game.step((agent if game.turn == seat else opponent).act(game.observe()))
    return game


def test_every_figure_agrees_with_games_played_one_at_a_time():
    agent = load("heuristic", SHORT)
    rows = []
    for seed in lineup.deal_seeds(7, 50).tolist():
        for seat in range(3):
            game = played_singly(agent, Lowest(), seed, seat)
            own, best, rounds = game.scores[seat], max(game.scores), game.finished_rounds
            made = [past.bids[seat] == past.tricks[seat] for past in rounds]
            threes = np.mean([rounds[0].points, rounds[2].points], axis=0)
            rows.append(
                [
                    own - (sum(game.scores) - own) / 2,
                    own,
                    (own == best) / game.scores.count(best),
                    np.mean(made),
                    threes[seat] - (threes.sum() - threes[seat]) / 2,
                    threes[seat],
                    np.mean(made[::2]),
                ]
            )
    margins, *plain, lead, points, made = np.reshape(rows, (50, 3, -1)).mean(axis=1).T

    result = play_match(agent, Lowest(), SHORT, games=50, seed=7, keep_games=True)
    assert len(result.played) > 1
    assert (result.agent, result.opponent, result.games) == ("HeuristicAgent", "Lowest", 50)
    assert result.margins == pytest.approx(margins)
    assert (result.margin, result.margin_ci95) == pytest.approx(mean_interval(margins))
    assert [result.score, result.win_rate, result.bid_accuracy] == pytest.approx(np.mean(plain, 1))
    one, three = result.by_hand_size
    assert (one.hand_size, three.hand_size) == (1, 3)
    assert (three.margin, three.margin_ci95) == pytest.approx(mean_interval(lead))
    assert (three.score, three.bid_accuracy) == pytest.approx((points.mean(), made.mean()))


@pytest.mark.parametrize("changes", [{}, {"dealer_leads": True}, {"trump": "auction"}])
def test_rows_and_breakdowns_agree_with_games_played_one_at_a_time(changes):
    rules = SHORT.replace(**changes)
    agent, expected, moves = load("heuristic", rules), [], []
    for seed in lineup.deal_seeds(0, 6).tolist():
        games = [played_singly(agent, Lowest(), seed, seat, rules) for seat in range(3)]
        for seat, index in itertools.product(range(3), repeat=2):
            rounds = [game.finished_rounds[index] for game in games]
            own, others = rounds.pop(seat), [past.points[seat] for past in rounds]
            place = [move.seat for move in own.moves].index(seat) + 1
            margin = own.points[seat] - np.mean(others)
            expected.append((place, own.bids[seat], own.tricks[seat], margin))
            moves += [move.name for move in own.moves if move.seat == seat]

    result = play_match(agent, Lowest(), rules, games=6, keep_games=True)
    rounds, decisions = list(result.rounds()), list(result.decisions())
    assert [(row.place, row.bid, row.tricks, row.margin) for row in rounds] == expected
    places, bids, tricks, margins = np.transpose(expected)
    assert margins.sum() / 18 == pytest.approx(result.margin)
    assert result.overbid_rate == pytest.approx(np.mean(bids > tricks))
    assert result.underbid_rate == pytest.approx(np.mean(bids < tricks))
    assert [each.place for each in result.by_place] == [1, 2, 3]
    for each in result.by_place:
        here = places == each.place
        by_sequence = margins[here].reshape(6, -1).mean(axis=1)
        assert (each.margin, each.margin_ci95) == pytest.approx(mean_interval(by_sequence))
        assert each.overbid_rate == pytest.approx(np.mean((bids > tricks)[here]))
    remaining = iter(moves)  # which has the forced moves too
    assert all(row.move in remaining and row.move in row.legal.split(", ") for row in decisions)
    by_round = {(row.deal, row.seat, row.round): row.margin for row in rounds}
    assert {
        (row.deal, row.seat, row.round): row.round_margin for row in decisions
    }.items() <= by_round.items()
    assert len(decisions) > len(rounds)


def test_rows_need_the_games_to_be_kept():
    with pytest.raises(OhHellError, match="keep_games"):
        play_match("random", "random", SHORT, 1).rounds()


def test_duplicate_deals_cancel_the_luck_between_equals():
    result = play_match("heuristic", "heuristic", games=20)
    assert not result.margins.any()
    assert (result.margin, result.margin_ci95) == (0, 0)
    assert {each.margin for each in result.by_place + result.by_hand_size} == {0}
    assert result.win_rate == pytest.approx(0.25)


def test_the_seed_fixes_the_figures():
    first, again, other = (play_match("random", "random", SHORT, 20, seed) for seed in (1, 1, 2))
    assert first == again != other


def test_agents_get_seeds_of_their_own():
    masks = np.ones((50, len(Game().actions)))
    observations = np.zeros((50, Game().layout.size))
    entrants = [
        lineup.Referee(Rules(), 0, 1, "raise").enter(resolve("random"), role) for role in (0, 1)
    ]
    first, second = (entrant.agent.act_batch(observations, masks) for entrant in entrants)
    assert (first != second).any()


def test_progress_adds_up_to_the_deal_sequences():
    done = []
    play_match("random", "random", SHORT, 9, progress=done.append)
    assert len(done) > 1
    assert sum(done) == pytest.approx(9)


def test_a_single_sequence_still_gives_strict_json():
    document = json.dumps(play_match("random", "random", SHORT, 1).to_dict(), allow_nan=False)
    assert json.loads(document)["margin_ci95"] is None


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda actions: actions * 0, "made an illegal move.*you must bid"),
        (lambda actions: actions * 0 - 1, "made an illegal move"),
        (lambda actions: actions + 2**40, "made an illegal move"),
        (lambda actions: actions * 1.0, "must answer.*float64"),
        (lambda actions: actions > 0, "must answer.*bool"),
        (lambda actions: actions[:, None], "must answer.*shape"),
        (lambda actions: None, "must answer"),
        (lambda actions: 1 / 0, "failed.*ZeroDivisionError"),
    ],
)
def test_a_bad_answer_names_the_agent(spoil, message):
    for pair in ((Lowest(spoil), "random"), ("random", Lowest(spoil))):
        with pytest.raises(OhHellError, match=f"agent 'Lowest' {message}"):
            play_match(*pair, SHORT, games=2)


@pytest.mark.parametrize(
    "bad",
    [
        {"games": 0},
        {"games": 1.5},
        {"games": 10**12},
        {"seed": -1},
        {"workers": 0},
        {"illegal": "skip"},
    ],
)
def test_bad_numbers_are_refused(bad):
    with pytest.raises(OhHellError, match=next(iter(bad))):
        play_match("random", "random", **bad)


def test_a_match_plays_the_rules_that_its_agents_were_made_for():
    rules = Rules(scoring="penalty")  # its observations are the size of river's
    agent = load("heuristic", rules)
    assert play_match(agent, "random", games=4) == play_match(agent, "random", rules, 4)
    assert play_match(agent, "random", games=4) != play_match(agent, "random", "river", 4)
    with pytest.raises(OhHellError, match="different rules"):
        play_match(agent, load("random"), games=4)


STORED = Path(__file__).parents[2] / "stored"


def test_a_policy_plays_the_rules_that_it_was_trained_for():
    run, trained = STORED / "run-v1", Rules(players=3, hand_sizes=(2, 3))
    expected = play_match(run, "heuristic", trained, 3).margin
    assert play_match(run, "heuristic", games=3).margin == expected
    assert play_match(load(run), "heuristic", games=3).margin == expected
    assert len(play_match("heuristic", run, games=3).by_place) == 3
    assert play_tournament(["heuristic", run], games=1).rules == trained


def test_a_seed_gives_the_results_that_it_gave():
    stored = json.loads((STORED / "evaluate-v1.json").read_text())["results"][0]
    result = play_match("heuristic", "random", games=4).to_dict()
    for key in ("margin", "margin_ci95", "score", "win_rate", "bid_accuracy"):
        assert result[key] == pytest.approx(stored[key])
    for now, then in zip(result["by_hand_size"], stored["by_hand_size"], strict=True):
        assert {key: now[key] for key in then} == pytest.approx(then)


def test_illegal_moves_can_be_replaced_and_are_counted():
    asked = []
    bad = Lowest(lambda actions: asked.append(len(actions)) or actions * 0 - 1)
    honest = play_match(Lowest(), "heuristic", SHORT, 5, illegal="substitute")
    result = play_match(bad, "heuristic", SHORT, 5, illegal="substitute")
    assert list(result.margins) == list(honest.margins)
    assert (result.illegal_actions, result.opponent_illegal_actions) == (sum(asked), 0)
    assert "Illegal" in result._repr_html_()
    assert "Illegal" not in honest._repr_html_()
    asked.clear()
    tournament = play_tournament([bad, "heuristic"], SHORT, 5, illegal="substitute")
    assert tournament.to_dict()["illegal_actions"] == sum(asked)
    assert f"<td>Lowest</td><td>{sum(asked)}</td></tr></table>" in tournament._repr_html_()
