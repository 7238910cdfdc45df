"""Describes one bid or one call of trump."""

from ohhell_agents.models.layout import Row, height
from ohhell_env.engine.spec import Spec
from ohhell_env.engine.state import INVERSION, NO_TRUMP, Floats, GameRecord
from ohhell_env.jit.kernel import kernel, wide


@kernel
def describe_bid(
    spec: Spec, view: GameRecord, payoffs: Floats, estimate: float, bid: int, row: Row
) -> None:
    """`payoffs` is [bid, tricks] for this hand size, and `estimate` a rough count of tricks."""
    row.is_bid, row.bid_share, row.repeats = 1, bid / view.size, bid == view.first_bids[0]
    row.bid[min(bid, 7)], row.bid[8] = 1, bid / 8
    row.over_estimate[0] = (bid - estimate) / 3
    row.over_estimate[1] = abs(bid - estimate) / 3
    surplus = bid - view.size
    for seat in range(1, spec.players):
        surplus += max(view.bids[seat], 0)
    row.total[0], row.total[1], row.total[2] = (
        surplus > 0,
        surplus == 0,
        max(-2, min(surplus / 4, 2)),
    )
    for offset in range(5):
        row.payoffs[offset] = payoffs[bid, max(0, min(bid + offset - 2, view.size))]
    # A bell curve around the estimate turns any scoring into one comparable number.
    total = payoff = 0.0
    for tricks in range(view.size + 1):
        weight = 1 / (1 + (tricks - estimate) ** 2 / (2 + estimate)) ** 4
        total += weight
        payoff += weight * payoffs[bid, tricks]
        if tricks == bid:
            row.chance_made = weight
    row.chance_made /= total
    row.likely_payoff = 2 * payoff / total


@kernel
def describe_call(spec: Spec, view: GameRecord, trump: int, row: Row) -> None:
    row.call[0], row.call[1], row.call[2] = trump < NO_TRUMP, trump == NO_TRUMP, trump == INVERSION
    for slot in range(view.held[0]):
        card = wide(view.hands[0, slot])
        level = height(spec, view, card)
        power = (1 - level if trump == INVERSION else level) ** 3
        is_trump = spec.suit[trump, card] == trump
        row.call_length[0] += is_trump / 4
        row.call_length[1] += 2 * is_trump / view.size
        row.call_strength[0 if is_trump else 1] += power / 2
