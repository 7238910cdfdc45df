"""The Gymnasium vector environment: `LearnerTables` under each of Gymnasium's autoreset modes."""

import warnings
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ohhell_agents.learner.encoding import Encoded, Encoding, as_choices
from ohhell_agents.learner.opponents import HasOpponents, Lineup, Opponents
from ohhell_agents.learner.tables import LearnerTables, Sight
from ohhell_env import OhHellError, RulesLike, VectorEnv
from ohhell_env.engine.state import NOTHING, Flags
from ohhell_env.errors import in_range, one_of
from ohhell_env.game import Observation

_USE_SYNC = "make_vec(..., vectorization_mode='sync') can"
_OLD_WRAPPERS = (
    "under the default autoreset_mode, this Gymnasium's vector observation wrappers fail an "
    "assertion and its RecordEpisodeStatistics miscounts; give make_vec autoreset_mode='NextStep' "
    "to use them, or 'SameStep' to keep the default without this warning"
)


class LearnerVectorEnv(gymnasium.vector.VectorEnv[Observation, Any, NDArray[Any]], HasOpponents):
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
        observation: str = "raw",
        actions: str = "raw",
        autoreset_mode: AutoresetMode | str | None = None,
        render_mode: None = None,
        **changes: Any,
    ) -> None:
        if render_mode is not None:
            raise OhHellError(f"this environment does not render; {_USE_SYNC}")
        self.autoreset_mode = _autoreset_mode(autoreset_mode)  # TorchRL looks here
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self.num_envs = count = in_range("num_envs", num_envs, 1)
        tables = VectorEnv(count, rules, reward, **changes)
        self.rules, self.layout = tables.rules, tables.layout
        self._encoding = Encoding(self.rules, observation, actions)
        self.single_observation_space = self._encoding.observation_space
        self.single_action_space = self._encoding.action_space
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)
        self._lineup = Lineup(self.rules, opponents, seat, np.random.default_rng())
        self._tables = LearnerTables(tables, self._lineup, illegal, skip_forced)
        self._held = np.zeros(count, bool)  # tables that go on showing a finished game
        self._strict = illegal == "raise"
        self._last: Encoded | None = None

    @property
    def rounds_ended(self) -> Flags:
        """The tables at which the last step ended a round."""
        return self._tables.rounds_ended

    def set_opponents(self, opponents: Opponents) -> None:
        super().set_opponents(opponents)
        self._tables.change_lineup(self._lineup)

    def action_masks(self) -> NDArray[np.bool_]:
        """The current observations' masks as booleans, (num_envs, actions)."""
        return (self._last or self._shown()).action_mask.astype(bool)

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts a game at every table, or at the finished ones in `options["reset_mask"]`.

        One `seed` counts up over the tables, as it does in Gymnasium's own vector environments.
        `options` may hold `opponents`, for `set_opponents`.
        """
        where = self._tables_to_reset(options or {})
        seeds = None if seed is None else self._seed_for_each_table(seed)
        afresh = seed is not None or (where & ~self._held).any()
        if options and "opponents" in options:
            if not where.all():
                raise OhHellError("reset_mask cannot go with opponents here; call set_opponents")
            self.set_opponents(options["opponents"])
            afresh = True
        if afresh:
            if not where.all():
                raise OhHellError(
                    f"reset_mask cannot seed a table or cut its game short here; {_USE_SYNC}"
                )
            self._start(seeds)
        self._held &= ~where
        sight = self._shown()
        return self._observation(sight), _info(sight, where)

    def step(
        self, actions: Any
    ) -> tuple[Observation, NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]:
        if self.autoreset_mode is AutoresetMode.DISABLED and self._held.any():
            raise OhHellError(f"table {self._held.argmax()}: the game is over, so reset it first")
        rewards, ended = self._tables.advance(
            self._actions_for(actions), self._held, self.np_random
        )
        finals = {}
        if self.autoreset_mode is not AutoresetMode.SAME_STEP:
            self._held = ended.copy()
        elif ended.any():
            finals = self._finals(ended)
        sight, truncated = self._shown(), np.zeros(self.num_envs, bool)
        return (
            self._observation(sight),
            rewards,
            ended,
            truncated,
            _info(sight, ~truncated) | finals,
        )

    def _observation(self, sight: Sight) -> Observation:
        batch = self._encoding.encode(sight.observation, sight.action_mask)
        self._last = batch._replace(action_mask=batch.action_mask.copy())
        return batch.to_dict()

    def _actions_for(self, given: Any) -> Any:
        if self._last is None or self._last.moves is None:
            return given
        slots = as_choices(given, self.num_envs)
        actions = self._last.actions_for(slots)
        if self._strict and (illegal := (actions == NOTHING) & ~self._held).any():
            table = int(illegal.argmax())
            raise OhHellError(f"table {table}: {self._last.refusal(table, int(slots[table]))}")
        return actions

    def _finals(self, ended: Flags) -> dict[str, Any]:
        endings, observations = self._tables.endings, np.full(len(ended), None, object)
        last = self._encoding.encode(endings.observation[ended], endings.action_mask[ended])
        observations[ended] = [
            {"observation": seen, "action_mask": mask}
            for seen, mask in zip(last.observation, last.action_mask, strict=True)
        ]
        return _marked({"final_obs": observations, "final_info": _info(endings, ended)}, ended)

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


def _autoreset_mode(given: AutoresetMode | str | None) -> AutoresetMode:
    if given is None:
        if tuple(map(int, gymnasium.__version__.split(".")[:2])) < (1, 4):
            warnings.warn(_OLD_WRAPPERS, stacklevel=3)
        return AutoresetMode.SAME_STEP
    if isinstance(given, AutoresetMode):
        return given
    # Gymnasium's manual spells it NextStep, and its errors NEXT_STEP.
    modes = {mode.value: mode for mode in AutoresetMode} | dict(AutoresetMode.__members__)
    return modes[one_of("autoreset_mode", given, modes)]


def _info(sight: Sight, where: Flags) -> dict[str, Any]:
    keys = ("seat", "score", "illegal_actions")
    return _marked({key: getattr(sight, key) * where for key in keys}, where)


def _marked(info: dict[str, Any], where: Flags) -> dict[str, Any]:
    """Adds Gymnasium's `_key` beside each key, which says at which tables it holds."""
    return info | {f"_{key}": where.copy() for key in info}
