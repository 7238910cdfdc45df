"""A round's moves so far as integer tokens, for a sequence model."""

from typing import Any

import numpy as np

from ohhell_agents.core.agent import as_array
from ohhell_agents.hidden.views import views_of
from ohhell_env import OhHellError, Rules, RulesLike, load_rules
from ohhell_env.actions import actions_of
from ohhell_env.engine.bidding import has_hidden_bid
from ohhell_env.engine.history import LONGEST_ROUND, list_moves
from ohhell_env.engine.spec import Specs, spec_of
from ohhell_env.engine.state import Games, Integers
from ohhell_env.jit.kernel import kernel
from ohhell_env.observation import layout_of


def vocabulary_size(rules: RulesLike) -> int:
    rules = load_rules(rules)
    return 1 + len(actions_of(rules)) * rules.players


def history_tokens(rules: RulesLike, observations: Any) -> Integers:
    """(observations, longest round): the moves that each observer has seen, in order, then zeros.

    A token is `1 + action * players + seat`, where seat 0 is the observer and 1 is on its left.
    """
    rules = load_rules(rules)
    views = checked_views(rules, observations)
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


def checked_views(
    rules: Rules, observations: Any, masks: Any = None, on_turn: bool = False
) -> Games:
    """The views of a user's arrays or tensors."""
    seen, size = as_array(observations, np.float32), layout_of(rules).size
    if seen.shape[1:] != (size,):
        raise OhHellError(f"observations must have shape (n, {size}), not {seen.shape}")
    if masks is not None:
        masks, shape = as_array(masks, np.int8), (len(seen), len(actions_of(rules)))
        if masks.shape != shape:
            raise OhHellError(f"masks must have shape {shape}, not {masks.shape}")
    return views_of(rules, seen, masks, on_turn=on_turn)
