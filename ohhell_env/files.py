"""Reads text, JSON and TOML with clear errors, and writes files safely.

Users' stored files rely on each way in which a file may stray from strict UTF-8, TOML and JSON
here, so none may go. Anything else gets a message.
"""

import contextlib
import json
import math
import os
import re
import secrets
import shutil
import stat
import time
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, TypeAlias

import tomli

from ohhell_env.errors import OhHellError, one_of, quoted

PathLike: TypeAlias = str | os.PathLike[str]

_MAX_DIGITS = 40  # of a number; a seed has 20
_PAUSES = (0.01, 0.03, 0.1, 0.2, 0)  # seconds, between tries to replace a file that is in use
_SYNTAX = {
    "JSON": "JSON has straight double quotes round each key and word, true or false for a switch, "
    "no comma before a closing bracket, and no comments",
    "TOML": "TOML has one `key = value` a line, straight double quotes round a word or a formula, "
    "true or false for a switch, square brackets round a list, and # before a comment",
}
_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,40})(?:\.0{0,2})?")  # "1.000" may mean a thousand
_DASHES = str.maketrans("‐‑‒–—−", "------")
_LITERAL = re.compile(r"\b(?:true|false|null)\b", re.IGNORECASE)
_ODD_SPACE = re.compile(r"[^\S\n ]")
_SPACED_KEY = re.compile(r"^ *+[A-Za-z]++(?: ++[A-Za-z]++)++(?= *=(?!=))", re.MULTILINE)


def plain_syntax(text: str) -> str:
    """A rules file with `True` in lower case, odd spaces as plain ones, and `hand sizes` joined.

    Strings are changed too, which is harmless: no rule's meaning rests on case or kind of space.
    """
    text = _LITERAL.sub(lambda word: word[0].lower(), _ODD_SPACE.sub(" ", text))
    return _SPACED_KEY.sub(lambda key: "_".join(key[0].split()), text)


def plain_key(text: str) -> str:
    """A key or keyword in lower case, with one underscore for each run of spaces and hyphens."""
    text = unicodedata.normalize("NFKC", text).translate(_DASHES).casefold()
    return "_".join(re.findall(r"[^\s_\u200b\ufeff-]+", text))


def plain_fields(fields: Any, kind: str, valid: Collection[str]) -> dict[str, Any]:
    """A user's mapping under its plain keys, each of which must be among `valid`, and only once."""
    if not isinstance(fields, Mapping):
        raise OhHellError(f"{kind} must be keys with values, not {quoted(fields)}")
    pairs = [(plain_key(key) if isinstance(key, str) else key, fields[key]) for key in fields]
    return _without_repeats((one_of("key", key, valid), value) for key, value in pairs)


def whole_number(value: Any) -> Any:
    """`5` for `"5"`, `5.0` or `" 5.0"`. Anything else comes back as it is, for `in_range`."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, str):
        text = unicodedata.normalize("NFKC", value).translate(_DASHES).strip()
        if match := _WHOLE_NUMBER.fullmatch(text):
            return int(match[1])
    return value


def file_label(path: PathLike, kind: str) -> str:
    """How messages name a file: `the rules file 'house.toml'`."""
    return f"the {kind} {os.fspath(path)!r}"


def home_expanded(path: PathLike) -> str:
    """A path with its leading `~` filled in, as a shell does unless the path is quoted."""
    # Path.expanduser raises for a name such as "~rules.toml", where there is no such user.
    with contextlib.suppress(ValueError):  # a null byte, which opening the file reports
        path = os.path.expanduser(path)  # noqa: PTH111
    return os.fspath(path)


def read_text(path: PathLike, kind: str, max_bytes: int) -> str:
    """A regular file's text, from UTF-8, -16, -32 or Windows-1252, with "\\n" for line ends."""
    label = file_label(path, kind)
    try:
        # Looking before opening matters: opening a pipe waits for a writer.
        _require_regular(Path(path))
        with Path(path).open("rb") as file:
            data = file.read(max_bytes + 1)
    except (OSError, ValueError) as error:
        raise OhHellError(f"cannot read {label}: {_reason(error)}") from None
    if len(data) > max_bytes:
        raise OhHellError(f"{label} is larger than the limit of {max_bytes:,} bytes")
    for encoding in (json.detect_encoding(data), "cp1252"):  # statistics misread short files
        with contextlib.suppress(UnicodeDecodeError):
            if "\0" not in (text := data.decode(encoding)):
                return re.sub("\r\n?", "\n", text.lstrip("\ufeff"))
    raise OhHellError(f"{label} is not text; save it as UTF-8")


