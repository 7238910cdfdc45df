"""Who sits where: the learner's seat, and the opponents round it."""

import math
import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ohhell_agents.core.arena import CALLER
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.loading import AgentLike, resolve
from ohhell_env import OhHellError, Rules
from ohhell_env.engine import Integers
from ohhell_env.errors import in_range, quoted

_Item = TypeVar("_Item")


class Pool:
    """Opponents to draw from. Each seat draws one for each game, in proportion to `weights`."""

    in_use = False  # by an environment, or by a copy that a change could not reach

    def __init__(self, agents: Iterable[AgentLike], weights: Iterable[float] | None = None) -> None:
        self.agents = _as_tuple("agents", agents)
        self.weights = (
            (1.0,) * len(self.agents) if weights is None else _as_tuple("weights", weights)
        )
        self.check()

    def __setattr__(self, name: str, value: Any) -> None:
        fixed = name in ("agents", "weights")
        if fixed and self.in_use:
            raise OhHellError(
                f"an environment has already read this pool's {name}; to change them, call its "
                "set_opponents with a new Pool"
            )
        super().__setattr__(name, _as_tuple(name, value) if fixed else value)

    def __getstate__(self) -> dict[str, Any]:
        self.in_use = True
        return vars(self)

    def check(self) -> None:
        if not self.agents or any(isinstance(agent, Pool) for agent in self.agents):
            raise OhHellError("a pool needs at least one agent, and cannot hold another pool")
        are_amounts = all(isinstance(each, numbers.Real) and not each < 0 for each in self.weights)
        can_draw = are_amounts and 0 < sum(self.weights) < math.inf
        if not can_draw or len(self.weights) != len(self.agents):
            raise OhHellError(
                f"a pool of {len(self.agents)} needs as many weights, finite, none negative and "
                f"not all zero; got {quoted(list(self.weights))}"
            )


Opponents: TypeAlias = AgentLike | Pool | Sequence[AgentLike | Pool]


class Lineup:
    """The loaded opponents, each once however many seats it fills, and the draw for seats."""

    def __init__(
        self, rules: Rules, opponents: Opponents, seat: int | None, random: np.random.Generator
    ) -> None:
        self._rules = rules
        self.opponents = tuple(opponents) if isinstance(opponents, list) else opponents
        self._seat = None if seat is None else in_range("seat", seat, 0, rules.players - 1)
        pools = _pool_for_each_seat(opponents, rules.players - 1)
        members = {_identity(agent): agent for pool in pools for agent in pool.agents}
        self._specs = [resolve(agent) for agent in members.values()]
        self.entrants: list[Entrant] = []
        weights = np.zeros((len(pools), len(members)))
        for place, pool in enumerate(pools):
            pool.check()
            for agent, weight in zip(pool.agents, pool.weights, strict=True):
                weights[place, list(members).index(_identity(agent))] += weight
        totals = weights.cumsum(axis=1)
        self._thresholds = totals / totals[:, -1:]
        self.reseed(random)
        for pool in pools:
            pool.in_use = True

    def replaced(self, opponents: Opponents, random: np.random.Generator) -> "Lineup":
        return Lineup(self._rules, opponents, self._seat, random)

    def reseed(self, random: np.random.Generator) -> None:
        """Makes new players, since not every agent has `reseed`. A program keeps its process."""
        old, seeds = self.entrants, [int(random.integers(2**31)) for _ in self._specs]
        self.entrants = [
            old[place]
            if old and spec.name.kind == "program"
            else Entrant(str(spec), spec.load(self._rules, seed, warn=not old))
            for place, (spec, seed) in enumerate(zip(self._specs, seeds, strict=True))
        ]

    def draw(self, random: np.random.Generator, tables: int) -> Integers:
        """A seating for each table, (tables, players): opponents' numbers, and one CALLER."""
        players = self._rules.players
        seats = random.integers(players, size=(tables, 1)) if self._seat is None else self._seat
        from_learner = np.full((tables, players), CALLER, np.int64)
        from_learner[:, 1:] = (random.random((tables, players - 1, 1)) >= self._thresholds).sum(2)
        return from_learner[np.arange(tables)[:, None], (np.arange(players) - seats) % players]


def _pool_for_each_seat(opponents: Opponents, seats: int) -> list[Pool]:
    if isinstance(opponents, str) or not isinstance(opponents, Sequence):
        opponents = [opponents] * seats
    if len(opponents) != seats:
        raise OhHellError(
            f"a list of opponents needs one for each of the {seats} other seats, not "
            f"{len(opponents)}; to draw from it instead, pass ohhell_agents.learner.Pool([...])"
        )
    return [each if isinstance(each, Pool) else Pool([each]) for each in opponents]


def _as_tuple(name: str, values: Iterable[_Item]) -> tuple[_Item, ...]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise OhHellError(f"a pool's {name} must be a list, not {quoted(values)}")
    return tuple(values)


def _identity(agent: AgentLike) -> Hashable:
    return agent if isinstance(agent, str | PurePath) else id(agent)
