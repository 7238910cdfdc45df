"""`ohhell play`: a person against agents."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from ohhell_agents.cli import ModelName
from ohhell_agents.table import saving
from ohhell_agents.table.sitting import Sitting
from ohhell_agents.table.terminal import TerminalPlay
from ohhell_env import OhHellError, Rules, RulesLike, jit, load_rules
from ohhell_env.files import home_expanded


@dataclass
class Options:
    """Play Oh Hell against agents, in the terminal or the browser."""

    #: A preset's name, or the path of a TOML or JSON rules file. By default, river.
    rules: str | None = None
    #: The size of the table, you included, if it differs from the rules'.
    players: int | None = None
    #: One agent for all the other seats, or one for each, starting on your left. From easy to hard:
    #: beginner, casual, strong, expert (the default), champion.
    opponents: tuple[str, ...] | None = None
    #: The agent that gives hints. By default, expert.
    hints: str | None = None
    #: Fixes the deals and the opponents' choices.
    seed: int | None = None
    #: A new file for the game's record. It is saved after each of your moves.
    record: Path | None = None
    #: Go on with an unfinished game: the one in this record, or else the last one. Every game is
    #: saved after each move, in your user folder or in the one that OHHELL_GAMES names. An opponent
    #: that is code (run: or module:factory) must be named again.
    resume: Annotated[tuple[()] | tuple[Path] | None, tyro.conf.arg(metavar="[RECORD]")] = None
    #: Serve a card table to the browser, on this machine only.
    web: bool = False
    #: The port for --web. By default 8642, or a free one if that is busy; 0 picks a free one.
    port: int | None = None
    model: ModelName = None


def run(options: Options) -> None:
    record = options.record and Path(home_expanded(options.record))
    source = Path(home_expanded(*options.resume)) if options.resume else None
    if options.resume == ():
        source = record if record and record.exists() else saving.last_game()
    if record and record != source:
        saving.check_new_record(record)  # before the agents load, which can take a while
    with contextlib.ExitStack() as stack, jit.mode("background"):
        if options.web:
            from ohhell_agents.table.server import listen, serve
            from ohhell_agents.table.web import WebPlay

            listener = stack.enter_context(listen(options.port))
        if source:
            sitting = saving.resume(source, options.opponents or (), options.hints, options.model)
            same_rules = _rules(options, sitting.rules) == sitting.rules
            if not same_rules or options.seed not in (None, sitting.game.seed):
                raise OhHellError("a resumed game keeps its own --rules, --players and --seed")
            sitting.seed = options.seed
        else:
            opponents = ["expert"] if options.opponents is None else options.opponents
            rules, hints = _rules(options, "river"), options.hints or "expert"
            sitting = Sitting(rules, opponents, hints, options.seed, options.model)
        repeated = {"--port": options.port, "--model": options.model}
        flags = [word for pair in repeated.items() if pair[1] is not None for word in pair]
        recorder = saving.Recorder(sitting, record or source, ["--web"] * options.web + flags)
        if source and record not in (None, source):
            saving.forget(source)
        stack.callback(recorder.report)  # also when an agent fails
        if options.web:
            serve(WebPlay(sitting, recorder).app(), listener)
        else:
            TerminalPlay(sitting).run()


def _rules(options: Options, usual: RulesLike) -> Rules:
    changes = {} if options.players is None else {"players": options.players}
    return load_rules(options.rules or usual, **changes)
