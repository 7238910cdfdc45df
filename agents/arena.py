"""The one loop that seats agents at tables, asks them for moves and checks their answers."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ohhell_agents.core.agent import Agent, on_the_cpu
from ohhell_agents.core.distribution import distribution
from ohhell_env import Game, OhHellError, Step, VectorEnv
from ohhell_env.engine.state import NOTHING, Flags, Floats, Games, Integers
from ohhell_env.errors import as_integer, quoted
from ohhell_env.jit.kernel import kernel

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
        if (place := _first_illegal(masks, rows, actions.astype(np.int64))) != NOTHING:
            row, action = rows[place], int(actions[place])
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

    def reset(self, seed: Any = None, *, where: Flags | None = None, **start: Any) -> Step:
        """Starts games as `VectorEnv.reset` does, with its keywords. Nobody moves yet."""
        self.step = self.tables.reset(seed, where=where, **start)
        self.active[slice(None) if where is None else where] = True
        return self.step

    def play(
        self, actions: Any = None, where: Flags | None = None, skip_forced: Flags | None = None
    ) -> Iterator[Step]:
        """Plays on until every active table waits for the caller, and yields after each step.

        It begins with the caller's `actions`, if any, at the active tables or at those `where`
        picks. At the tables that `skip_forced` picks, the caller's forced moves make themselves.
        An entrant's always do.
        """
        if actions is not None:
            yield self._move(actions, self.active.copy() if where is None else where)
        count = len(self.tables)
        skips = np.zeros(count, bool) if skip_forced is None else skip_forced
        while self.entrants or skip_forced is not None:
            actions, moving = np.zeros(count, np.int64), np.zeros(count, bool)
            asked = np.empty((len(self.entrants), 1 + count), np.int64)
            state = self.tables.games, self.seating, self.active, skips
            if not _find_turns(*state, actions, moving, asked):
                return
            for index, entrant in enumerate(self.entrants):
                if wanted := asked.item(index, 0):
                    rows = asked[index, 1 : 1 + wanted]
                    actions[rows] = entrant.moves(self.tables, self.step, rows)
            yield self._move(actions, moving)

    def _move(self, actions: Any, where: Flags) -> Step:
        self.step = self.tables.step(actions, where)
        self.actions, self.moved = actions, where
        return self.step


@kernel
def _find_turns(
    games: Games,
    seating: Integers,
    active: Flags,
    skip_forced: Flags,
    actions: Integers,
    moving: Flags,
    asked: Integers,
) -> bool:
    """Marks the tables that move next, and returns whether any does.

    Forced moves go into `actions`. An entrant's row of `asked` gets the number of tables at which
    it must choose, and then those tables.
    """
    any_moves = False
    for entrant in range(len(asked)):
        asked[entrant, 0] = 0
    for table in range(len(games)):
        game = games[table]
        mover = seating[table, game.turn]
        if active[table] and game.legal_count == 1 and (mover != CALLER or skip_forced[table]):
            actions[table] = game.legal[0]
            any_moves = moving[table] = True
        elif active[table] and 0 <= mover < len(asked):
            asked[mover, 0] += 1
            asked[mover, asked[mover, 0]] = table
            any_moves = moving[table] = True
    return any_moves


@kernel
def _first_illegal(masks: Integers, rows: Integers, actions: Integers) -> int:
    """A kernel, since NumPy's overhead would be half of what a quick agent takes for one table."""
    for place in range(len(rows)):
        if not (0 <= actions[place] < masks.shape[1] and masks[rows[place], actions[place]]):
            return place
    return NOTHING


def are_legal(actions: Integers, masks: Integers) -> Flags:
    """Whether each row's mask allows its action, which may be any integer."""
    exists = (actions >= 0) & (actions < masks.shape[1])
    return np.asarray(exists & (masks[np.arange(len(masks)), actions * exists] != 0))
