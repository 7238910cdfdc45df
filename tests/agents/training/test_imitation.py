import os
import shutil

import numpy as np
import pytest
import torch

from ohhell_agents import load, play_match
from ohhell_agents.cli import main
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.hidden.rollouts import StandIn, roll_out
from ohhell_agents.hidden.views import views_of
from ohhell_agents.models.files import read_header
from ohhell_agents.models.layout import payoffs_of
from ohhell_agents.training import imitate, train
from ohhell_agents.training.devices import using_device
from ohhell_agents.training.imitation import student
from ohhell_agents.training.imitation.lessons import _branches, gather
from ohhell_env import Game, OhHellError, Rules, VectorEnv, observation_from
from tests.agents.training.runs import SMALL, policy_bytes, tiny


@pytest.fixture(scope="module")
def novice(tmp_path_factory):
    return train(tiny(tmp_path_factory.mktemp("novice"), steps=1000, reports=1))


def test_a_branchs_gain_is_what_playing_it_out_gains():
    rules = Rules(hand_sizes=(4,))
    teacher = load("expert-v1", rules)
    lesson = gather(teacher, 150, 0, bids=True)
    sampled = {view.tobytes(): row for row, view in enumerate(lesson.views)}

    def margin(row, first):
        game = Game.from_record(rules, lesson.games[row:], skip_forced=True)
        seat = game.turn
        game.step(int(first))
        while not game.over:
            game.step(teacher.act(game.observe()))
        return (4 * game.scores[seat] - sum(game.scores)) / 3

    # The true game is known for the branches that also fell in the sample.
    rows = np.array([sampled.get(view.tobytes(), -1) for view in lesson.branch_views])
    known = rows >= 0
    others, usual = lesson.others[known], lesson.branch_logits[known].argmax(1)
    branches = zip(rows[known], others, usual, strict=True)
    wanted = [margin(row, other) - margin(row, best) for row, other, best in branches]
    assert lesson.gains[known] * payoffs_of(rules).unit[4] == pytest.approx(wanted, abs=1e-4)
    assert set(others < 52) == {True, False}
    assert (gather(teacher, 12, 0, bids=False).others < 52).all()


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
    _, others = _branches(rules, views, logits, False, np.random.default_rng(0))
    assert {names[card] for card in others} == set(tried.split())


def test_a_branch_among_strangers_is_played_out_by_those_strangers():
    rules = Rules(hand_sizes=(4,))
    teacher, amateur = load("expert-v1", rules), load("amateur", rules, seed=3)
    tables = VectorEnv(40, rules, seed=0, skip_forced=True)
    bids = tables.reset().action_mask.argmax(1)
    games, theirs = tables.games.copy(), np.random.default_rng(0).random((40, 4)) < 0.5
    ours, other = (StandIn(Entrant("it", agent), rules) for agent in (teacher, amateur))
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
        views = gather(teacher, 1500, 0, True, strangers).games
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
    labels = {
        "teacher": torch.tensor([[1.0, 0.0]]).expand(4, 2),
        "weights": torch.zeros(4),
        "others": torch.ones(4, dtype=torch.long),
        "gains": torch.tensor([1.0, -0.2, -0.2, -0.2]),
    }
    student.loss(logits.expand(4, 2), labels).backward()
    assert logits.grad[1] < 0 < logits.grad[0]


@pytest.mark.slow
def test_the_student_beats_its_teacher(tmp_path, novice):
    path = imitate(novice, tmp_path, rounds=24_000, bids=True)
    assert [*tmp_path.glob("[!.]*")] == [path]
    assert (read_header(path).model, read_header(path).rules) == ("cards-v3", SMALL)
    match = play_match(tmp_path, novice, SMALL, games=1000)
    assert match.margin - match.margin_ci95 > 1


def stopped(teacher, out, **options):
    """The lessons that a run has gathered when it is interrupted, half way through."""
    shares = []

    def stop(share):
        shares.append(share)
        if sum(shares) > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        imitate(teacher, out, **options, progress=stop)
    return sorted(out.glob("*/*.npz"))


