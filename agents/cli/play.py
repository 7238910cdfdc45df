"""`ohhell play`: a person against agents."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from ohhell_agents.table import require_web
from ohhell_env import load_rules


@dataclass
class Options:
    """Play Oh Hell against agents, in the terminal or the browser."""

    rules: str = "river"
    """A preset's name, or the path of a TOML or JSON rules file."""
    players: int | None = None
    """The size of the table, you included, if it differs from the rules'."""
    opponents: tuple[str, ...] = ("expert",)
    """One agent for all the other seats, or one for each, starting on your left. From easy to
    hard: beginner, casual, strong, expert, champion."""
    hints: str = "expert"
    """The agent that gives hints."""
    seed: int | None = None
    """Fixes the deals and the opponents' choices."""
    record: Path | None = None
    """A new file for the game's record. It is saved after each of your moves."""
    web: bool = False
    """Serve a card table to the browser, on this machine only."""
    port: int | None = None
    """The port for --web. By default 8642, or a free one if that is busy; 0 picks a free one."""
    model: str | None = None
    """Your own network, as package.module:Class, for the policies that were trained with it."""


def run(options: Options) -> None:
    from ohhell_agents.table.recorder import Recorder, new_record_path
    from ohhell_agents.table.sitting import Sitting
    from ohhell_agents.table.terminal_play import TerminalPlay

    changes = {} if options.players is None else {"players": options.players}
    rules = load_rules(options.rules, **changes)
    if options.record is not None:
        new_record_path(options.record)  # before the agents load, which can take a while
    with contextlib.ExitStack() as stack:
        if options.web:
            require_web()
            from ohhell_agents.table.server import listen, serve
            from ohhell_agents.table.web_play import WebPlay

            listener = stack.enter_context(listen(options.port))
        sitting = Sitting(rules, options.opponents, options.hints, options.seed, options.model)
        recorder = None if options.record is None else Recorder(options.record, sitting)
        if options.web:
            serve(WebPlay(sitting, options.seed, recorder).app(), listener)
        else:
            TerminalPlay(sitting, recorder, options.seed).run()
    if recorder:
        print(recorder.report())
