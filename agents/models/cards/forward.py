"""A version's features and its network, computed without torch."""

import copy
from typing import Any, NamedTuple

import numpy as np

from ohhell_agents.hidden.views import views_of
from ohhell_agents.models import compiled
from ohhell_agents.models.cards import Version, beliefs
from ohhell_agents.models.cards.features import CARD_WIDTH, MOVE_WIDTH, TABLE_WIDTH, describe_all
from ohhell_agents.models.cards.proofs import rule_out_blunders
from ohhell_agents.models.cards.scoring import OUTLOOK_WIDTH, STAKES_WIDTH, describe_stakes
from ohhell_agents.models.compiled import add, add_spread, by_action, linear, relu, with_sums
from ohhell_agents.models.files import Arrays, Shape
from ohhell_agents.models.layout import payoffs_of
from ohhell_env import Rules, actions_of
from ohhell_env.engine import Floats, Games, Integers
from ohhell_env.engine.spec import spec_of
from ohhell_env.jit.kernel import kernel

_CARD, _CONTEXT, _MOVE, _MIX, _SCORE, _ENTRY, _TRUNK = range(7)


def layers_of(version: Version, shape: Shape) -> compiled.Layers:
    width, small = shape.width, shape.card_width
    return {
        "card": (CARD_WIDTH, small),
        "context": (width, small),
        "move": (version.scoring * OUTLOOK_WIDTH + MOVE_WIDTH, small),
        "mix": (small, small),
        "score": (small, 1),
        "entry": (version.scoring * STAKES_WIDTH + TABLE_WIDTH + small, width),
        **{f"trunk.{index}": (width, width) for index in range(shape.depth - 1)},
    }


def weight_shapes(version: Version, shape: Shape) -> dict[str, tuple[int, ...]]:
    """Those of a policy file, apart from a memory's."""
    layers = layers_of(version, shape) | (beliefs.LAYERS if version.belief_network else {})
    return {"tell_factors": (beliefs.EVIDENCE_CLASSES,), **compiled.shapes_of(layers)}


class Decisions(NamedTuple):
    """Cards and moves are packed without padding, decision by decision."""

    tables: Floats  # (decisions, width)
    cards: Floats  # (held cards, width), of which the first CARD_WIDTH columns count
    moves: Floats  # (legal moves, width), in the order of each view's `legal`
    lengths: Integers  # (2, decisions): how many cards each has, and how many moves
    actions: Integers  # (legal moves,)


class Describer:
    """Of the `weights`, it needs only the evidence's factors and any belief network."""

    def __init__(self, version: Version, rules: Rules, weights: Arrays) -> None:
        self._version, self._specs, self._payoffs = version, spec_of(rules), payoffs_of(rules).table
        network = compiled.pack(beliefs.LAYERS, weights) if version.belief_network else None
        self._fitted = weights["tell_factors"].copy(), network

    def __call__(self, views: Games, truth: beliefs.Truth = beliefs.NO_TRUTH) -> Decisions:
        """The features of views that are on turn. Proofs take moves out of the views."""
        version, given = self._version, (self._specs, views, self._payoffs)
        if version.proofs:
            rule_out_blunders.unchecked(*given)
        # It takes None in place of a network too, and only one kind of call can go unchecked.
        describe = describe_all.unchecked if version.belief_network else describe_all
        rows = describe(*given, (beliefs.new_belief(), *truth), *self._fitted)
        tables, cards, moves, lengths, actions = rows
        if version.scoring:
            stakes, outlooks = describe_stakes.unchecked(*given, rows)
            tables = np.concatenate((stakes, tables), 1)
            moves = np.concatenate((outlooks, moves), 1)
        return Decisions(tables, cards, moves, lengths, actions)


class Forward:
    """A policy: the network of `network.py`, with the weights as they stand now."""

    def __init__(self, version: Version, rules: Rules, shape: Shape, weights: Arrays) -> None:
        self._made_from = version, rules, shape, copy.deepcopy(weights)
        self._rules, self._describe = rules, Describer(version, rules, weights)
        self._network = compiled.pack(layers_of(version, shape), weights)
        self._actions = len(actions_of(rules))

    def __call__(self, observations: Floats, masks: Integers) -> Floats:
        decisions = self._describe(views_of(self._rules, observations, masks))
        return _forward.unchecked(*self._network, self._actions, tuple(decisions))

    def __reduce__(self) -> tuple[Any, ...]:
        return Forward, self._made_from  # a copy of packed weights would lose their alignment


@kernel
def _forward(weights: Floats, layers: Integers, action_count: int, decisions: Any) -> Floats:
    tables, cards, moves, lengths, actions = decisions
    embedded = relu(linear(weights, layers[_CARD], cards))
    hidden = relu(linear(weights, layers[_ENTRY], with_sums(tables, embedded, lengths[0])))
    for layer in range(_TRUNK, len(layers)):
        below, hidden = hidden, relu(linear(weights, layers[layer], hidden))
        if layer > _TRUNK:
            add(hidden, below)
    context = linear(weights, layers[_CONTEXT], hidden)
    embedded = relu(add_spread(linear(weights, layers[_MOVE], moves), context, lengths[1]))
    scores = linear(weights, layers[_SCORE], relu(linear(weights, layers[_MIX], embedded)))
    return by_action(scores, lengths[1], actions, action_count)
