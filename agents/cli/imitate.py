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

    #: A policy of a cards model: expert, generalist, a policy file or a run folder.
    teacher: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="POLICY")]
    #: A new folder for the result. After an interruption, the same command carries on.
    out: Path = Path("runs/imitation")
    #: A preset, a rules file, or mixed. By default those that POLICY was trained for.
    rules: str | None = None
    #: About how many rounds to learn from.
    rounds: int = 200_000
    #: Fixes the deals and every random choice.
    seed: int = 0
    #: Try other bids four times as often, which takes longer.
    bids: bool = False
    #: Also learn among players of other styles, and after odd bids.
    strangers: bool = False
    #: Processes that share the work. By default one for each core.
    workers: int | None = None


def run(options: Options) -> None:
    with progress_bar(1, "learning") as bar:
        path = imitate(**vars(options), progress=bar.advance)
    say(Console(), f"The policy is in {path}")
