import random

import pytest

from benchmarks.positions import POSITIONS, mistakes
from ohhell_agents import sample_games
from ohhell_agents.models.names import SHIPPED

# This one follows a bid that the policies never make, so they had no practice at it.
MISSED = {name: ["take a trick when all are needed"] for name in ("expert-v2", "generalist-v2")}


@pytest.mark.parametrize("name", POSITIONS)
def test_the_right_move_is_right_however_the_cards_lie(name):
    table, chooser = POSITIONS[name].game(), random.Random(0)
    made = {table.actions.name(action): set() for action in table.legal_actions()}
    for dealt in sample_games(table.observe(), table.rules, 300, seed=0):
        for move, outcomes in made.items():
            game = dealt.copy()
            game.step(game.actions.id(move))
            while not game.over:
                game.step(chooser.choice(game.legal_actions()))
            outcomes.add(game.scores[0] > 0)
    right, others = made.pop(POSITIONS[name].right), made.values()
    certain = right == {True} and all(False in other for other in others)
    only_hope = True in right and all(other == {False} for other in others)
    assert others
    assert certain or only_hope


@pytest.mark.parametrize("agent", ["montecarlo", *SHIPPED, "champion"])
def test_players_above_heuristic_find_the_right_moves(agent):
    assert mistakes(agent) == MISSED.get(agent, [])
