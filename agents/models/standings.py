"""How a game stands, on one scale for any rules. A frozen model depends on these values."""

import numpy as np

from ohhell_agents.models.payoffs import payoffs_of
from ohhell_env import Rules
from ohhell_env.engine.state import Floats
from ohhell_env.observation import SCORE_SCALE, layout_of

STANDINGS_WIDTH = 8


def game_unit(rules: Rules) -> float:
    """About what a made bid is worth, in the rounds that pay most."""
    return float(payoffs_of(rules).unit.max())


def describe_standings(rules: Rules, observations: Floats) -> Floats:
    """The rounds that are left, and the observer's leads against what those rounds can change."""
    slices, rounds = layout_of(rules).slices, len(rules.hand_sizes)
    share_left, scores = 1 - observations[:, slices["round"]], observations[:, slices["scores"]]
    spread = np.sqrt(share_left * rounds)
    leads = (scores[:, :1] - scores[:, 1:]) * (SCORE_SCALE / game_unit(rules)) / spread
    closest = np.sort(leads, axis=1)[:, [0, min(1, rules.players - 2)]]
    of_note = np.hstack([closest, leads[:, [0, -1]], leads.mean(1, keepdims=True)])
    chance = 1 / (1 + np.exp(-2 * leads.clip(-20, 20)).sum(1, keepdims=True))  # a rough one, to win
    return np.hstack([2 * share_left, 1 / spread, 2 * np.tanh(of_note), 2 * chance], dtype="f4")
