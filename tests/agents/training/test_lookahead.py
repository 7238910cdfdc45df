import signal

import numpy as np
import pytest
import torch

from ohhell_agents import load, play_match
from ohhell_agents.cli import main
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.hidden.rollouts import RolloutAgent, roll_out
from ohhell_agents.hidden.views import views_of
from ohhell_agents.models.files import read_policy
from ohhell_agents.models.layout import payoffs_of
from ohhell_agents.training import Batch, imitate, train
from ohhell_agents.training.lookahead import choose_branches, gather, ranking_loss
from ohhell_env import Game, OhHellError, Rules, VectorEnv, observation_from
from tests.agents.training.runs import SMALL, metrics, policy_bytes, tiny


@pytest.fixture(scope="module")
def novice(tmp_path_factory):
    return train(tiny(tmp_path_factory.mktemp("novice"), steps=1000, reports=1))


def test_a_branchs_gain_is_what_playing_it_out_gains():
    rules = Rules(hand_sizes=(4,))
    teacher = load("expert-v1", rules)
    *_, found = gather(teacher, 40, np.random.default_rng(0), bid_share=1, diverse=False)

    def margin(row, first):
        game = Game.from_record(rules, found.games[row:], skip_forced=True)
        seat = game.turn
        game.step(int(first))
        while not game.over:
            game.step(teacher.act(game.observe()))
        return (4 * game.scores[seat] - sum(game.scores)) / 3

    pairs = enumerate(zip(found.tried, found.logits.argmax(1), strict=True))
    wanted = [margin(row, tried) - margin(row, usual) for row, (tried, usual) in pairs]
    assert found.gains * payoffs_of(rules).unit[4] == pytest.approx(wanted, abs=1e-4)
    assert set(found.tried < 52) == {True, False}


@pytest.mark.parametrize(
    ("best", "played", "tried"),
    [("5C", [], "7C 9C 2D"), ("5C", ["6C"], "7C 9C"), ("9C", ["6C"], "4C 5C")],
)
def test_no_branch_tries_a_card_that_is_the_equal_of_the_teachers(best, played, tried):
    rules, bids = Rules(hand_sizes=(5,)), ["bid 1"] * 4
    hand, dealer = "4C 5C 7C 9C 2D", 3 - len(played)
    seen = observation_from(rules, 0, dealer, 0, hand, turned="8C", moves=bids + played)
    observations, masks = (np.tile(seen[key], (300, 1)) for key in ("observation", "action_mask"))
    names = [card.name for card in rules.pack]
    logits = np.where(masks, 0, -np.inf).astype(np.float32)
    logits[:, names.index(best)] = 1
    views = views_of(rules, observations, masks)
    _, others = choose_branches(rules, views, logits, 0, np.random.default_rng(0))
    assert {names[card] for card in others} == set(tried.split())


def test_a_branch_among_strangers_is_played_out_by_those_strangers():
    rules = Rules(hand_sizes=(4,))
    teacher, amateur = load("expert-v1", rules), load("amateur", rules, seed=3)
    tables = VectorEnv(40, rules, seed=0, skip_forced=True)
    bids = tables.reset().action_mask.argmax(1)
    games, theirs = tables.games.copy(), np.random.default_rng(0).random((40, 4)) < 0.5
    ours, other = (RolloutAgent(Entrant("it", agent), rules) for agent in (teacher, amateur))
    roll_out(ours, games, bids, (other, theirs))
    for table, scores in enumerate(games["scores"][:, :4].tolist()):
        game = Game.from_record(rules, tables.games[table:], skip_forced=True)
        game.step(int(bids[table]))
        while not game.over:
            game.step((amateur if theirs[table, game.turn] else teacher).act(game.observe()))
        assert list(game.scores) == scores


def test_among_strangers_some_bids_are_not_the_teachers():
    rules = Rules(hand_sizes=(2,))
    teacher = load("expert-v1", rules)

    def odd_share(strangers):
        views = gather(teacher, 4000, np.random.default_rng(0), 1, strangers)[1].games
        views = views[views["bids_left"] > 0]
        views = views[views["bids_left"] < 4]
        odd = []
        for row, game in enumerate(views):
            first = (game["dealer"] + 1) % 4
            hand = [rules.pack[card].name for card in game["hands"][first, :2]]
            turned = rules.pack[game["shown"]].name
            seen = observation_from(rules, int(first), int(game["dealer"]), 0, hand, turned)
            odd.append(teacher.act(seen) - 52 != views["bids"][row, first])
        return np.mean(odd)

    assert odd_share(False) == 0 < odd_share(True) < 0.3


def test_the_loss_prefers_a_rare_large_gain_to_frequent_small_losses():
    logits = torch.zeros(2, requires_grad=True)
    tried, gains = torch.ones(4, dtype=torch.long), torch.tensor([1.0, -0.2, -0.2, -0.2])
    branches = Batch(None, tried, gains, {"teacher": torch.tensor([[1.0, 0.0]]).expand(4, 2)})
    ranking_loss(logits.expand(4, 2), branches, trust=0).backward()
    assert logits.grad[1] < 0 < logits.grad[0]


@pytest.mark.slow
def test_the_student_beats_its_teacher(tmp_path, novice):
    path = imitate(novice, tmp_path, rounds=24_000, bids=True)
    assert (read_policy(path).header.model, read_policy(path).header.rules) == ("cards-v3", SMALL)
    match = play_match(tmp_path, novice, SMALL, games=1000)
    assert match.margin - match.margin_ci95 > 1


@pytest.mark.filterwarnings("error")
def test_the_same_call_resumes_and_another_is_refused(tmp_path, novice):
    options, shares = {"rules": "mixed", "rounds": 260, "strangers": True}, []
    load(imitate(novice, tmp_path / "whole", **options, progress=shares.append), "auction")
    assert sum(shares) == pytest.approx(1)

    def stop(share):
        if share:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        imitate(novice, tmp_path / "broken", **options, progress=stop)
    imitate(novice, tmp_path / "broken", **options)
    with pytest.raises(OhHellError, match="--seed 1"):
        imitate(novice, tmp_path / "broken", **options, seed=1)
    assert policy_bytes(tmp_path / "broken") == policy_bytes(tmp_path / "whole")


def test_one_run_goes_from_self_play_to_branches(tmp_path):
    lines = metrics(train(tiny(tmp_path, algo="lookahead", reports=6, workers=2)))
    assert "clip_fraction" in lines[1] and "imitation_loss" not in lines[1]
    assert "imitation_loss" in lines[-1] and "clip_fraction" not in lines[-1]


def test_a_batch_in_which_no_branch_matters_changes_nothing(tmp_path):
    rules = Rules(hand_sizes=(1,), scoring=lambda bid, tricks, size: 1)
    seen = Game(rules, 0).observe()
    after = load(imitate("generalist-v1", tmp_path, rules, rounds=1), rules).probabilities(seen)
    np.testing.assert_allclose(after, load("generalist-v1", rules).probabilities(seen), atol=0.05)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("heuristic --out new", "init must be a policy"),
        ("expert --out new --rounds 0", "rounds must be"),
        ("expert --out new --seed -1", "seed must be"),
        ("expert --out new --rules rivr", "did you mean 'river'"),
        ("expert --out used", "is not empty"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "used").mkdir()
    (tmp_path / "used/notes.txt").touch()
    assert main(["imitate", *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["notes.txt", "used"]
