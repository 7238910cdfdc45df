"""`ohhell plot`: several runs' learning curves in one picture."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

from ohhell_agents.runtime.console import Console, say
from ohhell_agents.runtime.outputs import PICTURE, check_outputs, write_output
from ohhell_agents.runtime.pictures import picture_format
from ohhell_agents.training.curves import curves_picture
from ohhell_agents.training.run_folder import read_metrics, stored_settings
from ohhell_env import OhHellError


@dataclass(frozen=True)
class Options:
    """Draws the learning curves of training runs together.

    Runs whose settings differ only in their seed are drawn as a mean and a band.
    """

    #: The runs' folders.
    runs: Annotated[tyro.conf.Positional[tuple[Path, ...]], tyro.conf.arg(metavar="RUN")]
    #: A name for each line, in order, or for each run: then those with one name share a line.
    labels: tuple[str, ...] = ()
    #: What the horizontal axis counts.
    by: Literal["steps", "seconds"] = "steps"
    #: The picture to write, in the format that its extension names, such as .svg or .pdf.
    out: Path = Path("curves.png")


def run(options: Options) -> None:
    if not (runs := list(dict.fromkeys(options.runs))):
        raise OhHellError("name at least one run's folder")
    picture_format(options.out)
    check_outputs((options.out, PICTURE))
    keys = options.labels if len(options.labels) == len(runs) else _group_keys(runs)
    groups = [[at for at, key in enumerate(keys) if key == each] for each in dict.fromkeys(keys)]
    labels = dict.fromkeys(options.labels or _group_names(groups, _short_names(runs)))
    if "" in labels or len(labels) != len(groups):
        raise OhHellError(f"give one label for each of the {len(groups)} lines, or for each run")
    reports = ([read_metrics(runs[at]) for at in group] for group in groups)
    named = dict(zip(labels, reports, strict=True))
    write_output(options.out, PICTURE, curves_picture(named, options.by, options.out))
    say(Console(), f"The curves are in {options.out}")


def _group_keys(folders: Sequence[Path]) -> list[object]:
    """The same for runs that differ only in their seed. A seed that comes again starts a group."""
    seen, keys = list[object](), list[object]()
    for folder in folders:
        try:
            seen.append(settings := stored_settings(folder).to_dict())
            keys.append((repr(settings | {"seed": None}), seen.count(settings)))
        except OhHellError:  # it has only its metrics
            keys.append(folder)
    return keys


def _group_names(groups: Sequence[Sequence[int]], names: Sequence[str]) -> list[str]:
    """What each group's names share, if that tells the groups apart."""
    stems = [os.path.commonprefix([names[at] for at in each]) for each in groups]  # noqa: RUF071
    stems = [re.sub(r"[-_/. ]*(seed)?[-_ ]*\d*$", "", stem) for stem in stems]
    labels = []
    for stem, (first, *rest) in zip(stems, groups, strict=True):
        name = stem if stem and stems.count(stem) == 1 else f"{names[first]}, …"
        labels.append(f"{name} ({1 + len(rest)} seeds)" if rest else names[first])
    return labels


def _short_names(folders: Sequence[Path]) -> list[str]:
    """Without the first and last parts that all the paths share."""
    paths = [Path(os.path.abspath(folder)).parts for folder in folders]  # noqa: PTH100
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while min(map(len, paths)) > 1 and len({parts[end] for parts in paths}) == 1:
            paths = [parts[rest] for parts in paths]
    return ["/".join(parts) for parts in paths]
