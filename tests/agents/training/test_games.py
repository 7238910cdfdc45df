"""Episodes that are whole games, pools of opponents, and models with memory."""

import io
import json

import numpy as np
import pytest
import torch
from torch import nn

from examples.recurrent import Recurrent
from ohhell_agents import LearnerEnv, load, play_match
from ohhell_agents.cli import main
from ohhell_agents.core.arena import CALLER
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.learner import Pool
from ohhell_agents.loading import resolve
from ohhell_agents.models.files import Shape
from ohhell_agents.models.inputs import Inputs
from ohhell_agents.models.layout import game_unit
from ohhell_agents.models.registry import build_model
from ohhell_agents.training import ALGORITHMS, Rollout, train
from ohhell_agents.training.exploit import best_response
from ohhell_agents.training.rollout import LAST, Episodes, Stopwatch, collect
from ohhell_env import Game, OhHellError, Rules, VectorEnv, layout_of
from ohhell_env.engine.rewards import win_shares
from ohhell_env.observation import SCORE_SCALE
from tests.agents.test_memories import RULES, Auditor
from tests.agents.training.runs import TINY_FLAGS, interrupt, metrics, policy_bytes, tiny

LAYOUT = layout_of(RULES)


class Scorekeeper(nn.Module):
    """Remembers the rounds and the scores, and checks them against each later observation."""

    memory_size = 1 + RULES.players

    def __init__(self, rules):
        super().__init__()
        self.layer = nn.Linear(LAYOUT.size, len(VectorEnv(1, rules).actions))
        self.checks = False  # a probe's memories are not of its decisions' games

    def remember(self, memories, observations):
        assert observations[:, LAYOUT.slices["played"]].any(1).all()
        return torch.cat([memories[:, :1] + 1, observations[:, LAYOUT.slices["scores"]]], 1)

    def forward(self, observations, memories):
        if self.checks:
            assert (memories[:, 0] == (3 * observations[:, LAYOUT.slices["round"]][:, 0])).all()
            assert (memories[:, 1:] == observations[:, LAYOUT.slices["scores"]]).all()
        return self.layer(observations)


def games(out, **changes):
    sizes = {"width": None, "card_width": None} if callable(changes.get("model")) else {}
    return tiny(out, **{"rules": RULES, "episode": "game", "steps": 3000} | sizes | changes)


def played(model, *groups):
    def act(turn):
        return model(turn.inputs).logits.argmax(1), {}

    return collect(groups, model, act, Stopwatch())


@pytest.mark.parametrize("reward", ["points", "relative", "win"])
def test_a_decision_sees_the_real_standings_and_is_paid_the_rest_of_its_game(reward):
    tables = Episodes(RULES, 1, reward, 3, whole_games=True)
    start = tables.arena.tables.game(0)
    rollout = played(build_model("mlp", RULES, Shape(8, 1, 8), False), tables)
    game, seats, so_far = start, [], []
    for seen, action in zip(rollout.inputs.dense["observations"], rollout.actions, strict=True):
        assert (seen.numpy() == game.observe()["observation"]).all()
        seats.append(game.turn)
        so_far.append(list(game.scores))
        game.step(int(action))
    assert game.over
    to_come, rows = np.subtract(game.scores, so_far), np.arange(len(seats))
    wanted = {
        "points": to_come[rows, seats] / game_unit(RULES),
        "relative": (3 * to_come[rows, seats] - to_come.sum(1)) / 2 / game_unit(RULES),
        "win": win_shares(game.scores)[seats],
    }
    assert rollout.rewards.tolist() == pytest.approx(wanted[reward], abs=1e-6)
    assert (rollout.next_steps == LAST).sum() == RULES.players


def test_advantages_run_across_rounds():
    # One seat's three decisions, which are followed by rewards of 1, 0 and 4.
    rollout = Rollout(None, None, torch.tensor([5.0, 4, 4]), {}, torch.tensor([1, 2, LAST]))
    values = torch.tensor([0.0, 2, 3])
    assert rollout.targets(values).tolist() == [3, 3, 4]
    assert rollout.advantages(values, 0.5).tolist() == [3.75, 1.5, 1]
    assert (values + rollout.advantages(values, 1)).tolist() == [5, 4, 4]


