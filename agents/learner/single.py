"""The Gymnasium environment: one of `LearnerTables`, with no batch dimension."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from ohhell_agents.learner.encoding import Encoded, Encoding
from ohhell_agents.learner.opponents import Lineup, Opponents
from ohhell_agents.learner.tables import HasOpponents, LearnerTables, checked_options
from ohhell_env import OhHellError, RulesLike, load_rules
from ohhell_env.actions import actions_of
from ohhell_env.aec import OhHellEnv
from ohhell_env.engine.state import NOTHING
from ohhell_env.errors import as_integer, in_range
from ohhell_env.game import Observation
from ohhell_env.observation import layout_of


class _ResetNeededError(OhHellError, gymnasium.error.ResetNeeded):
    """What Gymnasium's `OrderEnforcing` would raise, which `make` does not put round this."""


class LearnerEnv(gymnasium.Env[Observation, Any], HasOpponents):
    """A game from one seat. A step's reward is all that seat is paid until its next turn.

    `opponents` is what `ohhell_agents.load` takes, a `Pool`, or a list of those with one for each
    other seat, from the learner's left. `seat` is drawn for each game unless it is given.
    `episode` may be "round". With `skip_forced`, the learner's moves with no alternative make
    themselves, except an episode's first. `observation` may be "features", and `actions` "slots".
    Further keywords change fields of the rules.
    """

    metadata = {  # noqa: RUF012 (Gymnasium declares this on the instance)
        key: OhHellEnv.metadata[key] for key in ("render_modes", "render_fps")
    }

    def __init__(
        self,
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
        render_mode: str | None = None,
        **changes: Any,
    ) -> None:
        self.rules, self.render_mode = load_rules(rules, **changes), render_mode
        self.layout = layout_of(self.rules)
        self._encoding = encoding = Encoding(self.rules, observation, actions)
        self.observation_space = encoding.observation_space
        self.action_space = encoding.action_space
        self._tables = LearnerTables(
            1,
            self.rules,
            Lineup(self.rules, opponents, seat, np.random.default_rng()),
            reward=reward,
            episode=episode,
            illegal=illegal,
            skip_forced=skip_forced,
            render_mode=render_mode,
        )
        self._episode = episode
        self._shown: Encoded | None = None  # the last observation

    def action_name(self, action: Any) -> str:
        """With slots, this names the move that is in that slot now."""
        return actions_of(self.rules).name(self._action_for(action))

    def action_id(self, name: str) -> int:
        action = actions_of(self.rules).id(name)
        if self._shown is None or self._shown.moves is None:
            return action
        if action not in self._shown.moves[0]:
            raise OhHellError(f"{name} is in no slot, since it is not a legal move now")
        return int((self._shown.moves[0] == action).argmax())

    def action_masks(self) -> NDArray[np.bool_]:
        """The current observation's mask as booleans, where sb3-contrib looks for it."""
        return np.array(self._require_reset().action_mask[0], bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts the game that the PettingZoo environment would, with the same `options`.

        They may also hold `opponents`, for `set_opponents`.
        """
        given, seed = checked_options(options), None if seed is None else in_range("seed", seed, 0)
        super().reset(seed=seed)
        self._tables.start(np.ones(1, bool), [seed], given, self.np_random)
        return self._observe()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        shown, tables = self._require_reset(), self._tables
        tables.require_turn()
        if not tables.playing[0]:
            raise OhHellError(f"the {self._episode} is over: call reset() to start another")
        move = self._action_for(action)
        if shown.moves is None and not (
            0 <= move < shown.action_mask.shape[1] and shown.action_mask[0, move]
        ):
            if tables.strict:
                raise OhHellError(tables.game(0).refusal(move))
            move = NOTHING
        rewards, ended = tables.advance(np.array([move]), self.np_random)
        observation, info = self._observe()
        return observation, rewards.item(), ended.item(), False, info

    def render(self) -> Any:
        self._require_reset()
        return self._tables.render(0)

    def _require_reset(self) -> Encoded:
        if self._shown is None:
            raise _ResetNeededError(
                "call reset() first: there is no game, or an opponent broke off"
            )
        return self._shown

    def _action_for(self, choice: Any) -> int:
        choice = as_integer("an action", choice)
        if self._shown is None or self._shown.moves is None:
            return int(choice)
        moves = self._shown.moves[0]
        action = int(moves[choice]) if 0 <= choice < len(moves) else NOTHING
        if action == NOTHING and self._tables.strict:
            raise OhHellError(self._shown.refusal(0, choice))
        return action

    def _observe(self) -> tuple[Observation, dict[str, Any]]:
        seen, mask, seat, score, illegal = self._tables.sight()
        self._shown = shown = self._encoding.encode(seen, mask)
        return (
            {"observation": shown.observation[0], "action_mask": shown.action_mask[0].copy()},
            {"seat": seat.item(), "score": score.item(), "illegal_actions": illegal.item()},
        )
