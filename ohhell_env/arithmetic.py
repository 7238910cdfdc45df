"""Exact arithmetic for scoring formulas, with a limit on its work.

A number is an integer or a fraction. A root has neither form, so it is held as two close bounds,
and so is whatever is made from it. Bounds with a whole number between them become that number:
`64 ** (1/3)` is 4, and `3 ** 0.5 * 3 ** 0.5` is 3.
"""

import decimal
import functools
import itertools
import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

from ohhell_env.errors import OhHellError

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


class Arithmetic:
    """Works out one result, and counts the digits that this takes."""

    def __init__(self) -> None:
        self._digits = 0.0

    def apply(self, function: Callable[..., Number], *numbers: Number) -> Number:
        """`function` of exact numbers. Between whole numbers it must only rise or only fall."""
        if Bounds in map(type, numbers):
            corners = itertools.product(*map(_ends, numbers))
            ends = [end for corner in corners for end in _ends(function(*corner))]
            result = _between(min(ends), max(ends))
        else:
            result = function(*numbers)
        self._digits += _digits(_ends(result)[0])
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
        return self.root(base, exponent)

    def root(self, base: Exact, exponent: Exact) -> Number:
        decimals = (_ROUGH.divide(each.numerator, each.denominator) for each in (base, exponent))
        value = _SURE.plus(_ROUGH.power(*decimals))
        return _between(Fraction(_SURE.next_minus(value)), Fraction(_SURE.next_plus(value)))


def _digits(number: Exact) -> float:
    return (number.numerator.bit_length() + number.denominator.bit_length()) * _DIGITS_A_BIT


def _ends(number: Number) -> tuple[Exact, ...]:
    return number if isinstance(number, Bounds) else (number,)


def _between(low: Exact, high: Exact) -> Number:
    whole = math.floor(high)
    if whole < low:
        return Bounds(low, high)
    if high - low > _WIDEST:
        raise OhHellError("a root in it is too large to be worked out exactly")
    return whole