def test_each_decision_gets_its_own_seats_memory_in_any_batch():
    model = build_model(Scorekeeper, RULES, Shape(), False)
    model.network.checks = True
    inputs = [
        played(
            model,
            Episodes(RULES, 9, "win", seed, (), (), True, True),
            Episodes(RULES, 5, "win", 7, [Entrant("auditor", Auditor())], (), True, True),
        ).inputs
        for seed in range(2)
    ]
    whole = Inputs.join(inputs)
    rows = torch.randperm(len(whole), generator=torch.Generator().manual_seed(0))[:60]
    assert torch.equal(model(whole.take(rows)).logits, model(whole).logits[rows])
    assert set(model.memories(whole)[:, 0].tolist()) == {0, 1, 2}


@pytest.mark.parametrize("name", [Recurrent, "memory"])
def test_gradients_reach_the_first_rounds_view(name):
    model = build_model(name, RULES, Shape(8, 1, 8), False)
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.3)
    rollout = played(model, Episodes(RULES, 4, "win", 0, (), (), True, True))
    inputs = rollout.take(rollout.inputs.past.rounds == 2).inputs
    views = inputs.past.views.requires_grad_()
    model(inputs).logits[inputs.masks].sum().backward()
    assert views.grad.any(2).any(0).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("algo", "model"),
    [
        *((algo, Recurrent) for algo in ALGORITHMS),
        pytest.param("ppo", "memory", marks=pytest.mark.slow),
    ],
)
def test_every_algorithm_resumes_a_run_with_memories_exactly(algo, model, tmp_path):
    def settings(name, **more):
        pool = Pool([Auditor(), "random", "past"], [2, 1, 1])
        return games(tmp_path / name, algo=algo, model=model, reward="win", opponents=pool, **more)

    whole = train(settings("whole", reports=1, steps=4000))
    interrupt(settings("parts", reports=1, steps=4000))
    parts = train(settings("parts", reports=1, steps=4000, resume=True))
    assert policy_bytes(whole) == policy_bytes(parts)
    first, second = (
        {k: v for k, v in metrics(f)[-1].items() if "margin" in k} for f in (whole, parts)
    )
    assert first == second
    assert {f"margin_against_{name}" for name in ("Auditor", "random", "past")} < first.keys()


def test_workers_share_games_and_their_margins(tmp_path):
    run = games(tmp_path, model=Recurrent, opponents=["random", "heuristic"], opponent_share=1)
    last = metrics(train(run, workers=2))[-1]
    assert last["margin_against_random"] > last["margin_against_heuristic-v1"] + 3
    assert last["margin_against_heuristic-v1"] < 0 < last["win_rate"] < 1 / 3


def test_a_cards_model_plays_whole_games_of_mixed_rules(tmp_path):
    assert "win_rate" in metrics(train(games(tmp_path, rules="mixed", steps=1, reward="win")))[-1]


def test_each_seat_of_each_game_draws_its_opponent_by_weight():
    pool = [Entrant(name, load("random", RULES)) for name in "abc"]
    tables = Episodes(RULES, 1000, "relative", 0, pool, (3, 0, 1), whole_games=True)
    seating = tables.arena.seating
    assert ((seating == CALLER).sum(1) == 1).all()
    others = seating[seating != CALLER].reshape(-1, 2)
    assert np.bincount(others.ravel()) / 2000 == pytest.approx([0.75, 0, 0.25], abs=0.03)
    assert (others[:, 0] != others[:, 1]).mean() == pytest.approx(3 / 8, abs=0.05)
    tables.final_scores[:] = np.select([seating == CALLER, seating == 0], [10, 3], 25)
    assert set(tables.margins_against(0)) == {7}
    assert set(tables.margins_against(2)) == {-15}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"episode": "round", "reward": "win"}, "needs --episode game"),
        ({"episode": "round", "model": "memory"}, "train it with --episode game"),
        ({"episode": "round", "model": Recurrent}, "train it with --episode game"),
        ({"episode": "match"}, "episode"),
        ({"rules": "mixed", "model": "memory"}, "need a cards model"),
        ({"opponent_weights": [1]}, "need opponents"),
        ({"opponents": ["random"], "opponent_weights": [1, 2]}, "as many weights"),
        ({"opponents": ["random"], "opponent_weights": [-1]}, "none negative"),
        ({"opponents": Pool(["random"]), "opponent_weights": [1]}, "weights of its own"),
        ({"opponents": [Pool(["random"])]}, "a Pool in place of the list"),
    ],
)
def test_mistakes_are_refused_and_leave_no_folder(changes, message, tmp_path):
    with pytest.raises(OhHellError, match=message):
        train(games(tmp_path / "run", **changes))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"remember": lambda self, memories, _: memories[:, :2]}, "memories of shape"),
        ({"remember": lambda self, memories, _: memories / 0}, "memories that are not finite"),
        ({"remember": lambda self, memories, _: 1 / 0}, "remember"),
        ({"memory_size": 0}, "memory_size"),
        ({"memory_size": property()}, "needs a memory_size"),
    ],
)
def test_a_models_mistakes_are_named_before_it_trains(members, message):
    with pytest.raises(OhHellError, match=message):
        build_model(type("Faulty", (Scorekeeper,), members), RULES, Shape(), True)


