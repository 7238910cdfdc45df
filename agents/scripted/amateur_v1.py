"""Plays by rules of thumb, as people and simple bots do. The seed picks its habits. It is frozen.

A policy that has only met itself reads every opponent as itself, so this is for training against.
"""

from typing import Any

import numpy as np

from ohhell_agents.core.agent import BatchAgent
from ohhell_agents.hidden.views import views_of
from ohhell_env import Rules
from ohhell_env.engine import Floats, Games, Integers, Spec, Specs, State
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import CALL, NOTHING, PLAY
from ohhell_env.engine.tricks import led_suit, takes_lead, trump_suit
from ohhell_env.jit.kernel import kernel, wide

# The range that each habit is drawn from.
_HABITS = {
    "trump_worth": (1.3, 2.6),  # in a count of its tricks
    "honour_power": (5.0, 11.0),
    "optimism": (-0.35, 0.1),  # in tricks
    "trump_weight": (0.3, 1.2),  # a trump's strength in play, beside an ace's 1
    "leads_high": (0.1, 1.0),  # when it needs tricks
    "leads_trumps": (-1.0, 0.5),
    "wins_high": (-1.0, 1.0),  # with seats yet to play
    "sheds_high": (0.2, 1.0),  # when it needs none
    "likes_length": (-0.1, 0.04),
    "grabs_when_over": (-1.0, 1.0),
}
_STYLE = np.dtype([(name, np.float64) for name in _HABITS])


class AmateurAgent(BatchAgent):
    """Bids its count of tricks, takes tricks until it has them, and then ducks."""

    def __init__(self, rules: Rules, seed: int | None = None) -> None:
        super().__init__(rules)
        self._style = np.random.default_rng(seed).uniform(*zip(*_HABITS.values(), strict=True))

    def reseed(self, seed: int) -> None:
        """It makes no random choice. Its habits are who it is, and stay as they were loaded."""

    def choose(self, observations: Floats, masks: Integers) -> Integers:
        views, actions = views_of(self.rules, observations, masks), np.empty(len(masks), np.int64)
        _choose_moves(spec_of(self.rules), views, self._style.view(_STYLE), actions)
        return actions


@kernel
def _choose_moves(specs: Specs, views: Games, styles: Any, out: Integers) -> None:
    spec, style = specs[0], styles[0]
    for row in range(len(views)):
        view, best = views[row], -np.inf
        tricks = 0.0 if view.phase == PLAY else _count_tricks(spec, view, style)
        for move in range(view.legal_count):
            action = wide(view.legal[move])
            if view.phase == PLAY:
                liking = _liking(spec, view, style, action)
            elif view.phase == CALL:
                liking = float(_length(spec, view, wide(spec.calls[action - spec.first_call])))
            else:
                liking = -abs(action - spec.first_bid - tricks)
            if liking > best or (liking == best and action < out[row]):
                out[row], best = action, liking


@kernel
def _level(spec: Spec, view: State, card: int) -> Any:
    """Its place in its suit, up to 1."""
    suits, ranks, below = spec.suit[view.trump], spec.rank[view.trump], 1
    for other in range(spec.kinds):
        below += suits[other] == suits[card] and ranks[other] < ranks[card]
    return min(below / spec.ranks, 1.0)


@kernel
def _length(spec: Spec, view: State, suit: int) -> Any:
    length = 0
    for slot in range(view.held[0]):
        length += spec.suit[view.trump, view.hands[0, slot]] == suit
    return length


@kernel
def _count_tricks(spec: Spec, view: State, style: Any) -> Any:
    """Its fair share, times its hand's strength against an average one."""
    in_pack = in_hand = 0.0
    for card in range(spec.kinds):
        level = _level(spec, view, card)
        worth = level ** (style.honour_power * spec.players / 4)
        if spec.suit[view.trump, card] == trump_suit(view):
            worth = style.trump_worth * (0.3 + 0.7 * level ** (spec.players / 2))
        in_pack += worth / spec.kinds
        for slot in range(view.held[0]):
            in_hand += worth * (view.hands[0, slot] == card)
    return in_hand / in_pack / spec.players + style.optimism


@kernel
def _liking(spec: Spec, view: State, style: Any, card: int) -> Any:
    suit, need = wide(spec.suit[view.trump, card]), view.bids[0] - view.tricks[0]
    is_trump, hungry = suit == trump_suit(view), need > 0 or (need < 0 < style.grabs_when_over)
    power = _level(spec, view, card) + style.trump_weight * is_trump
    habit = style.likes_length * _length(spec, view, suit)
    if led_suit(spec, view) == NOTHING:
        as_winner = style.leads_high * (power + style.leads_trumps * is_trump)
        return habit + (as_winner if hungry else -power)
    if not takes_lead(spec, view, card):
        return habit + (-power if hungry else style.sheds_high * power)
    if hungry:
        return 10 + power * (-1 if view.leader == 1 else style.wins_high)
    return -10 + power * (1 if view.leader == 1 else -1)
