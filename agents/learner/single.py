"""The Gymnasium environment: one seat of the PettingZoo one, with agents in the others."""

import operator
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from ohhell_agents.arena import CALLER
from ohhell_agents.learner.opponents import Lineup, Opponents
from ohhell_env import OhHellError, RulesLike
from ohhell_env.aec import OhHellEnv
from ohhell_env.game import Observation


class LearnerEnv(gymnasium.Env[Observation, Any]):
    """A whole game from one seat. A step's reward is all that seat is paid until its next turn.

    `opponents` is what `ohhell_agents.load` takes, a `Pool`, or a list of those with one for each
    other seat, from the learner's left. `seat` is drawn for each game unless it is given. With
    `skip_forced`, the learner's moves with no alternative make themselves, except a game's first,
    so that no episode is empty. Further keywords change fields of the rules.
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
        illegal: str = "raise",
        skip_forced: bool = False,
        render_mode: str | None = None,
        **changes: Any,
    ) -> None:
        self._table = table = OhHellEnv(rules, reward, illegal, render_mode, **changes)
        self.rules, self.layout, self.render_mode = table.rules, table.layout, render_mode
        self.observation_space = table.observation_space(table.possible_agents[0])
        self.action_space = table.action_space(table.possible_agents[0])
        self._lineup = Lineup(self.rules, opponents, seat)
        self._skip_forced = bool(skip_forced)
        self._seating: list[int] = []
        self._seat = 0

    def action_name(self, action: Any) -> str:
        return self._table.action_name(action)

    def action_id(self, name: str) -> int:
        return self._table.action_id(name)

    def action_masks(self) -> NDArray[np.bool_]:
        """The current observation's mask as booleans, where sb3-contrib looks for it."""
        return self._observe()["action_mask"].astype(bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts the game that the PettingZoo environment would, with the same `options`."""
        self._table.reset(seed, options)
        if seed is not None:
            super().reset(seed=operator.index(seed))
            self._lineup.reseed(self.np_random)
        self._seating = self._lineup.draw(self.np_random, 1)[0].tolist()
        self._seat = self._seating.index(CALLER)
        self._play_until_turn(skip_forced=False)
        return self._observe(), self._info()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        game = self._table.game
        if game.over or game.turn != self._seat:
            cause = "the game is over" if game.over else "an opponent broke off the game"
            raise OhHellError(f"{cause}: call reset() to start another")
        reward = self._move(action) + self._play_until_turn(self._skip_forced)
        return self._observe(), reward, game.over, False, self._info()

    def render(self) -> Any:
        return self._table.render()

    def _play_until_turn(self, skip_forced: bool) -> float:
        game, earned = self._table.game, 0.0
        while not game.over:
            mover, legal = self._seating[game.turn], game.legal_actions()
            if mover == CALLER and not (skip_forced and len(legal) == 1):
                break
            action = legal[0] if len(legal) == 1 else self._lineup.entrants[mover].move(game)
            earned += self._move(action)
        return earned

    def _move(self, action: Any) -> float:
        self._table.step(action)
        return self._table.rewards[self._table.possible_agents[self._seat]]

    def _observe(self) -> Observation:
        game = self._table.game
        observation = game.observe(self._seat)
        if game.over:
            # Vector wrappers show this to the policy and ignore its answer. With no action
            # allowed, a masked softmax would give NaN.
            observation["action_mask"].fill(1)
        return observation

    def _info(self) -> dict[str, Any]:
        counts = self._table.infos[self._table.possible_agents[self._seat]]
        return {"seat": self._seat, "score": self._table.game.scores[self._seat], **counts}
