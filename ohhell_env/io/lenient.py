"""Every way in which a file may stray from strict UTF-8, TOML and JSON and still be read.

Users' stored files rely on each of these, so none may go. Anything else gets a message instead.
"""

import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

from ohhell_env.errors import OhHellError, quoted, unknown

_WIDE = [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")]
_ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", *_WIDE]
_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,40})(?:\.0{0,2})?")  # "1.000" may mean a thousand
_DASHES = str.maketrans("‐‑‒–—−", "------")
_LITERAL = re.compile(r"\b(?:true|false|null)\b", re.IGNORECASE)
_ODD_SPACE = re.compile(r"[^\S\n ]")
_SPACED_KEY = re.compile(r"^ *+[A-Za-z]++(?: ++[A-Za-z]++)++(?= *=(?!=))", re.MULTILINE)


def decoded(data: bytes) -> str | None:
    """Text from UTF-8, -16, -32 or Windows-1252, with "\\n" for line ends. None for other data."""
    import chardet  # slow to import, and most programs read no file

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    return found and re.sub("\r\n?", "\n", data.decode(found).lstrip("\ufeff"))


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
