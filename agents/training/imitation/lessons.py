"""Gathers what one move of lookahead would find, at a fraction of a search's cost.

A teacher plays every seat. At a close decision, the round is also played out after another move, as
in the vine method of Schulman et al. (2015). The real deal is a fair sample of the hands that
explain the play, so none has to be inferred.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.core.arena import CALLER
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.hidden.rollouts import StandIn, roll_out
from ohhell_agents.hidden.views import views_of
from ohhell_agents.models.agent import PolicyAgent
from ohhell_agents.models.layout import payoffs_of
from ohhell_agents.scripted.amateur_v1 import AmateurAgent
from ohhell_agents.training.rounds import Rounds
from ohhell_env import Rules
from ohhell_env.engine.rewards import margin
from ohhell_env.engine.spec import Specs, spec_of
from ohhell_env.engine.state import (
    GAME,
    MAX_KINDS,
    PLAY,
    Flags,
    Floats,
    Games,
    Integers,
    games_from_bytes,
)
from ohhell_env.engine.viewing import count_unseen
from ohhell_env.jit.kernel import kernel, wide

# The other move is drawn at this temperature, and tried with this multiple of its odds.
_TEMPERATURE, _BRANCHING = 4.0, 2.5
_CHEAP_HAND = _CHEAP_TABLE = 4  # larger ones cost more to play out, and branch less often
_BID_SHARE = 0.5
_SAMPLE = 0.12  # of all decisions
_STRANGE_TABLES, _ODD_TABLES, _ODD_BIDS, _ODD_TEMPERATURE = 0.35, 0.25, 0.3, 12.0


class Lesson(NamedTuple):
    # A fair sample of all decisions
    views: Games
    games: Games  # with every hand open
    logits: Floats  # the teacher's
    # The branches that ended otherwise than the teacher's own line
    branch_views: Games
    branch_logits: Floats
    others: Integers  # the move that was tried
    gains: Floats  # in margin, scaled so that a made bid is worth about 1


def gather(
    teacher: PolicyAgent, tables: int, seed: int, bids: bool, strangers: bool = False
) -> Lesson:
    """Plays one round at each table. With `bids`, it branches at bids and calls too.

    With `strangers`, an amateur fills all seats but one at some tables, and some bids are odd.
    """
    rules, random = teacher.rules, np.random.default_rng(seed)
    amateur = Entrant("amateur", AmateurAgent(rules, seed))
    theirs = np.arange(rules.players) != random.integers(rules.players, size=(tables, 1))
    theirs &= random.random((tables, 1)) < _STRANGE_TABLES * strangers
    is_odd = random.random(tables) < _ODD_TABLES * strangers
    rounds = random.integers(len(rules.hand_sizes), size=tables)
    played = Rounds(rules, rounds, seed, entrants=[amateur], seating=np.where(theirs, 0, CALLER))
    sample, branches = [], []
    while len(rows := played.waiting):
        seen, masks, games = played.decisions()
        views = views_of(rules, seen, masks)
        logits = teacher.logits(seen, masks)
        kept = np.flatnonzero(random.random(len(rows)) < _SAMPLE)
        sample.append((views.take(kept), games.take(kept), logits[kept]))
        # A branch at a bid must have the same later bids as its line.
        kept, others = _branches(rules, views, logits, bids & ~is_odd[rows], random)
        branches.append((views.take(kept), logits[kept], others, games.take(kept), rows[kept]))
        odd = is_odd[rows] & (views["phase"] != PLAY) & (random.random(len(rows)) < _ODD_BIDS)
        logits[odd] += random.gumbel(0, _ODD_TEMPERATURE, logits[odd].shape)
        played.play(logits.argmax(1))

    views, logits, others, games, rows = map(_join, zip(*branches, strict=True))
    seats = games["turn"].copy()
    stranger = (StandIn(amateur, rules), theirs[rows]) if strangers else None
    roll_out(StandIn(Entrant("the teacher", teacher), rules), games, others, stranger)
    points = games["scores"][:, : rules.players]  # every table started from none
    margins = margin(points, points.sum(1, keepdims=True), rules.players).astype(np.float32)
    gains = margins[np.arange(len(rows)), seats] - played.rewards[rows, seats]
    gains /= payoffs_of(rules).unit[views["size"]]
    kept = np.flatnonzero(gains)
    found = (each.take(kept, axis=0) for each in (views, logits, others, gains))
    return Lesson(*map(_join, zip(*sample, strict=True)), *found)


def _branches(
    rules: Rules, views: Games, logits: Floats, bids: Flags, random: np.random.Generator
) -> tuple[Integers, Integers]:
    """Which decisions branch, and to which move."""
    odds = np.exp((logits - logits.max(1, keepdims=True)) / _TEMPERATURE)
    odds[np.arange(len(odds)), logits.argmax(1)] = 0
    _drop_equals(spec_of(rules), views, logits.argmax(1), odds)
    totals = odds.cumsum(1)
    chances = np.minimum(_BRANCHING * totals[:, -1], 1) * _CHEAP_HAND / views["held"][:, 0]
    chances *= min(1, _CHEAP_TABLE / rules.players) * np.where(
        views["phase"] == PLAY, 1, bids * _BID_SHARE
    )
    rows = np.flatnonzero(random.random(len(odds)) < chances)
    draws = random.random((len(rows), 1)) * totals[rows, -1:]
    return rows, (totals[rows] > draws).argmax(1)


@kernel
def _drop_equals(specs: Specs, views: Games, best: Integers, odds: Floats) -> None:
    """Cards that no live card separates from the `best` take the same tricks, and teach nothing."""
    spec, live = specs[0], np.empty(MAX_KINDS, np.int8)
    for row in range(len(views)):
        view, card = views[row], best[row]
        if view.phase != PLAY:
            continue
        count_unseen(spec, view, wide(0), live)
        for play in range(view.trick_start, view.plays):
            live[view.log_cards[play]] = 1
        suits, ranks = spec.suit[view.trump], spec.rank[view.trump]
        below, above = -1, MAX_KINDS
        for other in range(spec.kinds):
            if live[other] and suits[other] == suits[card]:
                below = max(below, ranks[other]) if ranks[other] <= ranks[card] else below
                above = min(above, ranks[other]) if ranks[other] >= ranks[card] else above
        for other in range(spec.kinds):
            if suits[other] == suits[card] and below < ranks[other] < above:
                odds[row, other] = 0


def _join(parts: Any) -> NDArray[Any]:
    if parts[0].dtype == GAME:  # NumPy would copy these field by field
        return games_from_bytes(b"".join(each.tobytes() for each in parts))
    return np.concatenate(parts)
