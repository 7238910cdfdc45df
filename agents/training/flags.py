"""How the command line reads the settings that Python may give as objects or leave as None."""

import json
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

from tyro.constructors import PrimitiveConstructorSpec


def _spec(metavar: str, read: Callable[[list[str]], Any], show: Callable[[Any], list[str]]) -> Any:
    nargs: Any = "*" if metavar.endswith("...]") else 1
    return PrimitiveConstructorSpec(nargs, metavar, read, lambda value: True, show)


def _one(metavar: str, kind: Callable[[str], Any]) -> Any:
    return _spec(
        metavar,
        lambda words: None if words == ["None"] and kind is not str else kind(words[0]),
        lambda value: [str(getattr(value, "name", value))],
    )


def read_options(words: list[str]) -> dict[str, Any]:
    """`["clip=0.1", "kind=soft"]` as a dict. A value that is not JSON is text."""
    options = {}
    for word in words:
        name, has_value, text = word.partition("=")
        if not has_value:
            raise ValueError(f"write {word!r} as name=value")
        try:
            value = json.loads(text.lower() if text in ("True", "False") else text)
        except ValueError:
            value = text
        options[name.replace("-", "_")] = value
    return options


# `Any` stands for None here. `Settings.checked` fills it in, so the code that trains never sees it.
AutoInt: TypeAlias = Annotated[int | Any, _one("INT", int)]
AutoFloat: TypeAlias = Annotated[float | Any, _one("FLOAT", float)]

AS_TEXT = _one("NAME", str)
AS_NAMES = _spec("[AGENT ...]", tuple, list)
AS_NUMBERS = _spec(
    "[FLOAT ...]", lambda words: (*map(float, words),), lambda all_: [*map(str, all_)]
)
AS_OPTIONS = _spec(
    "[NAME=VALUE ...]",
    read_options,
    lambda options: [f"{name}={json.dumps(value)}" for name, value in options.items()],
)
