"""Scoring written as two formulas. simpleeval works them out, in exact fractions."""

import ast
import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, Self

import simpleeval

from ohhell_env.errors import OhHellError, one_of, quoted

MAX_LENGTH = 300  # characters
NAMES = ("bid", "tricks", "off", "hand_size", "players")

_FUNCTIONS = {"abs": abs, "min": min, "max": max}
_MAX_POWER_BITS = 256
# `^` is swapped as text, since Python would read `10 + bid^2` as `(10 + bid) ^ 2`.
_SIGNS = str.maketrans({"^": "**", "²": "**2", "×": "*", "÷": "/", "−": "-", "–": "-"})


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

    def points(self, bid: int, tricks: int, hand_size: int, players: int, limit: int) -> int:
        """What an outcome pays, which must be a whole number within `limit` of zero."""
        outcome, formula = ("made", self.made) if bid == tricks else ("missed", self.missed)
        values = map(int, (bid, tricks, abs(tricks - bid), hand_size, players))
        try:
            points = _worked_out(formula, *values)
            if points.denominator != 1:
                raise OhHellError(f"it gives {points}, which is not a whole number; // rounds down")
            if abs(points) > limit:
                raise OhHellError(f"it gives {quoted(int(points))}, which is not within ±{limit:,}")
        except OhHellError as error:
            raise OhHellError(
                f"{_label(outcome, formula)} fails for bid {bid}, {tricks} tricks and hand size "
                f"{hand_size}: {error}"
            ) from None
        return int(points)


def _label(outcome: str, formula: object) -> str:
    return f"the scoring formula {outcome} = {quoted(formula)}"


def _exact(number: Any) -> Fraction:
    """A decimal counts as it was written, so that `0.1 * 30` is whole."""
    return Fraction(repr(number) if isinstance(number, float) else number)


def _exactly(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *numbers: function(*map(_exact, numbers))


def _power(base: Fraction, exponent: Fraction) -> Any:
    bits = math.log2(max(abs(base.numerator), base.denominator))
    if bits * abs(exponent) > _MAX_POWER_BITS:
        raise OverflowError
    return base**exponent


_ARITHMETIC: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OPERATORS = {node: _exactly(function) for node, function in _ARITHMETIC.items()}
_SYNTAX = (
    *(ast.Name, ast.Load, ast.Constant, ast.Call, ast.IfExp, ast.Compare),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.And, ast.Or, *_OPERATORS),
)
_ALLOWED = (
    "a formula has numbers, + - * / // % ** ^, brackets, comparisons such as ==, "
    "`a if test else b`, abs, min and max"
)


@functools.lru_cache(maxsize=64)
def _parsed(formula: str | float) -> ast.expr:
    """Checks the whole formula, since a slip may lie in a branch that these rules never reach."""
    text = formula if isinstance(formula, str) else quoted(formula)
    if len(text) > MAX_LENGTH:
        raise OhHellError(f"it is longer than the limit of {MAX_LENGTH} characters")
    try:
        tree = ast.parse(" ".join(text.lower().translate(_SIGNS).split()), mode="eval").body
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
    return tree


@functools.lru_cache(maxsize=2**15)
def _worked_out(formula: str | float, *values: int) -> Fraction:
    evaluator = simpleeval.SimpleEval(_OPERATORS, _FUNCTIONS, dict(zip(NAMES, values, strict=True)))
    try:
        return _exact(evaluator.eval(str(formula), previously_parsed=_parsed(formula)))
    except ZeroDivisionError:
        raise OhHellError("it divides by zero") from None
    except OverflowError:
        raise OhHellError("a power in it is too large") from None
    except (TypeError, ValueError, RecursionError, simpleeval.InvalidExpression) as error:
        raise OhHellError(f"it cannot be worked out ({error})") from None
