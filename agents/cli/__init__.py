"""The `ohhell` command. Each subcommand is a module here with `Options` and `run(options)`.

Those modules import numba and torch inside `run`, so that `--help` is quick. A module may also
have `stored_defaults(options)`, for what the flags that were not given should stand for.
"""

import functools
import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import tyro

from ohhell_agents.memory import keep_freed_memory
from ohhell_env.errors import OhHellError, one_of

COMMANDS = {
    "train": "learn a policy by self-play",
    "evaluate": "play duplicate matches against opponents",
    "tournament": "rank several agents against each other",
    "exploit": "train a best response, to see how beatable an agent is",
    "benchmark": "compare training algorithms over several seeds",
    "play": "sit at the table, in the terminal or the browser",
    "replay": "step through a recorded game",
}
USER_MISTAKE, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command, and returns the exit status."""
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        print("usage: ohhell COMMAND [--help] ...\n")
        print(*(f"  {command:<12}{purpose}" for command, purpose in COMMANDS.items()), sep="\n")
        return 0
    try:
        command = importlib.import_module(f"{__name__}.{one_of('command', name, COMMANDS)}")
        parse = functools.partial(tyro.cli, command.Options, args=rest, prog=f"ohhell {name}")
        options = parse()
        if hasattr(command, "stored_defaults") and (stored := command.stored_defaults(options)):
            options = parse(default=stored)
        keep_freed_memory()
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            command.run(options)
    except BrokenPipeError:
        # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (OhHellError, OSError) as error:
        print(f"ohhell: {error}", file=sys.stderr)
        return USER_MISTAKE
    except KeyboardInterrupt:
        print("\nohhell: interrupted", file=sys.stderr)
        return INTERRUPTED
    return 0


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"ohhell: warning: {message}", file=sys.stderr)
