"""Turns observations into the network's inputs: a row for each decision, card and legal move."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ohhell_agents.policy.beliefs import BELIEF, form_belief
from ohhell_agents.policy.bid_features import describe_bid, describe_call
from ohhell_agents.policy.card_features import describe_card
from ohhell_agents.policy.feature_layout import CARD_WIDTH, MOVE, TABLE
from ohhell_agents.policy.payoffs import payoffs_of
from ohhell_agents.policy.segments import Segments
from ohhell_agents.policy.table_features import describe_table
from ohhell_env import Rules
from ohhell_env.engine.kernel import kernel
from ohhell_env.engine.spec import Specs, spec_of
from ohhell_env.engine.state import Floats, Games, Integers


class Decisions(NamedTuple):
    """A batch of decisions. Cards and moves are packed without padding, decision by decision."""

    tables: Tensor  # (decisions, table width)
    cards: Tensor  # (held cards, card width)
    moves: Tensor  # (legal moves, move width)
    hands: Segments  # which cards belong to each decision
    options: Segments  # which moves do

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        tables, cards, moves, hands, options = zip(*parts, strict=True)
        rows = (torch.cat(tables), torch.cat(cards), torch.cat(moves))
        return cls(*rows, Segments.join(hands), Segments.join(options))

    def take(self, chosen: Tensor) -> Self:
        hands, card_rows = self.hands.take(chosen)
        options, move_rows = self.options.take(chosen)
        return type(self)(
            self.tables.index_select(0, chosen),
            self.cards.index_select(0, card_rows),
            self.moves.index_select(0, move_rows),
            hands,
            options,
        )

    def padded(self) -> Self:
        """With blank decisions added, so that every array has one of a few lengths.

        On a CPU, PyTorch generates bfloat16 code for each new shape, which takes longer than
        the product itself. Other precisions are left as they are.
        """
        if self.tables.dtype != torch.bfloat16:
            return self
        count, cards, moves = len(self.tables), len(self.cards), len(self.moves)
        runs = _round_up(count + 1)
        return type(self)(
            extend(self.tables, runs),
            extend(self.cards, _round_up(cards)),
            extend(self.moves, _round_up(moves)),
            self.hands.extended(runs, _round_up(cards) - cards),
            self.options.extended(runs, _round_up(moves) - moves),
        )


def _round_up(rows: int) -> int:
    grain = max(16, 1 << max(0, rows.bit_length() - (3 if rows < 2048 else 4)))
    return -(-rows // grain) * grain


def extend(rows: Tensor, length: int) -> Tensor:
    return torch.cat([rows, rows.new_zeros(length - len(rows), rows.shape[1])])


def describe(
    rules: Rules, views: Games, factors: Floats, dtype: torch.dtype, device: torch.device
) -> Decisions:
    """Features of views that are on turn. A view's moves are in the order of its `legal`."""
    held, legal = views["held"][:, 0].astype(np.int64), views["legal_count"].astype(np.int64)
    tables = np.zeros(len(views), TABLE)
    cards, moves = np.zeros(held.sum(), MOVE), np.zeros(legal.sum(), MOVE)
    payoffs, scratch = payoffs_of(rules).table, np.empty(1, BELIEF)
    _describe_all(spec_of(rules), views, payoffs, factors, scratch, tables, cards, moves)
    return Decisions(
        as_matrix(tables).to(device, dtype),
        as_matrix(cards)[:, :CARD_WIDTH].to(device, dtype),
        as_matrix(moves).to(device, dtype),
        Segments(torch.from_numpy(held).to(device)),
        Segments(torch.from_numpy(legal).to(device)),
    )


def actions_at(views: Games, slots: Integers) -> Integers:
    """The action in each view's chosen slot of moves."""
    return np.asarray(views["legal"][np.arange(len(views)), slots], np.int64)


def as_matrix(records: Any) -> Tensor:
    return torch.from_numpy(records.view(np.float32).reshape(len(records), -1))


@kernel
def _describe_all(
    specs: Specs,
    views: Games,
    payoffs: Floats,
    factors: Floats,
    scratch: Any,
    tables: Any,
    cards: Any,
    moves: Any,
) -> None:
    spec, belief = specs[0], scratch[0]
    first_card = move = 0
    for index in range(len(views)):
        view, table = views[index], tables[index]
        form_belief(spec, view, factors, belief)
        describe_table(spec, view, belief, payoffs[view.size], table)
        estimate = 0.0
        for slot in range(view.held[0]):
            row = cards[first_card + slot]
            describe_card(spec, view, belief, view.hands[0, slot], row)
            estimate += 0.8 * row.wins_if_led[0] + 0.2 * row.wins_if_led[1] + 0.2 * row.trump
        table.estimate = estimate / 3
        for option in range(view.legal_count):
            action = view.legal[option]
            if action >= spec.first_call:
                describe_call(spec, view, spec.calls[action - spec.first_call], moves[move])
            elif action >= spec.first_bid:
                bid = action - spec.first_bid
                describe_bid(spec, view, payoffs[view.size], estimate, bid, moves[move])
            else:
                slot = 0
                while view.hands[0, slot] != action:
                    slot += 1
                moves[move] = cards[first_card + slot]
            move += 1
        first_card += view.held[0]
