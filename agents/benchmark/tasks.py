"""Tasks: ours, and those from files. A change to what our tasks measure makes a new version."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias

from ohhell_agents.core.names import BUILT_IN, parse_name
from ohhell_env import PRESETS, OhHellError, Rules, files, load_rules
from ohhell_env.errors import in_range, quoted, unknown, within
from ohhell_env.rules_file import MAX_BYTES, MAX_DEPTH, rules_from_fields

_LIMITS = {
    "steps": (1, 10**15),
    **dict.fromkeys(("games", "curve_games"), (2, 10**7)),
    **dict.fromkeys(("deals", "curve_deals"), (0, 2**63 - 1)),
    "curve_points": (1, 1000),
}
COUNTS, _SWITCHES = tuple(_LIMITS), ("exact", "repeated")
_FOLDER_NAME = re.compile(r'[^./\\:*?"<>|][^/\\:*?"<>|]{0,79}')


@dataclasses.dataclass(frozen=True)
class Task:
    """What to train on, for how long, and how the result is scored.

    A task file is TOML with these keys, from `rules` to `curve_points`. It never runs any code.
    """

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
        for key in _SWITCHES:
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

TaskLike: TypeAlias = Task | files.PathLike


def load_task(given: TaskLike) -> Task:
    """Takes a `Task`, the name of one of ours, or the path of a TOML file."""
    if not isinstance(given, Task | str | os.PathLike):
        raise OhHellError(f"a task must be a Task, a name or a path, not {quoted(given)}")
    if isinstance(given, str) and given in TASKS:
        return TASKS[given]
    if isinstance(given, str) and not re.search(r"[./\\]", given) and not Path(given).is_file():
        raise OhHellError(f"{unknown('task', given, TASKS)}, or give a task file's path")
    task = given if isinstance(given, Task) else _read_file(Path(files.home_expanded(given)))
    reserved = tuple(each.name for each in TASKS.values())
    is_ours = any(task == each.with_steps(task.steps) for each in TASKS.values())
    if not is_ours and task.name.lower().startswith(reserved):
        raise OhHellError(f"{task.name!r} would pass for a built-in task; give yours another name")
    return task


def _read_file(path: Path) -> Task:
    text = files.plain_syntax(files.read_text(path, "task file", MAX_BYTES))
    label = files.file_label(path, "task file")
    document = files.parse_toml(text, label.removeprefix("the "), MAX_DEPTH)
    with within(label):
        fields = files.plain_fields(document, "a task", ("rules", "opponents", *_SWITCHES, *COUNTS))
        for key in ("steps", "rules"):
            if key not in fields:
                raise OhHellError(f"it lacks {key!r}")
        fields |= {key: files.whole_number(fields[key]) for key in COUNTS if key in fields}
        fields["rules"] = _rules(fields["rules"], path.parent)
        if "opponents" in fields:
            fields["opponents"], fields["aliases"] = _opponents(fields["opponents"], path.parent)
        return Task(path.stem, **fields)


def _rules(given: Any, folder: Path) -> Rules:
    if not isinstance(given, str):
        return rules_from_fields(given)
    if (name := files.plain_key(given).replace("_", "-")) in PRESETS:
        return Rules.preset(name)
    if not os.path.lexists(path := folder / files.home_expanded(given.strip())):
        raise OhHellError(f"{unknown('preset', given, PRESETS)}, or a rules file beside this one")
    return load_rules(path)


def _opponents(given: Any, folder: Path) -> tuple[list[str], dict[str, str]]:
    """Their names, and the full path of each that is a policy file."""
    names, paths = [], {}
    for each in given if isinstance(given, list) else [given]:
        if not isinstance(each, str):
            raise OhHellError(f"opponents must be a list of names, not {quoted(given)}")
        name = each.strip()
        if parse_name(name.lower()).kind == "built-in":
            names.append(name.lower())
            continue
        # `load` never takes a full path for a module or a command.
        names.append(name)
        paths[name] = str((folder / files.home_expanded(name)).absolute())
        if not (name and os.path.lexists(parse_name(paths[name]).base)):
            raise OhHellError(
                f"{unknown('opponent', name, BUILT_IN)}, or a policy beside this file. A task "
                "file cannot name code to run; a Task in Python can"
            )
    return names, paths
