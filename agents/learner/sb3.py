"""The vector environment as Stable-Baselines3 wants it, stepping every table in one call."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.learner.opponents import Opponents
from ohhell_agents.learner.vector import INFO_KEYS, LearnerVectorEnv
from ohhell_env import OhHellError, RulesLike
from ohhell_env.errors import missing_extra

try:
    from stable_baselines3.common.vec_env import VecEnv
    from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn
except ImportError as error:
    raise missing_extra("libraries", "for_sb3") from error


def for_sb3(
    num_envs: int = 64,
    rules: RulesLike = "river",
    opponents: Opponents = "heuristic",
    **options: Any,
) -> VecEnv:
    """An SB3 `VecEnv` with action masks. `options` are those of `LearnerVectorEnv`."""
    if "autoreset_mode" in options:
        raise OhHellError("for_sb3 takes no autoreset_mode: SB3 always restarts in the same step")
    tables = LearnerVectorEnv(num_envs, rules, opponents, autoreset_mode="SameStep", **options)
    return _Sb3Env(tables)


class _Sb3Env(VecEnv):
    def __init__(self, tables: LearnerVectorEnv) -> None:
        self._tables = tables
        self.set_opponents, self.action_masks = tables.set_opponents, tables.action_masks
        spaces = tables.single_observation_space, tables.single_action_space
        super().__init__(tables.num_envs, *spaces)

    @property
    def opponents(self) -> Opponents:
        return self._tables.opponents

    @opponents.setter
    def opponents(self, opponents: Opponents) -> None:
        self.set_opponents(opponents)

    def reset(self) -> dict[str, NDArray[Any]]:
        if any(options != self._options[0] for options in self._options):
            raise OhHellError("the tables of for_sb3 share their options, so set one dict for all")
        observations, info = self._tables.reset(seed=self._seeds, options=self._options[0])
        self.reset_infos = _by_table(info)
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, ended, _, info = self._tables.step(self._actions)
        infos = _by_table(info)
        finals = _by_table(info["final_info"]) if ended.any() else []
        for table in np.flatnonzero(ended):
            last = {"terminal_observation": info["final_obs"][table], "TimeLimit.truncated": False}
            self.reset_infos[table], infos[table] = infos[table], finals[table] | last
        return observations, rewards.astype(np.float32), ended, infos

    def get_images(self) -> tuple[Any, ...]:
        return self._tables.render()

    def close(self) -> None:
        self._tables.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self._tables, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._require_all(attr_name, indices)
        setattr(self._tables, attr_name, value)

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> list[Any]:
        if method_name == "action_masks":
            return list(self.action_masks()[list(self._get_indices(indices))])
        self._require_all(method_name, indices)
        return [getattr(self._tables, method_name)(*arguments, **keywords)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _require_all(self, name: str, indices: VecEnvIndices) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise OhHellError(f"the tables of for_sb3 share {name}, so leave `indices` out")


def _by_table(info: dict[str, Any]) -> list[dict[str, Any]]:
    rows = zip(*(info[key].tolist() for key in INFO_KEYS), strict=True)
    return [dict(zip(INFO_KEYS, row, strict=True)) for row in rows]
