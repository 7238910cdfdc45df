"""What `evaluate` and `tournament` share: their defaults and their output files."""

import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ohhell_env import OhHellError, Rules, load_rules
from ohhell_env.io.files import write_atomically

DEFAULT_GAMES = 1000
# The moves in a match of the default length when an agent searches.
_SEARCH_MOVES = {"montecarlo": 100_000, "champion": 10_000}


def rules_for(given: str | None, agents: Sequence[str]) -> Rules:
    """The rules asked for, or else those of the first policy that has its own, or else `river`."""
    if given is not None:
        return load_rules(given)
    from ohhell_agents.models.names import trained_rules

    return next(filter(None, map(trained_rules, agents)), Rules())


def games_for(given: int | None, agents: Sequence[str], rules: Rules) -> int:
    return default_games(agents, rules) if given is None else given


def default_games(agents: Sequence[str], rules: Rules) -> int:
    """Search is a thousand times slower than the other players, so it gets fewer games."""
    moves = [_SEARCH_MOVES.get(os.fspath(agent).partition(":")[0]) for agent in agents]
    if not any(moves):
        return DEFAULT_GAMES
    from ohhell_agents.evaluation.duplicate import games_within

    games = games_within(min(filter(None, moves)), rules)
    return max(5, min(DEFAULT_GAMES, round(games, -1)))


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[str | None]) -> None:
    """Refuses, before any long work, a file that cannot be written or that the command needs."""
    taken = {os.path.realpath(name) for name in inputs if name and os.path.isfile(name)}  # noqa: PTH113
    for path in filter(None, outputs):
        target = Path(os.path.realpath(path))
        try:
            if str(target) in taken or target.suffix == ".safetensors":
                raise OSError("that would replace a policy, the rules or another output")
            if target.exists() and not target.is_file():
                raise OSError("it is a folder" if target.is_dir() else "it is not a regular file")
            tempfile.TemporaryFile(dir=target.parent).close()
        except OSError as error:
            raise OhHellError(f"cannot write {str(path)!r}: {error.strerror or error}") from None
        taken.add(str(target))


def write_json(path: Path, document: dict[str, Any]) -> None:
    write_atomically(path, (json.dumps(document, indent=2, allow_nan=False) + "\n").encode())
