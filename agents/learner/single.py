"""The Gymnasium environment, and what it shares with the vector one."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from ohhell_agents.core.arena import CALLER
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.learner.encoding import Encoded, Encoding
from ohhell_agents.learner.opponents import Lineup, Opponents
from ohhell_env import Game, OhHellError, RulesLike, actions_of, layout_of, load_rules
from ohhell_env.aec import ILLEGAL, RENDER_MODES, OhHellEnv, rendered
from ohhell_env.engine import Flags
from ohhell_env.engine.rewards import REWARDS
from ohhell_env.engine.state import NOTHING
from ohhell_env.errors import as_integer, in_range, one_of
from ohhell_env.game import Observation
from ohhell_env.text import Snapshot


class _NoTurnError(OhHellError, gymnasium.error.ResetNeeded):
    """What Gymnasium's `OrderEnforcing` would raise, which `make` does not put round this."""


class LearnerBase:
    """The options and the opponents of either environment."""

    np_random: Any
    _shown: Encoded | None = None  # the last observation, or None until there is a turn to take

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
        self.rules = load_rules(rules, **changes)
        self.layout = layout_of(self.rules)
        self.render_mode = render_mode and one_of("render_mode", render_mode, RENDER_MODES)
        self._reward, self._skip_forced = one_of("reward", reward, REWARDS), bool(skip_forced)
        self._by_round = one_of("episode", episode, ("game", "round")) == "round"
        if self._by_round and reward == "win" and len(self.rules.hand_sizes) > 1:
            raise OhHellError('reward="win" is given for a whole game, so it needs episode="game"')
        self._strict = one_of("value of illegal", illegal, ILLEGAL) == "raise"
        self._encoding = encoding = Encoding(self.rules, observation, actions)
        self.observation_space: gymnasium.Space[Any] = encoding.observation_space
        self.action_space: gymnasium.Space[Any] = encoding.action_space
        self._lineup = Lineup(self.rules, opponents, seat, np.random.default_rng())

    @property
    def opponents(self) -> Opponents:
        """As they were given. Assigning to this calls `set_opponents`."""
        return self._lineup.opponents

    @opponents.setter
    def opponents(self, opponents: Opponents) -> None:
        self.set_opponents(opponents)

    def set_opponents(self, opponents: Opponents) -> None:
        """Takes what the constructor does. A game under way keeps the opponents that it has."""
        self._lineup = self._lineup.replaced(opponents, self.np_random)

    def _read_options(self, options: Any) -> tuple[Lineup, dict[str, Any]]:
        """The opponents that a `reset` asks for, and its dealer and deals."""
        if not isinstance(options := {} if options is None else options, Mapping):
            raise OhHellError("options must be a mapping, with 'dealer', 'deals' or 'opponents'")
        given = {key: options[key] for key in ("dealer", "deals") if options.get(key) is not None}
        if "opponents" in options:
            return self._lineup.replaced(options["opponents"], self.np_random), given
        return self._lineup, given

    def _first_round(self, given: dict[str, Any]) -> int:
        """If all games began at the first round, a short sample of episodes would hold no other."""
        rounds = len(self.rules.hand_sizes)
        return int(self.np_random.integers(rounds)) if self._by_round and not given else 0

    def _require_turn(self) -> Encoded:
        if self._shown is None:
            raise _NoTurnError("call reset() first: there is no game, or an opponent broke off")
        return self._shown


