"""Works the reader's answers into the features of `cards-v1`, which treat cards as independent."""

from typing import Any

from ohhell_agents.models.cards_v1.beliefs import Belief, expected
from ohhell_agents.models.cards_v1.card_features import survive
from ohhell_agents.models.cards_v2.evidence import CAN_TRUMP, ONLY, SEVERAL, VOID, suit_row
from ohhell_agents.models.layout import PLACES, Row, place_of, share_of
from ohhell_env.engine.spec import Spec
from ohhell_env.engine.state import NOTHING, Floats, GameRecord
from ohhell_env.engine.tricks import led_suit, trump_suit, winning_play
from ohhell_env.jit.kernel import kernel, wide

_TINY = 1e-9


@kernel
def revise_table(spec: Spec, view: GameRecord, belief: Belief, answers: Floats, row: Row) -> None:
    led, trumps = led_suit(spec, view), trump_suit(view)
    for place in range(PLACES - 1):
        row.has_trump[place] = row.void_in_led[place] = 0
    for seat in range(1, spec.players):
        place, share = place_of(spec, seat) - 1, share_of(spec, seat)
        if trumps < spec.suits:
            row.has_trump[place] += share * (1 - answers[suit_row(spec, seat, trumps), VOID])
        if led != NOTHING:
            row.void_in_led[place] += share * answers[suit_row(spec, seat, led), VOID]
    best = winning_play(spec, view, wide(view.trick_start), wide(view.plays))
    if best != NOTHING:
        card = wide(view.log_cards[best])
        _write_chances_to_hold(spec, view, belief, answers, card, row.best_card_holds)


@kernel
def revise_card(
    spec: Spec, view: GameRecord, belief: Belief, answers: Floats, card: int, row: Row
) -> None:
    suit = wide(spec.suit[view.trump, card])
    row.wins_if_led[0] = row.wins_if_led[1] = row.wins_if_led[2] = 1
    for place in range(PLACES - 1):
        row.can_cover[place] = row.must_cover[place] = row.void[place] = row.can_trump[place] = 0
    for seat in range(1, spec.players):
        can_beat, must_beat = _threat(spec, view, belief, answers, seat, card, suit)
        survive(view, seat, can_beat, must_beat, row.wins_if_led)
        place, share = place_of(spec, seat) - 1, share_of(spec, seat)
        chances = answers[suit_row(spec, seat, suit)]
        row.can_cover[place] += share * can_beat
        row.must_cover[place] += share * must_beat
        row.void[place] += share * chances[VOID]
        row.can_trump[place] += share * chances[VOID] * chances[CAN_TRUMP]
    if row.takes_lead:
        _write_chances_to_hold(spec, view, belief, answers, card, row.wins_now)


@kernel
def _write_chances_to_hold(
    spec: Spec, view: GameRecord, belief: Belief, answers: Floats, card: int, out: Any
) -> None:
    led = led_suit(spec, view)
    led = wide(spec.suit[view.trump, card]) if led == NOTHING else led
    out[0] = out[1] = out[2] = 1
    for seat in range(1, view.leader or spec.players):
        can_beat, must_beat = _threat(spec, view, belief, answers, seat, card, led)
        survive(view, seat, can_beat, must_beat, out)


@kernel
def _threat(
    spec: Spec, view: GameRecord, belief: Belief, answers: Floats, seat: int, card: int, led: int
) -> tuple[float, float]:
    """The chances that `seat` can beat `card`, and that it has to."""
    suit, trumps = wide(spec.suit[view.trump, card]), trump_suit(view)
    start, end = belief.suit_start[suit], belief.suit_start[suit + 1]
    length = expected(belief, seat, start, end)
    higher = expected(belief, seat, belief.place[card] + belief.copies[card], end)
    share = max(0.0, min(higher / max(length, _TINY), 1.0))

    # Given that it holds the suit, it has either one card of it or `many`.
    chances = answers[suit_row(spec, seat, suit)]
    holds, several = 1 - chances[VOID], chances[SEVERAL]
    many = max(2.0, (length / max(holds, _TINY) - 1 + several) / max(several, _TINY))
    many = min(many, max(view.held[seat], 2))
    some_higher = 1 - (1 - several) * (1 - share) - several * (1 - share) ** many
    all_higher = (1 - several) * share + several * share**many

    can_trump = must_trump = 0.0
    if led != trumps and trumps < spec.suits:
        of_led, of_trumps = (
            answers[suit_row(spec, seat, led)],
            answers[suit_row(spec, seat, trumps)],
        )
        can_trump = of_led[VOID] * of_led[CAN_TRUMP]
        must_trump = can_trump if spec.must_trump else (1 - of_trumps[VOID]) * of_trumps[ONLY]
    if suit == led:
        return holds * some_higher + can_trump, holds * all_higher + must_trump
    return can_trump * some_higher, must_trump * all_higher
