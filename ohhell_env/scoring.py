"""What a round scores. The engine gets every scoring, named or a user's own, as a table.

A scoring may be written as two formulas, which simpleeval works out in exact arithmetic.
A number is an integer or a fraction. A root has neither form, so it is held as two close bounds,
and so is whatever is made from it. Bounds with a whole number between them become that number:
`64 ** (1/3)` is 4, and `3 ** 0.5 * 3 ** 0.5` is 3.
"""

import ast
import dataclasses
import decimal
import functools
import itertools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, Self, TypeAlias, cast

import simpleeval

from ohhell_env.errors import OhHellError, in_range, one_of, quoted, within

ScoringFunction: TypeAlias = Callable[[int, int, int], int]
Outcomes: TypeAlias = tuple[tuple[int, ...], ...]  # the points of one hand size, as [bid][tricks]
Scoring: TypeAlias = "str | Formulas | tuple[Outcomes, ...]"  # a table starts at hands of one card
ScoringLike: TypeAlias = "Scoring | Mapping[str, str | float] | ScoringFunction"

SCORINGS = ("exact", "basic", "progressive", "penalty")
MAX_POINTS = 10_000  # a round's limit keeps a whole game's score exact in a float32 observation


def named_points(name: str, zero_multiplier: int, bid: int, tricks: int, hand_size: int) -> int:
    """What an outcome scores under one of `SCORINGS`."""
    if tricks != bid:
        return {"exact": 0, "penalty": -abs(tricks - bid)}.get(name, tricks)
    if name == "progressive":
        return 10 + bid**2 if bid else zero_multiplier * hand_size
    return 10 + bid


def outcomes(points: ScoringFunction, size: int) -> Outcomes:
    counts = range(size + 1)
    return tuple(tuple(points(bid, tricks, size) for tricks in counts) for bid in counts)


def checked(scoring: Any, peak: int) -> Scoring:
    """A scoring as rules keep it. A function or a table becomes a table of hands up to `peak`."""
    if isinstance(scoring, str):
        return one_of("scoring", scoring, SCORINGS)
    if isinstance(scoring, Mapping | Formulas):
        return Formulas.of(scoring) if isinstance(scoring, Mapping) else scoring
    function = scoring if callable(scoring) else _look_up(scoring, peak)

    def points(bid: int, tricks: int, size: int) -> int:
        case = f"scoring for bid {bid}, {tricks} tricks and hand size {size}"
        try:
            value = function(bid, tricks, size)
        except Exception as error:
            raise OhHellError(f"{case} failed: {error!r}") from error
        return in_range(case, value, -MAX_POINTS, MAX_POINTS)

    return tuple(outcomes(points, size) for size in range(1, peak + 1))


def _look_up(table: Any, peak: int) -> Callable[[int, int, int], Any]:
    """A saved table as a function, once its shape is checked."""
    if not isinstance(table, Sequence):
        raise OhHellError(
            f"scoring must be one of {', '.join(SCORINGS)}, two formulas, a function or a "
            f"table, not {quoted(table)}"
        )
    if len(table) < peak:
        raise OhHellError(
            f"scoring has points for hands of up to {len(table)} cards, "
            f"but hand_sizes goes up to {peak}"
        )
    for size, rows in enumerate(table[:peak], start=1):
        if not (_has_length(rows, size + 1) and all(_has_length(row, size + 1) for row in rows)):
            raise OhHellError(
                f"scoring for hand size {size} must be {size + 1} rows (bids) "
                f"of {size + 1} points (tricks)"
            )
    return lambda bid, tricks, size: table[size - 1][bid][tricks]


def _has_length(value: object, length: int) -> bool:
    return isinstance(value, Sequence) and len(value) == length


MAX_DIGITS = 3_000  # of all the numbers on the way to one result, together

_ROOT_DIGITS = 400  # what a root counts as, for the time that it takes
_ROUGH, _SURE = decimal.Context(prec=36), decimal.Context(prec=30)  # for a root
_WIDEST = Fraction(1, 10**15)  # of bounds that may stand for a whole number
_DIGITS_A_BIT = math.log10(2)

Exact: TypeAlias = int | Fraction


class Bounds(NamedTuple):
    """A number that is not whole, and lies between these two."""

    low: Exact
    high: Exact


Number: TypeAlias = Exact | Bounds


