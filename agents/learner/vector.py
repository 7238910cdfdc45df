"""The Gymnasium vector environment: `LearnerTables` under each of Gymnasium's autoreset modes."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ohhell_agents.learner.opponents import Lineup, Opponents
from ohhell_agents.learner.tables import LearnerTables, Sight
from ohhell_env import OhHellError, RulesLike, VectorEnv
from ohhell_env.aec import observation_space_of
from ohhell_env.engine.state import Flags
from ohhell_env.errors import in_range, one_of
from ohhell_env.game import Observation

_USE_SYNC = "make_vec(..., vectorization_mode='sync') can"


class LearnerVectorEnv(gymnasium.vector.VectorEnv[Observation, Any, NDArray[Any]]):
    """`num_envs` of `LearnerEnv`, with each opponent asked about all of its tables at once.

    By default a game that ends restarts in the same step, and `info` has its `final_obs` and
    `final_info`. The arrays that it returns are the caller's to keep.
    """

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP, "render_modes": []}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int,
        rules: RulesLike = "river",
        opponents: Opponents = "heuristic",
        *,
        seat: int | None = None,
        reward: str = "points",
        illegal: str = "raise",
        skip_forced: bool = False,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        render_mode: None = None,
        **changes: Any,
    ) -> None:
        if render_mode is not None:
            raise OhHellError(f"this environment does not render; {_USE_SYNC}")
        if not isinstance(autoreset_mode, AutoresetMode):
            one_of("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self.autoreset_mode = AutoresetMode(autoreset_mode)  # TorchRL looks here
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self.num_envs = count = in_range("num_envs", num_envs, 1)
        tables = VectorEnv(count, rules, reward, **changes)
        self.rules, self.layout = tables.rules, tables.layout
        self.single_observation_space = observation_space_of(self.rules)
        self.single_action_space = spaces.Discrete(len(tables.actions))
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)
        self._lineup = Lineup(self.rules, opponents, seat)
        self._tables = LearnerTables(tables, self._lineup, illegal, skip_forced)
        self._held = np.zeros(count, bool)  # tables that go on showing a finished game

    def action_masks(self) -> NDArray[np.bool_]:
        """The current observations' masks as booleans, (num_envs, actions)."""
        return self._shown().action_mask.astype(bool)

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts a game at every table, or at the finished ones in `options["reset_mask"]`.

        One `seed` counts up over the tables, as it does in Gymnasium's own vector environments.
        """
        where = self._tables_to_reset(options or {})
        if seed is not None or (where & ~self._held).any():
            if not where.all():
                raise OhHellError(
                    f"reset_mask cannot seed a table or cut its game short here; {_USE_SYNC}"
                )
            self._start(None if seed is None else self._seed_for_each_table(seed))
        self._held &= ~where
        sight = self._shown()
        return _observation(sight), _info(sight, where)

    def step(
        self, actions: Any
    ) -> tuple[Observation, NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]:
        if self.autoreset_mode is AutoresetMode.DISABLED and self._held.any():
            raise OhHellError(f"table {self._held.argmax()}: the game is over, so reset it first")
        rewards, ended = self._tables.advance(actions, self._held, self.np_random)
        finals = {}
        if self.autoreset_mode is not AutoresetMode.SAME_STEP:
            self._held = ended.copy()
        elif ended.any():
            finals = _finals(self._tables.endings, ended)
        sight, truncated = self._shown(), np.zeros(self.num_envs, bool)
        return _observation(sight), rewards, ended, truncated, _info(sight, ~truncated) | finals

    def _start(self, seeds: list[int] | None) -> None:
        if seeds is not None:
            super().reset(seed=seeds[0])
            self._lineup.reseed(self.np_random)
        self._tables.start(seeds, self.np_random)

    def _shown(self) -> Sight:
        sight = self._tables.sight()
        if self._held.any():
            for shown, final in zip(sight, self._tables.endings, strict=True):
                shown[self._held] = final[self._held]
        return sight

    def _tables_to_reset(self, options: dict[str, Any]) -> Flags:
        if "dealer" in options or "deals" in options:
            raise OhHellError(f"this environment takes no given dealer or deals; {_USE_SYNC}")
        where = np.asarray(options.get("reset_mask", np.ones(self.num_envs, bool)))
        if where.dtype != bool or where.shape != (self.num_envs,):
            raise OhHellError(f"reset_mask must be {self.num_envs} booleans, one a table")
        return where

    def _seed_for_each_table(self, seed: Any) -> list[int]:
        if not isinstance(seed, list | tuple) and np.ndim(seed) == 0:
            first = in_range("seed", seed, 0)
            return list(range(first, first + self.num_envs))
        if len(seed) != self.num_envs:
            raise OhHellError(f"seed must be one integer or {self.num_envs}, not {len(seed)}")
        return [in_range("each seed", each, 0) for each in seed]


def _observation(sight: Sight) -> Observation:
    return {"observation": sight.observation, "action_mask": sight.action_mask}


def _info(sight: Sight, where: Flags) -> dict[str, Any]:
    keys = ("seat", "score", "illegal_actions")
    return _marked({key: getattr(sight, key) * where for key in keys}, where)


def _finals(endings: Sight, ended: Flags) -> dict[str, Any]:
    observations = np.full(len(ended), None, object)
    observations[ended] = [
        {"observation": seen, "action_mask": mask}
        for seen, mask in zip(endings.observation[ended], endings.action_mask[ended], strict=True)
    ]
    return _marked({"final_obs": observations, "final_info": _info(endings, ended)}, ended)


def _marked(info: dict[str, Any], where: Flags) -> dict[str, Any]:
    """Adds Gymnasium's `_key` beside each key, which says at which tables it holds."""
    return info | {f"_{key}": where.copy() for key in info}
