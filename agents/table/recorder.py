"""Keeps the file named by `--record` up to date, so that leaving in any way loses nothing."""

import itertools
import os
import warnings
from pathlib import Path

from ohhell_agents.runtime.outputs import RECORD, check_outputs, write_output
from ohhell_agents.table.sitting import Sitting
from ohhell_env.errors import OhHellError
from ohhell_env.io.files import home_expanded


def new_record_path(path: Path) -> Path:
    """Refuses a path that cannot be written or is taken, even by an earlier game's record."""
    path = Path(home_expanded(path))
    if os.path.lexists(path):
        raise OhHellError(f"{str(path)!r} exists already; give --record a new file's name")
    check_outputs((path, RECORD))
    return path


class Recorder:
    """Saves a first game as `path`, and later ones as `NAME-2.json`, `NAME-3.json` and so on."""

    def __init__(self, path: Path, sitting: Sitting) -> None:
        self.paths = [new_record_path(path)]
        self._sitting = sitting
        self._failure: OhHellError | None = None
        self._write()

    def save(self, sitting: Sitting) -> None:
        """A failure only warns: the game goes on, and the next move tries again."""
        if sitting is not self._sitting and self._sitting.moves_made:
            first = self.paths[0]
            numbered = (first.with_stem(f"{first.stem}-{count}") for count in itertools.count(2))
            self.paths.append(next(path for path in numbered if not os.path.lexists(path)))
        self._sitting, self._failure = sitting, None
        try:
            self._write()
        except OhHellError as error:
            self._failure = error
            warnings.warn(str(error), stacklevel=1)

    def report(self) -> str:
        """Where the games are. Raises if the last one could not be saved."""
        if self._failure:
            raise self._failure
        return f"Recorded in {', '.join(map(str, self.paths))}"

    def _write(self) -> None:
        write_output(self.paths[-1], RECORD, self._sitting.record().to_json().encode())
