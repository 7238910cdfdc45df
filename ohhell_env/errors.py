"""The error that every mistake by a user raises, and helpers for wording it."""

import contextlib
import difflib
import math
import numbers
import operator
import reprlib
import sys
from collections.abc import Collection, Iterator
from typing import Any


class OhHellError(ValueError):
    """Bad input. The message names the cause, and whatever was given it is left as it was."""


class UnknownMoveError(OhHellError):
    """Text that names no move of the rules."""


@contextlib.contextmanager
def within(place: str) -> Iterator[None]:
    """Puts `place` before the message of any `OhHellError` that is raised inside."""
    try:
        yield
    except OhHellError as error:
        raise OhHellError(f"{place}: {error}") from None


def quoted(value: object) -> str:
    """A user's value for a message: escaped, and cut short if it is long."""
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = 80
    try:
        return shortener.repr(value)
    except ValueError:  # Python refuses to print integers of thousands of digits.
        return "a huge number"


def printable(text: str) -> str:
    """A user's text with its control characters spelled out, so it cannot drive a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def unknown(kind: str, name: object, valid: Collection[str]) -> OhHellError:
    """The error for a name that is not among `valid`, with the nearest one that is."""
    nearest = difflib.get_close_matches(name[:80], valid, n=1) if isinstance(name, str) else []
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return OhHellError(f"unknown {kind} {quoted(name)}{hint}; choose from {', '.join(valid)}")


def one_of(kind: str, name: object, valid: Collection[str]) -> str:
    """Returns `name` if it is among `valid`."""
    if not isinstance(name, str) or name not in valid:
        raise unknown(kind, name, valid)
    return name


def as_integer(name: str, value: Any) -> int:
    """Takes Python, NumPy and torch integers. Floats and booleans are refused, not converted."""
    if type(value) is int:
        return value
    if not isinstance(value, bool) and (
        isinstance(value, numbers.Integral) or "bool" not in str(getattr(value, "dtype", ""))
    ):
        try:
            return operator.index(value)
        except TypeError:
            pass
    raise OhHellError(f"{name} must be an integer, not {quoted(value)}")


def in_range(name: str, value: Any, low: int, high: int | None = None) -> int:
    """Returns `value` as an integer from `low` to `high`, both included."""
    number = value if type(value) is int else as_integer(name, value)
    if number < low or (high is not None and number > high):
        limit = f"at least {low}" if high is None else f"from {low} to {high}"
        raise OhHellError(f"{name} must be {limit}, not {quoted(number)}")
    return number


def as_amount(name: str, value: Any, high: float = math.inf, zero: bool = True) -> float:
    """Returns `value` as a finite float from 0 to `high`. With `zero` off, it must be above 0."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number or not 0 <= value <= min(high, sys.float_info.max) or not (value or zero):
        floor = "of at least 0" if zero else "above 0"
        limit = "" if high == math.inf else f" and at most {high}"
        raise OhHellError(f"{name} must be a number {floor}{limit}, not {quoted(value)}")
    return float(value)


def missing_extra(extra: str, purpose: str) -> OhHellError:
    """The error for an optional dependency that is not installed."""
    return OhHellError(
        f"{purpose} needs the {extra!r} extra; in a checkout of ohhell, run: "
        f'pip install ".[{extra}]"'
    )
