import sys
from types import SimpleNamespace

import numpy as np
import pytest

from ohhell_agents import BatchAgent, load
from ohhell_agents.core.arena import CALLER, Arena
from ohhell_agents.core.entrant import Entrant
from ohhell_env import Game, Rules, VectorEnv, actions_of
from tests.agents.learner.players import Highest, Lowest

RULES = Rules(players=3, hand_sizes=(3, 2))


def test_each_seat_is_played_by_its_owner_until_its_table_is_stopped():
    seating = np.array([[0, 1, 0], [CALLER, 1, CALLER], [1, CALLER, 0], [CALLER] * 3])
    entrants = [Entrant("low", Lowest()), Entrant("high", Highest())]
    arena = Arena(VectorEnv(4, RULES, seed=[0, 1, 2, 3]), entrants, seating)
    arena.reset()
    moves, actions = [[] for _ in seating], None
    while arena.active.any():
        for step in arena.play(actions):
            for table in np.flatnonzero(arena.moved):
                moves[table].append(arena.actions[table])
            arena.active &= ~step.round_over
        assert (seating[np.arange(4), arena.step.seat] == CALLER)[arena.active].all()
        actions = [np.flatnonzero(mask)[mask.sum() // 2] for mask in arena.step.action_mask]
    for table, made in enumerate(moves):
        game = Game(RULES, table)
        for move in made:
            legal = game.legal_actions()
            assert move == legal[{0: 0, 1: -1, CALLER: len(legal) // 2}[seating[table, game.turn]]]
            ended = game.step(move)
        assert ended
        assert len(game.finished_rounds) == 1


def test_an_entrant_that_waits_makes_the_same_moves_in_fewer_batches():
    def play(waits):
        class Counting(Highest):
            def choose(self, masks):
                batches.append(len(masks))
                return super().choose(masks)

        batches = []
        entrants = [Entrant("low", Lowest()), Entrant("high", Counting(), waits=waits)]
        arena = Arena(VectorEnv(3, RULES, seed=[0] * 3), entrants, np.eye(3))
        arena.reset()
        for step in arena.play():
            arena.active &= ~step.game_over
            scores[waits] += step.rewards
        return batches

    scores = np.zeros((2, 3, 3))
    in_turn, together = play(0), play(1)
    assert scores.any() and (scores[0] == scores[1]).all()
    assert sum(together) == sum(in_turn) and together[0] == 3
    assert len(together) <= sum(RULES.hand_sizes) < len(in_turn)


class OnAGpu:
    """Like a CUDA tensor, it refuses to become an array until it has been copied over."""

    def __init__(self, values):
        self.values = values

    def __array__(self, *_, **__):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")

    def detach(self):
        return self

    def cpu(self):
        return self.values


@pytest.mark.parametrize("wrap", [OnAGpu, lambda actions: list(map(OnAGpu, actions))])
def test_an_agent_may_answer_with_tensors_on_a_gpu(wrap):
    agent = SimpleNamespace(act_batch=lambda _, masks: wrap(masks.argmax(axis=1)))
    answers = Entrant("far", agent).answers(np.zeros((2, 1)), np.eye(2, 3, 1), np.arange(2))
    assert answers.tolist() == [1, 2]


def test_an_entrant_is_not_asked_for_a_forced_move():
    agent = Lowest()
    arena = Arena(VectorEnv(5, hand_sizes=[1], hook=False), [Entrant("low", agent)], 0)
    arena.reset()
    for step in arena.play():
        arena.active &= ~step.game_over
    assert agent.asked == 5 * 4  # the bids


class Talker(BatchAgent):
    """Answers in words, like a language model. It names no move while it has to bid."""

    def choose(self, observations, masks):
        names = actions_of(RULES)
        highest = [names.name(np.flatnonzero(mask)[-1]) for mask in masks]
        return np.array([names.id(name.replace("bid", "I would bid")) for name in highest])


@pytest.mark.parametrize("kind", ["number", "text", "program"])
def test_the_lowest_legal_move_is_made_in_place_of_an_illegal_one(kind, tmp_path):
    (script := tmp_path / "bot.py").write_text(
        "import json, sys\n"
        "for number, line in enumerate(sys.stdin):\n"
        "    move = json.loads(line)['legal'][-1]\n"
        '    wrong = [\'pass\', \'{"move": "AS"}\', \'{"move": "bid"}\'][number % 3]\n'
        "    print(wrong if 'bid' in move else json.dumps({'move': move}), flush=True)\n"
    )
    cards = len(RULES.pack)
    agent = {
        "number": lambda: SimpleNamespace(
            act_batch=lambda _, masks: [[*np.flatnonzero(m[:cards])[::-1], 999][0] for m in masks]
        ),
        "text": lambda: Talker(RULES),
        "program": lambda: load(f'run:"{sys.executable}" "{script}"', RULES),
    }[kind]()
    entrants = [Entrant(kind, agent), Entrant("high", Highest())]
    arena = Arena(VectorEnv(4, RULES, seed=0, hook=False), entrants, [0, 1, 0], substitute=True)
    arena.reset()
    for step in arena.play():
        arena.active &= ~step.game_over
    assert arena.illegal_actions.tolist() == [[2, 0, 2]] * 4
    assert step.bids.tolist() == [[0, 2, 0]] * 4
