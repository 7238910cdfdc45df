"""Turns whatever a user gives as `rules` into `Rules`."""

import os
import re
import tomllib
from typing import Any, TypeAlias

from ohhell_env.errors import OhHellError, quoted, unknown
from ohhell_env.files import (
    file_label,
    parse_json,
    plain_fields,
    plain_key,
    read_text,
    whole_number,
)
from ohhell_env.rules import CHOICES, FIELDS, PRESETS, SWITCHES, Rules

RulesLike: TypeAlias = Rules | str | os.PathLike[str]

MAX_BYTES = 1_000_000  # the largest scoring table takes a tenth of this as indented JSON
MAX_DEPTH = 16  # a scoring table needs 4

_KIND = "rules file"
_TRUTH = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}
_SPACED_KEY = re.compile(r"^ *+[A-Za-z]++(?: ++[A-Za-z]++)++(?= *=)", re.MULTILINE)
_TOKEN = re.compile(r"""#.*|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*'?|[\w-]+|[^\S\n]|.""")


def load_rules(rules: RulesLike = "river", /, **changes: Any) -> Rules:
    """Takes a `Rules`, a preset's name or the path of a TOML or JSON file, and any changes.

    A preset's name wins over a file of that name, which `./river` reaches.
    """
    if isinstance(rules, Rules):
        return rules.replace(**changes) if changes else rules
    if not isinstance(rules, str | os.PathLike):
        raise OhHellError(
            f"rules must be a Rules, a preset's name or the path of a file, not {quoted(rules)}"
        )
    if isinstance(rules, str):
        if (name := _keyword(rules)) in PRESETS:
            return Rules.preset(name, **changes)
        if not re.search(r"[./\\]", rules) and not os.path.lexists(rules):
            raise OhHellError(f"{unknown('preset', name, PRESETS)}, or give a rules file's path")
    return load_rules(_read_file(rules), **changes)


def rules_from_fields(fields: Any) -> Rules:
    """Rules from a file's keys and an optional `preset`, in any letter case and spacing."""
    given = plain_fields(fields, "the rules", ("preset", *FIELDS))
    values = {name: _plain_value(name, value) for name, value in given.items()}
    return Rules.preset(values.pop("preset", "river"), **values)


def _read_file(path: str | os.PathLike[str]) -> Rules:
    text, label = _tidy(read_text(path, _KIND, MAX_BYTES)), file_label(path, _KIND)
    # The content tells the format more surely than the name: TOML has "=", and no opening brace.
    named_json = os.fspath(path).lower().endswith(".json")
    if text.lstrip().startswith("{") or (named_json and "=" not in text):
        fields = parse_json(text, label.removeprefix("the "), MAX_DEPTH)
    else:
        fields = _parse_toml(text, label)
    try:
        return rules_from_fields(fields)
    except OhHellError as error:
        raise OhHellError(f"{label}: {error}") from None


def _tidy(text: str) -> str:
    """Outside strings and comments: `True` in lower case, and odd spaces as plain ones."""

    def tidy(match: re.Match[str]) -> str:
        token = match[0]
        if token.lower() in ("true", "false", "null"):
            return token.lower()
        return " " if token.isspace() else token

    return _TOKEN.sub(tidy, text)


def _parse_toml(text: str, label: str) -> dict[str, Any]:
    depth = dots = 0
    for token in _TOKEN.findall(text):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        dots = 0 if token in ("=", ",") else dots + (token == ".")  # a.b.c nests too
        if max(depth, dots) > MAX_DEPTH:
            raise OhHellError(f"{label} is nested deeper than the limit of {MAX_DEPTH} levels")
    text = _SPACED_KEY.sub(lambda key: "_".join(key[0].split()), text)
    try:
        fields = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        last_line = f"line {len(text.rstrip().splitlines())}, where the file ends"
        problem = str(error).replace("end of document", last_line)
        raise OhHellError(f"{label} is not valid TOML: {problem[:200]}") from None
    if not fields:
        raise OhHellError(f"{label} is empty")
    return fields


def _plain_value(name: str, value: Any) -> Any:
    if name in SWITCHES:
        return _TRUTH.get(_keyword(value), value) if isinstance(value, str | int | float) else value
    if name in ("preset", *CHOICES) or (name == "scoring" and isinstance(value, str)):
        return _keyword(value) if isinstance(value, str | int | float) else value
    return _whole_numbers(value, levels=3)


def _keyword(value: str | float) -> str:
    """A choice as the rules spell it. Numbers count too, for `deck = 500`."""
    number = whole_number(value)
    if isinstance(number, int) and abs(number) >= 2**64:
        return quoted(number)
    return plain_key(str(number)).replace("_", "-")


def _whole_numbers(value: Any, levels: int) -> Any:
    if isinstance(value, list | tuple) and levels:
        return [_whole_numbers(item, levels - 1) for item in value]
    return whole_number(value)
