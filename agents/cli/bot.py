"""`ohhell bot`: an agent that answers positions on its standard input."""

import atexit
import contextlib
import io
import itertools
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, cast

from ohhell_agents.cli import AgentName, ModelName
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.external.bot import Bot
from ohhell_agents.loading import resolve, rules_for
from ohhell_env import Rules, jit


@dataclass(frozen=True)
class Options:
    """Reads positions, one line of JSON each, and answers each with a line that has its move."""

    #: Any agent that `ohhell evaluate` takes.
    agent: AgentName
    #: A preset or a rules file. By default a position's own rules, or else those that AGENT was
    #: trained for, or else river.
    rules: str | None = None
    #: Fixes the agent's random choices.
    seed: int = 0
    model: ModelName = None


def run(options: Options) -> None:
    seeds = itertools.count(options.seed)

    def enter(rules: Rules) -> Entrant:
        """No two players share their random choices, but a built-in one keeps its style."""
        seed = next(seeds)
        agent = spec.load(rules, options.seed if spec.name.kind == "built-in" else seed)
        if seed != options.seed and hasattr(agent, "reseed"):
            agent.reseed(seed)
        return Entrant(options.agent, agent)

    # On a new machine it answers while the compiler works, since a game may be on a clock.
    with _standard_output_alone() as replies, jit.mode("background"):
        spec = resolve(options.agent, options.model)
        rules = rules_for(options.rules, [spec])
        quick = spec.name.kind in ("built-in", "policy") and not spec.name.is_search
        bot = Bot(enter, rules, options.rules is not None, quick)
        bot.serve(cast(io.BufferedReader, sys.stdin.buffer), replies)


@contextlib.contextmanager
def _standard_output_alone() -> Iterator[IO[bytes]]:
    """Whatever else is printed meanwhile, by an agent or a library, goes to standard error."""
    printed = sys.stdout
    with os.fdopen(os.dup(1), "wb") as ours, contextlib.redirect_stdout(sys.stderr):
        os.dup2(2, 1)
        try:
            yield ours
        finally:
            printed.flush()
            os.dup2(ours.fileno(), 1)
            atexit.register(os.dup2, 2, 1)  # for exit handlers, and for the buffers of C code
