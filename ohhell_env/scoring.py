"""What a round scores. The engine gets every scoring, named or a user's own, as a table.

A scoring may be written as two formulas, which simpleeval works out in exact arithmetic.
"""

import ast
import dataclasses
import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, Self, TypeAlias, cast

import simpleeval

from ohhell_env.arithmetic import MAX_DIGITS, Arithmetic, Bounds, Exact, Number
from ohhell_env.errors import OhHellError, in_range, one_of, quoted

ScoringFunction: TypeAlias = Callable[[int, int, int], int]
ScoreTable: TypeAlias = tuple[tuple[tuple[int, ...], ...], ...]  # [hand_size - 1][bid][tricks]

SCORINGS = ("exact", "basic", "progressive", "penalty")
MAX_POINTS = 10_000  # a round's limit keeps a whole game's score exact in a float32 observation


def named_scoring(name: str, zero_multiplier: int) -> ScoringFunction:
    """One of `SCORINGS` as a function of bid, tricks and hand size."""

    def points(bid: int, tricks: int, hand_size: int) -> int:
        if tricks != bid:
            return {"exact": 0, "penalty": -abs(tricks - bid)}.get(name, tricks)
        if name == "progressive":
            return 10 + bid**2 if bid else zero_multiplier * hand_size
        return 10 + bid

    return points


def tabulate(function: ScoringFunction, peak: int) -> ScoreTable:
    """Calls a scoring function once for each outcome of each hand size up to `peak`."""

    def points(bid: int, tricks: int, size: int) -> int:
        case = f"scoring for bid {bid}, {tricks} tricks and hand size {size}"
        try:
            value = function(bid, tricks, size)
        except Exception as error:
            raise OhHellError(f"{case} failed: {error!r}") from error
        return in_range(case, value, -MAX_POINTS, MAX_POINTS)

    return tuple(
        tuple(
            tuple(points(bid, tricks, size) for tricks in range(size + 1))
            for bid in range(size + 1)
        )
        for size in range(1, peak + 1)
    )


def checked_table(table: Any, peak: int) -> ScoreTable:
    """Checks a saved table, and cuts it to the hand sizes up to `peak`."""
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
    return tabulate(lambda bid, tricks, size: table[size - 1][bid][tricks], peak)


def _has_length(value: object, length: int) -> bool:
    return isinstance(value, Sequence) and len(value) == length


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

_Names: TypeAlias = tuple[tuple[str, int], ...]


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
            raise OhHellError(
                'scoring needs two formulas, as in {made = "10 + bid", missed = "-off"}'
            )
        return cls(**fields)

    def __post_init__(self) -> None:
        for outcome, formula in dataclasses.asdict(self).items():
            try:
                if isinstance(formula, bool) or not isinstance(formula, str | int | float):
                    raise OhHellError("it must be text or a number")
                _parsed(formula)
            except OhHellError as error:
                raise OhHellError(f"{_label(outcome, formula)}: {error}") from None

    def points(self, bid: int, tricks: int, hand_size: int, players: int) -> int:
        """What an outcome pays, which must be a whole number within `MAX_POINTS` of zero."""
        outcome, formula = ("made", self.made) if bid == tricks else ("missed", self.missed)
        values = zip(NAMES, (bid, tricks, abs(tricks - bid), hand_size, players), strict=True)
        # Outcomes that differ only in names that the formula lacks share one result.
        names = tuple((name, int(value)) for name, value in values if name in _parsed(formula)[1])
        try:
            points = self._work_out(formula, names)
            if isinstance(points, Bounds) or points.denominator != 1:
                shown = "a root" if isinstance(points, Bounds) else str(points)[:80]
                raise OhHellError(f"it gives {shown}, which is not a whole number; // rounds down")
            if abs(int(points)) > MAX_POINTS:
                shown = quoted(int(points))
                raise OhHellError(f"it gives {shown}, which is not within ±{MAX_POINTS:,}")
        except OhHellError as error:
            raise OhHellError(
                f"{_label(outcome, formula)} fails for bid {bid}, {tricks} tricks and hand size "
                f"{hand_size}: {error}"
            ) from None
        return int(points)

    def _work_out(self, formula: str | float, names: _Names) -> Number:
        return _worked_out(formula, names, Arithmetic)


class FormerFormulas(Formulas):
    """Formulas as ohhell read them before 0.3, which the scores in its records follow.

    A comment ran to the formula's end, and a root was a float.
    """

    def _work_out(self, formula: str | float, names: _Names) -> Number:
        return _worked_out(str(formula).partition("#")[0], names, _FloatRoots)


class _FloatRoots(Arithmetic):
    def root(self, base: Exact, exponent: Exact) -> Number:
        return Fraction(repr(float(base) ** float(exponent)))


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
def _worked_out(formula: str | float, names: _Names, kind: type[Arithmetic]) -> Number:
    sums, partial = kind(), functools.partial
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
