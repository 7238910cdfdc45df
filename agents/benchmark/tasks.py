"""What a task is, and ours. A change to anything that their figures depend on is a new version."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

from ohhell_env import OhHellError, Rules, load_rules
from ohhell_env.errors import in_range, quoted

_LIMITS = {
    "steps": (1, 10**15),
    **dict.fromkeys(("games", "curve_games"), (2, 10**7)),
    **dict.fromkeys(("deals", "curve_deals"), (0, 2**63 - 1)),
    "curve_points": (1, 1000),
}
_FOLDER_NAME = re.compile(r'[^./\\:*?"<>|][^/\\:*?"<>|]{0,79}')


@dataclasses.dataclass(frozen=True)
class Task:
    """What to train on, for how long, and how the result is scored."""

    name: str  # it also names the folder of the task's runs
    rules: Rules  # or anything that `load_rules` takes
    steps: int  # each run's budget, in decisions learned from
    opponents: Sequence[str] = ("heuristic", "random")  # names for `load`; the first one ranks
    _: dataclasses.KW_ONLY
    exact: bool = False  # ranked by NashConv instead
    repeated: bool = False  # trained on whole games against the first opponent, not by self-play
    games: int = 1000  # deal sequences against each opponent
    deals: int = 7_001  # their seed
    curve_games: int = 200
    curve_deals: int = 7_002  # other deals, so that choosing by the curve gains nothing unfairly
    curve_points: int = 20
    # Some policies' margins to compare with, or their NashConv. That of `uniform` is then added.
    references: Mapping[str, float] = dataclasses.field(default_factory=dict, hash=False)
    aliases: Mapping[str, str] = dataclasses.field(default_factory=dict, hash=False)  # of opponents

    def __post_init__(self) -> None:
        name = self.name
        if not (isinstance(name, str) and name.isprintable() and _FOLDER_NAME.fullmatch(name)):
            raise OhHellError(
                f"a task's name must suit a folder and have at most 80 letters, not {quoted(name)}"
            )
        for key in ("exact", "repeated"):
            if not isinstance(given := getattr(self, key), bool):
                raise OhHellError(f"{key} must be true or false, not {quoted(given)}")
        checked = {key: in_range(key, getattr(self, key), *_LIMITS[key]) for key in _LIMITS}
        vars(self).update(checked, rules=load_rules(self.rules), opponents=_names(self.opponents))

    def player(self, opponent: str) -> str:
        """The name to load. `heuristic` stays its first version, whatever the latest is."""
        return {"heuristic": "heuristic-v1", **self.aliases}.get(opponent, opponent)

    @property
    def sparring_partner(self) -> str | None:
        """The name to load for an opponent to train against."""
        return self.player(self.opponents[0]) if self.repeated else None

    def with_steps(self, steps: int | None) -> Self:
        """On another budget a task gets another name, so the two are never confused."""
        if steps is None or (steps := in_range("steps", steps, *_LIMITS["steps"])) == self.steps:
            return self
        return dataclasses.replace(self, name=f"{self.name}-{steps}-steps", steps=steps)


def _names(opponents: object) -> tuple[str, ...]:
    listed: Any = opponents if isinstance(opponents, list | tuple) else [opponents]
    if not listed or not all(isinstance(each, str | os.PathLike) for each in listed):
        raise OhHellError(
            "opponents must be one or more names, such as heuristic, a policy's path or "
            f"package.module:factory, not {quoted(opponents)}"
        )
    return tuple(dict.fromkeys(map(os.fspath, listed)))


def _last_round(bid: int, tricks: int, hand_size: int) -> int:
    return 10 + bid if bid == tricks and hand_size == 2 else 0


# `python -m benchmarks.mixing` works out the references, and a test those of `repeated`.
_LATEST = {
    "small": Task("small-v1", Rules(players=3, hand_sizes=(3, 4, 5)), 2_000_000),
    "river": Task("river-v1", Rules.preset("river"), 6_000_000),
    "hard": Task("hard-v1", Rules.preset("auction"), 30_000_000),
    "tiny": Task(
        "tiny-v1",
        Rules(2, [2], ranks=5, suits=1, trump="none", bidding="simultaneous"),
        500_000,
        exact=True,
        curve_points=10,
        references={"uniform": 11.289, "best deterministic": 0.7, "OpenSpiel's CFR": 0.0115},
    ),
    "trio": Task(
        "trio-v1",
        Rules(3, [2], ranks=7, suits=1, trump="none"),
        500_000,
        exact=True,
        curve_points=10,
        references={"uniform": 16.286, "CFR+ made deterministic": 0.52, "CFR+": 0.0002},
    ),
    "nine": Task(
        "nine-v1",
        Rules(2, [4], ranks=3, suits=3, trump="clubs", bidding="simultaneous"),
        1_000_000,
        exact=True,
        curve_points=3,
        references={"uniform": 14.612, "CFR+ made deterministic": 1.419, "CFR+": 0.006},
    ),
    # Only the last round scores. Any earlier points for knowing the style would give it away.
    "repeated": Task(
        "repeated-v1",
        Rules(2, [1] * 9 + [2], ranks=6, suits=1, trump="none", hook=False, scoring=_last_round),
        1_000_000,
        ["secret-style"],
        repeated=True,
        games=25_000,
        curve_games=1000,
        curve_points=10,
        references={"best without memory": 4.2958, "best if told the style": 5.2861},
        aliases={"secret-style": "ohhell_agents.scripted.styles_v1:SecretStyle"},
    ),
}
TASKS = _LATEST | {task.name: task for task in _LATEST.values()}