class LearnerEnv(LearnerBase, gymnasium.Env[Observation, Any]):
    """A game from one seat. A step's reward is all that seat earns until its next turn.

    `opponents` is what `ohhell_agents.load` takes, a `Pool`, or a list of those with one for each
    other seat, from the learner's left. `seat` is drawn for each game unless it is given.
    `episode` may be "round". With `skip_forced`, the learner's moves with no alternative make
    themselves, except an episode's first. `observation` may be "features", and `actions` "slots".
    Further keywords change fields of the rules.

    An episode's last observation has a mask of all ones, since vector wrappers show it to the
    policy, where an empty mask would turn a masked softmax into NaN.
    """

    metadata = {  # noqa: RUF012 (Gymnasium declares this on the instance)
        key: OhHellEnv.metadata[key] for key in ("render_modes", "render_fps")
    }
    _game: Game  # and no `Arena`, whose arrays would take most of the time at one table
    _illegal_actions: int
    _ended = False

    def action_name(self, action: Any) -> str:
        """With slots, this names the move that is in that slot now."""
        return actions_of(self.rules).name(self._action_for(action))

    def action_id(self, name: str) -> int:
        """With slots, this finds the slot that the move is in now."""
        action = actions_of(self.rules).id(name)
        if self._shown is None or self._shown.moves is None:
            return action
        if action not in self._shown.moves[0]:
            raise OhHellError(f"{name} is in no slot, since it is not a legal move now")
        return int((self._shown.moves[0] == action).argmax())

    def action_masks(self) -> Flags:
        """The current observation's mask as booleans, where sb3-contrib looks for it."""
        return np.array(self._require_turn().action_mask[0], bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts the game that the PettingZoo environment would, with the same `options`.

        They may also hold `opponents`, for `set_opponents`.
        """
        super().reset(seed=(seed := None if seed is None else in_range("seed", seed, 0)))
        lineup, given = self._read_options(options)
        if not self._ended or seed is not None or given or lineup is not self._lineup:
            deal = self._game.following().seed if seed is None and hasattr(self, "_game") else seed
            game = Game(self.rules, deal, first_round=self._first_round(given), **given)
            if seed is not None:
                lineup.reseed(self.np_random)
            self._sit_down(game, lineup)
        elif self._game.over:
            self._sit_down(self._game.following(), lineup)
        self._ended = False
        observation, *_, info = self._play_on(self._game.observe(), skip_forced=False)
        return observation, info

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Makes the learner's move, and then the opponents' up to its next turn."""
        self._require_turn()
        if self._ended:
            episode = "round" if self._by_round else "game"
            raise OhHellError(f"the {episode} is over: call reset() to start another")
        move = self._action_for(action)
        if not self._strict and move not in (legal := self._game.legal_actions()):
            move, self._illegal_actions = legal[0], self._illegal_actions + 1
        return self._play_on(self._game.step_and_observe(move), self._skip_forced)

    def render(self) -> Any:
        """The table with every hand open, as `render_mode` asks."""
        if not hasattr(self, "_game"):
            self._require_turn()
        now = self._game.finished_rounds[-1] if self._ended else self._game.round
        return rendered(Snapshot(self.rules, now), self.render_mode)

    def _sit_down(self, game: Game, lineup: Lineup) -> None:
        seating = lineup.draw(self.np_random, 1)[0].tolist()
        self._game, self._lineup, self._seat = game, lineup, seating.index(CALLER)
        self._seated: dict[int, Entrant] = {
            seat: lineup.entrants[index] for seat, index in enumerate(seating) if index != CALLER
        }
        self._score = self._illegal_actions = 0

    def _play_on(
        self, seen: Observation | None, skip_forced: bool
    ) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Plays up to the learner's turn. `seen` is the next seat's, or None after a round."""
        game, reward, self._shown = self._game, 0.0, None
        while True:
            if seen is None:
                reward += game.rewards(self._reward).item(self._seat)
                seen = self._end_round()
            if self.render_mode == "human":
                self.render()
            entrant, mask = self._seated.get(game.turn), seen["action_mask"]
            is_forced = mask.tobytes().count(1) == 1
            if self._ended or (entrant is None and not (skip_forced and is_forced)):
                break
            move = mask.argmax() if is_forced or entrant is None else entrant.answer(game, seen)
            seen = game.step_and_observe(move)
        self._shown = shown = self._encoding.encode(seen["observation"][None], mask[None])
        if not self._encoding.is_raw:
            seen = {"observation": shown.observation[0], "action_mask": shown.action_mask[0]}
        seen["action_mask"] = seen["action_mask"].copy()
        info = {"seat": self._seat, "score": self._score, "illegal_actions": self._illegal_actions}
        return seen, reward, self._ended, False, info

    def _end_round(self) -> Observation:
        """Returns what comes next: the learner's final observation, or the next seat's."""
        game = self._game
        self._score, self._ended = game.scores[self._seat], self._by_round or game.over
        for seat, entrant in self._seated.items():
            entrant.memories_in(game, seat)
        if not self._ended:
            return game.observe()
        anything = np.ones(len(game.actions), np.int8)
        return {"observation": game.last_views()[self._seat].copy(), "action_mask": anything}

    def _action_for(self, choice: Any) -> int:
        choice = as_integer("an action", choice)
        if self._shown is None or self._shown.moves is None:
            return int(choice)
        moves = self._shown.moves[0]
        action = int(moves[choice]) if 0 <= choice < len(moves) else NOTHING
        if action == NOTHING and self._strict:
            raise OhHellError(self._shown.refusal(0, choice))
        return action
