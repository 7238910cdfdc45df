"""Plays a batch of rounds and keeps the learner's decisions. Every algorithm starts from this.

Each table plays one round from a fresh seed, and a seat's reward is its points less the mean of
the others'. Rounds barely affect each other, and a whole game's score would bury each decision in
twelve rounds of luck. No table outlives its batch, so a checkpoint has no games to store.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ohhell_agents.arena import Entrant
from ohhell_agents.policy.beliefs import BELIEF, TELL_CLASSES, tally_tells
from ohhell_agents.policy.features import Decisions, actions_at
from ohhell_agents.policy.network import Network
from ohhell_agents.policy.payoffs import payoffs_of
from ohhell_agents.training.critic import describe_open_hands
from ohhell_agents.training.stopwatch import Stopwatch
from ohhell_agents.views import views_of
from ohhell_env import Rules, VectorEnv
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import Floats, Games, Integers

LAST = -1  # in `successors`: the seat had no further choice in its round
_TELL_SAMPLE = 16  # one decision in this many is enough to fit the tells


class Seating(NamedTuple):
    """Some tables under one rule set. With an `opponent`, the learner has one seat at each."""

    rules: Rules
    tables: int
    opponent: Entrant | None = None


class Turn(NamedTuple):
    """The learner's decisions at one moment of a batch."""

    decisions: Decisions
    open_hands: Tensor  # for a critic only
    players: Integers  # a number for each seat of each table
    luck: Floats  # drawn from 0 to 1 for each such seat, and the same all through its round

    @classmethod
    def join(cls, turns: Sequence[Self]) -> Self:
        decisions, open_hands, *arrays = zip(*turns, strict=True)
        return cls(Decisions.join(decisions), torch.cat(open_hands), *map(np.concatenate, arrays))


# Gives each decision's chosen slot, and (notes, decisions) of whatever the algorithm wants kept.
Chooser: TypeAlias = Callable[[Turn], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Experience:
    """A batch's decisions in the order that they were made. Forced moves are left out."""

    decisions: Decisions
    open_hands: Tensor
    slots: Tensor
    notes: Tensor
    outcomes: Tensor  # the reward that the seat's round ended with, in units of the pay-offs
    successors: Integers  # the same seat's next decision, or LAST
    tell_tally: Floats

    def __len__(self) -> int:
        return len(self.slots)


class _Group:
    """The tables of one `Seating`, each until its round ends."""

    def __init__(self, seating: Seating, first_player: int, random: np.random.Generator) -> None:
        self.rules, count, self.opponent = seating
        self.first_player = first_player
        self.env = VectorEnv(
            count, self.rules, "relative", int(random.integers(2**63)), skip_forced=True
        )
        rounds = random.integers(len(self.rules.hand_sizes), size=count)
        self.step = self.env.reset(first_round=rounds)
        self.learner_seats = random.integers(self.rules.players, size=count)
        self.units = payoffs_of(self.rules).unit[np.array(self.rules.hand_sizes)[rounds]]
        self.luck = random.random((count, self.rules.players), np.float32)
        self.playing = np.ones(count, bool)
        self.outcomes = np.zeros((count, self.rules.players), np.float32)

    def await_learner(self) -> bool:
        """Lets opponents move until every table is finished or waits for the learner."""
        while self.opponent is not None:
            theirs = np.flatnonzero(self.playing & (self.step.seat != self.learner_seats))
            if not len(theirs):
                break
            self.move(theirs, self.opponent.moves(self.env, self.step, theirs))
        return bool(self.playing.any())

    def move(self, tables: Integers, chosen: Integers) -> None:
        actions, where = np.zeros(self.env.tables, np.int64), np.zeros(self.env.tables, bool)
        actions[tables], where[tables] = chosen, True
        self.env.step(actions, where)
        ended = np.flatnonzero(self.step.round_over)
        self.outcomes[ended] = self.step.rewards[ended] / self.units[ended, None]
        self.playing[ended] = False


@torch.no_grad()
def play_rounds(
    seatings: Sequence[Seating],
    network: Network,
    choose: Chooser,
    dtype: torch.dtype,
    random: np.random.Generator,
    stopwatch: Stopwatch,
) -> Experience:
    """`network` describes the decisions, and `choose` makes them."""
    firsts = np.cumsum([0, *(seating.tables * seating.rules.players for seating in seatings)])
    groups = [_Group(seating, firsts[index], random) for index, seating in enumerate(seatings)]
    tally = np.zeros((2, TELL_CLASSES), np.float32)
    turns, slots, notes = [], [], []
    while waiting := [group for group in groups if group.await_learner()]:
        stopwatch.lap("engine")
        tables, views, parts = zip(*(_look(g, network, dtype, tally) for g in waiting), strict=True)
        turns.append(Turn.join(parts))
        stopwatch.lap("features")
        chosen, noted = choose(turns[-1])
        slots.append(chosen)
        notes.append(noted)
        stopwatch.lap("inference")
        shares = chosen.cpu().split([len(some) for some in tables])
        for group, some, seen, share in zip(waiting, tables, views, shares, strict=True):
            group.move(some, actions_at(seen, share.numpy()))

    whole = Turn.join(turns)
    outcomes = np.concatenate([group.outcomes.ravel() for group in groups])[whole.players]
    stopwatch.lap("features")
    return Experience(
        whole.decisions,
        whole.open_hands,
        torch.cat(slots),
        torch.cat(notes, dim=1),
        torch.from_numpy(outcomes).to(network.device),
        _successors(whole.players),
        tally,
    )


def _look(
    group: _Group, network: Network, dtype: torch.dtype, tally: Floats
) -> tuple[Integers, Games, Turn]:
    rules, tables = group.rules, np.flatnonzero(group.playing)
    views = views_of(rules, group.step.observation.take(tables, axis=0))
    games, seats = group.env.games.take(tables), group.step.seat[tables]
    few = len(tables) // _TELL_SAMPLE
    tally_tells(spec_of(rules), views[:few], games, network.factors, np.empty(1, BELIEF), tally)
    turn = Turn(
        network.describe(rules, views, dtype),
        describe_open_hands(rules, games).to(network.device, dtype),
        group.first_player + tables * rules.players + seats,
        group.luck[tables, seats],
    )
    return tables, views, turn


def _successors(players: Integers) -> Integers:
    order = np.argsort(players, kind="stable")
    same_player = players[order[:-1]] == players[order[1:]]
    successors = np.full(len(players), LAST)
    successors[order[:-1][same_player]] = order[1:][same_player]
    return successors
