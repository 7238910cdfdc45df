"""Reads text files as people and their editors write them, and writes files safely.

`kind` names a file in messages, as in "rules file".
"""

import contextlib
import json
import math
import os
import re
import secrets
import shutil
import stat
import unicodedata
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ohhell_env.errors import OhHellError, quoted, unknown

PathLike: TypeAlias = str | os.PathLike[str]

_MAX_DIGITS = 40  # of a number; a seed has 20
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][{}]', re.DOTALL)
_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,40})(?:\.0{0,2})?")  # "1.000" may mean a thousand
_DASHES = str.maketrans("‐‑‒–—−", "------")


def file_label(path: PathLike, kind: str) -> str:
    """How messages name a file: `the rules file 'house.toml'`."""
    return f"the {kind} {os.fspath(path)!r}"


def read_text(path: PathLike, kind: str, max_bytes: int) -> str:
    """A regular file's text, from UTF-8, -16, -32 or Windows-1252, with "\\n" for line ends."""
    label = file_label(path, kind)
    try:
        # Looking before opening matters: opening a pipe waits for a writer.
        mode = Path(path).stat().st_mode
        if not stat.S_ISREG(mode):
            raise OSError("it is a folder" if stat.S_ISDIR(mode) else "it is not a regular file")
        with Path(path).open("rb") as file:
            data = file.read(max_bytes + 1)
    except (OSError, ValueError) as error:
        raise OhHellError(f"cannot read {label}: {_reason(error)}") from None
    if len(data) > max_bytes:
        raise OhHellError(f"{label} is larger than the limit of {max_bytes:,} bytes")
    encoding = json.detect_encoding(data)
    for candidate in (encoding, "cp1252") if encoding == "utf-8" else (encoding,):
        with contextlib.suppress(UnicodeDecodeError):
            text = data.decode(candidate).lstrip("\ufeff")
            if "\0" not in text:
                return text.replace("\r\n", "\n").replace("\r", "\n")
    raise OhHellError(f"{label} is not text; save it as UTF-8")


def read_json(path: PathLike, kind: str, max_bytes: int, max_depth: int) -> Any:
    return _parse_json(read_text(path, kind, max_bytes), file_label(path, kind), max_depth)


def parse_json(text: str, kind: str, max_depth: int) -> Any:
    """Strict JSON: no repeated key, no NaN, and at most `max_depth` brackets open at once."""
    return _parse_json(text, f"the {kind}", max_depth)


def _parse_json(text: str, label: str, max_depth: int) -> Any:
    if not text.strip():
        raise OhHellError(f"{label} is empty")
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if depth > max_depth:
            raise OhHellError(f"{label} is nested deeper than the limit of {max_depth} levels")
    try:
        return json.loads(
            text,
            object_pairs_hook=_without_repeats,
            parse_int=_short_integer,
            parse_float=_finite_float,
            parse_constant=_finite_float,
        )
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        raise OhHellError(f"{label} is not valid JSON: {problem}") from None
    except OhHellError as error:
        raise OhHellError(f"{label}: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise OhHellError(f"the key {quoted(key)} appears twice")
        fields[key] = value
    return fields


def _short_integer(text: str) -> int:
    if len(text) > _MAX_DIGITS:
        raise OhHellError(f"the number {quoted(text)} is too long")
    return int(text)


def _finite_float(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise OhHellError(f"{quoted(text)} is not a finite number")
    return number


def plain_key(text: str) -> str:
    """A key or keyword in lower case, with one underscore for each run of spaces and hyphens."""
    text = unicodedata.normalize("NFKC", text).translate(_DASHES).casefold()
    return "_".join(re.findall(r"[^\s_\u200b\ufeff-]+", text))


def plain_fields(fields: Any, kind: str, valid: Collection[str]) -> dict[str, Any]:
    """A user's mapping under its plain keys, each of which must be among `valid`, and only once."""
    if not isinstance(fields, Mapping):
        raise OhHellError(f"{kind} must be keys with values, not {quoted(fields)}")
    found: dict[str, Any] = {}
    for key, value in fields.items():
        name = plain_key(key) if isinstance(key, str) else key
        if name not in valid:
            raise unknown("key", name, valid)
        if name in found:
            raise OhHellError(f"the key {quoted(name)} appears twice")
        found[name] = value
    return found


def whole_number(value: Any) -> Any:
    """`5` for `"5"`, `5.0` or `" 5.0"`. Anything else comes back as it is, for `in_range`."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, str):
        text = unicodedata.normalize("NFKC", value).translate(_DASHES).strip()
        if match := _WHOLE_NUMBER.fullmatch(text):
            return int(match[1])
    return value


def write_atomically(path: PathLike, data: bytes) -> None:
    """Leaves the old file or the whole new one, whatever fails. The folder must exist."""
    try:
        target = Path(os.path.realpath(path))  # a symbolic link stays one
        if target.exists() and not target.is_file():
            raise OSError("it is a folder" if target.is_dir() else "it is not a regular file")
        draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.tmp")
        try:
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()
    except (OSError, ValueError) as error:
        raise OhHellError(f"cannot write {os.fspath(path)!r}: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
