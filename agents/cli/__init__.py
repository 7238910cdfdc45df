"""The `ohhell` command. Each subcommand is a module here with `Options` and `run(options)`.

Those modules import numba and torch inside `run`, so that `--help` is quick.
"""

import importlib.metadata
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import tyro

from ohhell_agents.runtime.console import any_encoding, write_out
from ohhell_agents.runtime.imports import working_folder_on_path
from ohhell_agents.runtime.signals import exit_if_stuck, handle_stops
from ohhell_agents.runtime.workers import keep_freed_memory
from ohhell_env.errors import OhHellError, one_of

COMMANDS = {
    "train": "learn a policy by self-play",
    "imitate": "teach a trained policy what lookahead finds",
    "plot": "draw the learning curves of several runs together",
    "evaluate": "play duplicate matches against opponents",
    "compare": "tell which of two agents, or groups of runs, is better",
    "tournament": "rank several agents against each other",
    "exploit": "look for a best response, to see how beatable an agent is",
    "benchmark": "compare training algorithms over several seeds",
    "play": "sit at the table, in the terminal or the browser",
    "advise": "rank your moves in a hand at a real table",
    "replay": "step through a recorded game",
    "bot": "answer positions on standard input, for a game in any language",
    "compile": "fill the cache of compiled code, for a container image or a cluster",
}
USER_MISTAKE, INTERRUPTED = 2, 130

AgentName = Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="AGENT")]
_MODEL = "Your own network, as package.module:Class, for the policies that were trained with it."
ModelName = Annotated[str | None, tyro.conf.arg(help=_MODEL)]


@dataclass(frozen=True, kw_only=True)
class MatchOptions:
    """The flags of the commands that play matches."""

    #: A preset or a rules file. By default those that the first policy given as AGENT was trained
    #: for, or else river.
    rules: str | None = None
    #: Deal sequences for each match. By default 1,000, and fewer where a search plays.
    games: int | None = None
    #: Fixes the deals, the seating and the agents' random choices.
    seed: int = 0
    #: Whether an illegal move ends its match, or the lowest legal move is played for it.
    illegal: Literal["raise", "substitute"] = "raise"
    model: ModelName = None
    #: Processes for a long match between agents that declare reseed, as all of ours do. By default
    #: one for each core. The results do not depend on it.
    workers: int | None = None


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command, and returns the exit status."""
    with any_encoding(), exit_if_stuck(INTERRUPTED):
        try:
            with handle_stops():
                _run(*((sys.argv[1:] if arguments is None else arguments) or ["--help"]))
        except BrokenPipeError:
            pass  # the reader has seen all that it wants
        except (OhHellError, OSError) as error:
            write_out(sys.stderr, f"ohhell: {error}\n")
            return USER_MISTAKE
        except KeyboardInterrupt:
            write_out(sys.stderr, "\nohhell: interrupted\n")
            return INTERRUPTED
    return 0


def _run(name: str, *rest: str) -> None:
    if name == "--version":
        print("ohhell", importlib.metadata.version("ohhell"))
        return
    if name in ("-h", "--help"):
        print("usage: ohhell COMMAND [--help] ...\n       ohhell --version\n")
        print(*(f"  {command:<12}{purpose}" for command, purpose in COMMANDS.items()), sep="\n")
        return
    command = importlib.import_module(f"{__name__}.{one_of('command', name, COMMANDS)}")
    options = tyro.cli(command.Options, args=rest, prog=f"ohhell {name}")
    keep_freed_memory()
    with warnings.catch_warnings(), working_folder_on_path():
        warnings.showwarning = _show_warning
        command.run(options)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    write_out(sys.stderr, f"ohhell: warning: {message}\n")
