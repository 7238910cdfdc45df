"""`ohhell imitate`: teaches a trained policy what lookahead finds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from ohhell_agents.runtime.console import Console, progress_bar, say
from ohhell_agents.training.run import imitate


@dataclass(frozen=True)
class Options:
    """Improves a trained policy by teaching it what one move of lookahead finds."""

    teacher: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="POLICY")]
    """A policy of a cards model: expert, generalist, a policy file or a run folder."""
    out: Path = Path("runs/imitation")
    """A new folder for the result. After an interruption, the same command carries on."""
    rules: str | None = None
    """A preset, a rules file, or mixed. By default those that POLICY was trained for."""
    rounds: int = 200_000
    """About how many rounds to learn from."""
    seed: int = 0
    """Fixes the deals and every random choice."""
    bids: bool = False
    """Try other bids four times as often, which takes longer."""
    strangers: bool = False
    """Also learn among players of other styles, and after odd bids."""
    workers: int | None = None
    """Processes that share the work. By default one for each core."""


def run(options: Options) -> None:
    with progress_bar(1, "learning") as bar:
        path = imitate(**vars(options), progress=bar.advance)
    say(Console(), f"The policy is in {path}")
