"""The Gymnasium vector environment: an arena that plays on from each learner's turn to its next."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ohhell_agents.core.arena import CALLER, Arena
from ohhell_agents.learner.encoding import as_choices
from ohhell_agents.learner.opponents import Opponents
from ohhell_agents.learner.single import LearnerBase, LearnerEnv
from ohhell_env import OhHellError, RulesLike, Step, VectorEnv
from ohhell_env.aec import rendered
from ohhell_env.engine import Doubles, Flags, Integers
from ohhell_env.engine.state import NOTHING
from ohhell_env.errors import in_range, one_of
from ohhell_env.game import Observation

INFO_KEYS = ("seat", "score", "illegal_actions")
_SEAT, _SCORE, _ILLEGAL = range(len(INFO_KEYS))
# Gymnasium's manual spells it NextStep, and its errors NEXT_STEP.
_MODES = {mode.value: mode for mode in AutoresetMode} | dict(AutoresetMode.__members__)
_USE_SYNC = "for separate environments, give make_vec vectorization_mode='sync'"


class LearnerVectorEnv(LearnerBase, gymnasium.vector.VectorEnv[Observation, Any, NDArray[Any]]):
    """`num_envs` of `LearnerEnv`, with each opponent asked about all of its tables at once.

    `options` are the keywords of `LearnerEnv`. The tables share one set of opponents, and one
    generator for the seats and the pools. The arrays that it returns are the caller's to keep.
    """

    metadata = LearnerEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int,
        rules: RulesLike = "river",
        opponents: Opponents = "heuristic",
        *,
        autoreset_mode: AutoresetMode | str | None = None,
        max_episode_steps: None = None,
        **options: Any,
    ) -> None:
        if max_episode_steps is not None:
            raise OhHellError(f"these games end by themselves and take no time limit; {_USE_SYNC}")
        mode = "NextStep" if autoreset_mode is None else autoreset_mode
        name = one_of("autoreset_mode", getattr(mode, "value", mode), _MODES)
        self.autoreset_mode = _MODES[name]  # TorchRL looks here
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self.num_envs = count = in_range("num_envs", num_envs, 1)
        super().__init__(rules, opponents, **options)
        self.single_observation_space = self.observation_space
        self.single_action_space = self.action_space
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)
        tables = VectorEnv(count, self.rules, self._reward, keep_last_views=True, reuse_arrays=True)
        self._arena = Arena(tables, self._lineup.entrants)
        self._playing = self._arena.active  # any other table shows its episode's ending
        self._unseated = np.zeros(count, bool)  # a game is dealt there, but has no players yet
        self._facts, self._final_facts = np.zeros((2, len(INFO_KEYS), count), np.int64)
        self._finals = np.zeros((count, self.layout.size), np.float32)

    def set_opponents(self, opponents: Opponents) -> None:
        super().set_opponents(opponents)
        self._enter_lineup()

    def action_masks(self) -> Flags:
        """The current observations' masks as booleans, (num_envs, actions)."""
        return self._require_turn().action_mask.astype(bool)

    def reset(
        self, *, seed: int | list[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts an episode at every table, or at those in `options["reset_mask"]`.

        One `seed` counts up over the tables, as it does in Gymnasium's own vector environments.
        The other `options` are the single environment's.
        """
        seeds = self._seed_for_each_table(seed)
        where = self._tables_to_reset(options if isinstance(options, Mapping) else {})
        if where.all():  # the tables share one generator, which a reset of some leaves alone
            super().reset(seed=next((each for each in seeds if each is not None), None))
        lineup, given = self._read_options(options)
        seeded, is_new = np.array([each is not None for each in seeds]), lineup is not self._lineup
        if (afresh := where & (self._playing | seeded | bool(given) | is_new)).any():
            self._deal(afresh, seeds, given)
        self._shown, self._lineup = None, lineup
        if where.all() and seeded.any():
            lineup.reseed(self.np_random)
        self._enter_lineup()
        self._resume(where)
        self._show(where)
        for _ in self._arena.play():
            self._show(self._arena.moved)
        return self._observation(), _info(self._facts, where)

    def step(self, actions: Any) -> tuple[Observation, Doubles, Flags, Flags, dict[str, Any]]:
        """Makes each learner's move, and then the opponents' up to its next turn."""
        mode, moving = self.autoreset_mode, self._playing.copy()
        if mode is AutoresetMode.DISABLED and not moving.all():
            raise OhHellError(f"table {moving.argmin()}: the episode is over, so reset it first")
        rewards, ended = np.zeros(self.num_envs), np.zeros(self.num_envs, bool)
        under_way = moving.copy() if self._skip_forced else None
        for step in self._arena.play(self._actions_for(actions), moving, under_way):
            if self._shown and mode is AutoresetMode.NEXT_STEP:  # the actions were legal
                self._resume(~moving)
            self._shown = None
            if np.count_nonzero(step.round_over):
                over = self._end_rounds(step, rewards)
                ended |= over
                if under_way is not None:
                    under_way &= ~over  # a first move is never skipped, so no episode is empty
                if mode is AutoresetMode.SAME_STEP:
                    self._resume(over)
            self._show(self._arena.moved)
        info = _info(self._facts, np.ones(self.num_envs, bool))
        if mode is AutoresetMode.SAME_STEP and ended.any():
            info |= self._final_info(ended)
        return self._observation(), rewards, ended, np.zeros(self.num_envs, bool), info

    def render(self) -> tuple[Any, ...]:
        """Each table with every hand open, as `render_mode` asks."""
        return tuple(map(self._render, range(self.num_envs)))

    def call(self, name: str, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """A method's result or an attribute for each table, as `SyncVectorEnv.call` gives it."""
        found = getattr(self, f"single_{name}" if name.endswith("_space") else name)
        result = found(*arguments, **keywords) if callable(found) else found
        return tuple(result) if name in ("action_masks", "render") else (result,) * self.num_envs

    get_attr = call

    def set_attr(self, name: str, values: Any) -> None:
        """Takes one value, or a list with the same one for each table."""
        if isinstance(values, list | tuple):
            if len(values) != self.num_envs or any(each != values[0] for each in values):
                raise OhHellError(f"the tables share {name}, so give each the same; {_USE_SYNC}")
            values = values[0]
        setattr(self, name, values)

    def _enter_lineup(self) -> None:
        """Later games draw from the line-up. The opponents now seated finish their games."""
        arena, entrants = self._arena, self._lineup.entrants
        if arena.entrants[: len(entrants)] != entrants:
            arena.seating[self._unseated] = CALLER
            is_old = arena.seating != CALLER
            staying, places = np.unique(arena.seating[is_old], return_inverse=True)
            arena.seating[is_old] = len(entrants) + places
            arena.entrants = [*entrants, *(arena.entrants[index] for index in staying)]

    def _deal(self, where: Flags, seeds: list[int | None], given: dict[str, Any]) -> None:
        spread = np.arange(self.num_envs) * (self._by_round and not given)
        first_round = (self._first_round(given) + spread) % len(self.rules.hand_sizes)
        dealt = zip(seeds, self._unseated, self._arena.tables.games["seed"].tolist(), strict=True)
        seeds = [next_game if seed is None and waits else seed for seed, waits, next_game in dealt]
        self._arena.reset(seeds, where=where, first_round=first_round, **given)
        self._unseated |= where

    def _resume(self, where: Flags) -> None:
        self._playing |= where
        if len(rows := np.flatnonzero(where & self._unseated)):
            self._arena.seating[rows] = seating = self._lineup.draw(self.np_random, len(rows))
            self._facts[:, rows] = self._unseated[rows] = 0
            self._facts[_SEAT, rows] = (seating == CALLER).argmax(axis=1)

    def _end_rounds(self, step: Step, rewards: Doubles) -> Flags:
        """Rewards the learners, and stops and returns the tables whose episode this ends."""
        rows, seats = np.flatnonzero(step.round_over), self._facts[_SEAT]
        rewards[rows] += step.rewards[rows, seats[rows]]
        self._facts[_SCORE, rows] = step.scores[rows, seats[rows]]
        over = step.round_over if self._by_round else step.game_over
        if len(rows := np.flatnonzero(over)):
            views = self._arena.tables.last_views(rows)
            self._finals[rows] = views[np.arange(len(rows)), seats[rows]]
            self._final_facts[:, rows], self._playing[rows] = self._facts[:, rows], False
            self._unseated |= step.game_over
        return over

    def _render(self, table: int) -> Any:
        game = self._arena.tables.game(table, ended=not self._playing[table])
        return rendered(game, self.render_mode)

    def _show(self, where: Flags) -> None:
        for table in np.flatnonzero(where).tolist() if self.render_mode == "human" else ():
            self._render(table)

    def _observation(self) -> Observation:
        seen, masks = self._arena.step.observation.copy(), self._arena.step.action_mask.copy()
        if not self._playing.all():
            seen[~self._playing], masks[~self._playing] = self._finals[~self._playing], 1
        batch = self._encoding.encode(seen, masks)
        self._shown = batch._replace(action_mask=batch.action_mask.copy())
        return batch.to_dict()

    def _actions_for(self, given: Any) -> Any:
        shown, playing = self._require_turn(), self._playing
        if isinstance(given, list | tuple) and len(given) == self.num_envs:
            # A table that restarts ignores its action, which may even be None.
            given = [action if plays else 0 for action, plays in zip(given, playing, strict=True)]
        if shown.moves is None and self._strict:
            return np.asarray(None) if given is None else given  # the engine words any refusal
        actions = shown.actions_for(choices := as_choices(given, self.num_envs))
        illegal = playing & (actions == NOTHING)
        if self._strict and illegal.any():
            table = int(illegal.argmax())
            raise OhHellError(f"table {table}: {shown.refusal(table, int(choices[table]))}")
        self._facts[_ILLEGAL] += illegal
        return np.where(illegal, self._arena.step.action_mask.argmax(axis=1), actions)

    def _final_info(self, ended: Flags) -> dict[str, Any]:
        observations = np.full(len(ended), None, object)
        anything = np.ones_like(self._arena.step.action_mask[ended])
        seen, masks, _ = self._encoding.encode(self._finals[ended], anything)
        observations[ended] = [
            {"observation": row.copy(), "action_mask": mask.copy()}  # each with its own memory
            for row, mask in zip(seen, masks, strict=True)
        ]
        finals = {"final_obs": observations, "final_info": _info(self._final_facts, ended)}
        return _with_masks(finals, ended)

    def _tables_to_reset(self, options: Mapping[str, Any]) -> Flags:
        where = np.asarray(options.get("reset_mask", np.ones(self.num_envs, bool)))
        if where.dtype != bool or where.shape != (self.num_envs,):
            raise OhHellError(f"reset_mask must be {self.num_envs} booleans, one a table")
        if "opponents" in options and not where.all():
            raise OhHellError(f"the tables share their opponents, so reset them all; {_USE_SYNC}")
        if not where.all():
            self._require_turn()
        return where

    def _seed_for_each_table(self, seed: Any) -> list[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if not isinstance(seed, list | tuple) and np.ndim(seed) == 0:
            first = in_range("seed", seed, 0)
            return list(range(first, first + self.num_envs))
        if len(seed) != self.num_envs:
            raise OhHellError(f"seed must be one integer or {self.num_envs}, not {len(seed)}")
        return [None if each is None else in_range("each seed", each, 0) for each in seed]


def _info(facts: Integers, where: Flags) -> dict[str, Any]:
    return _with_masks(dict(zip(INFO_KEYS, facts * where, strict=True)), where)


def _with_masks(info: dict[str, Any], where: Flags) -> dict[str, Any]:
    """Adds Gymnasium's `_key` beside each key, which says at which tables it holds."""
    return info | {f"_{key}": where.copy() for key in info}