class _Arithmetic:
    """Works out one result, and counts the digits that this takes."""

    def __init__(self, float_roots: bool) -> None:
        self._digits, self._float_roots = 0.0, float_roots

    def apply(self, function: Callable[..., Number], *numbers: Number) -> Number:
        """`function` of exact numbers. Between whole numbers it must only rise or only fall."""
        if Bounds in map(type, numbers):
            corners = itertools.product(*map(_ends, numbers))
            ends = [end for corner in corners for end in _ends(function(*corner))]
            result = _between(min(ends), max(ends))
        else:
            result = function(*numbers)
        numerator, denominator = _ends(result)[0].as_integer_ratio()
        self._digits += (numerator.bit_length() + denominator.bit_length()) * _DIGITS_A_BIT
        if self._digits > MAX_DIGITS:
            raise OverflowError
        return result

    def floor_divide(self, a: Number, b: Number) -> Number:
        return math.floor(_ends(self.apply(Fraction, a, b))[0])

    def remainder(self, a: Number, b: Number) -> Number:
        return self.apply(operator.sub, a, self.apply(operator.mul, b, self.floor_divide(a, b)))

    def compare(self, test: Callable[[Any, int], bool], a: Number, b: Number) -> bool:
        return test(_ends(self.apply(operator.sub, a, b))[0], 0)

    def extreme(self, pick: Callable[..., Number], a: Number, b: Number, *more: Number) -> Number:
        return functools.reduce(functools.partial(self.apply, pick), (b, *more), a)

    def power(self, base: Exact, exponent: Exact) -> Number:
        digits = math.log10(max(abs(base.numerator), base.denominator))
        if digits * max(exponent, -exponent) > MAX_DIGITS:
            raise OverflowError
        if exponent.denominator == 1 or base == 0:
            return Fraction(base) ** exponent.numerator
        if base < 0:
            raise OhHellError("it takes a root of a negative number")
        self._digits += _ROOT_DIGITS
        if self._float_roots:
            return Fraction(repr(float(base) ** float(exponent)))
        decimals = (_ROUGH.divide(each.numerator, each.denominator) for each in (base, exponent))
        value = _SURE.plus(_ROUGH.power(*decimals))
        return _between(Fraction(_SURE.next_minus(value)), Fraction(_SURE.next_plus(value)))


def _ends(number: Number) -> tuple[Exact, ...]:
    return number if isinstance(number, Bounds) else (number,)


def _between(low: Exact, high: Exact) -> Number:
    whole = math.floor(high)
    if whole < low:
        return Bounds(low, high)
    if high - low > _WIDEST:
        raise OhHellError("a root in it is too large to be worked out exactly")
    return whole


MAX_LENGTH = 300  # characters
NAMES = ("bid", "tricks", "off", "hand_size", "players")

