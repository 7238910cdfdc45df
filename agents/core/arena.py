"""The one loop that seats agents at tables, asks them for moves and checks their answers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ohhell_agents.core.agent import on_the_cpu, remembers
from ohhell_agents.core.entrant import Entrant, are_legal
from ohhell_env import Step, VectorEnv
from ohhell_env.engine import Flags, Floats, Games, Integers
from ohhell_env.engine.state import NOTHING
from ohhell_env.jit.kernel import kernel

CALLER = -1  # in a seating: the caller moves for this seat


class Arena:
    """Tables at which each seat belongs to an entrant or to the caller.

    `seating`, (tables, players), holds indices into `entrants`, and CALLER. The caller may change
    it, and `active`, at any step that `play` yields. With `substitute`, the lowest legal move is
    made in place of an entrant's illegal one, and `illegal_actions`, (tables, players), counts it.
    """

    step: Step  # where the tables stand
    actions: Any  # those that led there, which count only where `moved`
    moved: Flags

    def __init__(
        self,
        tables: VectorEnv,
        entrants: Sequence[Entrant] = (),
        seating: ArrayLike = CALLER,
        substitute: bool = False,
    ) -> None:
        self.tables, self.entrants = tables, entrants
        self.seating = np.empty((len(tables), tables.rules.players), np.int64)
        self.seating[:] = seating
        self.active = np.ones(len(tables), bool)  # a table that is not active makes no move
        self.substitute, self.illegal_actions = substitute, np.zeros_like(self.seating)
        self._asked_singly: set[Entrant] = set()
        self._memories: list[_Memories] = []

    def reset(self, seed: Any = None, *, where: Flags | None = None, **start: Any) -> Step:
        """Starts games as `VectorEnv.reset` does, with its keywords. Nobody moves yet."""
        self.step = self.tables.reset(seed, where=where, **start)
        tables = slice(None) if where is None else where
        self.active[tables] = True
        for memories in self._memories:
            memories.stale[tables] = True
        return self.step

    def play(
        self, actions: Any = None, where: Flags | None = None, skip_forced: Flags | None = None
    ) -> Iterator[Step]:
        """Plays on until every active table waits for the caller, and yields after each step.

        It begins with the caller's `actions`, if any, at the active tables or at those `where`
        picks. At the tables that `skip_forced` picks, the caller's forced moves make themselves.
        An entrant's always do.
        """
        self._remembering = any(remembers(entrant.agent) for entrant in self.entrants)
        self.tables.keep_last_views |= self._remembering
        if actions is not None:
            yield self._move(actions, self.active.copy() if where is None else where)
        count = len(self.tables)
        skips = np.zeros(count, bool) if skip_forced is None else skip_forced
        while self.entrants or skip_forced is not None:
            actions, moving = np.zeros(count, np.int64), np.zeros(count, bool)
            asked = np.empty((len(self.entrants), 1 + count), np.int64)
            state = self.tables.games, self.seating, self.active, skips
            if not _find_turns.unchecked(*state, actions, moving, asked):
                return
            for index, entrant in enumerate(self.entrants):
                if wanted := asked.item(index, 0):
                    rows = asked[index, 1 : 1 + wanted]
                    if entrant.waits and np.count_nonzero(moving) > wanted:
                        moving[rows] = False
                    else:
                        actions[rows] = self._ask(entrant, rows)
            yield self._move(actions, moving)

    def _ask(self, entrant: Entrant, rows: Integers) -> Integers:
        step, memories = self.step, None
        if remembers(entrant.agent):
            memories = self._memories_of(entrant).of(rows, step.seat[rows])
        seen, masks = step.observation, step.action_mask
        if not self.substitute:
            return entrant.answers(seen, masks, rows, self.tables.game, memories)
        actions = None
        if len(rows) == 1 or entrant not in self._asked_singly:
            actions = entrant.attempts(seen[rows], masks[rows], memories)
        if actions is None and len(rows) > 1:
            # One unreadable answer loses its whole batch, and a language model's answers are dear.
            self._asked_singly.add(entrant)
            return np.concatenate([self._ask(entrant, row) for row in rows[:, None]])
        actions = np.array([NOTHING]) if actions is None else actions
        legal = are_legal(actions, masks[rows])
        self.illegal_actions[rows, step.seat[rows]] += ~legal
        return np.where(legal, actions, masks[rows].argmax(axis=1))

    def _memories_of(self, entrant: Entrant) -> "_Memories":
        for memories in self._memories:
            if memories.entrant.agent is entrant.agent:
                return memories
        self._memories.append(_Memories(entrant, self.seating.shape))
        return self._memories[-1]

    def _end_rounds(self, tables: Integers) -> None:
        views = self.tables.last_views(tables)
        for index, entrant in enumerate(self.entrants):
            rows, seats = np.nonzero(self.seating[tables] == index)
            if len(rows) and remembers(entrant.agent):
                self._memories_of(entrant).add(tables[rows], seats, views[rows, seats])
        seated = {id(entrant.agent) for entrant in self.entrants}
        self._memories = [each for each in self._memories if id(each.entrant.agent) in seated]
        for memories in self._memories:
            memories.stale[self.step.game_over] = True

    def _move(self, actions: Any, where: Flags) -> Step:
        self.step = self.tables.step(actions, where)
        self.actions, self.moved = actions, where
        if self._remembering and len(ended := np.flatnonzero(self.step.round_over)):
            self._end_rounds(ended)
        return self.step


class _Memories:
    """One agent's memories, for each seat of many tables."""

    def __init__(self, entrant: Entrant, shape: tuple[int, ...]) -> None:
        self.stale = np.zeros(shape, bool)  # an earlier game's, to be replaced when it is needed
        self.entrant, self._rows = entrant, entrant.new_memories(self.stale.size)

    def of(self, tables: Integers, seats: Integers) -> Any:
        places = np.ravel_multi_index((tables, seats), self.stale.shape)
        if len(stale := places[self.stale[tables, seats]]):
            self._store(stale, self.entrant.new_memories(len(stale)))
            self.stale[tables, seats] = False
        return self._rows[places]

    def add(self, tables: Integers, seats: Integers, views: Floats) -> None:
        rows = self.entrant.remember(self.of(tables, seats), views)
        self._store(np.ravel_multi_index((tables, seats), self.stale.shape), rows)

    def _store(self, places: Integers, rows: Any) -> None:
        if type(rows) is not type(self._rows) or rows.dtype != self._rows.dtype:
            # Assigning would round fractions that were added to whole zeros, or cut strings.
            rows, kept = on_the_cpu(rows), on_the_cpu(self._rows)
            self._rows = kept.astype(np.result_type(kept, rows), copy=False)
        self._rows[places] = rows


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
