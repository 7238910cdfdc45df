"""A round's moves so far as integer tokens, for a sequence model."""

from typing import Any

import numpy as np

from ohhell_agents.core.agent import as_array
from ohhell_agents.hidden.views import views_of
from ohhell_env import OhHellError, Rules, RulesLike, load_rules
from ohhell_env.actions import TRUMPS, actions_of
from ohhell_env.engine.state import NOTHING, Games, Integers
from ohhell_env.observation import layout_of


def vocabulary_size(rules: RulesLike) -> int:
    rules = load_rules(rules)
    return 1 + len(actions_of(rules)) * rules.players


def history_tokens(rules: RulesLike, observations: Any) -> Integers:
    """(observations, longest round): the moves that each observer has seen, in order, then zeros.

    A token is `1 + action * players + seat`, where seat 0 is the observer and 1 is on its left.
    """
    rules = load_rules(rules)
    views, actions = checked_views(rules, observations), actions_of(rules)
    order = (views["dealer"][:, None] + 1 + np.arange(rules.players)) % rules.players

    def tokens(values: Any, first_action: int, seats: Any, made: Any = True) -> Any:
        numbers = 1 + (values.astype(np.int64) + first_action) * rules.players + seats
        return numbers * (made & (values != NOTHING))

    def bids(field: str, made: Any = True) -> Any:
        return tokens(np.take_along_axis(views[field], order, 1), actions.first_bid, order, made)

    if rules.trump == "auction":
        names = [*TRUMPS, "not yet named"]
        calls = np.array([actions.calls.index(t) if t in actions.calls else NOTHING for t in names])
        call, declarer = calls[views["trump"]][:, None], views["declarer"][:, None]
        # Every seat but the declarer bids again, in the same order, once trump is named.
        again = (order != declarer) & (call != NOTHING)
        again &= again.cumsum(1) < rules.players - views["bids_left"][:, None]
        parts = [
            bids("first_bids"),
            tokens(call, actions.first_call, declarer),
            bids("bids", again),
        ]
    else:
        parts = [bids("bids")]
    longest = rules.players * rules.peak
    played = np.arange(longest) < views["plays"][:, None]
    plays = tokens(views["log_cards"][:, :longest], 0, views["log_seats"][:, :longest], played)
    every = np.concatenate([*parts, plays], axis=1)
    return np.take_along_axis(every, (every == 0).argsort(1, kind="stable"), 1)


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
