"""Many tables at once, stepped by one call into the engine."""

import copy
import functools
import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ohhell_env.actions import actions_of
from ohhell_env.deals import Deal, game_seed, table_seeds, use_given_deal
from ohhell_env.engine import Flags, Floats, Integers
from ohhell_env.engine import tables as engine
from ohhell_env.engine.rewards import REWARDS
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import NOTHING, games_from_bytes, new_games
from ohhell_env.engine.tables import Step
from ohhell_env.engine.viewing import write_states
from ohhell_env.errors import OhHellError, as_integer, in_range, one_of
from ohhell_env.game import Game
from ohhell_env.observation import layout_of
from ohhell_env.ram import require_ram
from ohhell_env.rules import MAX_SCORE, Rules
from ohhell_env.rules_file import RulesLike, load_rules

MAX_TABLES = 2**22
MAX_THREADS = 1024

_INT64 = np.dtype(np.int64)  # looked up once, not at every step


class VectorEnv:
    """`tables` games under one rule set. A game that ends restarts in the same step.

    `seed` is one integer, or one for each table: a table then plays the same games as the AEC
    environment does from that seed. Results never depend on `threads`. Further keywords change
    fields of the rules. Each step's arrays are the caller's to keep. With `reuse_arrays`, which is
    faster, the next step overwrites them.
    """

    def __init__(
        self,
        tables: int,
        rules: RulesLike = "river",
        reward: str = "points",
        seed: Any = None,
        *,
        threads: int = 1,
        skip_forced: bool = False,
        keep_last_views: bool = False,
        reuse_arrays: bool = False,
        **changes: Any,
    ) -> None:
        self.tables = count = in_range("tables", tables, 1, MAX_TABLES)
        self.rules = load_rules(rules, **changes)
        self.actions, self.layout = actions_of(self.rules), layout_of(self.rules)
        self.reward = one_of("reward", reward, REWARDS)
        self.threads = min(in_range("threads", threads, 1, MAX_THREADS), count)
        self.skip_forced, self._reuses = bool(skip_forced), bool(reuse_arrays)
        needed = count * table_bytes(self.rules, self._reuses)
        require_ram(f"a VectorEnv of {count:,} tables", needed)
        self.games = new_games(count)  # the engine's records, with every hand open
        self.keep_last_views, self._endings = bool(keep_last_views), new_games(0)
        self._seeds = self._read_seeds(seed)  # of the first games
        self._started = False
        self._deals: dict[int, tuple[Deal, ...]] = {}  # those given for a table's game
        self._specs = spec_of(self.rules)
        self._everywhere = np.ones(count, bool)
        self._step = _new_step(self.rules, count, self._reuses)
        self._masks = np.zeros_like(self._step.action_mask)
        self._pool: ThreadPoolExecutor | None = None  # its threads end when it is dropped
        self._process = os.getpid()

    def __len__(self) -> int:
        return self.tables

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_pool": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        # Shallow copies and some pickles (Ray's, joblib's) hand back shared or read-only arrays.
        self.games, self._masks = games_from_bytes(self.games.tobytes()), self._masks.copy()
        self._step = copy.deepcopy(self._step)
        self._endings = games_from_bytes(self._endings.tobytes())

    def close(self) -> None:
        """Ends the helper threads now, rather than when this object goes. It can still step."""
        if self._pool is not None and self._process == os.getpid():
            self._pool.shutdown()
        self._pool = None

    def copy(self) -> Self:
        """An independent twin that continues identically."""
        return copy.deepcopy(self)

    def reset(
        self,
        seed: Any = None,
        *,
        first_round: ArrayLike = 0,
        scores: ArrayLike = 0,
        where: ArrayLike | None = None,
        dealer: int | None = None,
        deals: Any = None,
    ) -> Step:
        """Starts a game at every table, or only at those that the booleans `where` pick.

        A table that `seed` gives None plays the next game of its last seed. `first_round`, one
        index or one for each table, leaves out the rounds before it, and `scores`, (tables,
        players), are the totals to start from. `dealer` and `deals` are those of `Game`.
        """
        rounds = self._integers("first_round", first_round, broadcast=True)
        for extreme in (rounds.min(), rounds.max()):
            in_range("first_round", extreme, 0, len(self.rules.hand_sizes) - 1)
        totals = self._totals(scores)
        active = self._flags(where)
        if not active.all():
            self._require_reset()
        seeds = self._seeds_after(seed)
        given = {
            int(at): Game(self.rules, seeds[at], dealer=dealer, deals=deals, first_round=rounds[at])
            for at in (np.flatnonzero(active) if dealer is not None or deals is not None else ())
        }
        self.games["seed"][active], self.games["round"][active] = seeds[active], rounds[active]
        moves = np.full(self.tables, engine.FIRST_DEAL)
        self._deals = {table: kept for table, kept in self._deals.items() if not active[table]}
        for table, game in given.items():
            self.games[table], self._deals[table] = game.to_record()[0], game.deals
            moves[table] = NOTHING
        np.copyto(self.games["scores"][:, : self.rules.players], totals, "unsafe", active[:, None])
        self._started = True
        for of_last_round in (self._step.bids, self._step.tricks, self._step.hand_size):
            of_last_round[active] = 0
        return self._advance(moves, active, check=False)

    def step(self, actions: ArrayLike, where: ArrayLike | None = None) -> Step:
        """Makes one move at each table, or only at those that the booleans `where` pick.

        The other tables ignore their action, keep their observation and get no reward. One
        illegal action changes no table.
        """
        self._require_reset()
        return self._advance(self._integers("actions", actions), self._flags(where), check=True)

    def state(self) -> Floats:
        """Each table's full-information vector, as `env.state()` gives it, in a fresh array."""
        self._require_reset()
        out = np.empty((self.tables, self.layout.state_size), np.float32)
        write_states(self._specs, self.games, out)
        return out

    def last_views(self, tables: ArrayLike) -> Floats:
        """What each seat saw at the end of the round that the last step ended at some tables.

        It has the shape (len(tables), players, size), and needs `keep_last_views=True`.
        """
        rows = np.arange(self.tables)[np.asarray(tables)]
        if not len(self._endings) or not self._step.round_over[rows].all():
            raise OhHellError("last_views needs keep_last_views=True, and a round that just ended")
        out = np.empty((len(rows), self.rules.players, self.layout.size), np.float32)
        engine.write_views(self._specs, self._endings.take(rows), out)
        return out

    def game(self, table: int, *, ended: bool = False) -> Game:
        """A copy of one table's game, from its current round on.

        With `ended`, it is the table's last finished round, which needs `keep_last_views=True`.
        """
        self._require_reset()
        table = in_range("table", table, 0, self.tables - 1)
        if ended and not (len(self._endings) and self._step.hand_size[table]):
            raise OhHellError("ended=True needs keep_last_views=True, and a finished round")
        games = self._endings if ended else self.games
        return Game.from_record(self.rules, games[table:], self.skip_forced)

    def _advance(self, moves: Integers, active: Flags, check: bool) -> Step:
        step, masks, is_fresh = self._step, self._masks, not self._reuses
        if is_fresh:  # the engine writes the observations, which are most of it, only once
            step = Step(np.empty((self.tables, self.layout.size), np.float32), *step[1:])
        if self.keep_last_views and not len(self._endings):
            self._endings = new_games(self.tables)
        settings = self._specs, REWARDS.index(self.reward), bool(self.skip_forced)
        arguments = (*settings, self.games, self._endings, moves, active, masks, step, is_fresh)
        if self.threads == 1:
            table = engine.step_tables.unchecked(*arguments, check, 0, self.tables)
        elif (table := engine.first_illegal(masks, moves, active) if check else NOTHING) == NOTHING:
            self._share(functools.partial(engine.step_tables.unchecked, *arguments, False))
        if table != NOTHING:
            raise OhHellError(f"table {table}: {self.game(table).refusal(int(moves[table]))}")
        for table in [each for each in self._deals if step.round_over[each]]:
            if step.game_over[table]:
                del self._deals[table]
            else:
                games = self.games[table:]
                use_given_deal(self._specs, games, self._deals[table])
                engine.observe(self._specs, games, NOTHING, step.observation[table], masks[table])
        if is_fresh:
            return Step._make([step.observation, masks.copy(), *map(np.ndarray.copy, step[2:])])
        step.action_mask[...] = masks
        return step

    def _share(self, advance: Callable[[int, int], object]) -> None:
        """Gives each thread a range of the tables, the caller's own too."""
        if self._pool is None or self._process != os.getpid():  # a fork inherits no threads
            self._pool, self._process = ThreadPoolExecutor(self.threads - 1, "ohhell"), os.getpid()
        edges = (self.tables * share // self.threads for share in range(self.threads + 1))
        own, *others = itertools.pairwise(edges)
        jobs = [self._pool.submit(advance, *share) for share in others]
        try:
            advance(*own)
        finally:
            wait(jobs)
        for job in jobs:
            job.result()

    def _require_reset(self) -> None:
        if not self._started:
            raise OhHellError("call reset() first: there are no games yet")

    def _seeds_after(self, seed: Any) -> NDArray[np.uint64]:
        """The seeds that were given, and those of the tables' next games where they are None."""
        following = self._seeds.copy()
        if self._started:
            engine.write_next_seeds(self.games, following)
        if isinstance(seed, list | tuple) and len(seed) == self.tables:
            seed = [following[at] if each is None else each for at, each in enumerate(seed)]
        return following if seed is None else self._read_seeds(seed)

    def _read_seeds(self, seed: Any) -> NDArray[np.uint64]:
        if not isinstance(seed, list | tuple | range) and np.ndim(seed) == 0:
            return table_seeds(seed, self.tables)
        if len(seed) != self.tables:
            raise OhHellError(f"seed has {len(seed)} entries for {self.tables} tables")
        if isinstance(seed, np.ndarray) and seed.dtype == np.uint64 and seed.ndim == 1:
            return seed.copy()
        return np.array([game_seed(each) for each in seed], np.uint64)

    def _integers(self, name: str, given: Any, broadcast: bool = False) -> Integers:
        """The one kind of array that the kernels take, which they do not check."""
        values = given if type(given) is np.ndarray else _as_array(given)
        if values.shape == (self.tables,) and values.dtype == _INT64 and values.flags.carray:
            return values
        if broadcast and values.ndim == 0:
            values = np.full(self.tables, values)
        if values.shape != (self.tables,):
            raise OhHellError(f"{name} must have shape ({self.tables},), not {values.shape}")
        if values.dtype.kind not in "iu":
            numbers = [as_integer(f"table {t}: each of {name}", v) for t, v in enumerate(values)]
            values = np.array([max(-(2**63), min(number, 2**63 - 1)) for number in numbers])
        return np.array(values, np.int64)

    def _totals(self, scores: ArrayLike) -> Integers:
        totals, shape = np.asarray(scores), (self.tables, self.rules.players)
        if totals.dtype.kind not in "iu" or totals.shape not in ((), shape):
            raise OhHellError(f"scores must be whole numbers of shape {shape}")
        for extreme in (totals.min(), totals.max()):
            in_range("each of scores", extreme, -MAX_SCORE, MAX_SCORE)
        return totals

    def _flags(self, where: Any) -> Flags:
        if where is None:
            return self._everywhere
        flags = _as_array(where)
        if flags.dtype == object and all(isinstance(flag, bool | np.bool_) for flag in flags.flat):
            flags = flags.astype(bool)
        if flags.dtype != bool or flags.shape != (self.tables,):
            raise OhHellError(f"where must be {self.tables} booleans, one a table")
        return flags.copy()  # it may be one of the arrays that the step fills


def table_bytes(rules: Rules, reuse_arrays: bool = True) -> int:
    """The memory that each table of a `VectorEnv` takes. Two fresh steps are alive at a time."""
    step, seed_and_action = _new_step(rules, 1, True), 16
    steps = sum(part.nbytes for part in step) * (1 if reuse_arrays else 2)
    return new_games(1).nbytes + steps + step.action_mask.nbytes + seed_and_action


def _new_step(rules: Rules, count: int, has_observations: bool) -> Step:
    by_seat = (count, rules.players)
    return Step(
        observation=np.zeros((count * has_observations, layout_of(rules).size), np.float32),
        action_mask=np.zeros((count, len(actions_of(rules))), np.int8),
        seat=np.zeros(count, np.int64),
        rewards=np.zeros(by_seat, np.float32),
        round_over=np.zeros(count, bool),
        game_over=np.zeros(count, bool),
        scores=np.zeros(by_seat, np.int32),
        bids=np.zeros(by_seat, np.int32),
        tricks=np.zeros(by_seat, np.int32),
        hand_size=np.zeros(count, np.int32),
    )


def _as_array(given: Any) -> NDArray[Any]:
    """Lists keep their own objects, so that one float or boolean among integers is noticed."""
    if isinstance(given, np.ndarray):
        return given
    if hasattr(given, "detach"):  # a torch tensor, on any device; NumPy has no bfloat16
        return np.asarray((given.float() if given.is_floating_point() else given).detach().cpu())
    return np.array(given, object)