def test_a_policy_file_plays_with_its_memory_and_only_with_its_own_remember(tmp_path):
    folder = train(games(tmp_path, model=Scorekeeper, steps=1))

    class Checking(Scorekeeper):
        def __init__(self, rules):
            super().__init__(rules)
            made.append(self)

    class Forgetful(Scorekeeper):  # its logits are the same
        def remember(self, memories, observations):
            return memories

    made = []
    agent = load(folder, RULES, model=Checking, temperature=1)
    made[0].checks = True
    play_match(agent, agent, RULES, 3)
    entrant, game = Entrant("policy", agent), Game(RULES, 0)
    while not game.over:
        assert entrant.probabilities(game).sum() == pytest.approx(1)
        game.step(entrant.move(game))
    assert entrant.memories_in(game, 0)[0].tolist() == pytest.approx(
        [3, *np.divide(game.scores, SCORE_SCALE)]
    )
    env = LearnerEnv(RULES, agent)
    seen, ended = env.reset(seed=0)[0], False
    while not ended:
        seen, _, ended, *_ = env.step(seen["action_mask"].argmax())
    with pytest.raises(OhHellError, match="gives other logits"):
        load(folder, RULES, model=Forgetful)
    with pytest.raises(OhHellError, match="memories must have shape"):
        agent.act(Game(RULES, 0).observe(), np.zeros(2))


def test_the_built_in_model_starts_as_the_expert_that_it_is_given():
    rules, path = Rules(), resolve("expert-v2").file
    model = build_model("memory", rules, path.header.shape, False)
    model.load(path)
    step = VectorEnv(20, rules, seed=0).reset(first_round=3)
    found = model.policy(rules)(*step[:2], np.ones((20, model.memory_size)))
    np.testing.assert_allclose(found, load("expert-v2").policy(*step[:2]), atol=2e-3)


def test_the_commands_train_resume_and_seat_it(tmp_path, capfd, monkeypatch):
    (rules := tmp_path / "rules.json").write_text(json.dumps(RULES.to_dict()))
    run, under = str(tmp_path / "run"), ["--rules", str(rules)]
    pool = ["--opponents", "random", "heuristic", "--opponent-weights", "1", "3"]
    flags = ["--episode", "game", "--model", "memory", "--steps", "900", "--out", run]
    main(["train", *under, *pool, *flags, *TINY_FLAGS])
    main(["train", "--resume", "--out", run])
    said = " ".join(capfd.readouterr().out.split())
    assert said.count("margin against heuristic-v1 was") == said.count("--episode game") == 2
    game = Game(RULES, 0)
    while game.rounds_finished < 2:
        game.step(game.legal_actions()[0])
    entrant = Entrant(run, load(run, RULES))
    assert entrant.memories_in(game, game.turn).any()
    monkeypatch.setattr(
        "sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(game.position(finished=True)).encode()))
    )
    main(["bot", run, *under])
    assert json.loads(capfd.readouterr().out)["move"] == game.actions.names[entrant.move(game)]
    assert best_response(resolve(run), RULES, False).episode == "game"
