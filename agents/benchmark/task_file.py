"""Turns whatever a user gives as a task into a `Task`. A file never makes us run anything."""

import os
import re
from pathlib import Path
from typing import Any, TypeAlias

from ohhell_agents.benchmark.tasks import TASKS, Task
from ohhell_agents.loading import BUILT_IN, SEARCHES
from ohhell_agents.models.names import split_temperature
from ohhell_env import PRESETS, OhHellError, Rules, load_rules
from ohhell_env.errors import quoted, unknown
from ohhell_env.io.files import (
    PathLike,
    file_label,
    home_expanded,
    parse_toml,
    plain_fields,
    plain_key,
    plain_syntax,
    read_text,
    whole_number,
)
from ohhell_env.io.rules_file import MAX_BYTES, MAX_DEPTH, rules_from_fields

TaskLike: TypeAlias = Task | PathLike

_KIND = "task file"
_SWITCHES = ("exact", "repeated")
_COUNTS = ("steps", "games", "deals", "curve_games", "curve_deals", "curve_points")


def load_task(given: TaskLike) -> Task:
    """Takes a `Task`, the name of one of ours, or the path of a TOML file."""
    if not isinstance(given, Task | str | os.PathLike):
        raise OhHellError(f"a task must be a Task, a name or a path, not {quoted(given)}")
    if isinstance(given, str) and given in TASKS:
        return TASKS[given]
    if isinstance(given, str) and not re.search(r"[./\\]", given) and not Path(given).is_file():
        raise OhHellError(f"{unknown('task', given, TASKS)}, or give a task file's path")
    task = given if isinstance(given, Task) else _read_file(Path(home_expanded(given)))
    reserved = tuple(each.name for each in TASKS.values())
    is_ours = any(task == each.with_steps(task.steps) for each in TASKS.values())
    if not is_ours and task.name.lower().startswith(reserved):
        raise OhHellError(f"{task.name!r} would pass for a built-in task; give yours another name")
    return task


def _read_file(path: Path) -> Task:
    label, text = file_label(path, _KIND), plain_syntax(read_text(path, _KIND, MAX_BYTES))
    document = parse_toml(text, label.removeprefix("the "), MAX_DEPTH)
    try:
        fields = plain_fields(document, "a task", ("rules", "opponents", *_SWITCHES, *_COUNTS))
        for key in ("steps", "rules"):
            if key not in fields:
                raise OhHellError(f"it lacks {key!r}")
        fields |= {key: whole_number(fields[key]) for key in _COUNTS if key in fields}
        fields["rules"] = _rules(fields["rules"], path.parent)
        if "opponents" in fields:
            fields["opponents"], fields["aliases"] = _opponents(fields["opponents"], path.parent)
        return Task(path.stem, **fields)
    except OhHellError as error:
        raise OhHellError(f"{label}: {error}") from None


def _rules(given: Any, folder: Path) -> Rules:
    if not isinstance(given, str):
        return rules_from_fields(given)
    if (name := plain_key(given).replace("_", "-")) in PRESETS:
        return Rules.preset(name)
    if not os.path.lexists(path := folder / home_expanded(given.strip())):
        raise OhHellError(f"{unknown('preset', given, PRESETS)}, or a rules file beside this one")
    return load_rules(path)


def _opponents(given: Any, folder: Path) -> tuple[list[str], dict[str, str]]:
    """Their names, and the full path of each that is a policy file."""
    names, paths = [], {}
    for each in given if isinstance(given, list) else [given]:
        if not isinstance(each, str):
            raise OhHellError(f"opponents must be a list of names, not {quoted(given)}")
        name = each.strip()
        base = split_temperature(name)[0].lower()
        if base in BUILT_IN or re.fullmatch(f"({'|'.join(SEARCHES)}):[0-9]+", base):
            names.append(name.lower())
            continue
        # `load` never takes a full path for a module or a command.
        names.append(name)
        paths[name] = str((folder / home_expanded(name)).absolute())
        if not (name and os.path.lexists(split_temperature(paths[name])[0])):
            raise OhHellError(
                f"{unknown('opponent', name, BUILT_IN)}, or a policy beside this file. A task "
                "file cannot name code to run; a Task in Python can"
            )
    return names, paths
