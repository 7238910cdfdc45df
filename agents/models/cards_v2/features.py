"""Turns views into the network's inputs: a row for each decision, and one for each item.

An item is a held card, legal or not, or a legal bid or call. Each row is that of `cards-v1`,
followed by what `history.py` adds.
"""

from typing import Any, NamedTuple

import numpy as np

from ohhell_agents.models.cards_v1.beliefs import BELIEF, form_belief
from ohhell_agents.models.cards_v1.bid_features import describe_bid, describe_call
from ohhell_agents.models.cards_v1.card_features import describe_card
from ohhell_agents.models.cards_v1.feature_layout import MOVE, TABLE, width_of
from ohhell_agents.models.cards_v1.table_features import describe_table
from ohhell_agents.models.cards_v2.history import (
    CARD_HISTORY,
    SUITS_SHAPE,
    TABLE_HISTORY,
    describe_card_history,
    describe_history,
)
from ohhell_agents.models.payoffs import payoffs_of
from ohhell_env import Rules
from ohhell_env.engine.kernel import kernel, wide
from ohhell_env.engine.spec import Specs, spec_of
from ohhell_env.engine.state import NOTHING, PLAY, Floats, Games, Integers

_TABLE = np.dtype([("base", TABLE), ("history", TABLE_HISTORY)])
_ITEM = np.dtype([("base", MOVE), ("history", CARD_HISTORY)])
TABLE_WIDTH, ITEM_WIDTH = width_of(_TABLE), width_of(_ITEM)


class Decisions(NamedTuple):
    tables: Floats  # (decisions, table width)
    items: Floats  # (items, item width), decision by decision: the cards, then any bids or calls
    lengths: Integers  # (decisions,)
    actions: Integers  # (items,): NOTHING for a card that cannot be played, or a second copy


def describe(rules: Rules, views: Games, factors: Floats) -> Decisions:
    """The features of views that are on turn."""
    return Decisions(*describe_all(spec_of(rules), views, payoffs_of(rules).table, factors))


@kernel
def describe_all(specs: Specs, views: Games, payoffs: Floats, factors: Floats) -> Any:
    lengths, total = np.empty(len(views), np.int64), 0
    for index in range(len(views)):
        view = views[index]
        lengths[index] = view.held[0] + (view.phase != PLAY) * view.legal_count
        total += lengths[index]
    table_rows = np.zeros((len(views), TABLE_WIDTH), np.float32)
    item_rows, actions = np.zeros((total, ITEM_WIDTH), np.float32), np.empty(total, np.int64)
    tables, items = table_rows.view(_TABLE), item_rows.view(_ITEM)
    beliefs, suits = np.empty(1, BELIEF), np.empty(SUITS_SHAPE, np.float32)
    spec, belief, item = specs[0], beliefs[0], 0
    for index in range(len(views)):
        view, table = views[index], tables[index, 0]
        form_belief(spec, view, factors, belief)
        describe_table(spec, view, belief, payoffs[view.size], table.base)
        describe_history(spec, view, belief, suits, table.history)
        estimate = 0.0
        for slot in range(view.held[0]):
            card, row = wide(view.hands[0, slot]), items[item, 0].base
            describe_card(spec, view, belief, card, row)
            describe_card_history(spec, view, belief, suits, card, items[item, 0].history)
            estimate += 0.8 * row.wins_if_led[0] + 0.2 * row.wins_if_led[1] + 0.2 * row.trump
            is_copy = False
            for earlier in range(slot):
                is_copy |= view.hands[0, earlier] == card
            actions[item] = card if row.legal and not is_copy else NOTHING
            item += 1
        table.base.estimate = estimate / 3
        for option in range(0 if view.phase == PLAY else view.legal_count):
            actions[item] = action = view.legal[option]
            row = items[item, 0].base
            if action >= spec.first_call:
                describe_call(spec, view, spec.calls[action - spec.first_call], row)
            else:
                describe_bid(spec, view, payoffs[view.size], estimate, action - spec.first_bid, row)
            item += 1
    return table_rows, item_rows, lengths, actions