def read_json(path: PathLike, kind: str, max_bytes: int, max_depth: int) -> Any:
    text = read_text(path, kind, max_bytes)
    return parse_json(text, file_label(path, kind).removeprefix("the "), max_depth)


def parse_json(text: str, kind: str, max_depth: int) -> Any:
    """Strict JSON: no repeated key, no NaN, and at most `max_depth` brackets open at once."""
    if not text.strip():
        raise OhHellError(f"the {kind} is empty")
    return _parsed(_STRICT_JSON.decode, "JSON", text, f"the {kind}", max_depth)


def parse_toml(text: str, kind: str, max_depth: int) -> Any:
    """Through tomli, since Python's own copy of it takes quadratic time over a long dotted key."""
    if not (document := _parsed(tomli.loads, "TOML", text, f"the {kind}", max_depth)):
        raise OhHellError(f"the {kind} is empty")
    return document


def _parsed(parse: Callable[[str], Any], language: str, text: str, label: str, depth: int) -> Any:
    try:
        document = parse(text)
        _check_depth(document, depth)
    except (json.JSONDecodeError, tomli.TOMLDecodeError) as error:
        lines = error.doc.rstrip().split("\n")[: error.lineno]
        near = lines[-1][max(error.colno - 40, 0) :][:75].strip()
        raise OhHellError(
            f"{label} is not valid {language}: line {len(lines)}, at {quoted(near)}: "
            f"{error.msg.removesuffix(' at').removesuffix(' starting')[:200]}. {_SYNTAX[language]}"
        ) from None
    except RecursionError:
        raise OhHellError(f"{label} is nested deeper than the limit of {depth} levels") from None
    except OhHellError as error:
        raise OhHellError(f"{label}: {error}") from None
    except ValueError:  # Python refuses to read integers of thousands of digits.
        raise OhHellError(f"{label} is not valid {language}: a number is too long") from None
    return document


def _check_depth(value: Any, levels: int) -> None:
    """Raises what the parsers raise at their own, much higher, limits."""
    if isinstance(value, dict | list):
        if levels == 0:
            raise RecursionError
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, levels - 1)


def _without_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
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


_STRICT_JSON = json.JSONDecoder(
    object_pairs_hook=_without_repeats,
    parse_int=_short_integer,
    parse_float=_finite_float,
    parse_constant=_finite_float,
)


def require_writable(path: PathLike) -> None:
    """Refuses a path that holds a read-only file, or anything but a regular file."""
    with _writing(path):
        mode = _require_regular(Path(path)) if Path(path).exists() else None
        # `access` alone would let an administrator replace it.
        if mode and not (mode & stat.S_IWUSR and os.access(path, os.W_OK)):
            raise OSError("it is read-only")


def write_atomically(path: PathLike, data: bytes) -> None:
    """Leaves the old file or the whole new one, whatever fails. The folder must exist.

    A file that cannot be replaced is written into, with the whole new one beside it meanwhile.
    """
    require_writable(path)
    with _writing(path):
        target = Path(os.path.realpath(path))  # a symbolic link stays one
        draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.tmp")
        with contextlib.ExitStack() as on_leaving:
            with draft.open("xb") as file:
                on_leaving.callback(draft.unlink, missing_ok=True)
                _fill(file, data)
            if target.exists():
                shutil.copymode(target, draft)
            for pause in _PAUSES:
                with contextlib.suppress(PermissionError):
                    draft.replace(target)
                    return
                time.sleep(pause)
            on_leaving.pop_all()  # the draft outlives a failure of what follows
        # Windows will not replace a file that another program has open, but lets us write into it.
        try:
            with target.open("r+b") as same_file:
                _fill(same_file, data)
        except OSError as error:
            raise OSError(f"{_reason(error)}; what it should hold is in {str(draft)!r}") from error
        draft.unlink()


def _fill(file: IO[bytes], data: bytes) -> None:
    file.write(data)
    file.truncate()
    file.flush()
    os.fsync(file.fileno())


def _require_regular(path: Path) -> int:
    """Returns its mode."""
    if not stat.S_ISREG(mode := path.stat().st_mode):
        raise OSError("it is a folder" if stat.S_ISDIR(mode) else "it is not a regular file")
    return mode


@contextlib.contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise OhHellError(f"cannot write {os.fspath(path)!r}: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
