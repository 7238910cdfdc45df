"""Asks one agent for its moves and memories, and checks what it gives."""

import contextlib
import math
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.core.agent import AgentError, distribution, on_the_cpu, remembers
from ohhell_env import Game
from ohhell_env.engine.state import NOTHING, Flags, Floats, Integers
from ohhell_env.errors import UnknownMoveError, as_integer, quoted
from ohhell_env.jit.kernel import for_fixed_types, kernel

# For each game that is played move by move, and each seat: the agent, its rounds and its memory.
_recalled: weakref.WeakKeyDictionary[Game, dict[int, Any]] = weakref.WeakKeyDictionary()


class Entrant(NamedTuple):
    """A loaded agent, whose mistakes are reported under its name.

    Where `memories` are left out, an agent that has them starts with empty ones.
    """

    name: str
    agent: Any
    version: str = ""  # its name in results files, such as expert-v1

    def move(self, game: Game) -> int:
        """Its legal action for the seat to act, from what that seat has seen."""
        memory = []
        if remembers(self.agent):
            memory = [self.memories_in(game, game.turn)[0] if game.rounds_finished else None]
        with self._blamed("act"):
            action = as_integer("an action", self.agent.act(game.observe(), *memory))
        if action not in game.legal_actions():
            # A person may be at this table, and the reason would show the seat's cards.
            raise self._fault("chose an illegal action")
        return action

    def probabilities(self, game: Game) -> NDArray[np.float64] | None:
        """What it declares for the seat to act, if anything."""
        seen, masks = (row[None] for row in game.observe().values())
        declared = self.distribution(seen, masks, self.memories_in(game, game.turn))
        return None if declared is None else declared[0]

    def distribution(
        self, observations: Floats, masks: NDArray[np.int8], memories: Any = None
    ) -> NDArray[np.float64] | None:
        with self._blamed("its probabilities"):
            return distribution(self.agent, observations, masks, memories)

    def answers(
        self,
        observations: Floats,
        masks: Integers,
        rows: Integers,
        game_at: Callable[[int], Game] | None = None,
        memories: Any = None,
    ) -> Integers:
        """Its legal actions for `rows` of a batch, with a memory for each of those rows."""
        actions = self._ask("act_batch", observations, masks, rows, memories)
        if (place := _first_illegal(masks.take(rows, axis=0).astype(np.int8), actions)) != NOTHING:
            row, action = rows[place], int(actions[place])
            refusal = game_at(row).refusal(action) if game_at else f"action {action}"
            raise self._fault(f"made an illegal move: {refusal}")
        return actions

    def attempts(
        self, observations: Floats, masks: Integers, rows: Integers, memories: Any = None
    ) -> Integers | None:
        """Like `answers`, but they may be illegal. None if the agent met text that names no move.

        An agent that would refuse an illegal move itself offers `attempt_batch`, which does not.
        """
        method = "attempt_batch" if hasattr(self.agent, "attempt_batch") else "act_batch"
        try:
            return self._ask(method, observations, masks, rows, memories)
        except AgentError as error:
            if isinstance(error.__cause__, UnknownMoveError):
                return None
            raise

    def _ask(
        self, method: str, observations: Floats, masks: Integers, rows: Integers, memories: Any
    ) -> Integers:
        given = [observations.take(rows, 0), masks.take(rows, 0).astype(np.int8, copy=False)]
        if remembers(self.agent):
            given.append(self.new_memories(len(rows)) if memories is None else memories)
        with self._blamed("act_batch"):
            actions = on_the_cpu(getattr(self.agent, method)(*given))
        if actions.shape != rows.shape or actions.dtype.kind not in "iu":
            raise self._fault(
                f"must answer {len(rows)} observations with integers of shape {rows.shape}, "
                f"not with {actions.dtype} of shape {actions.shape}"
            )
        return actions.astype(np.int64)

    def new_memories(self, count: int) -> Any:
        with self._blamed("new_memories"):
            return self._as_rows(self.agent.new_memories(count), count, "new_memories")

    def remember(self, memories: Any, views: Floats) -> Any:
        with self._blamed("remember"):
            rows = self._as_rows(self.agent.remember(memories, views), len(views), "remember")
        if rows.shape != memories.shape:
            raise self._fault(
                f"must keep its memories' shape, {tuple(memories.shape)}, but remember gave "
                f"{tuple(rows.shape)}"
            )
        return rows

    def memories_in(self, game: Game, seat: int) -> Any:
        """One seat's memory of the game's finished rounds as a batch of one, if it keeps any."""
        if not remembers(self.agent):
            return None
        known = _recalled.setdefault(game, {})
        agent, rounds, memories = known.get(seat, (None, 0, None))
        if agent is not self.agent:
            rounds, memories = 0, self.new_memories(1)
        for index in range(rounds, game.rounds_finished):
            memories = self.remember(memories, game.last_views(index)[[seat]])
        known[seat] = self.agent, game.rounds_finished, memories
        return memories[[0]]

    def _as_rows(self, given: Any, count: int, method: str) -> Any:
        rows = given if hasattr(given, "shape") else np.asarray(given)
        if rows.shape[:1] != (count,):
            shape = tuple(rows.shape)
            raise self._fault(f"must give {count} rows from {method}, not the shape {shape}")
        return rows

    @contextlib.contextmanager
    def _blamed(self, method: str) -> Iterator[None]:
        try:
            yield
        except AgentError as error:
            error.agent = self.name
            raise
        except (Exception, SystemExit) as error:
            raise self._fault(f"failed in {method}: {error!r}") from error

    def _fault(self, what: str) -> AgentError:
        error = AgentError(f"agent {quoted(self.name)} {what}")
        error.agent = self.name
        return error


@for_fixed_types
@kernel
def _first_illegal(masks: Integers, actions: Integers) -> int:
    """A kernel, since NumPy's overhead would be half of what a quick agent takes for one table."""
    for place in range(len(actions)):
        if not (0 <= actions[place] < masks.shape[1] and masks[place, actions[place]]):
            return place
    return NOTHING


def are_legal(actions: Integers, masks: Integers) -> Flags:
    """Whether each row's mask allows its action, which may be any integer."""
    exists = (actions >= 0) & (actions < masks.shape[1])
    return np.asarray(exists & (masks[np.arange(len(masks)), actions * exists] != 0))


class Memories:
    def __init__(self, entrant: Entrant, shape: tuple[int, ...]) -> None:
        """`shape` is (tables, players)."""
        self.entrant, self._rows = entrant, entrant.new_memories(math.prod(shape))
        self._stale = np.zeros(shape, bool)  # an earlier game's, to be replaced when it is needed

    def forget(self, tables: Flags | slice) -> None:
        self._stale[tables] = True

    def of(self, tables: Integers, seats: Integers) -> Any:
        places = np.ravel_multi_index((tables, seats), self._stale.shape)
        if len(stale := places[self._stale[tables, seats]]):
            self._store(stale, self.entrant.new_memories(len(stale)))
            self._stale[tables, seats] = False
        return self._rows[places]

    def add(self, tables: Integers, seats: Integers, views: Floats) -> None:
        rows = self.entrant.remember(self.of(tables, seats), views)
        self._store(np.ravel_multi_index((tables, seats), self._stale.shape), rows)

    def _store(self, places: Integers, rows: Any) -> None:
        if type(rows) is not type(self._rows) or rows.dtype != self._rows.dtype:
            # Assigning would round fractions that were added to whole zeros, or cut strings.
            rows, kept = on_the_cpu(rows), on_the_cpu(self._rows)
            self._rows = kept.astype(np.result_type(kept, rows), copy=False)
        self._rows[places] = rows
