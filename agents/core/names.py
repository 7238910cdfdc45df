"""What an agent's name says: the built-in players, their versions, and the other kinds of name."""

import os
import re
from typing import Literal, NamedTuple, TypeAlias

from ohhell_env import OhHellError, Rules
from ohhell_env.errors import quoted

PROGRAM = "run:"  # starts the name of an outside program
IMPORT_PATH = re.compile(r"[^\W\d]\w*(\.\w+)*:[^\W\d]\w*")

# How many versions each player has. A released version never changes its moves.
_COUNTS = {"amateur": 1, "heuristic": 1, "expert": 4, "generalist": 5, "champion": 4}
_VERSIONS = {name: [f"{name}-v{n + 1}" for n in range(count)] for name, count in _COUNTS.items()}
LATEST = {name: versions[-1] for name, versions in _VERSIONS.items()}
LEVELS = {"beginner": 6.3, "casual": 4.7, "strong": 3.1}  # temperatures of generalist-v1
SHIPPED = (*_VERSIONS["expert"], *_VERSIONS["generalist"])
POLICIES = ("expert", "generalist", *LEVELS, *SHIPPED)
SCRIPTED = ("random", "amateur", "heuristic", "montecarlo")
SEARCHES = ("montecarlo", "champion", *_VERSIONS["champion"])
BUILT_IN = (*SCRIPTED, *POLICIES, *_VERSIONS["amateur"], *_VERSIONS["heuristic"], *SEARCHES[1:])

# A new rule joins these once the released players are seen to beat `heuristic` under it.
RULES_READ = {
    *("players", "hand_sizes", "deck", "decks", "duplicates", "trump", "full_deal"),
    *("no_trump_at_peak", "allow_no_trump", "allow_inversion", "hook", "scoring"),
    *("zero_multiplier", "hook_from", "must_trump", "bidding", "ranks", "suits"),
    *("dealer_leads", "break_trump"),
}

_AT_TEMPERATURE = re.compile(r"(.+)@([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)", re.DOTALL)

Kind: TypeAlias = Literal["built-in", "policy", "factory", "program", "object"]


class Name(NamedTuple):
    """An agent's name in its parts. `str` gives it back whole."""

    kind: Kind  # "policy" is a path, which need not exist
    base: str  # such as `expert`, `champion`, `runs/a`, `mine:make` or `run:./bot`
    suffix: str = ""  # such as `@2` or `:64`, as it was written
    temperature: float | None = None
    deals: int | None = None

    def __str__(self) -> str:
        return self.base + self.suffix

    @property
    def family(self) -> str | None:
        """A built-in player's name without a version, such as `champion`."""
        return self.base.partition("-v")[0] if self.kind == "built-in" else None

    @property
    def is_search(self) -> bool:
        return self.family in SEARCHES

    def pinned(self, latest: dict[str, str] = LATEST) -> "Name":
        """With the version that `latest` gives it, if it is built in and has none."""
        base = latest.get(self.base, self.base) if self.kind == "built-in" else self.base
        return self._replace(base=base)


def parse_name(name: str | os.PathLike[str]) -> Name:
    """Reads no file and imports nothing. A built-in name wins over a path, unless it is a `Path`.

    A path that exists is never read as a factory, or as ending in a temperature.
    """
    text, is_text = os.fspath(name), isinstance(name, str)
    if is_text and text.startswith(PROGRAM):
        return Name("program", text)
    match = None if os.path.exists(text) else _AT_TEMPERATURE.fullmatch(text)  # noqa: PTH110
    base, temperature = (match[1], float(match[2])) if match else (text, None)
    search, colon, deals = base.partition(":")
    if is_text and colon and search in SEARCHES:
        if not re.fullmatch("[0-9]{1,9}", deals):
            raise OhHellError(f"{quoted(base)} must end in a number of deals, like {search}:512")
        return Name("built-in", search, text.removeprefix(search), temperature, int(deals))
    kind: Kind = "policy"
    if is_text and base in BUILT_IN:
        kind = "built-in"
    elif is_text and IMPORT_PATH.fullmatch(base) and not os.path.exists(base):  # noqa: PTH110
        kind = "factory"
    return Name(kind, base, text.removeprefix(base), temperature)


def require_readable(player: str, rules: Rules) -> None:
    """Keeps released players, which never change, from rules that they would misread."""
    if unread := sorted(rules.to_dict().keys() - RULES_READ):
        raise OhHellError(
            f"{player} was released before the rule {unread[0]}, and would misread the game; "
            "train a policy for these rules with `ohhell train`"
        )
