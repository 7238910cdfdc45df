"""The chance of making each bid, from rounds that the heuristic plays out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.hidden.sampler import new_samplers, prepare
from ohhell_agents.hidden.views import views_of
from ohhell_agents.scripted.heuristic_v1.agent import HeuristicAgent, choose_move
from ohhell_agents.scripted.heuristic_v1.chances import new_notes
from ohhell_agents.search.montecarlo import deal_for_the_bids
from ohhell_env import Rules
from ohhell_env.deals import game_seed
from ohhell_env.engine.moves import apply_move, is_legal
from ohhell_env.engine.spec import Specs, spec_of
from ohhell_env.engine.state import BID, OVER, REBID, Games, Integers, new_games
from ohhell_env.jit.kernel import kernel, wide

DEALS = 4000  # which gives each chance to within 1.6 points, 19 times in 20


def chances_of_making(
    rules: Rules, observation: Mapping[str, Any], seed: int | None = 0
) -> dict[int, float]:
    """For each legal bid's action, the share of deals in which the seat then takes that many.

    The deals are drawn to suit the earlier bids. It is empty unless the seat is to bid.
    """
    views = views_of(rules, *HeuristicAgent(rules).checked_single(observation))
    if views["phase"].item() not in (BID, REBID):
        return {}
    actions = views["legal"][0, : views["legal_count"].item()].tolist()
    samplers, made = new_samplers(), np.zeros(len(actions), np.int64)
    samplers["seed"] = game_seed(seed)
    _count_made(spec_of(rules), views, samplers, new_notes(), new_games(2), made)
    return dict(zip(actions, (made / DEALS).tolist(), strict=True))


@kernel
def _count_made(
    specs: Specs,
    views: Games,
    samplers: NDArray[Any],
    notes: NDArray[Any],
    games: Games,
    made: Integers,
) -> None:
    spec, view, dealt, game = specs[0], views[0], games[0], games[1]
    prepare(spec, view, samplers[0])  # before the first card, some deal always fits
    games[0] = view
    for _ in range(DEALS):
        deal_for_the_bids(spec, dealt, game, samplers[0], notes[0])
        for slot in range(len(made)):
            games[1], bid = dealt, wide(view.legal[slot])
            while game.phase != OVER:
                # In an auction's second pass too, the seat keeps to this bid if it may.
                keeps = game.turn == 0 and is_legal(game, bid)
                apply_move(spec, game, bid if keeps else wide(choose_move(spec, game, notes[0])))
            made[slot] += game.tricks[0] == bid - spec.first_bid
