"""The one loop that seats agents at tables, asks them for moves and checks their answers."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ohhell_agents.core.agent import Agent, on_the_cpu
from ohhell_agents.core.distribution import distribution
from ohhell_env import Game, OhHellError, Step, VectorEnv
from ohhell_env.engine.state import Flags, Floats, Integers
from ohhell_env.errors import as_integer, quoted

CALLER = -1  # in a seating: the caller moves for this seat


class Entrant(NamedTuple):
    """A loaded agent, whose mistakes are reported under its name."""

    name: str
    agent: Agent
    version: str = ""  # its name in results files, such as expert-v1

    def move(self, game: Game) -> int:
        """Its legal action for the seat to act, from that seat's observation alone."""
        try:
            action = as_integer("an action", self.agent.act(game.observe()))
        except Exception as error:
            raise self._fault(f"failed in act: {error!r}") from error
        if action not in game.legal_actions():
            # A person may be at this table, and the reason would show the seat's cards.
            raise self._fault("chose an illegal action")
        return action

    def probabilities(self, game: Game) -> NDArray[np.float64] | None:
        """What it declares for the seat to act, as `distribution` has it."""
        try:
            declared = distribution(self.agent, *(row[None] for row in game.observe().values()))
        except Exception as error:
            raise self._fault(f"failed to give its probabilities: {error!r}") from error
        return None if declared is None else declared[0]

    def moves(self, tables: VectorEnv, step: Step, rows: Integers) -> Integers:
        """Its legal actions at the tables `rows`."""
        return self.answers(step.observation, step.action_mask, rows, tables.game)

    def answers(
        self,
        observations: Floats,
        masks: Integers,
        rows: Integers,
        game_at: Callable[[int], Game] | None = None,
    ) -> Integers:
        """Its legal actions for `rows` of a batch. It gets copies, so it can spoil nothing."""
        try:
            copies = observations.take(rows, axis=0), masks.take(rows, axis=0)
            actions = on_the_cpu(self.agent.act_batch(*copies))
        except Exception as error:
            raise self._fault(f"failed in act_batch: {error!r}") from error
        if actions.shape != rows.shape or actions.dtype.kind not in "iu":
            raise self._fault(
                f"must answer {len(rows)} observations with integers of shape {rows.shape}, "
                f"not with {actions.dtype} of shape {actions.shape}"
            )
        if not (legal := are_legal(actions, masks[rows])).all():
            row, action = rows[legal.argmin()], int(actions[legal.argmin()])
            refusal = game_at(row).refusal(action) if game_at else f"action {action}"
            raise self._fault(f"made an illegal move: {refusal}")
        return actions

    def _fault(self, what: str) -> OhHellError:
        return OhHellError(f"agent {quoted(self.name)} {what}")


class Arena:
    """Tables at which each seat belongs to an entrant or to the caller.

    `seating`, (tables, players), holds indices into `entrants`, and CALLER. The caller may change
    it, and `active`, at any step that `play` yields.
    """

    step: Step  # where the tables stand
    actions: Any  # those that led there, which count only where `moved`
    moved: Flags

    def __init__(
        self, tables: VectorEnv, entrants: Sequence[Entrant] = (), seating: ArrayLike = CALLER
    ) -> None:
        self.tables, self.entrants = tables, entrants
        self.seating = np.empty((len(tables), tables.rules.players), np.int64)
        self.seating[:] = seating
        self.active = np.ones(len(tables), bool)  # a table that is not active makes no move
        self._rows = np.arange(len(tables))

    def reset(self, seed: Any = None, *, first_round: ArrayLike = 0, scores: ArrayLike = 0) -> Step:
        """Starts a game at every table, as `VectorEnv.reset` does. Nobody moves yet."""
        self.step = self.tables.reset(seed, first_round=first_round, scores=scores)
        self.active[:] = True
        return self.step

    def play(
        self, actions: Any = None, where: Flags | None = None, skip_forced: Flags | None = None
    ) -> Iterator[Step]:
        """Plays on until every active table waits for the caller, and yields after each step.

        It begins with the caller's `actions`, if any, at the active tables or at those `where`
        picks. At the tables that `skip_forced` picks, the caller's forced moves make themselves.
        """
        if actions is not None:
            yield self._move(actions, self.active.copy() if where is None else where)
        while self.entrants or skip_forced is not None:
            movers = self.seating[self._rows, self.step.seat]
            moving, actions = self.active & (movers != CALLER), np.zeros(len(movers), np.int64)
            for index, entrant in enumerate(self.entrants):
                if len(rows := np.flatnonzero(moving & (movers == index))):
                    actions[rows] = entrant.moves(self.tables, self.step, rows)
            if skip_forced is not None:
                masks, rows = self.step.action_mask, np.flatnonzero(skip_forced & self.active)
                rows = rows[~moving[rows] & (np.count_nonzero(masks[rows], axis=1) == 1)]
                actions[rows], moving[rows] = masks[rows].argmax(axis=1), True
            if not moving.any():
                return
            yield self._move(actions, moving)

    def _move(self, actions: Any, where: Flags) -> Step:
        self.step = self.tables.step(actions, where)
        self.actions, self.moved = actions, where
        return self.step


def are_legal(actions: Integers, masks: Integers) -> Flags:
    """Whether each row's mask allows its action, which may be any integer."""
    exists = (actions >= 0) & (actions < masks.shape[1])
    return np.asarray(exists & (masks[np.arange(len(masks)), actions * exists] != 0))
