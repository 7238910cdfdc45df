"""Our rules as a `pyspiel.Game`, so that OpenSpiel's solvers run on them."""

import copy
import json
import math
import urllib.parse
from typing import Any, Self

import numpy as np

from ohhell_env.actions import actions_of
from ohhell_env.engine.rewards import REWARDS, margin
from ohhell_env.engine.spec import TURN_UP, spec_of
from ohhell_env.errors import OhHellError, missing_extra, one_of
from ohhell_env.game import Game
from ohhell_env.io.rules_file import RulesLike, load_rules
from ohhell_env.observation import layout_of
from ohhell_env.rules import MAX_PLAYERS, Rules

try:
    import pyspiel
except ImportError as error:
    raise missing_extra("openspiel", "to_openspiel") from error

_Kind = pyspiel.GameType
_UTILITIES = {
    "points": _Kind.Utility.GENERAL_SUM,
    "relative": _Kind.Utility.ZERO_SUM,
    "win": _Kind.Utility.CONSTANT_SUM,
}


class OhHellGame(pyspiel.Game):  # type: ignore[misc]
    """Its parameters are `reward`, and `rules` as URL-encoded JSON, to suit a game string."""

    def __init__(self, params: dict[str, str] | None = None) -> None:
        params = _PARAMETERS | (params or {})
        self.rules = rules = Rules(**json.loads(urllib.parse.unquote(params["rules"])))
        self.reward = one_of("reward", params["reward"], REWARDS)
        points = [spec_of(rules)[0]["points"][n, : n + 1, : n + 1] for n in rules.hand_sizes]
        low, high = int(sum(map(np.min, points))), int(sum(map(np.max, points)))
        bounds = {"points": (low, high), "relative": (low - high, high - low), "win": (0, 1)}
        passes = 2 if rules.trump == "auction" else 1
        info = pyspiel.GameInfo(
            num_distinct_actions=len(actions_of(rules)),
            max_chance_outcomes=max(rules.cards, rules.players),
            num_players=rules.players,
            min_utility=bounds[self.reward][0],
            max_utility=bounds[self.reward][1],
            utility_sum={"points": None, "relative": 0, "win": 1}[self.reward],
            max_game_length=sum(rules.players * (size + passes) for size in rules.hand_sizes),
        )
        super().__init__(_game_type(self.reward, len(rules.hand_sizes) == 1), info, params)

    @classmethod
    def of(cls, rules: RulesLike, reward: str) -> Self:
        one_of("reward", reward, REWARDS)
        return cls({"rules": _encoded(load_rules(rules)), "reward": reward})

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.get_parameters(),)

    def max_chance_nodes_in_history(self) -> int:
        return 1 + sum(self.rules.players * size + 1 for size in self.rules.hand_sizes)

    def new_initial_state(self) -> "OhHellState":
        return OhHellState(self)

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> "_Observer":
        if params:
            raise OhHellError("this game's observations take no parameters")
        if not isinstance(iig_obs_type, pyspiel.IIGObservationType):
            return _Observer(self.rules, perfect_recall=False)
        own_cards = iig_obs_type.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER
        if not (iig_obs_type.public_info and own_cards):
            raise OhHellError("this game has observations only of all that one player sees")
        return _Observer(self.rules, iig_obs_type.perfect_recall)


