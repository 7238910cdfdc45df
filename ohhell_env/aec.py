"""The PettingZoo environment: one game an episode, and one step for each bid, call and card."""

import itertools
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import logger, spaces
from pettingzoo import AECEnv

from ohhell_env.actions import actions_of
from ohhell_env.engine import Floats
from ohhell_env.engine.rewards import REWARDS
from ohhell_env.errors import OhHellError, as_integer, one_of
from ohhell_env.game import Game, Observation
from ohhell_env.observation import layout_of
from ohhell_env.rules import Rules, default_names
from ohhell_env.rules_file import RulesLike, load_rules
from ohhell_env.text import Snapshot

RENDER_MODES = ("ansi", "human", "rgb_array")
ILLEGAL = ("raise", "substitute")  # what may be done about an illegal action


def observation_space_of(rules: Rules) -> spaces.Space[Any]:
    layout = layout_of(rules)
    return spaces.Dict(
        observation=spaces.Box(layout.low, layout.high),
        action_mask=spaces.Box(0, 1, (len(actions_of(rules)),), np.int8),
    )


def rendered(game: Game | Snapshot, mode: str | None) -> Any:
    """What `render` gives under one of `RENDER_MODES`."""
    if mode is None:
        logger.warn("render() draws nothing without a render_mode; choose one in env(...)")
        return None
    table = Snapshot(game.rules, game.round)
    if mode == "rgb_array":
        from ohhell_env.picture import draw_table

        return draw_table(table)
    if mode == "ansi":
        return repr(table)
    print(table)
    return None


