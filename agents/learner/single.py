"""The Gymnasium environment: one seat of the PettingZoo one, with agents in the others."""

import operator
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from ohhell_agents.arena import CALLER, Entrant
from ohhell_agents.learner.encoding import Encoded, Encoding
from ohhell_agents.learner.opponents import HasOpponents, Lineup, Opponents
from ohhell_env import Game, OhHellError, RulesLike
from ohhell_env.aec import OhHellEnv
from ohhell_env.engine.state import NOTHING
from ohhell_env.errors import as_integer
from ohhell_env.game import Observation


class _ResetNeededError(OhHellError, gymnasium.error.ResetNeeded):
    """What Gymnasium's `OrderEnforcing` would raise, which `make` does not put round this."""


class LearnerEnv(gymnasium.Env[Observation, Any], HasOpponents):
    """A whole game from one seat. A step's reward is all that seat is paid until its next turn.

    `opponents` is what `ohhell_agents.load` takes, a `Pool`, or a list of those with one for each
    other seat, from the learner's left. `seat` is drawn for each game unless it is given. With
    `skip_forced`, the learner's moves with no alternative make themselves, except a game's first,
    so that no episode is empty. `observation` may be "features", and `actions` "slots". Further
    keywords change fields of the rules.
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
        observation: str = "raw",
        actions: str = "raw",
        render_mode: str | None = None,
        **changes: Any,
    ) -> None:
        self._table = table = OhHellEnv(rules, reward, illegal, render_mode, **changes)
        self.rules, self.layout, self.render_mode = table.rules, table.layout, render_mode
        self._encoding = encoding = Encoding(self.rules, observation, actions)
        self.observation_space = encoding.observation_space
        self.action_space = encoding.action_space
        self._lineup = Lineup(self.rules, opponents, seat, np.random.default_rng())
        self._skip_forced, self._strict = bool(skip_forced), illegal == "raise"
        self._seating: list[int] = []
        self._entrants: list[Entrant] = []
        self._shown: Encoded | None = None  # the last observation, unless all is raw
        self._seat = 0

    def action_name(self, action: Any) -> str:
        """With slots, this names the move that is in that slot now."""
        return self._table.action_name(self._action_for(action))

    def action_id(self, name: str) -> int:
        action = self._table.action_id(name)
        if self._shown is None or self._shown.moves is None:
            return action
        if action not in self._shown.moves[0]:
            raise OhHellError(f"{name} is in no slot, since it is not a legal move now")
        return int((self._shown.moves[0] == action).argmax())

    def action_masks(self) -> NDArray[np.bool_]:
        """The current observation's mask as booleans, where sb3-contrib looks for it."""
        mask = self._shown.action_mask[0] if self._shown else self._observe()["action_mask"]
        return np.asarray(mask, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts the game that the PettingZoo environment would, with the same `options`.

        They may also hold `opponents`, for `set_opponents`.
        """
        lineup = self._lineup
        if isinstance(options, Mapping) and "opponents" in options:
            lineup = lineup.replaced(options["opponents"], self.np_random)
        self._table.reset(seed, options)
        self._lineup, self._shown = lineup, None
        if seed is not None:
            super().reset(seed=operator.index(seed))
            self._lineup.reseed(self.np_random)
        self._seating = self._lineup.draw(self.np_random, 1)[0].tolist()
        self._seat, self._entrants = self._seating.index(CALLER), self._lineup.entrants
        self._play_until_turn(skip_forced=False)
        return self._observe(), self._info()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        game = self._require_game()
        if game.over or game.turn != self._seat:
            cause = "the game is over" if game.over else "an opponent broke off the game"
            raise OhHellError(f"{cause}: call reset() to start another")
        reward = self._move(self._action_for(action)) + self._play_until_turn(self._skip_forced)
        return self._observe(), reward, game.over, False, self._info()

    def render(self) -> Any:
        self._require_game()
        return self._table.render()

    def _require_game(self) -> Game:
        if not self._seating:
            raise _ResetNeededError("call reset() first: there is no game yet")
        return self._table.game

    def _action_for(self, choice: Any) -> Any:
        if self._shown is None or self._shown.moves is None:
            return choice
        slot, moves = as_integer("an action", choice), self._shown.moves[0]
        action = int(moves[slot]) if 0 <= slot < len(moves) else NOTHING
        if action == NOTHING and self._strict:
            raise OhHellError(self._shown.refusal(0, slot))
        return action

    def _play_until_turn(self, skip_forced: bool) -> float:
        game, earned = self._table.game, 0.0
        while not game.over:
            mover, legal = self._seating[game.turn], game.legal_actions()
            if mover == CALLER and not (skip_forced and len(legal) == 1):
                break
            action = legal[0] if len(legal) == 1 else self._entrants[mover].move(game)
            earned += self._move(action)
        return earned

    def _move(self, action: Any) -> float:
        self._table.step(action)
        return self._table.rewards[self._table.possible_agents[self._seat]]

    def _observe(self) -> Observation:
        game = self._require_game()
        observation = game.observe(self._seat)
        if game.over:
            # Vector wrappers show this to the policy and ignore its answer. With no action
            # allowed, a masked softmax would give NaN.
            observation["action_mask"].fill(1)
        if self._encoding.is_raw:
            return observation
        self._shown = self._encoding.encode(*(row[None] for row in observation.values()))
        return {key: rows[0].copy() for key, rows in self._shown.to_dict().items()}

    def _info(self) -> dict[str, Any]:
        counts = self._table.infos[self._table.possible_agents[self._seat]]
        return {"seat": self._seat, "score": self._table.game.scores[self._seat], **counts}
