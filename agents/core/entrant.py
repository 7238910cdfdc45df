"""Asks one agent for its moves and memories, and checks what it gives."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.core.agent import AgentError, declares, on_the_cpu, remembers
from ohhell_env import Game, OhHellError
from ohhell_env.engine import Doubles, Flags, Floats, Integers, Masks
from ohhell_env.engine.state import NOTHING
from ohhell_env.engine.tables import first_illegal
from ohhell_env.errors import UnknownMoveError, as_integer, quoted
from ohhell_env.game import Observation

_Result = TypeVar("_Result")
_EVERY_ROW = np.zeros(0, bool)
_TOLERANCE = 1e-2  # of the sum of a row of probabilities, wide enough for bfloat16


class Entrant:
    """A loaded agent, whose mistakes are reported under its name.

    `version` is its name in results files, such as expert-v1. Where `memories` are left out, an
    agent that has them starts with empty ones. An arena may have one entrant that `waits` until no
    other table can move. That makes its batches fewer, but changes the others' random draws.
    """

    def __init__(self, name: str, agent: Any, version: str = "", waits: bool = False) -> None:
        self.name, self.agent, self.version, self.waits = name, agent, version, waits
        self._game: Game | None = None  # the last that it played move by move
        self._memories: dict[int, tuple[int, Any]] = {}  # by seat: its rounds and its memory there

    def reseed(self, seed: int) -> None:
        self.blamed("reseed", lambda: self.agent.reseed(seed))

    def move(self, game: Game) -> int:
        """Its legal action for the seat to act, from what that seat has seen."""
        memories = self.memories_in(game, game.turn)
        given = [game.observe()] if memories is None else [game.observe(), memories[0]]
        action = self.blamed("act", lambda: as_integer("an action", self.agent.act(*given)))
        if action not in game.legal_actions():
            # A person may be at this table, and the reason would show the seat's cards.
            raise self._fault("chose an illegal action")
        return action

    def probabilities(self, game: Game) -> Doubles | None:
        """What it declares for the seat to act, if anything."""
        seen, masks = (row[None] for row in game.observe().values())
        declared = self.distribution(seen, masks, self.memories_in(game, game.turn))
        return None if declared is None else declared[0]

    def distribution(
        self, observations: Floats, masks: Masks, memories: Any = None
    ) -> Doubles | None:
        """The checked probabilities, (rows, actions), that it declares. None if it declares none.

        What `BatchAgent` supplies by default is no declaration: it is one move, perhaps a random
        one. A policy at temperature 0 declares what it was trained with, and plays the likeliest.
        """
        is_batched = declares(self.agent, "probabilities_batch")
        if not (is_batched or declares(self.agent, "probabilities")):
            return None
        given = self._with_memories(observations.copy(), masks.copy(), memories)

        def ask() -> Any:
            if is_batched:
                return self.agent.probabilities_batch(*given)
            return [
                self.agent.probabilities({"observation": seen, "action_mask": mask}, *memory)
                for seen, mask, *memory in zip(*given, strict=True)
            ]

        return self.blamed("its probabilities", lambda: _normalised(on_the_cpu(ask()), masks))

    def answers(
        self,
        observations: Floats,
        masks: Integers,
        rows: Integers,
        game_at: Callable[[int], Game] | None = None,
        memories: Any = None,
    ) -> Integers:
        """Its legal actions for `rows` of a batch, with a memory for each of those rows."""
        allowed = masks.take(rows, 0).astype(np.int8, copy=False)
        actions = self._ask("act_batch", observations.take(rows, 0), allowed.copy(), memories)
        actions = actions.astype(np.int64)
        if (place := first_illegal.unchecked(allowed, actions, _EVERY_ROW)) != NOTHING:
            raise self._illegal(int(actions[place]), game_at(rows[place]) if game_at else None)
        return actions

    def answer(self, game: Game, observation: Observation) -> int:
        """`answers` for the seat to act in one game. The agent may spoil `observation`."""
        seen, mask = observation["observation"], observation["action_mask"]
        allowed, memories = mask.tobytes(), self.memories_in(game, game.turn)
        action: int = self._ask("act_batch", seen[None], mask[None], memories).item()
        if not (0 <= action < len(allowed) and allowed[action]):
            raise self._illegal(action, game)
        return action

    def attempts(self, observations: Floats, masks: Integers, memories: Any) -> Integers | None:
        """Its actions, which may be illegal. None if it met text that names no move.

        An agent that would refuse an illegal move itself offers `attempt_batch`, which does not.
        """
        method = "attempt_batch" if hasattr(self.agent, "attempt_batch") else "act_batch"
        try:
            return self._ask(method, observations, masks, memories).astype(np.int64)
        except AgentError as error:
            if isinstance(error.__cause__, UnknownMoveError):
                return None
            raise

    def new_memories(self, count: int) -> Any:
        return self._rows_from("new_memories", count, count)

    def remember(self, memories: Any, views: Floats) -> Any:
        rows = self._rows_from("remember", len(views), memories, views)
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
        if game is not self._game:
            self._game, self._memories = game, {}
        rounds, memories = self._memories.get(seat) or (0, self.new_memories(1))
        for index in range(rounds, game.rounds_finished):
            memories = self.remember(memories, game.last_views(index)[[seat]])
        self._memories[seat] = game.rounds_finished, memories
        return memories[[0]]

    def _with_memories(self, observations: Floats, masks: Any, memories: Any) -> tuple[Any, ...]:
        if not remembers(self.agent):
            return observations, masks
        return observations, masks, self.new_memories(len(masks)) if memories is None else memories

    def _ask(self, method: str, observations: Floats, masks: Integers, memories: Any) -> Integers:
        count, given = len(masks), self._with_memories(observations, masks, memories)
        actions = self.blamed(method, lambda: on_the_cpu(getattr(self.agent, method)(*given)))
        if actions.shape != (count,) or actions.dtype.kind not in "iu":
            raise self._fault(
                f"must answer {count} observations with integers of shape {(count,)}, "
                f"not with {actions.dtype} of shape {actions.shape}"
            )
        return actions

    def _rows_from(self, method: str, count: int, *given: Any) -> Any:
        def call() -> Any:
            rows = getattr(self.agent, method)(*given)
            return rows if hasattr(rows, "shape") else np.asarray(rows)

        if (rows := self.blamed(method, call)).shape[:1] != (count,):
            shape = tuple(rows.shape)
            raise self._fault(f"must give {count} rows from {method}, not the shape {shape}")
        return rows

    def blamed(self, method: str, call: Callable[[], _Result]) -> _Result:
        """Makes a call into the agent, and reports its failure under the agent's name."""
        try:
            return call()
        except AgentError as error:
            error.agent = self.name
            raise
        except (Exception, SystemExit) as error:
            raise self._fault(f"failed in {method}: {error!r}") from error

    def _illegal(self, action: int, game: Game | None) -> AgentError:
        refusal = game.refusal(action) if game else f"action {action}"
        return self._fault(f"made an illegal move: {refusal}")

    def _fault(self, what: str) -> AgentError:
        error = AgentError(f"agent {quoted(self.name)} {what}")
        error.agent = self.name
        return error


def _normalised(odds: NDArray[Any], masks: Masks) -> Doubles:
    if odds.shape != masks.shape:
        raise OhHellError(f"probabilities must have shape {masks.shape}, not {odds.shape}")
    legal = odds.astype(np.float64) * masks
    sums = np.c_[legal.sum(axis=1), odds.sum(axis=1)]
    if not (np.all(odds >= 0) and np.all(abs(sums - 1) < _TOLERANCE)):
        raise OhHellError("probabilities must add up to 1 over the legal actions")
    return np.asarray(legal / sums[:, :1])


def are_legal(actions: Integers, masks: Integers) -> Flags:
    """Whether each row's mask allows its action, which may be any integer."""
    exists = (actions >= 0) & (actions < masks.shape[1])
    return np.asarray(exists & (masks[np.arange(len(masks)), actions * exists] != 0))
