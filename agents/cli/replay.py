"""`ohhell replay`: a recorded game with every hand open."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from ohhell_agents.cli import ModelName
from ohhell_agents.runtime.console import Console
from ohhell_agents.table.sitting import Review
from ohhell_agents.table.terminal import TerminalReplay
from ohhell_env import Record


@dataclass
class Options:
    """Step through a recorded game, in the terminal or the browser."""

    #: A record from `ohhell play --record`, `ohhell evaluate --record` or `Record.save`.
    file: tyro.conf.Positional[Path]
    #: Show the moves where this agent would have chosen otherwise. champion also says what each one
    #: cost.
    agent: str | None = None
    #: Serve the game to the browser, on this machine only.
    web: bool = False
    #: The port for --web. By default 8642, or a free one if that is busy; 0 picks a free one.
    port: int | None = None
    model: ModelName = None


def run(options: Options) -> None:
    record = Record.load(options.file)

    def review() -> Review:
        with Console(stderr=True).status("going through the game"):  # a search takes a while
            return Review(record, options.agent, options.model)

    if not options.web:
        TerminalReplay(review()).run()
        return
    from ohhell_agents.table.server import listen, serve
    from ohhell_agents.table.web import replay_app

    with listen(options.port) as listener:
        serve(replay_app(review()), listener)
