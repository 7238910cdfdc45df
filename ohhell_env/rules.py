"""The rules of one table: every option, its limits, and the presets."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any, Self, TypeAlias, TypeVar

from ohhell_env.cards import ALL_RANKS, DECKS, SUIT_NAMES, Card, pack
from ohhell_env.errors import OhHellError, in_range, one_of, quoted
from ohhell_env.scoring import (
    MAX_POINTS,
    SCORINGS,
    Formulas,
    ScoreTable,
    ScoringFunction,
    checked_table,
    named_scoring,
    tabulate,
)

MAX_PLAYERS = 12
MAX_DECKS = 4
MAX_HAND = 26
MAX_ROUNDS = 200
MAX_SCORE = MAX_POINTS * MAX_ROUNDS

CHOICES = {
    "deck": tuple(DECKS),
    "duplicates": ("first", "cancel"),
    "trump": ("turn-up", *SUIT_NAMES, "none", "auction"),
    "full_deal": ("dealer-card", "none"),
    "bidding": ("turns", "simultaneous"),
}
_IN_ROTATION = ("turn-up", *SUIT_NAMES, "none")
_HOUSE_SWITCHES = ("must_trump", "dealer_leads", "break_trump")
SWITCHES = ("no_trump_at_peak", "allow_no_trump", "allow_inversion", "hook", *_HOUSE_SWITCHES)

# Off by default. `to_dict` lists them only when on, so what was stored before them stays the same.
_HOUSE_RULES = ("hook_from", "bidding", "ranks", "suits", *_HOUSE_SWITCHES)
_TABLE_FIELDS = ("players", "deck", "decks", "ranks", "suits")  # those that limit a hand's size

_Made = TypeVar("_Made")
Scoring: TypeAlias = str | Formulas | ScoreTable
_Shape: TypeAlias = Callable[[int], tuple[int, ...]]  # a schedule for each largest hand
ScoringLike: TypeAlias = Scoring | Mapping[str, str | float] | ScoringFunction


def _down_and_up(largest: int) -> tuple[int, ...]:
    peak = min(largest, 7)
    return (*range(peak, 1, -1), *range(1, peak + 1))


def _up_and_down(largest: int) -> tuple[int, ...]:
    return (*range(1, largest), *range(largest, 0, -1))


def _up_twice(largest: int) -> tuple[int, ...]:
    return (*range(1, largest + 1),) * 2


_SHAPES = (_down_and_up, _up_and_down, _up_twice)

PRESETS: dict[str, dict[str, Any]] = {
    "river": {},
    "classic": {"hand_sizes": _up_and_down(13), "scoring": "basic"},
    "progressive": {"hand_sizes": _up_twice(13), "scoring": "progressive"},
    "auction": {
        "hand_sizes": _up_and_down(13),
        "scoring": "basic",
        "trump": "auction",
        "allow_no_trump": True,
        "allow_inversion": True,
    },
    "five-hundred": {
        "players": 10,
        "hand_sizes": _up_and_down(6),
        "scoring": "basic",
        "deck": "500",
    },
    "cancellation": {
        "players": 8,
        "hand_sizes": _up_and_down(13),
        "scoring": "basic",
        "decks": 2,
        "duplicates": "cancel",
    },
}


@dataclasses.dataclass(frozen=True, init=False)
class Rules:
    """A frozen, hashable rule set. `Rules()` is the `river` preset.

    Without `hand_sizes`, the schedule goes from seven cards (or as many as the deck allows) down
    to one and back. A `scoring` function is called once for each outcome and kept as a table,
    and formulas are kept as they were written.
    """

    players: int
    hand_sizes: tuple[int, ...]
    deck: str
    decks: int
    duplicates: str
    trump: str | tuple[str, ...]
    full_deal: str
    no_trump_at_peak: bool
    allow_no_trump: bool
    allow_inversion: bool
    hook: bool
    scoring: Scoring
    zero_multiplier: int | None
    hook_from: int
    must_trump: bool
    bidding: str
    ranks: int
    suits: int
    dealer_leads: bool
    break_trump: bool

    def __init__(
        self,
        players: int = 4,
        hand_sizes: Iterable[int] | None = None,
        deck: str = "standard",
        decks: int = 1,
        duplicates: str = "first",
        trump: str | Sequence[str] = "turn-up",
        full_deal: str = "dealer-card",
        no_trump_at_peak: bool = False,
        allow_no_trump: bool = False,
        allow_inversion: bool = False,
        hook: bool = True,
        scoring: ScoringLike = "exact",
        zero_multiplier: int | None = None,
        hook_from: int = 1,
        must_trump: bool = False,
        bidding: str = "turns",
        ranks: int = ALL_RANKS,
        suits: int = len(SUIT_NAMES),
        dealer_leads: bool = False,
        break_trump: bool = False,
    ) -> None:
        store = functools.partial(object.__setattr__, self)
        store("players", in_range("players", players, 2, MAX_PLAYERS))
        store("decks", in_range("decks", decks, 1, MAX_DECKS))
        store("ranks", in_range("ranks", ranks, 2, ALL_RANKS))
        store("suits", in_range("suits", suits, 1, len(SUIT_NAMES)))
        store("hook_from", in_range("hook_from", hook_from, 1, MAX_HAND))
        store("trump", _checked_trump(trump))
        choices = {"deck": deck, "duplicates": duplicates, "full_deal": full_deal}
        for name, choice in (choices | {"bidding": bidding}).items():
            store(name, one_of(name, choice, CHOICES[name]))
        self._check_combination()
        switches = [no_trump_at_peak, allow_no_trump, allow_inversion, hook]
        switches += [must_trump, dealer_leads, break_trump]
        for name, switch in zip(SWITCHES, switches, strict=True):
            store(name, _checked_switch(name, switch))
        if hand_sizes is None:
            hand_sizes = _down_and_up(self.largest_hand)
            self._shaped(_down_and_up)
        store("hand_sizes", self._checked_schedule(hand_sizes))
        store("scoring", self._checked_scoring(scoring))
        if zero_multiplier is not None:
            zero_multiplier = in_range(
                "zero_multiplier", zero_multiplier, 0, MAX_POINTS // MAX_HAND
            )
        store("zero_multiplier", zero_multiplier)

    @classmethod
    def preset(cls, name: str, /, **changes: Any) -> Self:
        """One of `PRESETS`, with any fields changed as `replace` changes them."""
        rules = cls(**PRESETS[one_of("preset", name, PRESETS)])
        shape = next(each for each in _SHAPES if each(rules.largest_hand) == rules.hand_sizes)
        return rules._shaped(shape).replace(**changes)

    def replace(self, /, **changes: Any) -> Self:
        """These rules with some fields changed.

        A schedule that a preset or the default supplied is refitted to a new table or deck. One
        that was given as `hand_sizes` is kept.
        """
        fields = {name: getattr(self, name) for name in FIELDS}
        fields |= {one_of("rule", name, FIELDS): value for name, value in changes.items()}
        shape = None
        if changes.get("hand_sizes") is None:
            shape = vars(self).get("_shape")
            table = Rules(**{name: fields[name] for name in _TABLE_FIELDS})
            fields["hand_sizes"] = shape(table.largest_hand) if shape else self.hand_sizes
        return type(self)(**fields)._shaped(shape)

    def to_dict(self) -> dict[str, Any]:
        """The fields for JSON, less house rules that are off. `Rules(**fields)` undoes it."""
        off = [name for name in _HOUSE_RULES if getattr(self, name) == getattr(_RIVER, name)]
        return {name: _as_json(getattr(self, name)) for name in FIELDS if name not in off}

    @property
    def name(self) -> str:
        """The preset that these rules equal, or "custom"."""
        return next((name for name in PRESETS if self == Rules(**PRESETS[name])), "custom")

    @property
    def pack(self) -> tuple[Card, ...]:
        """The distinct cards, in the order of their actions."""
        return pack(self.deck, self.ranks, self.suits)

    @property
    def cards(self) -> int:
        """How many cards there are, copies included."""
        return len(self.pack) * self.decks

    @property
    def largest_hand(self) -> int:
        """The largest hand that this table and deck allow."""
        return min(self.cards // self.players, MAX_HAND)

    @property
    def peak(self) -> int:
        """The largest hand of the schedule."""
        return max(self.hand_sizes)

    @property
    def trump_rotation(self) -> tuple[str, ...]:
        """`trump` as a list that repeats, which has one entry unless trump rotates."""
        return (self.trump,) if isinstance(self.trump, str) else self.trump

    def points(self, bid: int, tricks: int, hand_size: int) -> int:
        """What a seat scores for a round."""
        if isinstance(self.scoring, Formulas):
            return self.scoring.points(bid, tricks, hand_size, self.players)
        if not isinstance(self.scoring, str):
            return self.scoring[hand_size - 1][bid][tricks]
        multiplier = self.zero_multiplier
        if multiplier is None:
            multiplier = max(1, 12 // self.players)
        return named_scoring(self.scoring, multiplier)(bid, tricks, hand_size)

    @functools.cached_property
    def _derived(self) -> dict[Any, Any]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_derived": {}}

    def _shaped(self, shape: _Shape | None) -> Self:
        """Notes the shape of a schedule that the user did not give. It is no field."""
        object.__setattr__(self, "_shape", shape)
        return self

    def _check_combination(self) -> None:
        if self.deck != "standard" and (self.ranks, self.suits) != (ALL_RANKS, len(SUIT_NAMES)):
            raise OhHellError(f"ranks and suits shorten the standard deck, not deck {self.deck!r}")
        if self.cards < self.players:
            raise OhHellError(
                f"ranks and suits leave {self.cards} cards, too few for {self.players} players"
            )
        for suit in SUIT_NAMES[self.suits :]:
            if suit in self.trump_rotation:
                raise OhHellError(
                    f"trump cannot be {suit}: with suits = {self.suits}, the pack has only "
                    f"{', '.join(SUIT_NAMES[: self.suits])}"
                )
        if self.bidding == "simultaneous" and self.trump == "auction":
            raise OhHellError('bidding cannot be "simultaneous" when trump is "auction"')

    def _checked_schedule(self, hand_sizes: Iterable[int]) -> tuple[int, ...]:
        is_many = isinstance(hand_sizes, Iterable) and getattr(hand_sizes, "ndim", 1) > 0
        if not is_many or isinstance(hand_sizes, str | bytes | Mapping | Set):
            raise OhHellError(
                f"hand_sizes must be a list with one size a round, not {quoted(hand_sizes)}"
            )
        sizes = tuple(
            in_range("each of hand_sizes", size, 1, MAX_HAND)
            for size in itertools.islice(hand_sizes, MAX_ROUNDS + 1)
        )
        if not 1 <= len(sizes) <= MAX_ROUNDS:
            raise OhHellError(f"hand_sizes must have from 1 to {MAX_ROUNDS} rounds")
        if max(sizes) > self.largest_hand:
            raise OhHellError(
                f"hand_sizes can go up to {self.largest_hand} with {self.players} players and "
                f"{self.cards} cards, not {max(sizes)}"
            )
        return sizes

    def _checked_scoring(self, scoring: ScoringLike) -> Scoring:
        if isinstance(scoring, str):
            return one_of("scoring", scoring, SCORINGS)
        if isinstance(scoring, Mapping):
            scoring = Formulas.of(scoring)
        if isinstance(scoring, Formulas):
            for size in sorted(set(self.hand_sizes)):
                for bid, tricks in itertools.product(range(size + 1), repeat=2):
                    scoring.points(bid, tricks, size, self.players)
            return scoring
        if callable(scoring):
            return tabulate(scoring, self.peak)
        return checked_table(scoring, self.peak)


def once_for_each(make: Callable[[Rules], _Made]) -> Callable[[Rules], _Made]:
    """Caches a function of the rules, on the object too: hashing them takes as long as a move."""
    for_equals = functools.lru_cache(maxsize=256)(make)

    @functools.wraps(make)
    def cached(rules: Rules) -> Any:
        if (made := rules._derived.get(make)) is None:
            made = rules._derived[make] = for_equals(rules)
        return made

    return cached


def default_names(rules: Rules) -> tuple[str, ...]:
    return tuple(f"player_{seat}" for seat in range(rules.players))


def _checked_trump(trump: object) -> str | tuple[str, ...]:
    if not isinstance(trump, list | tuple):
        return one_of("trump", trump, CHOICES["trump"])
    if not 1 <= len(trump) <= MAX_ROUNDS:
        raise OhHellError(f"a rotation of trump must have from 1 to {MAX_ROUNDS} entries")
    return tuple(one_of("trump in a rotation", entry, _IN_ROTATION) for entry in trump)


def _checked_switch(name: str, value: object) -> bool:
    is_numpy_bool = getattr(value, "dtype", None) == "bool" and getattr(value, "ndim", 1) == 0
    if not isinstance(value, bool) and not is_numpy_bool:
        raise OhHellError(f"{name} must be true or false, not {quoted(value)}")
    return bool(value)


def _as_json(value: Any) -> Any:
    if isinstance(value, Formulas):
        return dataclasses.asdict(value)
    return [_as_json(item) for item in value] if isinstance(value, tuple) else value


FIELDS = tuple(field.name for field in dataclasses.fields(Rules))
_RIVER = Rules()
