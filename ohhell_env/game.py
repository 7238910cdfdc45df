"""One game that can be stepped, copied and looked at. The AEC environment is an adapter over it."""

from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ohhell_env.actions import actions_of
from ohhell_env.cards import SUIT_NAMES
from ohhell_env.deals import Deal, game_seed, read_deals, use_given_deal
from ohhell_env.engine import Floats, Games, tables
from ohhell_env.engine.rewards import REWARDS
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import NOTHING, OVER, games_from_bytes, new_games
from ohhell_env.engine.tricks import DUTIES
from ohhell_env.engine.viewing import write_states
from ohhell_env.errors import OhHellError, as_integer, in_range, one_of, quoted
from ohhell_env.observation import layout_of
from ohhell_env.rounds import Position, Round, describe_position, describe_round, in_brief
from ohhell_env.rules import Rules
from ohhell_env.rules_file import RulesLike, load_rules
from ohhell_env.text import Snapshot

Observation: TypeAlias = dict[str, NDArray[Any]]

# These are looked up once, and not at every move.
_FLOAT32, _INT8, _empty = np.dtype(np.float32), np.dtype(np.int8), np.empty
_INT64: Any = np.int64


class Game:
    """A whole game, with seats as numbers. It shows every hand, so never give one to an agent.

    `dealer` is the first dealer. `deals` lists `{"hands": [...], "turned": ...}` for the first
    rounds, and the seed deals the rest. `first_round` leaves out the rounds before it. With
    `skip_forced`, moves with no alternative make themselves.
    """

    over: bool
    turn: int  # the seat to act
    deals: tuple[Deal, ...]  # those that were given
    _finished: tuple[bytes, ...]  # the engine's record at the end of each round

    def __init__(
        self,
        rules: RulesLike = "river",
        seed: int | None = None,
        *,
        dealer: int | None = None,
        deals: Any = None,
        first_round: int = 0,
        skip_forced: bool = False,
    ) -> None:
        rules = load_rules(rules)
        dealer = NOTHING if dealer is None else in_range("dealer", dealer, 0, rules.players - 1)
        start = in_range("first_round", first_round, 0, len(rules.hand_sizes) - 1)
        self._adopt(rules, new_games(1), skip_forced)
        bits = np.uint64(game_seed(seed))
        self.deals, self._finished, self.over = (), (), False
        self.turn = tables.begin.unchecked(self._specs, self._games, bits, dealer, start)
        if deals is not None:
            self.deals = read_deals(rules, deals, self._games["dealer"].item() - start)
            use_given_deal(self._specs, self._games, self.deals)

    @classmethod
    def from_record(cls, rules: Rules, games: Games, skip_forced: bool = False) -> Self:
        """Carries on from a copy of the first engine record in `games`."""
        game = cls.__new__(cls)
        game.__setstate__((rules, games[:1].tobytes(), skip_forced, (), ()))
        return game

    def to_record(self) -> Games:
        """A copy of the engine's record, in an array of one."""
        return games_from_bytes(self._games.tobytes())

    def _adopt(self, rules: Rules, games: Games, skip_forced: bool) -> None:
        self.rules, self._games, self.skip_forced = rules, games, bool(skip_forced)
        self.actions, self.layout, self._specs = actions_of(rules), layout_of(rules), spec_of(rules)
        self._size, self._action_count = self.layout.size, len(self.actions)

    def __getstate__(self) -> tuple[Any, ...]:
        return self.rules, self._games.tobytes(), self.skip_forced, self.deals, self._finished

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        rules, record, skip_forced, self.deals, self._finished = state
        self._adopt(rules, games_from_bytes(record), skip_forced)
        game = self._games[0]
        self.over, self.turn = int(game["phase"]) == OVER, int(game["turn"])

    def copy(self) -> Self:
        """An independent twin that continues identically."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _games=self.to_record())
        return twin

    def following(self) -> Self:
        """A new game, whose seed follows from this one's."""
        game = self.copy()
        game.deals, game._finished, game.over = (), (), False
        game.turn = tables.begin_next.unchecked(self._specs, game._games)
        return game

    def step(self, action: Any) -> bool:
        """Makes a move for the seat to act, and returns whether that ended a round."""
        if type(action) is not int:
            action = int(action) if type(action) is np.int64 else as_integer("an action", action)
        turn = tables.ILLEGAL
        if 0 <= action < 2**63:
            turn = tables.play.unchecked(self._specs, self._games, action, self.skip_forced)
        if turn < 0:
            return self._ended(turn, action)
        self.turn = turn
        return False

    def step_and_observe(self, action: Any) -> Observation | None:
        """`step` and `observe` in one call to the engine. It gives None if the round ended."""
        if type(action) is not _INT64 and not (type(action) is int and 0 <= action < 2**63):
            return None if self.step(action) else self.observe()
        seen, mask = _empty(self._size, _FLOAT32), _empty(self._action_count, _INT8)
        play = tables.play_and_observe.unchecked
        turn = play(self._specs, self._games, action, self.skip_forced, seen, mask)
        if turn < 0:
            self._ended(turn, int(action))
            return None
        self.turn = turn
        return {"observation": seen, "action_mask": mask}

    def legal_actions(self) -> list[int]:
        """The actions open to the seat to act, from the lowest up."""
        game = self._games[0]
        return sorted(game["legal"][: game["legal_count"]].tolist())

    def why_illegal(self, action: int) -> str | None:
        """Why the seat to act may not take `action`, in words for a player. None if it may."""
        if self.over:
            return "the game is over"
        if action in self.legal_actions():
            return None
        now, actions = self.round, self.actions
        if not 0 <= action < len(actions):
            return f"actions run from 0 to {len(actions) - 1}"
        if now.phase == "trump":
            return "you must name trump"
        if now.phase != "play":
            if not actions.first_bid <= action < actions.first_call:
                return "you must bid"
            if action - actions.first_bid > now.hand_size:
                return f"you may bid at most {now.hand_size}"
            return f"the bids may not total {now.hand_size}"
        if action >= actions.first_bid:
            return "you must play a card"
        if actions.names[action] not in now.hands[self.turn]:
            return f"you do not hold {actions.names[action]}"
        duty, suit = tables.duty_and_suit_led(self._specs, self._games)
        return DUTIES[duty].format(suit=(*SUIT_NAMES, "the joker")[suit])

    def refusal(self, action: int) -> str:
        """The full message for an illegal action, with the legal ones."""
        if self.over:
            return "the game is over, so there is no move to make"
        names = self.actions.names
        label = f"{action} ({names[action]})" if 0 <= action < len(names) else quoted(action)
        legal = ", ".join(f"{move} ({names[move]})" for move in self.legal_actions())
        return (
            f"action {label} is illegal for seat {self.turn}: {self.why_illegal(action)}; "
            f"the legal actions are {legal}"
        )

    def observe(self, seat: int | None = None) -> Observation:
        """What `seat` (by default the one to act) may know, in fresh arrays."""
        seat = NOTHING if seat is None else self._seat(seat)
        seen, mask = _empty(self._size, _FLOAT32), _empty(self._action_count, _INT8)
        tables.observe.unchecked(self._specs, self._games, seat, seen, mask)
        return {"observation": seen, "action_mask": mask}

    def last_views(self, round: int = -1) -> Floats:
        """What each seat saw as one of `finished_rounds` ended, as (players, size)."""
        out = np.empty((1, self.rules.players, self.layout.size), np.float32)
        index = in_range("a finished round", round, -self.rounds_finished, self.rounds_finished - 1)
        tables.write_views(self._specs, games_from_bytes(self._finished[index]), out)
        return out.reshape(out.shape[1:])

    def position(self, seat: int | None = None, *, finished: bool = False) -> Position:
        """What `seat` (by default the one to act) knows, as plain JSON data.

        With `finished`, a key of that name lists its last position in each earlier round.
        """
        seat = self.turn if seat is None else self._seat(seat)
        legal = self.legal_actions() if seat == self.turn else ()
        position = describe_position(self.rules, self._games, seat, legal)
        if finished:
            ends = map(games_from_bytes, self._finished[: -1 if self.over else None])
            position["finished"] = [in_brief(describe_position(self.rules, e, seat)) for e in ends]
        return position

    def show(self, seat: int | None = None) -> Snapshot:
        """The table as text and as a picture: as `seat` sees it, or by default with open hands."""
        return Snapshot(self.rules, self.round if seat is None else self.round_seen_by(seat))

    def __repr__(self) -> str:
        return repr(self.show())

    def _repr_png_(self) -> bytes:
        return self.show()._repr_png_()

    def state(self) -> Floats:
        """Seat 0's observation followed by the other seats' hands."""
        out = np.empty((1, self.layout.state_size), np.float32)
        write_states(self._specs, self._games, out)
        return out.reshape(-1)

    def rewards(self, reward: str = "points") -> Floats:
        """Each seat's reward for the last round to end."""
        kind = REWARDS.index(one_of("reward", reward, REWARDS))
        out = np.zeros(self.rules.players, _FLOAT32)
        if self._finished:
            last = games_from_bytes(self._finished[-1])
            tables.round_rewards.unchecked(self._specs, last, kind, out)
        return out

    @property
    def seed(self) -> int:
        return int(self._games["seed"].item())

    @property
    def scores(self) -> tuple[int, ...]:
        return tuple(self._games["scores"][0, : self.rules.players].tolist())

    @property
    def round(self) -> Round:
        """The round being played, or the last one when the game is over."""
        return describe_round(self.rules, self._games)

    def round_seen_by(self, seat: int) -> Round:
        """`round` with only what `seat` may see: no other hand, and no bid that is still hidden."""
        return self.round.seen_by(self._seat(seat))

    @property
    def rounds_finished(self) -> int:
        return len(self._finished)

    @property
    def finished_rounds(self) -> list[Round]:
        return [describe_round(self.rules, games_from_bytes(end)) for end in self._finished]

    def _seat(self, seat: int) -> int:
        return in_range("seat", seat, 0, self.rules.players - 1)

    def _ended(self, outcome: int, action: int) -> bool:
        """Follows up a move after which it is nobody's turn in this round."""
        if outcome == tables.ILLEGAL:
            raise OhHellError(self.refusal(action))
        self._finished += (self._games.tobytes(),)
        turn = tables.deal_next.unchecked(self._specs, self._games)
        self.over = turn == NOTHING
        self.turn = self._games["turn"].item() if self.over else turn
        if self.deals and not self.over:
            use_given_deal(self._specs, self._games, self.deals)
        return True
