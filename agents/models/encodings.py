"""Observations as plain arrays, for a model of your own: the features of `cards-v1`, and tokens."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ohhell_agents.hidden.views import views_of
from ohhell_agents.models.agent import as_rows
from ohhell_agents.models.cards import Version
from ohhell_agents.models.cards.features import CARD_WIDTH
from ohhell_agents.models.cards.forward import Describer, weight_shapes
from ohhell_agents.models.files import Arrays, shipped_policy
from ohhell_env import Rules, RulesLike, actions_of, layout_of, load_rules
from ohhell_env.cards import JOKER_SUIT
from ohhell_env.engine import Floats, Games, Integers, Specs
from ohhell_env.engine.dealing import has_hidden_bid
from ohhell_env.engine.moves import LONGEST_ROUND, list_moves
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import NOTHING
from ohhell_env.jit.kernel import kernel

_TRUMPS, _UNUSED = 64, 256  # sorting keys: above every rank, and above every move


class Features(NamedTuple):
    """Rows that stand for no card or move are zero."""

    tables: Floats  # (observations, 192)
    cards: Floats  # (observations, largest hand, 48)
    moves: Floats  # (observations, slots, 80): bids from low to high, cards by trump and rank
    actions: Integers  # (observations, slots): each move's action, or -1


def features(rules: RulesLike, observations: Any, masks: Any = None) -> Features:
    """Describes observations of the seat to act. `masks` may narrow the legal moves."""
    rules = load_rules(rules)
    seen = as_rows("observations", observations, np.float32, layout_of(rules).size)
    if masks is not None:
        masks = as_rows("masks", masks, np.int8, len(actions_of(rules)), len(seen))
    views = views_of(rules, seen, masks)
    slots = max(rules.peak + 1, len(actions_of(rules).calls))
    _sort_moves(rules, views, slots)
    tables, cards, moves, (held, legal), actions = Describer(Version(), rules, _weights())(views)
    return Features(
        tables,
        _padded(cards[:, :CARD_WIDTH], held, rules.peak, 0),
        _padded(moves, legal, slots, 0),
        _padded(actions, legal, slots, NOTHING),
    )


def _sort_moves(rules: Rules, views: Games, slots: int) -> None:
    spec, legal, trump = spec_of(rules)[0], views["legal"][:, :slots], views["trump"][:, None]
    is_card = legal < spec["first_bid"]
    cards = legal * is_card
    is_trump = spec["suit"][trump, cards] == np.minimum(trump, JOKER_SUIT)
    keys = np.where(is_card, _TRUMPS * is_trump + spec["rank"][trump, cards], legal)
    keys[np.arange(slots) >= views["legal_count"][:, None]] = _UNUSED
    legal[:] = np.take_along_axis(legal, keys.argsort(1, kind="stable"), 1)


def _padded(rows: Any, lengths: Integers, longest: int, filler: int) -> Any:
    out = np.full((len(lengths), longest, *rows.shape[1:]), filler, rows.dtype)
    out[np.arange(longest) < lengths[:, None]] = rows
    return out


@functools.cache
def _weights() -> Arrays:
    """Those of a policy that never changes, so that the features never do."""
    file = shipped_policy("generalist-v1")
    return file.weights(weight_shapes(Version(), file.header.shape))


def vocabulary_size(rules: RulesLike) -> int:
    """One more than the largest of `history_tokens`."""
    rules = load_rules(rules)
    return 1 + len(actions_of(rules)) * rules.players


def history_tokens(rules: RulesLike, observations: Any) -> Integers:
    """(observations, longest round): the moves that each observer has seen, in order, then zeros.

    A token is `1 + action * players + seat`, where seat 0 is the observer and 1 is on its left.
    """
    rules = load_rules(rules)
    seen = as_rows("observations", observations, np.float32, layout_of(rules).size)
    views = views_of(rules, seen, on_turn=False)
    bidding = 2 * rules.players + 1 if rules.trump == "auction" else rules.players
    tokens = np.zeros((len(views), bidding + rules.players * rules.peak), np.int64)
    _write_tokens(spec_of(rules), views, tokens)
    return tokens


@kernel
def _write_tokens(specs: Specs, views: Games, tokens: Integers) -> None:
    spec = specs[0]
    seats, actions = np.empty(LONGEST_ROUND, np.int64), np.empty(LONGEST_ROUND, np.int64)
    for row in range(len(views)):
        view, length = views[row], 0
        for move in range(list_moves(spec, view, seats, actions)):
            if seats[move] == 0 or not has_hidden_bid(spec, view, seats[move]):
                tokens[row, length] = 1 + actions[move] * spec.players + seats[move]
                length += 1
