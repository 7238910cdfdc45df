"""What a learner is shown and how it names its moves: raw, as features and slots, or for RLlib."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast, overload

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation
from numpy.typing import NDArray
from pettingzoo import AECEnv
from pettingzoo.utils.wrappers.base import BaseWrapper

from ohhell_agents.core.agent import BatchAgent, on_the_cpu
from ohhell_agents.core.entrant import are_legal
from ohhell_agents.models import features
from ohhell_env import Game, OhHellError, Rules, RulesLike, actions_of, layout_of, load_rules
from ohhell_env.aec import observation_space_of
from ohhell_env.engine import Floats, Integers, Masks
from ohhell_env.engine.state import NOTHING
from ohhell_env.errors import one_of, quoted
from ohhell_env.game import Observation

_FEATURE_LIMIT = 128  # far beyond any feature's size


class Encoded(NamedTuple):
    """A batch as the learner gets it. Where a game is over, its features are 0 and its mask 1."""

    observation: Floats
    action_mask: NDArray[Any]
    moves: Integers | None  # (rows, slots): each slot's action or NOTHING; None for raw actions

    def to_dict(self) -> dict[str, NDArray[Any]]:
        return {"observation": self.observation, "action_mask": self.action_mask}

    def actions_for(self, choices: Integers) -> Integers:
        """The game's own action for each row's choice, and NOTHING for an illegal one."""
        legal = are_legal(choices, self.action_mask)
        if self.moves is not None:
            choices = self.moves[np.arange(len(choices)), choices * legal].astype(np.int64)
        return np.where(legal, choices, NOTHING)

    def refusal(self, row: int, slot: int) -> str:
        last = np.count_nonzero(self.action_mask[row]) - 1
        return f"slot {quoted(slot)} is illegal: the legal moves are in slots 0 to {last}"


class Encoding:
    def __init__(self, rules: Rules, observation: str, actions: str) -> None:
        self.rules, self._phase = rules, layout_of(rules).slices["phase"]
        self._features = one_of("observation", observation, ("raw", "features")) == "features"
        self._slots = one_of("kind of actions", actions, ("raw", "slots")) == "slots"
        parts = dict(cast(spaces.Dict, observation_space_of(rules)).spaces)
        self.action_space = spaces.Discrete(len(actions_of(rules)))
        self.is_raw = not (self._features or self._slots)
        if not self.is_raw:
            self._blank = self._describe(*(row[None] for row in Game(rules, 0).observe().values()))
            width, slots = (part.shape[1] for part in self._blank)
        if self._features:
            parts["observation"] = spaces.Box(-_FEATURE_LIMIT, _FEATURE_LIMIT, (width,), np.float32)
        if self._slots:
            parts["action_mask"] = spaces.Box(0, 1, (slots,), np.int8)
            self.action_space = spaces.Discrete(slots)
        self.observation_space: spaces.Space[Any] = spaces.Dict(list(parts.items()))

    def encode(self, observations: Floats, masks: NDArray[Any]) -> Encoded:
        """Each row is the observer's turn, or else the end of its game."""
        if self.is_raw:
            return Encoded(observations, masks, None)
        live: Any = observations[:, self._phase].any(axis=1)
        if live.all():
            rows, moves = self._describe(observations, masks)
        else:
            rows, moves = (np.zeros((len(live), x.shape[1]), x.dtype) for x in self._blank)
            if live.any():
                rows[live], moves[live] = self._describe(observations[live], masks[live])
        seen = rows if self._features else observations
        if self._slots:
            return Encoded(seen, (moves != NOTHING).astype(np.int8), moves)
        return Encoded(seen, masks, None)

    def _describe(self, observations: Floats, masks: NDArray[Any]) -> tuple[Any, Any]:
        tables, cards, moves, actions = features(self.rules, observations, masks)
        return np.hstack([tables, cards.sum(axis=1), moves.reshape(len(moves), -1)]), actions


def as_agent(
    policy: Callable[[Observation], Any],
    rules: RulesLike = "river",
    *,
    observation: str = "raw",
    actions: str = "raw",
) -> BatchAgent:
    """An agent from what was trained in an environment with these options.

    `policy` takes a batch as the vector environment gives it, and returns an action for each row.
    """
    return _TrainedAgent(policy, Encoding(load_rules(rules), observation, actions))


class _TrainedAgent(BatchAgent):
    def __init__(self, policy: Callable[[Observation], Any], encoding: Encoding) -> None:
        super().__init__(encoding.rules)
        self._policy, self._encoding = policy, encoding
        self.name = getattr(policy, "__name__", type(policy).__name__)

    def choose(self, observations: Floats, masks: Masks) -> Integers:
        if (illegal := (actions := self.attempt_batch(observations, masks)) == NOTHING).any():
            raise OhHellError(f"row {illegal.argmax()}: the policy chose what its mask forbids")
        return actions

    def attempt_batch(self, observations: Floats, masks: Masks) -> Integers:
        batch = self._encoding.encode(observations, masks)
        return batch.actions_for(as_choices(self._policy(batch.to_dict()), len(masks)))


def as_choices(given: Any, count: int) -> Integers:
    """`given` as an array of `count` integers."""
    choices = on_the_cpu(given)
    if choices.shape != (count,) or choices.dtype.kind not in "iu":
        raise OhHellError(f"actions must be {count} integers, not {quoted(given)}")
    return choices.astype(np.int64)


@overload
def for_rllib(env: gymnasium.Env[Any, Any]) -> gymnasium.Env[Any, Any]: ...
@overload
def for_rllib(env: AECEnv[str, Any, Any]) -> AECEnv[str, Any, Any]: ...
def for_rllib(env: Any) -> Any:
    """Wraps the Gymnasium or PettingZoo environment for RLlib's action-masking module.

    That reads the keys `observations` and `action_mask`, the mask as floats. Ray is not imported.
    """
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
    mask = observation["action_mask"].astype(np.float32)
    return {"observations": observation["observation"], "action_mask": mask}


def _converted_space(space: Any) -> spaces.Dict:
    mask = spaces.Box(0, 1, space["action_mask"].shape)
    return spaces.Dict(observations=space["observation"], action_mask=mask)
