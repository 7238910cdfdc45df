"""`ohhell plot`: several runs' learning curves in one picture."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

from ohhell_agents.cli.matches import check_outputs
from ohhell_agents.runtime.console import Console, say
from ohhell_env import OhHellError
from ohhell_env.io.files import write_atomically


@dataclass(frozen=True)
class Options:
    """Draws the learning curves of training runs together."""

    runs: Annotated[tyro.conf.Positional[tuple[Path, ...]], tyro.conf.arg(metavar="RUN")]
    """The runs' folders."""
    by: Literal["steps", "seconds"] = "steps"
    """What the horizontal axis counts."""
    out: Path = Path("curves.png")
    """The PNG file to write."""


def run(options: Options) -> None:
    from ohhell_agents.training.curves import curves_picture, read_metrics

    if not options.runs:
        raise OhHellError("name at least one run's folder")
    if options.out.suffix.lower() != ".png":
        raise OhHellError(f"--out must end in .png, not {str(options.out)!r}")
    check_outputs([options.out], [])
    runs = {str(folder): read_metrics(folder) for folder in options.runs}
    write_atomically(options.out, curves_picture(runs, options.by))
    say(Console(), f"The curves are in {options.out}")
