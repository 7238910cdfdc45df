"""Turns views into the network's inputs: a row for each decision, card and legal move."""

from typing import Any, NamedTuple

import numpy as np

from ohhell_agents.models.cards_v1.beliefs import Belief, form_belief, new_belief
from ohhell_agents.models.cards_v1.bid_features import describe_bid, describe_call
from ohhell_agents.models.cards_v1.card_features import describe_card
from ohhell_agents.models.cards_v1.feature_layout import MOVE, TABLE
from ohhell_agents.models.cards_v1.table_features import describe_table
from ohhell_agents.models.layout import Row, payoffs_of, width_of
from ohhell_env import Rules
from ohhell_env.engine.spec import Spec, Specs, spec_of
from ohhell_env.engine.state import Floats, GameRecord, Games, Integers
from ohhell_env.jit.kernel import kernel, wide

_TABLE_WIDTH, _MOVE_WIDTH = width_of(TABLE), width_of(MOVE)


class Decisions(NamedTuple):
    """Cards and moves are packed without padding, decision by decision."""

    tables: Floats  # (decisions, table width)
    cards: Floats  # (held cards, move width), of which the first CARD_WIDTH columns count
    moves: Floats  # (legal moves, move width), in the order of each view's `legal`
    lengths: Integers  # (2, decisions): how many cards each has, and how many moves
    actions: Integers  # (legal moves,)


def describe(rules: Rules, views: Games, factors: Floats) -> Decisions:
    """The features of views that are on turn."""
    payoffs = payoffs_of(rules).table
    return Decisions(*describe_all(spec_of(rules), views, payoffs, new_belief(), factors))


@kernel
def describe_all(specs: Specs, views: Games, payoffs: Floats, scratch: Any, factors: Floats) -> Any:
    table_rows, card_rows, move_rows, lengths, actions = decisions = blank_decisions(views)
    tables, cards, moves = table_rows.view(TABLE), card_rows.view(MOVE), move_rows.view(MOVE)
    spec, belief, card, move = specs[0], scratch[0], 0, 0
    for index in range(len(views)):
        view, table = views[index], tables[index, 0]
        form_belief(spec, view, factors, belief)
        describe_table(spec, view, belief, payoffs[view.size], table)
        estimate = describe_hand(spec, view, belief, table, cards[card:])
        describe_moves(
            spec, view, payoffs[view.size], estimate, cards[card:], moves[move:], actions[move:]
        )
        card, move = card + lengths[0, index], move + lengths[1, index]
    return decisions


@kernel
def blank_decisions(views: Games) -> Any:
    """The arrays of `Decisions`, with only `lengths` filled in."""
    lengths, held, legal = np.empty((2, len(views)), np.int64), 0, 0
    for index in range(len(views)):
        lengths[0, index], lengths[1, index] = views[index].held[0], views[index].legal_count
        held, legal = held + lengths[0, index], legal + lengths[1, index]
    tables = np.zeros((len(views), _TABLE_WIDTH), np.float32)
    cards = np.zeros((held, _MOVE_WIDTH), np.float32)
    moves = np.zeros((legal, _MOVE_WIDTH), np.float32)
    return tables, cards, moves, lengths, np.empty(legal, np.int64)


@kernel
def describe_hand(spec: Spec, view: GameRecord, belief: Belief, table: Row, cards: Any) -> float:
    """Returns a rough count of its tricks."""
    estimate = 0.0
    for slot in range(view.held[0]):
        row = cards[slot, 0]
        describe_card(spec, view, belief, wide(view.hands[0, slot]), row)
        estimate += 0.8 * row.wins_if_led[0] + 0.2 * row.wins_if_led[1] + 0.2 * row.trump
    table.estimate = estimate / 3
    return estimate


@kernel
def describe_moves(
    spec: Spec,
    view: GameRecord,
    payoffs: Floats,
    estimate: float,
    cards: Any,
    moves: Any,
    actions: Integers,
) -> None:
    for move in range(view.legal_count):
        actions[move] = action = view.legal[move]
        if action >= spec.first_call:
            describe_call(spec, view, spec.calls[action - spec.first_call], moves[move, 0])
        elif action >= spec.first_bid:
            describe_bid(spec, view, payoffs, estimate, action - spec.first_bid, moves[move, 0])
        else:
            slot = 0
            while view.hands[0, slot] != action:
                slot += 1
            moves[move, 0] = cards[slot, 0]
