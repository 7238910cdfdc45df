"""Our rules as a `pyspiel.Game`, so that OpenSpiel's solvers run on them."""

import copy
import itertools
import json
import math
import urllib.parse
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from ohhell_env.actions import actions_of
from ohhell_env.engine import Flags, Integers
from ohhell_env.engine.rewards import REWARDS, margin, win_shares
from ohhell_env.engine.spec import TURN_UP, spec_of
from ohhell_env.engine.state import NOTHING, SUIT_COUNT, new_games
from ohhell_env.engine.viewing import dealers_known_card, read_views
from ohhell_env.errors import OhHellError, missing_extra, one_of
from ohhell_env.game import Game
from ohhell_env.observation import layout_of
from ohhell_env.rules import MAX_PLAYERS, Rules

try:
    import pyspiel
except ImportError as error:
    raise missing_extra("openspiel", "to_openspiel") from error

_Kind, _Private = pyspiel.GameType, pyspiel.PrivateInfoType
_TUNINGS, _TRIES_AT_ONCE = 50, 128  # in `_suit_lengths`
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
            iig_obs_type = pyspiel.IIGObservationType(perfect_recall=False)
        return _Observer(self.rules, iig_obs_type)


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
        """Chance's outcomes, with their probabilities."""
        places, wanted = self._next_draw()
        hands = math.comb(len(places), wanted)
        return [
            (place, math.comb(len(places) - index - 1, wanted - 1) / hands)
            for index, place in enumerate(places[: len(places) - wanted + 1])
        ]

    def _next_draw(self) -> tuple[list[int], int]:
        """What chance is choosing from, and how many of those it still has to choose.

        Each hand is drawn from low to high, so that it comes about in one way only.
        """
        players, drawn = self.rules.players, self.drawn or ()
        if self.dealer is None:
            return list(range(players)), 1
        size, stock = self._size(), sorted(set(range(self.rules.cards)) - set(drawn))
        if len(drawn) == players * size:
            dealer = (self.dealer + len(self.deals)) % players
            return stock or list(drawn[dealer * size : (dealer + 1) * size]), 1
        wanted = size - len(drawn) % size
        return stock if wanted == size else [place for place in stock if place > drawn[-1]], wanted

    def draw(self, outcome: int) -> None:
        places, wanted = self._next_draw()
        if outcome not in places[: len(places) - wanted + 1]:
            raise OhHellError(f"{outcome} is not among this state's chance_outcomes()")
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

    def sealed(self) -> tuple[int, ...]:
        """The seats whose bid is hidden. Asking is slow, and a card ends the bidding."""
        is_bidding = self.moves[-1] and self.moves[-1][-1][1] >= actions_of(self.rules).first_bid
        return self.game.round.sealed if self.game and is_bidding else ()

    def round_again(self, seat: int, random: np.random.Generator) -> list[int]:
        """The draws and moves of a round that `seat` cannot tell from the one being played."""
        assert self.game is not None
        actions, decks = self.game.actions, self.rules.decks
        hands, moves = redealt_hands(self.game, seat, random), []
        hidden = set(self.sealed()) - {seat}
        for mover, action in self.moves[-1]:
            if action < actions.first_bid:
                hands[mover].append(action)
            any_bid = actions.first_bid + int(random.integers(len(self.deals[-1]["hands"][0]) + 1))
            moves.append(any_bid if mover in hidden else action)
        pack = random.permuted(np.arange(self.rules.cards).reshape(-1, decks), axis=1).tolist()
        places = [sorted(pack[card].pop() for card in hand) for hand in hands]
        if turned := self.deals[-1]["turned"]:
            shown, dealers = actions.card(turned), places[self.game.round.dealer]
            places.append(pack[shown][:1] or [p for p in dealers if p // decks == shown][:1])
        return [*itertools.chain(*places), *moves]

    def told(self, rounds: slice, seats: Sequence[int], public: bool = True) -> str:
        """Those rounds with the hands and hidden bids of `seats`, and with what all can see."""
        lines, names = [], actions_of(self.rules).names
        for index in range(len(self.deals))[rounds]:
            deal, moves = self.deals[index], self.moves[index]
            sealed = self.sealed() if index == len(self.deals) - 1 else ()
            said = [
                "?" if mover in sealed and mover not in seats else names[action]
                for mover, action in moves
                if public or (mover in sealed and mover in seats)
            ]
            hands = " / ".join(" ".join(deal["hands"][seat]) for seat in seats)
            shown = f", shown {deal['turned'] or 'nothing'}" if public else ""
            lines.append(f"round {index + 1}, hand {hands or '?'}{shown}: {', '.join(said)}")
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

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "OhHellState":
        """A state that `player` cannot tell from this one. All that fit are equally likely."""
        random, history = np.random.default_rng(int(sampler() * 2**53)), self.history()
        again = self.past.round_again(player, random) if self.game else []
        # A finished round hides nothing, and no one has seen any of a deal that is under way.
        twin: OhHellState = self.get_game().new_initial_state()
        for action in history[: len(history) - len(again or self.past.drawn or ())] + again:
            twin.apply_action(action)
        for _ in self.past.drawn or ():
            outcomes, chances = zip(*twin.chance_outcomes(), strict=True)
            twin.apply_action(random.choice(outcomes, p=chances))
        return twin

    def returns(self) -> list[float]:
        if self.game is None or not self.game.over:
            return [0.0] * self.past.rules.players
        scores = np.array(self.game.scores, np.float64)
        if self._reward == "relative":
            scores = margin(scores, scores.sum(), len(scores))
        elif self._reward == "win":
            scores = win_shares(scores)
        return list(map(float, scores))

    def __str__(self) -> str:
        dealing = " ".join(map(self.past.card, self.past.drawn or ()))
        told = self.past.told(slice(None), range(self.past.rules.players))
        return f"first dealer {self.past.dealer}\n{told}\n{dealing}".strip()


class _Observer:
    """The tensor is our observation, which recalls the round being played and no earlier one.

    It holds all that one seat sees, so the other kinds of observation are strings alone.
    """

    def __init__(self, rules: Rules, kind: Any) -> None:
        self._rounds = slice(0 if kind.perfect_recall else -1, None)
        self._public, self._private = kind.public_info, kind.private_info
        self.tensor, self.dict = None, {}
        if self._public and self._private == _Private.SINGLE_PLAYER:
            self.tensor = np.zeros(layout_of(rules).size, np.float32)
            parts = layout_of(rules).split(self.tensor)
            self.dict = {name: part for name, part in parts.items() if part.size}

    def set_from(self, state: OhHellState, player: int) -> None:
        if self.tensor is not None:
            self.tensor[:] = state.game.observe(player)["observation"] if state.game else 0

    def string_from(self, state: OhHellState, player: int) -> str:
        past, is_own = state.past, self._private == _Private.SINGLE_PLAYER
        heading = [f"seat {player}"] if is_own else []
        if self._public:
            heading.append(f"first dealer {past.dealer}")
            heading += [f"scores {past.game.scores}"] if past.game else []
        everyone = range(past.rules.players if self._private == _Private.ALL_PLAYERS else 0)
        told = past.told(self._rounds, [player] if is_own else everyone, self._public)
        return f"{', '.join(heading)}\n{told}"


def redealt_hands(game: Game, seat: int, random: np.random.Generator) -> list[list[int]]:
    """The cards still held, by seat, drawn from what `seat` observes and from nothing else.

    Every deal that fits is equally likely. Our own searches need millions, and have a compiled way.
    """
    specs, views, players = spec_of(game.rules), new_games(1), game.rules.players
    read_views(specs, game.observe(seat)["observation"][None], views, True)
    spec, view = specs[0], views[0]  # the observer is its seat 0
    unseen = view["unseen"][: spec["kinds"]]
    hands: list[list[int]] = [[] for _ in range(players)]
    hands[0] += view["hands"][0, : view["held"][0]].tolist()
    if view["dealer"] and (known := dealers_known_card(spec, view)) != NOTHING:
        hands[view["dealer"]].append(int(known))
        unseen[known] -= 1

    cards = random.permutation(np.repeat(np.arange(len(unseen)), unseen))
    suits = spec["suit"][view["trump"], cards]
    sizes = [int(view["held"][other]) - len(hand) for other, hand in enumerate(hands)]
    voids = np.append(view["voids"][:players], 0)  # the stock comes last, and takes any suit
    lengths = _suit_lengths(
        np.array([*sizes, len(cards) - sum(sizes)]),
        (voids[:, None] >> np.arange(SUIT_COUNT)) & 1 == 0,
        np.bincount(suits, minlength=SUIT_COUNT),
        random,
    )
    for suit, ends in enumerate(lengths.cumsum(axis=0).T):
        for hand, share in zip(hands, np.split(cards[suits == suit], ends), strict=False):
            hand += share.tolist()
    return hands[-seat:] + hands[:-seat]


def _suit_lengths(
    sizes: Integers, allowed: Flags, totals: Integers, random: np.random.Generator
) -> Integers:
    """How many cards of each suit each hand gets, as (hands, suits).

    Each place in a hand draws an allowed suit by weight, until the suits come to their `totals`.
    Any weights make all deals equally likely. Tuning them to the totals only saves tries.
    """
    weights = totals.astype(float)
    for _ in range(_TUNINGS):
        chances = _normalized(allowed * weights)
        weights = _normalized(weights * totals / np.maximum(sizes @ chances, 1e-12))
    while True:
        tries = random.multinomial(sizes, chances, (_TRIES_AT_ONCE, len(sizes)))
        if len(fitting := tries[(tries.sum(axis=1) == totals).all(axis=1)]):
            return np.asarray(fitting[0])


def _normalized(rows: Any) -> Any:
    return rows / np.maximum(rows.sum(axis=-1, keepdims=True), 1e-300)


def encoded(rules: Rules) -> str:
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


_PARAMETERS = {"rules": encoded(Rules()), "reward": "relative"}

# OpenSpiel copies and serializes a game by loading it again under its name.
pyspiel.register_game(_game_type(_PARAMETERS["reward"], one_round=False), OhHellGame)