_FUNCTIONS = ("abs", "min", "max")
_ARITHMETIC: dict[type[ast.AST], Callable[..., Number]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: Fraction,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_COMPARISONS: dict[type[ast.AST], Callable[..., bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_SYNTAX = (
    *(ast.Name, ast.Load, ast.Constant, ast.Call, ast.IfExp, ast.Compare, *_COMPARISONS),
    *(ast.BinOp, ast.UnaryOp, ast.FloorDiv, ast.Mod, ast.Pow, *_ARITHMETIC),
    *(ast.BoolOp, ast.And, ast.Or, ast.Not),
)
_ALLOWED = (
    "a formula has numbers, + - * / // % ** ^, brackets, comparisons such as ==, "
    "`a if test else b`, abs, min and max"
)
_TOO_LARGE = f"its numbers are too large, with more than the limit of {MAX_DIGITS:,} digits in all"
# `^` is swapped as text, since Python would read `10 + bid^2` as `(10 + bid) ^ 2`.
_SIGNS = str.maketrans({"^": "**", "²": "**2 ", "×": "*", "÷": "/", "−": "-", "–": "-"})


@dataclasses.dataclass(frozen=True)
class Formulas:
    """The points for a bid that is made and for one that is missed, as the user wrote them."""

    made: str | float
    missed: str | float

    @classmethod
    def of(cls, fields: Mapping[Any, Any]) -> Self:
        for key in fields:
            one_of("key of scoring", key, ("made", "missed"))
        if len(fields) < 2:
            raise OhHellError('scoring needs two formulas: {made = "10 + bid", missed = "-off"}')
        return cls(**fields)

    def __post_init__(self) -> None:
        for outcome, formula in dataclasses.asdict(self).items():
            with within(_label(outcome, formula)):
                if isinstance(formula, bool) or not isinstance(formula, str | int | float):
                    raise OhHellError("it must be text or a number")
                _parsed(formula)

    def points(self, bid: int, tricks: int, size: int, players: int, former: bool = False) -> int:
        """What an outcome scores, which must be a whole number within `MAX_POINTS` of zero.

        `former` is for records from before 0.3, when `#` ended a formula and roots were floats.
        """
        outcome, formula = ("made", self.made) if bid == tricks else ("missed", self.missed)
        values = zip(NAMES, (bid, tricks, abs(tricks - bid), size, players), strict=True)
        # Outcomes that differ only in names that the formula lacks share one result.
        names = tuple((name, int(value)) for name, value in values if name in _parsed(formula)[1])
        try:
            points = _worked_out(formula, names, former)
            if isinstance(points, Bounds) or points.denominator != 1:
                shown = "a root" if isinstance(points, Bounds) else str(points)[:80]
                raise OhHellError(f"it gives {shown}, which is not a whole number; // rounds down")
            if abs(int(points)) > MAX_POINTS:
                shown = quoted(int(points))
                raise OhHellError(f"it gives {shown}, which is not within ±{MAX_POINTS:,}")
        except OhHellError as error:
            raise OhHellError(
                f"{_label(outcome, formula)} fails for bid {bid}, {tricks} tricks and hand size "
                f"{size}: {error}"
            ) from None
        return int(points)


def _label(outcome: str, formula: object) -> str:
    return f"the scoring formula {outcome} = {quoted(formula)}"


@functools.lru_cache(maxsize=64)
def _parsed(formula: str | float) -> tuple[ast.expr, set[str]]:
    """The tree and its names. All is checked, since a slip may lie in a branch never reached."""
    text = formula if isinstance(formula, str) else quoted(formula)
    if len(text) > MAX_LENGTH:
        raise OhHellError(f"it is longer than the limit of {MAX_LENGTH} characters")
    lines = (line.partition("#")[0] for line in text.lower().translate(_SIGNS).splitlines())
    text = " ".join(" ".join(lines).split())
    try:
        tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, MemoryError):  # the last is the parser's "too deep"
        raise OhHellError(f"it cannot be read; {_ALLOWED}") from None
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    for node in ast.walk(tree):
        if node in called and (not isinstance(node, ast.Name) or node.id in NAMES):
            raise OhHellError("only abs, min and max take brackets; write * to multiply")
        if isinstance(node, ast.Name):
            one_of("name", node.id, _FUNCTIONS if node in called else NAMES)
        is_no_number = isinstance(node, ast.Constant) and not isinstance(node.value, int | float)
        if is_no_number or not isinstance(node, _SYNTAX):
            raise OhHellError(f"it is not plain arithmetic; {_ALLOWED}")
        if isinstance(node, ast.Constant) and isinstance(node.value, float):
            node.value = _as_written(ast.get_source_segment(text, node))
    return tree, {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _as_written(digits: Any) -> Any:
    """A decimal as a fraction, so that `0.1 * 30` is whole."""
    if abs(int(digits.partition("e")[2] or 0)) > MAX_DIGITS:
        raise OhHellError(_TOO_LARGE)
    return Fraction(digits)


@functools.lru_cache(maxsize=2**15)
def _worked_out(formula: str | float, names: tuple[tuple[str, int], ...], former: bool) -> Number:
    formula = str(formula).partition("#")[0] if former else formula
    sums, partial = _Arithmetic(float_roots=former), functools.partial
    operators: dict[type[ast.AST], Callable[..., Number]] = {
        **{node: partial(sums.apply, function) for node, function in _ARITHMETIC.items()},
        **{node: partial(sums.compare, test) for node, test in _COMPARISONS.items()},
        ast.FloorDiv: sums.floor_divide,
        ast.Mod: sums.remainder,
        ast.Pow: partial(sums.apply, sums.power),
        ast.Not: operator.not_,
    }
    functions = {
        "abs": partial(sums.apply, abs),
        "min": partial(sums.extreme, min),
        "max": partial(sums.extreme, max),
    }
    evaluator = simpleeval.SimpleEval(operators, functions, dict(names))
    try:
        return cast(Number, evaluator.eval(str(formula), previously_parsed=_parsed(formula)[0]))
    except ZeroDivisionError:
        raise OhHellError("it divides by zero") from None
    except OverflowError:
        raise OhHellError(_TOO_LARGE) from None
    except TypeError:
        raise OhHellError("abs takes one number, and min and max take two or more") from None
    except (RecursionError, simpleeval.InvalidExpression) as error:
        raise OhHellError(f"it cannot be worked out ({error})") from None