class OhHellEnv(AECEnv[str, Observation, Any]):
    """Oh Hell for PettingZoo. Further keywords change fields of the rules.

    It checks its own calls, since PettingZoo's wrappers would cost several times a step's work.
    """

    metadata = {  # noqa: RUF012 (PettingZoo declares this on the instance)
        "name": "ohhell_v0",
        "render_modes": list(RENDER_MODES),
        "render_fps": 2,
        "is_parallelizable": False,
    }
    _has_rewards: bool  # whether `rewards` needs clearing at the next step
    _seen: Observation | None  # what the last step wrote for `_seer`, until it is handed out
    _seer: str | None  # the agent whose turn it is in the game

    def __init__(
        self,
        rules: RulesLike = "river",
        reward: str = "points",
        illegal: str = "raise",
        render_mode: str | None = None,
        skip_forced: bool = False,
        **changes: Any,
    ) -> None:
        self.rules = load_rules(rules, **changes)
        self.layout = layout_of(self.rules)
        self.reward = one_of("reward", reward, REWARDS)
        self.illegal = one_of("value of illegal", illegal, ILLEGAL)
        self.skip_forced = skip_forced
        self.render_mode = render_mode
        if render_mode is not None:
            one_of("render_mode", render_mode, RENDER_MODES)

        self.possible_agents = list(default_names(self.rules))
        self._seats = {name: seat for seat, name in enumerate(self.possible_agents)}
        action_count = len(actions_of(self.rules))
        self.action_spaces = {name: spaces.Discrete(action_count) for name in self._seats}
        self.observation_spaces = {name: observation_space_of(self.rules) for name in self._seats}
        self.state_space = spaces.Box(self.layout.state_low, self.layout.state_high)
        self._game: Game | None = None
        self._seat_agents([])
        self.agent_selection = self.possible_agents[0]

    @property
    def game(self) -> Game:
        """The game being played, with every hand open."""
        if self._game is None:
            raise self._no_game()
        return self._game

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def action_name(self, action: Any) -> str:
        return actions_of(self.rules).name(action)

    def action_id(self, name: str) -> int:
        return actions_of(self.rules).id(name)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Starts a game. Without a seed, it is the one that follows from the last game's seed.

        `options` may hold the `dealer` and the `deals` of `Game`.
        """
        if options is not None and not isinstance(options, Mapping):
            raise OhHellError("options must be a mapping, with 'dealer' or 'deals'")
        game = self._game.following() if seed is None and self._game is not None else None
        if game is None or options:
            seed = seed if game is None else game.seed
            dealer, deals = map((options or {}).get, ("dealer", "deals"))
            game = Game(self.rules, seed, dealer=dealer, deals=deals, skip_forced=self.skip_forced)
        self._game = game
        self._seat_agents(self.possible_agents)
        self.agent_selection = self._seer = self.agents[game.turn]
        if self.render_mode == "human":
            self.render()

    def step(self, action: Any) -> None:
        game, name = self._game, self.agent_selection
        if game is None or not self.agents:
            raise self._no_game()
        if self.terminations[name] or self.truncations[name]:
            self._leave(name, action)
            return
        if self.illegal == "substitute":
            action = self._legal_in_place_of(action)
        self._seen = seen = game.step_and_observe(action)
        self._cumulative_rewards[name] = 0.0
        if seen is None:
            earned = game.rewards(self.reward).tolist()
            self.rewards = dict(zip(self.agents, earned, strict=True))
            self._accumulate_rewards()
            self.terminations, self._has_rewards = dict.fromkeys(self.agents, game.over), True
        elif self._has_rewards:
            self.rewards, self._has_rewards = dict.fromkeys(self.agents, 0.0), False
        self.agent_selection = self._seer = self.possible_agents[game.turn]
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> Observation:
        if (seen := self._seen) is None or agent is not self._seer:
            seat = None if agent is self._seer else self._seats[one_of("agent", agent, self._seats)]
            return self.game.observe(seat)
        self._seen = None
        return seen

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self.agents:
            raise self._no_game()
        name = self.agent_selection
        seen, reward = self.observe(name) if observe else None, self._cumulative_rewards[name]
        return seen, reward, self.terminations[name], self.truncations[name], self.infos[name]

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        if self._game is None:
            raise self._no_game()
        return self._turns(max_iter)

    def state(self) -> Floats:
        return self.game.state()

    def render(self) -> Any:
        """The table with every hand open: as text, printed, or as an array of pixels."""
        return rendered(self.game, self.render_mode)

    def close(self) -> None:
        """There is nothing to release."""

    def _turns(self, limit: int) -> Iterator[str]:
        for _ in itertools.repeat(None, min(limit, sys.maxsize)):
            if not self.agents:
                return
            yield self.agent_selection

    def _leave(self, name: str, action: Any) -> None:
        """`_was_dead_step`, in a fifth of its time when the game is over for all."""
        if action is not None:
            raise OhHellError("the game is over: each agent's last step must be None")
        if not self.game.over:
            self._was_dead_step(None)
            return
        self.agents.remove(name)
        del self.terminations[name], self.truncations[name], self.infos[name]
        del self._cumulative_rewards[name]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self.agent_selection = self.agents[0] if self.agents else name

    def _legal_in_place_of(self, action: Any) -> int:
        number, legal = as_integer("an action", action), self.game.legal_actions()
        if number in legal:
            return number
        name = self.agent_selection
        self.infos[name] = {"illegal_actions": self.infos[name]["illegal_actions"] + 1}
        return legal[0]

    def _seat_agents(self, names: list[str]) -> None:
        self.agents = list(names)
        self.rewards = dict.fromkeys(names, 0.0)
        self._cumulative_rewards = self.rewards.copy()
        self.terminations = dict.fromkeys(names, False)
        self.truncations = self.terminations.copy()
        # Some libraries need numeric values, under keys that are fixed at reset.
        self.infos = {name: {"illegal_actions": 0} for name in names}
        self._has_rewards, self._seen, self._seer = False, None, None

    def _no_game(self) -> OhHellError:
        if self._game is None:
            return OhHellError("call reset() first: there is no game yet")
        return OhHellError("the game is over: call reset() to start another")


env = OhHellEnv  # the name that PettingZoo's own games use
