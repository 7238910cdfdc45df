"""From observations to the engine's views, which is where compiled agents start."""

import hashlib
from typing import Any

import numpy as np

from ohhell_agents.core.agent import FLOAT32, INT8, as_array
from ohhell_env import OhHellError, Rules, actions_of, layout_of
from ohhell_env.engine import Floats, Games, Integers, Spec, Specs, State
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import BID, NOTHING, PLAY, REBID, new_games
from ohhell_env.engine.viewing import count_unseen, read_views
from ohhell_env.jit.kernel import kernel, wide


def views_of(
    rules: Rules, seen: Floats, masks: Integers | None = None, on_turn: bool = True
) -> Games:
    """A game record for each row, with the observer as seat 0 and the other hands unknown.

    `seen` and `masks` must be of the rules' widths. With `masks`, a view's legal moves are only
    those that its mask allows. With `on_turn`, each observer must be the seat to act.
    """
    specs, views = spec_of(rules), new_games(len(seen))
    row = read_views.unchecked(specs, as_array(seen, FLOAT32), views, False)
    if row != NOTHING:
        raise OhHellError(f"row {row} {_why_unreadable(rules, seen[row])}")
    if masks is not None:
        row = _obey_masks.unchecked(specs, views, as_array(masks, INT8))
    elif on_turn and views["turn"].any():
        row = int(np.flatnonzero(views["turn"])[0])
    if row != NOTHING and views[row]["turn"]:
        raise OhHellError(f"row {row} is not that seat's turn")
    if row != NOTHING:
        raise OhHellError(f"the mask of row {row} allows no move that its observation could make")
    return views


def legal_moves(view: Games) -> Integers:
    """Those of one view, in no order."""
    return view["legal"][0, : view["legal_count"].item()].astype(np.int64)


def seed_for(observation: Floats, seed: int) -> int:
    """A search's seed, which makes its move independent of the batch and of earlier calls."""
    digest = hashlib.blake2b(observation.tobytes(), digest_size=8, key=seed.to_bytes(8, "little"))
    return int.from_bytes(digest.digest(), "little")


def equal_moves(rules: Rules, views: Games) -> Integers:
    """(views, actions): the same number for cards that must take the same tricks.

    Those are the runs of a suit that no unseen card breaks, nor one in the open trick.
    """
    groups = np.tile(np.arange(len(actions_of(rules))), (len(views), 1))
    _group_equals(spec_of(rules), views, groups)
    return groups


@kernel
def _group_equals(specs: Specs, views: Games, groups: Integers) -> None:
    spec = specs[0]
    for row in range(len(views)):
        view, live = views[row], views[row].unseen
        count_unseen(spec, view, wide(0), live)
        for play in range(view.trick_start, view.plays):
            live[view.log_cards[play]] += 1
        suits = spec.suit[view.trump]
        for card in range(1, spec.kinds):
            if suits[card] == suits[card - 1] and live[card] == live[card - 1] == 0:
                groups[row, card] = groups[row, card - 1]


def _why_unreadable(rules: Rules, observation: Floats) -> str:
    # Every layout opens with the phase, and most of an untouched observation is zeros and ones.
    phase = observation[layout_of(rules).slices["phase"]]
    untouched = np.isin(phase, (0, 1)).all() and np.isin(observation, (0, 1)).mean() > 0.25
    if untouched and phase.sum() == 1:
        return (
            f"is not an observation of the {rules.name} rules that were given, but seems to come "
            "from other rules of the same size; give the rules that are being played"
        )
    cause = "its game is over" if untouched and not phase.any() else "it seems to be rescaled"
    return (
        f"is not an observation of a game in progress under {rules.name} rules: {cause}, and "
        "agents need observations of a seat's turn, as the environment gives them"
    )


@kernel
def _obey_masks(specs: Specs, views: Games, masks: Integers) -> int:
    """Narrows each view's moves to its mask. Returns the first view left with none, or NOTHING."""
    for row in range(len(views)):
        view, mask, kept = views[row], masks[row], 0
        for slot in range(view.legal_count):
            view.legal[kept] = view.legal[slot]
            kept += mask[view.legal[slot]] != 0
        if kept == 0 and view.turn == 0:
            # The table's rules may allow what the agent's do not, such as a hooked bid.
            for action in range(specs[0].actions):
                if mask[action] != 0 and _is_possible(specs[0], view, action):
                    view.legal[kept] = action
                    kept += 1
        view.legal_count = kept
        if kept == 0:
            return row
    return NOTHING


@kernel
def _is_possible(spec: Spec, view: State, action: int) -> Any:
    """Whether `action` is a bid that the hand has room for, or a card that it holds."""
    if view.phase in (BID, REBID):
        return 0 <= action - spec.first_bid <= view.size
    held = False
    for slot in range(view.held[0]):
        held |= view.hands[0, slot] == action
    return held and view.phase == PLAY