@pytest.mark.filterwarnings("error")
def test_an_interrupted_run_keeps_its_lessons_and_ends_the_same(tmp_path, novice):
    options, state = {"rules": "mixed", "rounds": 260}, torch.get_rng_state()
    load(imitate(novice, tmp_path / "whole", **options), "auction")
    assert torch.equal(state, torch.get_rng_state())
    damaged, kept = sorted(stopped(novice, tmp_path / "broken", **options), key=os.path.getsize)
    written = kept.stat().st_ino, kept.stat().st_mtime_ns
    damaged.write_bytes(damaged.read_bytes()[:500])
    stopped(novice, tmp_path / "broken", **options)
    assert (kept.stat().st_ino, kept.stat().st_mtime_ns) == written
    assert damaged.stat().st_size > 500
    damaged.unlink()
    imitate(novice, tmp_path / "broken", **options, workers=2)
    assert policy_bytes(tmp_path / "broken") == policy_bytes(tmp_path / "whole")


def test_it_fits_with_one_thread_and_gives_the_caller_its_own_back(tmp_path, novice):
    seen = []
    with using_device("cpu", 0, threads=2):
        imitate(
            novice, tmp_path, rounds=60, progress=lambda _: seen.append(torch.get_num_threads())
        )
        assert (seen[-3:], torch.get_num_threads()) == ([1, 1, 1], 2)


def test_a_teacher_that_was_a_student_counts_for_more(tmp_path, novice, monkeypatch):
    priors, usual = [], student.Student

    def noted(model, bids, prior):
        priors.append(prior)
        return usual(model, bids, prior)

    monkeypatch.setattr("ohhell_agents.training.imitation.run.Student", noted)
    imitate(imitate(novice, tmp_path / "first", rounds=20), tmp_path / "second", rounds=20)
    assert priors[0] < priors[1]


def test_neighbouring_seeds_share_no_deals(tmp_path, novice):
    deals = []
    for seed in (0, 1):
        lessons = stopped(novice, tmp_path / str(seed), rules="mixed", rounds=260, seed=seed)
        deals.append({each for path in lessons for each in np.load(path)["games"]["seed"]})
    assert min(map(len, deals)) > 50
    assert not deals[0] & deals[1]


def test_a_second_command_is_refused_while_the_first_runs_and_after_it(tmp_path, novice):
    def intrude(share):
        with pytest.raises(OhHellError, match="another command is using"):
            imitate(novice, tmp_path, rounds=20, seed=1)

    made = imitate(novice, tmp_path, rounds=20, progress=intrude).read_bytes()
    with pytest.raises(OhHellError, match="choose a new folder"):
        imitate(novice, tmp_path, rounds=20, seed=1)
    assert policy_bytes(tmp_path) == made


def test_a_run_that_was_killed_at_its_very_end_finishes(tmp_path, novice):
    made = imitate(novice, tmp_path / "whole", rounds=20).read_bytes()
    for leftover in (".policy.safetensors.0123abcd.tmp", "policy.safetensors"):
        stopped(novice, out := tmp_path / f"with {leftover}", rounds=20)
        (out / leftover).write_bytes(made)
        assert imitate(novice, out, rounds=20).read_bytes() == made
        assert {path.name for path in out.iterdir()} <= {"policy.safetensors", ".lock"}
    stopped(novice, out := tmp_path / "other", rounds=20)
    (out / "policy.safetensors").write_bytes(made)
    with pytest.raises(OhHellError, match="already holds a policy"):
        imitate(novice, out, rounds=20, seed=1)


@pytest.mark.slow
def test_a_teacher_that_changes_meanwhile_changes_nothing(tmp_path, novice):
    teacher = shutil.copy(novice / "policy.safetensors", tmp_path)
    whole = imitate(teacher, tmp_path / "whole", rounds=8200)
    changed = imitate(
        teacher, tmp_path / "changed", rounds=8200, progress=lambda _: shutil.copy(whole, teacher)
    )
    assert changed.read_bytes() == whole.read_bytes()


def test_rounds_with_no_choice_of_card_leave_the_bids_as_they_were(tmp_path):
    rules = Rules(hand_sizes=(1,))
    seen = Game(rules, 0).observe()
    after = load(imitate("expert-v1", tmp_path, rules, rounds=1), rules).probabilities(seen)
    np.testing.assert_allclose(after, load("expert-v1", rules).probabilities(seen), atol=0.05)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("heuristic --out new", "unknown policy"),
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
