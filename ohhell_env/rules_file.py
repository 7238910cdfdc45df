"""Turns whatever a user gives as `rules` into `Rules`."""

import os
import re
from collections.abc import Mapping
from typing import Any, TypeAlias

from ohhell_env import files
from ohhell_env.errors import OhHellError, quoted, unknown, within
from ohhell_env.files import plain_fields, plain_key, whole_number
from ohhell_env.rules import CHOICES, FIELDS, PRESETS, SWITCHES, Rules

RulesLike: TypeAlias = Rules | str | os.PathLike[str]

MAX_BYTES = 1_000_000  # the largest scoring table takes a tenth of this as indented JSON
MAX_DEPTH = 16  # a scoring table needs 4

_KIND = "rules file"
_TRUTH = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}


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
    return load_rules(_read_file(files.home_expanded(rules)), **changes)


def rules_from_fields(fields: Any) -> Rules:
    """Rules from a file's keys and an optional `preset`, in any letter case and spacing."""
    given = plain_fields(fields, "the rules", ("preset", *FIELDS))
    values = {name: _plain_value(name, value) for name, value in given.items()}
    return Rules.preset(values.pop("preset", "river"), **values)


def embedded_rules(rules: Any) -> Rules:
    """Fields, or a preset's name. It is never a path: a record or a position opens no file."""
    return rules_from_fields({"preset": rules} if isinstance(rules, str) else rules)


def _read_file(path: str) -> Rules:
    text = files.plain_syntax(files.read_text(path, _KIND, MAX_BYTES))
    label = files.file_label(path, _KIND)
    # The content tells the format more surely than the name: TOML has "=", and no opening brace.
    is_json = re.search("(?m)^ *{", text) or (path.lower().endswith(".json") and "=" not in text)
    parse = files.parse_json if is_json else files.parse_toml
    fields = parse(text, label.removeprefix("the "), MAX_DEPTH)
    with within(label):
        return rules_from_fields(fields)


def _plain_value(name: str, value: Any) -> Any:
    if name == "scoring" and isinstance(value, Mapping):
        return plain_fields(value, "scoring", ("made", "missed"))
    if name == "trump" and isinstance(value, list):
        return [_keyword(entry) if isinstance(entry, str) else entry for entry in value]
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
