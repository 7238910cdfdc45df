"""The Gymnasium vector environment: `LearnerTables` under each of Gymnasium's autoreset modes."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ohhell_agents.learner.encoding import Encoded, Encoding, as_choices
from ohhell_agents.learner.opponents import Lineup, Opponents
from ohhell_agents.learner.single import LearnerEnv
from ohhell_agents.learner.tables import HasOpponents, LearnerTables, Sight, checked_options
from ohhell_env import OhHellError, RulesLike, load_rules
from ohhell_env.engine.state import NOTHING, Flags
from ohhell_env.errors import in_range, one_of
from ohhell_env.game import Observation
from ohhell_env.observation import layout_of

_USE_SYNC = "for separate environments, give make_vec vectorization_mode='sync'"


class LearnerVectorEnv(gymnasium.vector.VectorEnv[Observation, Any, NDArray[Any]], HasOpponents):
    """`num_envs` of `LearnerEnv`, with each opponent asked about all of its tables at once.

    The arrays that it returns are the caller's to keep.
    """

    metadata = LearnerEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int,
        rules: RulesLike = "river",
        opponents: Opponents = "heuristic",
        *,
        seat: int | None = None,
        reward: str = "points",
        episode: str = "game",
        illegal: str = "raise",
        skip_forced: bool = False,
        observation: str = "raw",
        actions: str = "raw",
        autoreset_mode: AutoresetMode | str | None = None,
        render_mode: str | None = None,
        max_episode_steps: None = None,
        **changes: Any,
    ) -> None:
        if max_episode_steps is not None:
            raise OhHellError(f"these games end by themselves and take no time limit; {_USE_SYNC}")
        self.autoreset_mode = _autoreset_mode(autoreset_mode)  # TorchRL looks here
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self.num_envs = count = in_range("num_envs", num_envs, 1)
        self.rules, self.render_mode = load_rules(rules, **changes), render_mode
        self.layout = layout_of(self.rules)
        self._tables = LearnerTables(
            count,
            self.rules,
            Lineup(self.rules, opponents, seat, np.random.default_rng()),
            reward=reward,
            episode=episode,
            illegal=illegal,
            skip_forced=skip_forced,
            render_mode=render_mode,
        )
        self._encoding = Encoding(self.rules, observation, actions)
        self.single_observation_space = self._encoding.observation_space
        self.single_action_space = self._encoding.action_space
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)
        self._last: Encoded | None = None

    def action_masks(self) -> NDArray[np.bool_]:
        """The current observations' masks as booleans, (num_envs, actions)."""
        return (self._last or self._tables.sight()).action_mask.astype(bool)

    def reset(
        self, *, seed: int | list[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts an episode at every table, or at those in `options["reset_mask"]`.

        One `seed` counts up over the tables, as it does in Gymnasium's own vector environments.
        The other `options` are the single environment's.
        """
        given, seeds = checked_options(options), self._seed_for_each_table(seed)
        where = self._tables_to_reset(given)
        if where.all():  # the tables share one generator, which a reset of some leaves alone
            super().reset(seed=next((each for each in seeds if each is not None), None))
        self._tables.start(where, seeds, given, self.np_random)
        sight = self._tables.sight()
        return self._observation(sight), _info(sight, where)

    def step(
        self, actions: Any
    ) -> tuple[Observation, NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]:
        mode, playing = self.autoreset_mode, self._tables.playing
        if mode is AutoresetMode.DISABLED and not playing.all():
            raise OhHellError(f"table {playing.argmin()}: the episode is over, so reset it first")
        rewards, ended = self._tables.advance(self._actions_for(actions), self.np_random, mode)
        sight, truncated = self._tables.sight(), np.zeros(self.num_envs, bool)
        info = _info(sight, ~truncated)
        if mode is AutoresetMode.SAME_STEP and ended.any():
            info |= self._finals(ended)
        return self._observation(sight), rewards, ended, truncated, info

    def render(self) -> tuple[Any, ...]:
        return tuple(map(self._tables.render, range(self.num_envs)))

    def call(self, name: str, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """A method's result or an attribute for each table, as `SyncVectorEnv.call` gives it."""
        found = getattr(self, f"single_{name}" if name.endswith("_space") else name)
        result = found(*arguments, **keywords) if callable(found) else found
        return tuple(result) if name in ("action_masks", "render") else (result,) * self.num_envs

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Takes one value, or a list with the same one for each table."""
        if isinstance(values, list | tuple):
            if len(values) != self.num_envs or any(each != values[0] for each in values):
                raise OhHellError(f"the tables share {name}, so give each the same; {_USE_SYNC}")
            values = values[0]
        setattr(self, name, values)

    def _observation(self, sight: Sight) -> Observation:
        batch = self._encoding.encode(sight.observation, sight.action_mask)
        self._last = batch._replace(action_mask=batch.action_mask.copy())
        return batch.to_dict()

    def _actions_for(self, given: Any) -> Any:
        playing = self._tables.playing
        if isinstance(given, list | tuple) and len(given) == self.num_envs:
            # A table that restarts ignores its action, which may even be None.
            given = [action if plays else 0 for action, plays in zip(given, playing, strict=True)]
        if self._last is None or self._last.moves is None:
            return given
        slots = as_choices(given, self.num_envs)
        actions = self._last.actions_for(slots)
        if self._tables.strict and (illegal := (actions == NOTHING) & playing).any():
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

    def _tables_to_reset(self, options: Mapping[str, Any]) -> Flags:
        where = np.asarray(options.get("reset_mask", np.ones(self.num_envs, bool)))
        if where.dtype != bool or where.shape != (self.num_envs,):
            raise OhHellError(f"reset_mask must be {self.num_envs} booleans, one a table")
        if "opponents" in options and not where.all():
            raise OhHellError(f"the tables share their opponents, so reset them all; {_USE_SYNC}")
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


def _autoreset_mode(given: AutoresetMode | str | None) -> AutoresetMode:
    if given is None or isinstance(given, AutoresetMode):
        return given or AutoresetMode.NEXT_STEP
    # Gymnasium's manual spells it NextStep, and its errors NEXT_STEP.
    modes = {mode.value: mode for mode in AutoresetMode} | dict(AutoresetMode.__members__)
    return modes[one_of("autoreset_mode", given, modes)]


def _info(sight: Sight, where: Flags) -> dict[str, Any]:
    keys = ("seat", "score", "illegal_actions")
    return _marked({key: getattr(sight, key) * where for key in keys}, where)


def _marked(info: dict[str, Any], where: Flags) -> dict[str, Any]:
    """Adds Gymnasium's `_key` beside each key, which says at which tables it holds."""
    return info | {f"_{key}": where.copy() for key in info}
