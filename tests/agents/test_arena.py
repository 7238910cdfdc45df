import numpy as np

from ohhell_agents.arena import CALLER, Arena, Entrant
from ohhell_env import Game, Rules, VectorEnv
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
