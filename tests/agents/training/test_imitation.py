import numpy as np
import pytest
import torch

from ohhell_agents import load, play_match
from ohhell_agents.cli import main
from ohhell_agents.models.files import read_header
from ohhell_agents.models.payoffs import payoffs_of
from ohhell_agents.training import imitate, train
from ohhell_agents.training.imitation import run, student
from ohhell_agents.training.imitation.lessons import gather
from ohhell_env import Game, Rules
from tests.agents.training.runs import SMALL, policy_bytes, tiny


@pytest.fixture(scope="module")
def novice(tmp_path_factory):
    return train(tiny(tmp_path_factory.mktemp("novice"), steps=1000, reports=1))


def test_a_branchs_gain_is_what_playing_it_out_gains(monkeypatch):
    monkeypatch.setattr("ohhell_agents.training.imitation.lessons._SAMPLE", 1)
    rules = Rules(hand_sizes=(4,))
    teacher = load("expert-v1", rules)
    lesson = gather(teacher, 12, 0, bids=True)
    positions = {view.tobytes(): row for row, view in enumerate(lesson.views)}

    def margin(row, first):
        game = Game.from_record(rules, lesson.games[row:], skip_forced=True)
        seat = game.turn
        game.step(int(first))
        while not game.over:
            game.step(teacher.act(game.observe()))
        return (4 * game.scores[seat] - sum(game.scores)) / 3

    rows = [positions[view.tobytes()] for view in lesson.branch_views]
    pairs = zip(rows, lesson.others, lesson.branch_logits.argmax(1), strict=True)
    wanted = [margin(row, other) - margin(row, usual) for row, other, usual in pairs]
    assert lesson.gains * payoffs_of(rules).unit[4] == pytest.approx(wanted, abs=1e-4)
    assert set(lesson.others < 52) == {True, False}
    assert (gather(teacher, 12, 0, bids=False).others < 52).all()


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


def test_the_student_beats_its_teacher(tmp_path, novice, monkeypatch):
    monkeypatch.setattr(student, "_MINIBATCH", 256)
    path = imitate(novice, tmp_path, rounds=6000, bids=True)
    assert [*tmp_path.iterdir()] == [path]
    assert (read_header(path).model, read_header(path).rules) == ("cards-v2", SMALL)
    match = play_match(tmp_path, novice, SMALL, games=1000)
    assert match.margin - match.margin_ci95 > 1


@pytest.mark.filterwarnings("error")
def test_an_interrupted_run_keeps_its_lessons_and_ends_the_same(tmp_path, novice, monkeypatch):
    def stop(share):
        raise KeyboardInterrupt

    monkeypatch.setattr(run, "_BATCH", 64)
    options, state = {"rules": "mixed", "rounds": 7}, torch.get_rng_state()
    load(imitate(novice, tmp_path / "whole", **options), "auction")
    assert torch.equal(state, torch.get_rng_state())
    with pytest.raises(KeyboardInterrupt):
        imitate(novice, tmp_path / "broken", **options, progress=stop)
    damaged, *_ = sorted((tmp_path / "broken").glob("*/*.npz"))
    damaged.write_bytes(damaged.read_bytes()[:500])
    seeds = []
    monkeypatch.setattr(run, "gather", lambda *given: seeds.append(given[2]) or gather(*given))
    imitate(novice, tmp_path / "broken", **options)
    assert seeds == [0]
    assert policy_bytes(tmp_path / "broken") == policy_bytes(tmp_path / "whole")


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
        ("expert --out used", "is in use"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "used").mkdir()
    (tmp_path / "used/notes.txt").touch()
    assert main(["imitate", *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["notes.txt", "used"]
