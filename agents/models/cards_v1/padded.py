"""The features of `cards-v1` as plain arrays, for a model of your own to start from."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ohhell_agents.models.cards_v1.feature_layout import CARD_WIDTH
from ohhell_agents.models.cards_v1.features import describe
from ohhell_agents.models.cards_v1.forward import Forward
from ohhell_agents.models.files import shipped_policy
from ohhell_agents.models.history import checked_views
from ohhell_env import Rules, RulesLike, load_rules
from ohhell_env.actions import actions_of
from ohhell_env.cards import JOKER_SUIT
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import NOTHING, Floats, Games, Integers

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
    views = checked_views(rules, observations, masks, on_turn=True)
    slots = max(rules.peak + 1, len(actions_of(rules).calls))
    _sort_moves(rules, views, slots)
    tables, cards, moves, (held, legal), actions = describe(rules, views, _tell_factors())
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
def _tell_factors() -> Floats:
    """Those of a policy that never changes, so that the features never do."""
    file = shipped_policy("generalist-v1")
    return file.weights(Forward.weight_shapes(file.header.shape))["tell_factors"]
