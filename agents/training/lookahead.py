"""Learns what one move of lookahead would find, at a fraction of a search's cost.

The policy makes its best move in every seat. At a close decision, the round is also played out
after another move, as in the vine method of Schulman et al. (2015). The real deal is a fair sample
of the hands that explain the play, so none has to be inferred, and its luck cancels in the pair.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ohhell_agents.core.arena import CALLER
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.hidden.rollouts import RolloutAgent, roll_out
from ohhell_agents.hidden.views import equal_moves, views_of
from ohhell_agents.loading import load
from ohhell_agents.models.agent import PolicyAgent
from ohhell_agents.models.base import Model
from ohhell_agents.models.inputs import Inputs
from ohhell_agents.models.layout import payoffs_of
from ohhell_agents.training.algorithms import PPO, Named, at_actions, detached, means
from ohhell_agents.training.rollout import Batch, widened
from ohhell_agents.training.rounds import Rounds
from ohhell_agents.training.settings import Settings
from ohhell_env import OhHellError, Rules
from ohhell_env.engine.rewards import margin
from ohhell_env.engine.state import (
    GAME,
    PLAY,
    Floats,
    Games,
    Integers,
    games_from_bytes,
)
from ohhell_env.errors import as_amount

# The other move is drawn at this temperature, and tried with this multiple of its odds.
_TEMPERATURE, _BRANCHING = 4.0, 2.5
_CHEAP_HAND = _CHEAP_TABLE = 4  # larger ones cost more to play out, and branch less often
_BID_SHARE = 0.5
_SAMPLE = 0.05  # of all decisions, for the beliefs to learn from
_MIXED_TABLES, _ODD_TABLES, _ODD_BIDS, _ODD_TEMPERATURE = 0.35, 0.25, 0.3, 12.0
# PPO's logits come out at about this many for each unit of the log odds that a move does better.
_SHARPNESS = 9.0
_REPLAY, _STEPS, _DECAY = 1, 2, 0.02


class Lookahead(PPO):
    """PPO at first, and then policy iteration on branches, which finds what PPO has ceased to try.

    Each stage has a learning rate of its own, which falls to zero over that stage.
    """

    defaults: ClassVar[dict[str, Any]] = {
        "self_play": None,  # the share of the budget for PPO: a quarter, or none after `init`
        "branch_rate": 0.002,  # the second stage's learning rate
        "bids": True,  # if not, bids branch a quarter as often
        "strangers": False,  # amateurs fill some tables, and some bids are odd
    }

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        if settings.whole_games or settings.opponents or settings.reward != "relative":
            raise OhHellError(
                "lookahead plays single rounds against itself, for the relative reward"
            )
        usual, share = 0.25 * (settings.init is None), self.options["self_play"]
        self._self_play = usual if share is None else as_amount("self_play", share, 0.99)
        self._rate = as_amount("branch_rate", self.options["branch_rate"], zero=False)
        self.replay: deque[Batch] = deque(maxlen=_REPLAY)

    def enter_stage(self) -> bool:
        """Turns `progress` into that of the current stage. Returns whether that is the second."""
        if self.progress < self._self_play:
            self.progress /= self._self_play
            return False
        self.progress = (self.progress - self._self_play) / (1 - self._self_play)
        pace = self.optimizer.pace
        self.optimizer.pace = pace._replace(learning_rate=self._rate, weight_decay=_DECAY)
        return True

    def play(
        self, deals: Sequence[tuple[Rules, int]], actions: int, random: np.random.Generator
    ) -> tuple[int, Inputs, Batch]:
        """So many rounds of each rule set: the count of decisions, a sample, and the branches."""
        count, samples, branches, model = 0, [], [], self.model
        for rules, tables in deals:
            policy = PolicyAgent(model.policy(rules), rules)
            bid_share = _BID_SHARE / (1 if self.options["bids"] else 4)
            found = gather(policy, tables, random, bid_share, self.options["strangers"])
            count += found.decisions
            samples.append(widened(model.encode(rules, *found.sample), actions))
            inputs = widened(model.encode(rules, *found.branches), actions)
            usual, tried, gains = map(model.tensor, found[3:])
            branches.append(Batch(inputs, tried, gains, {"usual": usual}))
        return count, Inputs.join(samples), Batch.join(branches)

    def learn_from_branches(self, branches: Batch) -> Named:
        self.replay.append(branches)
        pool, metrics = Batch.join(self.replay), []
        for _ in range(_STEPS if len(branches) else 0):
            rows = torch.randperm(len(pool), device=self.model.device)[: len(branches)]
            batch = pool.take(rows)
            self.optimizer.step(
                loss := ranking_loss(self.model(batch.inputs).logits, batch), self.progress
            )
            metrics.append(detached({"ranking_loss": loss}))
        return means(metrics) | {"branches": torch.tensor(len(branches))}


class Gathered(NamedTuple):
    """Decisions come as their observations, masks and true games."""

    decisions: int  # how many were made, outside the branches
    sample: tuple[Any, ...]  # a fair sample of them
    branches: tuple[Any, ...]  # those at which another move ended otherwise
    usual: Integers  # the policy's own move at each of those
    tried: Integers
    gains: Floats  # in margin, scaled so that a made bid is worth about 1


def gather(
    policy: PolicyAgent,
    tables: int,
    random: np.random.Generator,
    bid_share: float,
    diverse: bool = False,
) -> Gathered:
    """Plays one round at each table, and its branches.

    If `diverse`, an amateur fills all seats but one at some tables, and some bids are odd.
    """
    rules, seed = policy.rules, int(random.integers(2**63))
    amateur = Entrant("amateur", load("amateur", rules, seed))
    theirs = np.arange(rules.players) != random.integers(rules.players, size=(tables, 1))
    theirs &= random.random((tables, 1)) < _MIXED_TABLES * diverse
    is_odd = random.random(tables) < _ODD_TABLES * diverse
    rounds = random.integers(len(rules.hand_sizes), size=tables)
    played = Rounds(rules, rounds, seed, entrants=[amateur], seating=np.where(theirs, 0, CALLER))
    count, sample, branches = 0, [], []
    while len(rows := played.waiting):
        seen, masks, games = decisions = played.decisions()
        logits, count = policy.logits(seen, masks), count + len(rows)
        kept = random.permutation(len(rows))[: 1 + int(_SAMPLE * len(rows))]
        sample.append([each.take(kept, 0) for each in decisions])
        shares = bid_share * ~is_odd[rows]  # a branch must have the same later bids as its line
        kept, tried = choose_branches(rules, views_of(rules, seen), logits, shares, random)
        branches.append([tried, *(e.take(kept, 0) for e in (logits.argmax(1), rows, *decisions))])
        odd = is_odd[rows] & (games["phase"] != PLAY) & (random.random(len(rows)) < _ODD_BIDS)
        logits[odd] += random.gumbel(0, _ODD_TEMPERATURE, logits[odd].shape)
        played.play(logits.argmax(1))

    tried, usual, rows, seen, masks, games = _joined(branches)
    ends, seats = games.take(np.arange(len(games))), games["turn"]
    others = (RolloutAgent(amateur, rules), theirs[rows]) if diverse else None
    roll_out(RolloutAgent(Entrant("in training", policy), rules), ends, tried, others)
    points = ends["scores"][:, : rules.players]  # every table started from none
    margins = margin(points, points.sum(1, keepdims=True), rules.players).astype(np.float32)
    gains = margins[np.arange(len(rows)), seats] - played.rewards[rows, seats]
    kept = np.flatnonzero(gains)
    gains /= payoffs_of(rules).unit[games["size"]]
    mattered = tuple(each.take(kept, 0) for each in (seen, masks, games))
    return Gathered(count, _joined(sample), mattered, usual[kept], tried[kept], gains[kept])


def ranking_loss(logits: Tensor, branches: Batch) -> Tensor:
    """Each branch counts by what was at stake, so the move of higher mean reward comes first."""
    leads = at_actions(logits, branches.actions) - at_actions(logits, branches.extras["usual"])
    gains = branches.rewards
    return (gains.abs() * functional.softplus(-gains.sign() * leads / _SHARPNESS)).mean()


def choose_branches(
    rules: Rules, views: Games, logits: Floats, bid_shares: Floats, random: np.random.Generator
) -> tuple[Integers, Integers]:
    """Which decisions branch, and to which move."""
    odds = np.exp((logits - logits.max(1, keepdims=True)) / _TEMPERATURE)
    groups = equal_moves(rules, views)  # a card that takes the same tricks would teach nothing
    odds[groups == np.take_along_axis(groups, logits.argmax(1)[:, None], 1)] = 0
    totals = odds.cumsum(1)
    chances = np.minimum(_BRANCHING * totals[:, -1], 1) * _CHEAP_HAND / views["held"][:, 0]
    chances *= min(1, _CHEAP_TABLE / rules.players) * np.where(
        views["phase"] == PLAY, 1, bid_shares
    )
    rows = np.flatnonzero(random.random(len(odds)) < chances)
    draws = random.random((len(rows), 1)) * totals[rows, -1:]
    return rows, (totals[rows] > draws).argmax(1)


def _joined(parts: Sequence[Sequence[Any]]) -> tuple[Any, ...]:
    """Each column of arrays as one. NumPy would copy games field by field."""
    return tuple(
        games_from_bytes(b"".join(each.tobytes() for each in column))
        if column[0].dtype == GAME
        else np.concatenate(column)
        for column in zip(*parts, strict=True)
    )
