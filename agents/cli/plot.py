"""`ohhell plot`: several runs' learning curves in one picture."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

from ohhell_agents.runtime.console import Console, say
from ohhell_agents.runtime.outputs import PICTURE, check_outputs, write_output
from ohhell_agents.runtime.pictures import picture_format
from ohhell_env import OhHellError


@dataclass(frozen=True)
class Options:
    """Draws the learning curves of training runs together."""

    runs: Annotated[tyro.conf.Positional[tuple[Path, ...]], tyro.conf.arg(metavar="RUN")]
    """The runs' folders."""
    labels: tuple[str, ...] = ()
    """A name for each run, in order. By default the parts of their paths that differ."""
    by: Literal["steps", "seconds"] = "steps"
    """What the horizontal axis counts."""
    out: Path = Path("curves.png")
    """The picture to write, in the format that its extension names, such as .svg or .pdf."""


def run(options: Options) -> None:
    from ohhell_agents.training.curves import curves_picture, read_metrics

    if not options.runs:
        raise OhHellError("name at least one run's folder")
    labels = options.labels or _short_names(options.runs)
    if options.labels and not len(options.runs) == len(labels) == len(set(filter(None, labels))):
        raise OhHellError(
            f"give one label, unlike the others, for each of {len(options.runs)} runs"
        )
    picture_format(options.out)
    check_outputs((options.out, PICTURE))
    runs = dict(zip(labels, map(read_metrics, options.runs), strict=True))
    write_output(options.out, PICTURE, curves_picture(runs, options.by, options.out))
    say(Console(), f"The curves are in {options.out}")


def _short_names(folders: Sequence[Path]) -> list[str]:
    """Without the first and last parts that all the paths share."""
    paths = [Path(os.path.abspath(folder)).parts for folder in folders]  # noqa: PTH100
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while min(map(len, paths)) > 1 and len({parts[end] for parts in paths}) == 1:
            paths = [parts[rest] for parts in paths]
    return ["/".join(parts) for parts in paths]
