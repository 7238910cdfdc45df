"""The rules of one table: every option, its limits, and the presets."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any, Protocol, Self, TypeAlias, TypeVar

from ohhell_env import scoring as scorings
from ohhell_env.cards import ALL_RANKS, DECKS, SUIT_NAMES, Card, pack
from ohhell_env.errors import OhHellError, in_range, one_of, quoted

MAX_PLAYERS = 12
MAX_DECKS = 4
MAX_HAND = 26
MAX_ROUNDS = 200
MAX_SCORE = scorings.MAX_POINTS * MAX_ROUNDS

_RANGES = {
    "players": (2, MAX_PLAYERS),
    "decks": (1, MAX_DECKS),
    "ranks": (2, ALL_RANKS),
    "suits": (1, len(SUIT_NAMES)),
    "hook_from": (1, MAX_HAND),
    "zero_multiplier": (0, scorings.MAX_POINTS // MAX_HAND),
}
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

_Made = TypeVar("_Made", covariant=True)
_Given = TypeVar("_Given", contravariant=True)
Trump: TypeAlias = str | tuple[str, ...]  # one for all rounds, or a rotation
_Shape: TypeAlias = Callable[[int], tuple[int, ...]]  # a schedule for each largest hand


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


class Converted(Protocol[_Given, _Made]):
    """For type checkers: a field that is given as one type and kept as another."""

    def __set__(self, rules: object, value: _Given) -> None: ...
    def __get__(self, rules: object, owner: object) -> _Made: ...


@dataclasses.dataclass(frozen=True)
class Rules:
    """A frozen, hashable rule set. `Rules()` is the `river` preset.

    Without `hand_sizes`, the schedule goes from seven cards (or as many as the deck allows) down
    to one and back. A `scoring` function is called once for each outcome and kept as a table,
    and formulas are kept as they were written.
    """

    players: int = 4
    hand_sizes: Converted[Iterable[int] | None, tuple[int, ...]] = None  # type: ignore[assignment]
    deck: str = "standard"
    decks: int = 1
    duplicates: str = "first"
    trump: Converted[str | Sequence[str], Trump] = "turn-up"  # type: ignore[assignment]
    full_deal: str = "dealer-card"
    no_trump_at_peak: bool = False
    allow_no_trump: bool = False
    allow_inversion: bool = False
    hook: bool = True
    scoring: Converted[scorings.ScoringLike, scorings.Scoring] = "exact"  # type: ignore[assignment]
    zero_multiplier: int | None = None
    hook_from: int = 1
    must_trump: bool = False
    bidding: str = "turns"
    ranks: int = ALL_RANKS
    suits: int = len(SUIT_NAMES)
    dealer_leads: bool = False
    break_trump: bool = False

    def __post_init__(self) -> None:
        fields = vars(self)  # which can still be written to
        for name, (low, high) in _RANGES.items():
            if name != "zero_multiplier" or fields[name] is not None:
                fields[name] = in_range(name, fields[name], low, high)
        fields["trump"] = _checked_trump(self.trump)
        for name in ("deck", "duplicates", "full_deal", "bidding"):
            one_of(name, fields[name], CHOICES[name])
        self._check_combination()
        fields.update({name: _checked_switch(name, fields[name]) for name in SWITCHES})
        if fields["hand_sizes"] is None:
            fields.update(hand_sizes=_down_and_up(self.largest_hand), _shape=_down_and_up)
        fields["hand_sizes"] = self._checked_schedule(self.hand_sizes)
        fields["scoring"] = scorings.checked(self.scoring, self.peak)
        if isinstance(self.scoring, scorings.Formulas):
            self.outcomes()  # so that a formula fails now, and not in mid-game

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
        off = [name for name in _HOUSE_RULES if getattr(self, name) == getattr(Rules, name)]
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
        if isinstance(self.scoring, scorings.Formulas):
            return self.scoring.points(bid, tricks, hand_size, self.players)
        if not isinstance(self.scoring, str):
            return self.scoring[hand_size - 1][bid][tricks]
        if (multiplier := self.zero_multiplier) is None:
            multiplier = max(1, 12 // self.players)
        return scorings.named_points(self.scoring, multiplier, bid, tricks, hand_size)

    def outcomes(self) -> dict[int, scorings.Outcomes]:
        """For each hand size of the schedule, the points as [bid][tricks]."""
        return {size: scorings.outcomes(self.points, size) for size in sorted(set(self.hand_sizes))}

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
            raise OhHellError(f"hand_sizes must be a list of sizes, not {quoted(hand_sizes)}")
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


def _checked_trump(trump: object) -> Trump:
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
    if isinstance(value, scorings.Formulas):
        return dataclasses.asdict(value)
    return [_as_json(item) for item in value] if isinstance(value, tuple) else value


FIELDS = tuple(field.name for field in dataclasses.fields(Rules))
