"""The features of `cards-v1`, worked out from what the reader makes of the hidden hands."""

from typing import Any

import numpy as np

from ohhell_agents.models.cards_v1.beliefs import form_belief
from ohhell_agents.models.cards_v1.feature_layout import MOVE, TABLE
from ohhell_agents.models.cards_v1.features import blank_decisions, describe_hand, describe_moves
from ohhell_agents.models.cards_v1.table_features import describe_table
from ohhell_agents.models.cards_v2.evidence import BANDS_SHAPE
from ohhell_agents.models.cards_v2.reader import read_hands
from ohhell_agents.models.cards_v2.threats import revise_card, revise_table
from ohhell_env.engine.spec import Specs
from ohhell_env.engine.state import Floats, Games, Integers
from ohhell_env.jit.kernel import kernel, wide


@kernel
def describe_all(
    specs: Specs,
    views: Games,
    payoffs: Floats,
    scratch: Any,
    factors: Floats,
    weights: Floats,
    layers: Integers,
) -> Any:
    """`weights` and `layers` are the reader's."""
    table_rows, card_rows, move_rows, lengths, actions = decisions = blank_decisions(views)
    tables, cards, moves = table_rows.view(TABLE), card_rows.view(MOVE), move_rows.view(MOVE)
    bands = np.empty(BANDS_SHAPE, np.uint8)
    spec, belief, card, move = specs[0], scratch[0], 0, 0
    for index in range(len(views)):
        view, table = views[index], tables[index, 0]
        form_belief(spec, view, factors, belief)
        answers = read_hands(spec, view, belief, payoffs[view.size], bands, weights, layers)
        describe_table(spec, view, belief, payoffs[view.size], table)
        estimate = describe_hand(spec, view, belief, table, cards[card:])
        revise_table(spec, view, belief, answers, table)
        for slot in range(view.held[0]):
            row = cards[card + slot, 0]
            revise_card(spec, view, belief, answers, wide(view.hands[0, slot]), row)
        describe_moves(
            spec, view, payoffs[view.size], estimate, cards[card:], moves[move:], actions[move:]
        )
        card, move = card + lengths[0, index], move + lengths[1, index]
    return decisions
