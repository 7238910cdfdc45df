"""Observations in the form that RLlib's action-masking module reads. This never imports Ray."""

from typing import Any, overload

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation
from pettingzoo import AECEnv
from pettingzoo.utils.wrappers.base import BaseWrapper

from ohhell_env.errors import OhHellError, quoted
from ohhell_env.game import Observation


@overload
def for_rllib(env: gymnasium.Env[Any, Any]) -> gymnasium.Env[Any, Any]: ...
@overload
def for_rllib(env: AECEnv[str, Any, Any]) -> AECEnv[str, Any, Any]: ...
def for_rllib(env: Any) -> Any:
    """Wraps the Gymnasium or PettingZoo environment: `observations`, and a float `action_mask`."""
    if isinstance(env, AECEnv):
        return _ForEverySeat(env)
    if isinstance(env, gymnasium.Env):
        return TransformObservation(env, _converted, _converted_space(env.observation_space))
    raise OhHellError(f"for_rllib takes a Gymnasium or PettingZoo environment, not {quoted(env)}")


class _ForEverySeat(BaseWrapper[str, Any, Any]):
    def __init__(self, env: AECEnv[str, Any, Any]) -> None:
        super().__init__(env)
        self.observation_spaces = {
            agent: _converted_space(env.observation_space(agent)) for agent in env.possible_agents
        }

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def observe(self, agent: str) -> Observation:
        return _converted(super().observe(agent))


def _converted(observation: Any) -> Observation:
    return {
        "observations": observation["observation"],
        "action_mask": observation["action_mask"].astype(np.float32),
    }


def _converted_space(space: Any) -> spaces.Dict:
    return spaces.Dict(
        observations=space["observation"], action_mask=spaces.Box(0, 1, space["action_mask"].shape)
    )
