"""Agents that carry something from one round of a game to the next."""

import numpy as np
import pytest
import torch

from ohhell_agents import BatchAgent, LearnerEnv, LearnerVectorEnv, load, play_match
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.training.exploit import lookahead_gains
from ohhell_env import Game, OhHellError, Rules, layout_of

RULES = Rules(players=3, hand_sizes=(2, 1, 3))
PARTS = layout_of(RULES).split


class Auditor(BatchAgent):
    """Remembers the rounds and the scores, and checks them against each later observation."""

    def __init__(self, rules=RULES, seed=0):
        super().__init__(rules)
        self.checks = 0

    def new_memories(self, count):
        return np.zeros((count, 1 + RULES.players), int)

    def remember(self, memories, observations):
        seen = PARTS(observations)
        assert (seen["played"].sum(1) == 3 * (1 + seen["hand_size"].argmax(1))).all()
        assert not seen["hand"].any()
        return np.c_[memories[:, 0] + 1, seen["scores"]]

    def choose(self, observations, masks, memories):
        seen = PARTS(observations)
        assert (np.asarray(memories[:, 0]) == (3 * seen["round"][:, 0]).round()).all()
        assert (np.asarray(memories[:, 1:]) == seen["scores"]).all()
        self.checks += int((seen["scores"].sum(1) > 0).sum())
        memories[:] = -1  # it gets copies
        return masks.argmax(axis=1)


class TorchAuditor(Auditor):
    def new_memories(self, count):
        return torch.zeros(count, 1 + RULES.players)

    def remember(self, memories, observations):
        return torch.as_tensor(super().remember(memories.numpy(), observations)).float()


@pytest.mark.parametrize("kind", [Auditor, TorchAuditor])
def test_each_seat_of_each_rotation_has_its_own(kind):
    auditor = kind()
    play_match(auditor, auditor, RULES, 5)
    play_match("random", auditor, RULES, 5)
    assert auditor.checks > 50


def test_gymnasiums_opponents_start_each_game_afresh():
    auditor = Auditor()
    tables = LearnerVectorEnv(3, RULES, "random")
    tables.set_opponents(auditor)
    seen, games = tables.reset(seed=0)[0], 0
    while games < 9:
        seen, _, ended, *_ = tables.step(seen["action_mask"].argmax(axis=1))
        games += ended.sum()
    single, before = LearnerEnv(RULES, auditor), auditor.checks
    for _ in range(3):
        seen, ended = single.reset()[0], False
        while not ended:
            seen, _, ended, *_ = single.step(seen["action_mask"].argmax())
    assert auditor.checks > before > 20


def test_a_game_that_is_played_move_by_move_and_its_copies():
    entrant, game = Entrant("auditor", Auditor()), Game(RULES, 0)
    while not game.over:
        assert entrant.move(game.copy()) == entrant.move(game)
        game.step(entrant.move(game))
    assert entrant.agent.checks > 10


def test_a_search_gives_each_seat_its_real_memory():
    entrant = Entrant("auditor", Auditor())
    assert len(list(lookahead_gains(entrant, RULES, [0, 1], deals=4))) == 2
    assert entrant.agent.checks > 100


def test_a_memory_may_be_left_out_only_in_the_first_round():
    agent, first, later = Auditor(), Game(RULES, 0).observe(), Game(RULES, first_round=1).observe()
    assert agent.probabilities(first).argmax() == agent.act(first)
    batch = [np.stack([first[key], later[key]]) for key in first]
    for method, given in [
        *((each, [later]) for each in (agent.act, agent.probabilities)),
        *((each, batch) for each in (agent.act_batch, agent.probabilities_batch)),
    ]:
        with pytest.raises(OhHellError, match=r"agent.act\(observation, memories\[seat\]\)"):
            method(*given)


def test_a_seats_first_memory_is_made_once_since_it_may_be_random():
    class Drawn(Auditor):
        def new_memories(self, count):
            self.checks += count
            return super().new_memories(count)

    entrant, game = Entrant("drawn", Drawn()), Game(RULES, 0)
    while not game.rounds_finished:
        game.step(entrant.move(game))
    assert entrant.agent.checks == RULES.players


@pytest.mark.parametrize(
    ("method", "replacement", "message"),
    [
        ("new_memories", lambda count: None, "rows from new_memories"),
        ("remember", lambda memories, _: None, "rows from remember"),
        ("remember", lambda memories, _: memories[:, :1], "keep its memories' shape"),
        ("remember", lambda memories, _: 1 / 0, "failed in remember"),
    ],
)
def test_mistakes_are_named(method, replacement, message):
    auditor = Auditor()
    setattr(auditor, method, replacement)
    with pytest.raises(OhHellError, match=message):
        play_match(auditor, "random", RULES, 1)


def test_half_of_the_protocol_is_refused():
    agent = load("random", RULES)
    agent.new_memories = np.zeros
    with pytest.raises(OhHellError, match="needs the method remember"):
        load(agent, RULES)
