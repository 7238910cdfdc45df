"""Gathers what one move of lookahead would find, at a fraction of a search's cost.

A teacher plays every seat. At a close decision, the round is also played out after another move, as
in the vine method of Schulman et al. (2015). The real deal is a fair sample of the hands that
explain the play, so none has to be inferred.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.arena import CALLER
from ohhell_agents.entrant import Entrant
from ohhell_agents.hidden.rollouts import StandIn, roll_out
from ohhell_agents.hidden.views import views_of
from ohhell_agents.models.agent import PolicyAgent
from ohhell_agents.models.payoffs import payoffs_of
from ohhell_agents.scripted.amateur_v1 import AmateurAgent
from ohhell_agents.training.rounds import Rounds
from ohhell_env.engine.rewards import margin
from ohhell_env.engine.state import GAME, PLAY, Floats, Games, Integers, games_from_bytes

# The other move is drawn at this temperature, and tried with this multiple of its odds.
_TEMPERATURE, _BRANCHING = 4.0, 2.5
_CHEAP_HAND = _CHEAP_TABLE = 4  # larger ones cost more to play out, and branch less often
_BID_SHARE = 0.5
_SAMPLE = 0.12  # of all decisions
_STRANGE_TABLES, _ODD_BIDS, _ODD_TEMPERATURE = 0.35, 0.08, 12.0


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
    rounds = random.integers(len(rules.hand_sizes), size=tables)
    played = Rounds(rules, rounds, seed, entrants=[amateur], seating=np.where(theirs, 0, CALLER))
    sample, branches = [], []
    while len(rows := played.waiting):
        seen, masks, games = played.decisions()
        views = views_of(rules, seen, masks)
        logits = teacher.logits(seen, masks)
        kept = np.flatnonzero(random.random(len(rows)) < _SAMPLE)
        sample.append((views.take(kept), games.take(kept), logits[kept]))
        kept, others = _branches(views, logits, rules.players, bids, random)
        branches.append((views.take(kept), logits[kept], others, games.take(kept), rows[kept]))
        if strangers and not bids:  # a branch at a bid must have the same later bids as its line
            odd = (views["phase"] != PLAY) & (random.random(len(rows)) < _ODD_BIDS)
            logits = logits + odd[:, None] * random.gumbel(0, _ODD_TEMPERATURE, logits.shape)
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
    views: Games, logits: Floats, players: int, bids: bool, random: np.random.Generator
) -> tuple[Integers, Integers]:
    """Which decisions branch, and to which move."""
    odds = np.exp((logits - logits.max(1, keepdims=True)) / _TEMPERATURE)
    odds[np.arange(len(odds)), logits.argmax(1)] = 0
    totals = odds.cumsum(1)
    chances = np.minimum(_BRANCHING * totals[:, -1], 1) * _CHEAP_HAND / views["held"][:, 0]
    chances *= min(1, _CHEAP_TABLE / players)
    chances[views["phase"] != PLAY] *= bids * _BID_SHARE
    rows = np.flatnonzero(random.random(len(odds)) < chances)
    draws = random.random((len(rows), 1)) * totals[rows, -1:]
    return rows, (totals[rows] > draws).argmax(1)


def _join(parts: Any) -> NDArray[Any]:
    if parts[0].dtype == GAME:  # NumPy would copy these field by field
        return games_from_bytes(b"".join(each.tobytes() for each in parts))
    return np.concatenate(parts)
