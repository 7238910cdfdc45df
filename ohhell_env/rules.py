"""The rules of one table: every option, its limits, and the presets."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any, Self

from ohhell_env.cards import DECKS, pack
from ohhell_env.errors import OhHellError, in_range, one_of, quoted
from ohhell_env.scoring import (
    MAX_POINTS,
    SCORINGS,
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

CHOICES = {
    "deck": tuple(DECKS),
    "duplicates": ("first", "cancel"),
    "trump": ("turn-up", "spades", "none", "auction"),
    "full_deal": ("dealer-card", "none"),
}
SWITCHES = ("no_trump_at_peak", "allow_no_trump", "allow_inversion", "hook")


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
    to one and back. A `scoring` function is called once for each outcome and kept as a table.
    """

    players: int
    hand_sizes: tuple[int, ...]
    deck: str
    decks: int
    duplicates: str
    trump: str
    full_deal: str
    no_trump_at_peak: bool
    allow_no_trump: bool
    allow_inversion: bool
    hook: bool
    scoring: str | ScoreTable
    zero_multiplier: int | None

    def __init__(
        self,
        players: int = 4,
        hand_sizes: Iterable[int] | None = None,
        deck: str = "standard",
        decks: int = 1,
        duplicates: str = "first",
        trump: str = "turn-up",
        full_deal: str = "dealer-card",
        no_trump_at_peak: bool = False,
        allow_no_trump: bool = False,
        allow_inversion: bool = False,
        hook: bool = True,
        scoring: str | ScoringFunction | ScoreTable = "exact",
        zero_multiplier: int | None = None,
    ) -> None:
        store = functools.partial(object.__setattr__, self)
        store("players", in_range("players", players, 2, MAX_PLAYERS))
        store("decks", in_range("decks", decks, 1, MAX_DECKS))
        for name, choice in zip(CHOICES, (deck, duplicates, trump, full_deal), strict=True):
            store(name, one_of(name, choice, CHOICES[name]))
        switches = (no_trump_at_peak, allow_no_trump, allow_inversion, hook)
        for name, switch in zip(SWITCHES, switches, strict=True):
            store(name, _checked_switch(name, switch))
        if hand_sizes is None:
            hand_sizes = _down_and_up(self.largest_hand)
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
        return cls(**PRESETS[one_of("preset", name, PRESETS)]).replace(**changes)

    def replace(self, /, **changes: Any) -> Self:
        """These rules with some fields changed.

        A schedule in a preset's shape is refitted to a new table or deck, unless `hand_sizes` is
        among the changes. Any other schedule is kept.
        """
        fields = {name: getattr(self, name) for name in FIELDS}
        fields |= {one_of("rule", name, FIELDS): value for name, value in changes.items()}
        if changes.get("hand_sizes") is None:
            table = Rules(fields["players"], deck=fields["deck"], decks=fields["decks"])
            shape = self._shape()
            fields["hand_sizes"] = shape(table.largest_hand) if shape else self.hand_sizes
        return type(self)(**fields)

    def to_dict(self) -> dict[str, Any]:
        """Every field, ready for JSON. `Rules(**fields)` gives these rules back."""
        return {name: _as_lists(getattr(self, name)) for name in FIELDS}

    @property
    def name(self) -> str:
        """The preset that these rules equal, or "custom"."""
        return next((name for name in PRESETS if self == Rules(**PRESETS[name])), "custom")

    @property
    def cards(self) -> int:
        """How many cards there are, copies included."""
        return len(pack(self.deck)) * self.decks

    @property
    def largest_hand(self) -> int:
        """The largest hand that this table and deck allow."""
        return min(self.cards // self.players, MAX_HAND)

    @property
    def peak(self) -> int:
        """The largest hand of the schedule."""
        return max(self.hand_sizes)

    def points(self, bid: int, tricks: int, hand_size: int) -> int:
        """What a seat scores for a round."""
        if not isinstance(self.scoring, str):
            return self.scoring[hand_size - 1][bid][tricks]
        multiplier = self.zero_multiplier
        if multiplier is None:
            multiplier = max(1, 12 // self.players)
        return named_scoring(self.scoring, multiplier)(bid, tricks, hand_size)

    def _shape(self) -> Callable[[int], tuple[int, ...]] | None:
        return next((s for s in _SHAPES if s(self.largest_hand) == self.hand_sizes), None)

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

    def _checked_scoring(self, scoring: str | ScoringFunction | ScoreTable) -> str | ScoreTable:
        if isinstance(scoring, str):
            return one_of("scoring", scoring, SCORINGS)
        if callable(scoring):
            return tabulate(scoring, self.peak)
        return checked_table(scoring, self.peak)


FIELDS = tuple(field.name for field in dataclasses.fields(Rules))


def _checked_switch(name: str, value: object) -> bool:
    is_numpy_bool = getattr(value, "dtype", None) == "bool" and getattr(value, "ndim", 1) == 0
    if not isinstance(value, bool) and not is_numpy_bool:
        raise OhHellError(f"{name} must be true or false, not {quoted(value)}")
    return bool(value)


def _as_lists(value: Any) -> Any:
    return [_as_lists(item) for item in value] if isinstance(value, tuple) else value