class _History:
    """What chance and the players have done. Only `game` is ever changed in place."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.dealer: int | None = None  # the first
        self.deals: tuple[dict[str, Any], ...] = ()
        self.moves: tuple[tuple[tuple[int, int], ...], ...] = ()  # (seat, action), by round
        self.drawn: tuple[int, ...] | None = ()  # the deal under way, as places in the whole pack
        self.game: Game | None = None

    def __deepcopy__(self, memo: Any) -> Self:
        twin = copy.copy(self)
        twin.game = self.game and self.game.copy()
        return twin

    def draws(self) -> list[tuple[int, float]]:
        """Each hand is drawn from low to high, so that it comes about in one way only."""
        players, drawn = self.rules.players, self.drawn or ()
        if self.dealer is None:
            return [(seat, 1 / players) for seat in range(players)]
        size, stock = self._size(), sorted(set(range(self.rules.cards)) - set(drawn))
        if len(drawn) == players * size:
            dealer = (self.dealer + len(self.deals)) % players
            shown = stock or drawn[dealer * size : (dealer + 1) * size]
            return [(place, 1 / len(shown)) for place in shown]
        wanted = size - len(drawn) % size
        above = stock if wanted == size else [place for place in stock if place > drawn[-1]]
        hands = math.comb(len(above), wanted)
        return [
            (place, math.comb(len(above) - index - 1, wanted - 1) / hands)
            for index, place in enumerate(above[: len(above) - wanted + 1])
        ]

    def draw(self, outcome: int) -> None:
        if self.dealer is None:
            self.dealer = outcome
            return
        self.drawn, size = (*(self.drawn or ()), outcome), self._size()
        dealt = self.rules.players * size
        shows = spec_of(self.rules)[0]["round_trump"][len(self.deals)] == TURN_UP
        if len(self.drawn) == dealt + shows:
            names = [self.card(place) for place in self.drawn]
            hands = [names[start : start + size] for start in range(0, dealt, size)]
            self.deals += ({"hands": hands, "turned": names[-1] if shows else None},)
            self.game = Game(self.rules, 0, dealer=self.dealer, deals=self.deals)
            for _, action in sum(self.moves, ()):
                self.game.step(action)
            self.drawn, self.moves = None, (*self.moves, ())

    def move(self, action: int) -> None:
        assert self.game is not None
        move = (self.game.turn, action)
        if self.game.step(action) and not self.game.over:
            self.drawn = ()
        self.moves = (*self.moves[:-1], (*self.moves[-1], move))

    def card(self, place: int) -> str:
        return self.rules.pack[place // self.rules.decks].name

    def told(self, seat: int | None, rounds: slice) -> str:
        """Those rounds as `seat` saw them, or with nothing hidden for None."""
        lines, names = [], actions_of(self.rules).names
        for index in range(len(self.deals))[rounds]:
            hands, moves = self.deals[index]["hands"], self.moves[index]
            sealed = self.rules.bidding == "simultaneous" and len(moves) < self.rules.players
            hand = " / ".join(map(" ".join, hands if seat is None else [hands[seat]]))
            said = ("?" if sealed and seat not in (None, s) else names[a] for s, a in moves)
            shown = self.deals[index]["turned"] or "nothing"
            lines.append(f"round {index + 1}, hand {hand}, shown {shown}: {', '.join(said)}")
        return "\n".join(lines)

    def _size(self) -> int:
        return self.rules.hand_sizes[len(self.deals)]


class OhHellState(pyspiel.State):  # type: ignore[misc]
    """Chance picks the first dealer, and before each round the hands and the shown card."""

    def __init__(self, game: OhHellGame) -> None:
        super().__init__(game)
        self.past, self._reward = _History(game.rules), game.reward

    @property
    def game(self) -> Game | None:
        """Our own `Game`, or None while chance is dealing. Its `observe` suits our agents."""
        return self.past.game if self.past.drawn is None else None

    def current_player(self) -> Any:
        if self.game is None:
            return pyspiel.PlayerId.CHANCE
        return pyspiel.PlayerId.TERMINAL if self.game.over else self.game.turn

    def is_terminal(self) -> bool:
        return self.game is not None and self.game.over

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return self.past.draws()

    def _legal_actions(self, player: int) -> list[int]:
        return self.game.legal_actions() if self.game else []

    def _apply_action(self, action: int) -> None:
        (self.past.move if self.game else self.past.draw)(action)

    def _action_to_string(self, player: int, action: int) -> str:
        if player != pyspiel.PlayerId.CHANCE:
            return actions_of(self.past.rules).name(action)
        if self.past.dealer is None:
            return f"dealer {action}"
        copy_number = f" #{action % self.past.rules.decks + 1}" * (self.past.rules.decks > 1)
        return f"deal {self.past.card(action)}{copy_number}"

    def returns(self) -> list[float]:
        if self.game is None or not self.game.over:
            return [0.0] * self.past.rules.players
        scores = np.array(self.game.scores, np.float64)
        if self._reward == "relative":
            scores = margin(scores, scores.sum(), len(scores))
        elif self._reward == "win":
            scores = (scores == scores.max()) / np.count_nonzero(scores == scores.max())
        return list(map(float, scores))

    def __str__(self) -> str:
        dealing = " ".join(map(self.past.card, self.past.drawn or ()))
        told = self.past.told(None, slice(None))
        return f"first dealer {self.past.dealer}\n{told}\n{dealing}".strip()


class _Observer:
    """The tensor is our observation, which recalls the round being played and no earlier one."""

    def __init__(self, rules: Rules, perfect_recall: bool) -> None:
        layout, self._rounds = layout_of(rules), slice(0 if perfect_recall else -1, None)
        self.tensor = np.zeros(layout.size, np.float32)
        self.dict = {name: part for name, part in layout.split(self.tensor).items() if part.size}

    def set_from(self, state: OhHellState, player: int) -> None:
        self.tensor[:] = state.game.observe(player)["observation"] if state.game else 0

    def string_from(self, state: OhHellState, player: int) -> str:
        past = state.past
        scores = f", scores {past.game.scores}" if past.game else ""
        return (
            f"seat {player}, first dealer {past.dealer}{scores}\n{past.told(player, self._rounds)}"
        )


def _encoded(rules: Rules) -> str:
    return urllib.parse.quote(json.dumps(rules.to_dict(), separators=(",", ":")), safe="")


def _game_type(reward: str, one_round: bool) -> Any:
    return _Kind(
        short_name="python_ohhell",
        long_name="Oh Hell, from the ohhell package",
        dynamics=_Kind.Dynamics.SEQUENTIAL,
        chance_mode=_Kind.ChanceMode.EXPLICIT_STOCHASTIC,
        information=_Kind.Information.IMPERFECT_INFORMATION,
        utility=_UTILITIES[reward],
        reward_model=_Kind.RewardModel.TERMINAL,
        max_num_players=MAX_PLAYERS,
        min_num_players=2,
        provides_information_state_string=True,
        provides_information_state_tensor=one_round,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification=_PARAMETERS,
    )


_PARAMETERS = {"rules": _encoded(Rules()), "reward": "points"}

# OpenSpiel copies and serializes a game by loading it again under its name.
pyspiel.register_game(_game_type("points", one_round=False), OhHellGame)
