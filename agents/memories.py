"""What an agent that remembers keeps for each seat of many tables."""

import math
from typing import Any

import numpy as np

from ohhell_agents.core.agent import on_the_cpu
from ohhell_agents.entrant import Entrant
from ohhell_env.engine.state import Flags, Floats, Integers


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
