"""The reader, compiled: a small network that works out each opponent's hand from its moves.

Tells weigh each card by itself. The reader also knows what goes together, such as that a seat which
bid one and has played its ace is unlikely to hold a trump as well.
"""

import math
from typing import Any

import numpy as np

from ohhell_agents.models.cards_v1.beliefs import Belief
from ohhell_agents.models.cards_v2.evidence import (
    ANSWERS,
    BANDS,
    SEAT_WIDTH,
    SUIT_WIDTH,
    describe_evidence,
    suit_row,
)
from ohhell_agents.models.compiled import add_spread, linear, relu, with_sums
from ohhell_env.engine.spec import Spec
from ohhell_env.engine.state import Floats, GameRecord, Integers
from ohhell_env.jit.kernel import kernel

_SMALL, _WIDTH = 64, 128
LAYERS = {
    "reader.suit": (SUIT_WIDTH, _SMALL),
    "reader.seat": (SEAT_WIDTH + _SMALL, _WIDTH),
    "reader.trunk": (_WIDTH, _WIDTH),
    "reader.context": (_WIDTH, _SMALL),
    "reader.mix": (_SMALL, _SMALL),
    "reader.answer": (_SMALL, ANSWERS),
}
_SUIT, _SEAT, _TRUNK, _CONTEXT, _MIX, _ANSWER = range(len(LAYERS))
LIMIT = 10  # of a correction, in log odds


@kernel
def read_hands(
    spec: Spec,
    view: GameRecord,
    belief: Belief,
    payoffs: Floats,
    bands: Any,
    weights: Floats,
    layers: Integers,
) -> Floats:
    """Corrects `belief`. Returns a row for each opponent's suit, with the chances from VOID on."""
    suits, seats = describe_evidence(spec, view, belief, payoffs, bands)
    lengths = np.empty(len(seats), np.int64)
    for seat in range(len(seats)):
        lengths[seat] = spec.suits
    embedded = relu(linear(weights, layers[_SUIT], suits))
    hidden = relu(linear(weights, layers[_SEAT], with_sums(seats, embedded, lengths)))
    context = linear(weights, layers[_CONTEXT], relu(linear(weights, layers[_TRUNK], hidden)))
    mixed = relu(add_spread(linear(weights, layers[_MIX], embedded), context, lengths))
    answers = linear(weights, layers[_ANSWER], mixed)
    for row in range(len(answers)):
        for place in range(ANSWERS):
            prior, correction = suits[row, place], answers[row, place]
            factor = np.float32(0)
            if prior > 0:  # comparisons also keep NaN out, whatever the weights
                correction = min(correction, LIMIT) if correction > -LIMIT else -LIMIT
                factor = np.float32(math.exp(np.float32(correction)))
            is_chance = place >= BANDS
            answers[row, place] = (
                1 - (1 - prior) / (1 - prior + prior * factor) if is_chance else factor
            )
    for seat in range(1, spec.players):
        _correct(spec, view, belief, bands, seat, answers)
    return answers


@kernel
def _correct(
    spec: Spec, view: GameRecord, belief: Belief, bands: Any, seat: int, factors: Floats
) -> None:
    total = np.float32(0)
    for suit in range(spec.suits):
        row = suit_row(spec, seat, suit)
        for place in range(belief.suit_start[suit], belief.suit_start[suit + 1]):
            total += belief.chance[seat, place] * factors[row, bands[seat, place]]
            belief.below[seat, place + 1] = total
    scale = np.float32(view.held[seat] / max(total, 1e-12))
    for place in range(belief.count):
        belief.below[seat, place + 1] *= scale
