"""Saves the games of a match as records."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from ohhell_agents.evaluation.lineup import PlayedGames
from ohhell_agents.runtime.outputs import LOCK_NAME, claim_folder
from ohhell_env import OhHellError
from ohhell_env.record import Record


@contextlib.contextmanager
def records_folder(folder: Path) -> Iterator[None]:
    """Holds the folder, unless saving there could replace earlier records."""
    with claim_folder(folder, "records", "*"):  # other files do no harm
        try:
            if any(folder.glob("match*-deal*-seat*.json")):
                name = repr(str(folder))
                raise OhHellError(f"{name} already holds a match's records; choose another folder")
            yield
        finally:
            with contextlib.suppress(OSError):  # so that every file there is a record
                (folder / LOCK_NAME).unlink()


def recorded(
    batches: Iterable[PlayedGames], folder: Path, match: int, limit: int
) -> Iterator[PlayedGames]:
    """Passes the batches on, and saves every rotation of the first `limit` deal sequences."""
    saved = 0
    for batch in batches:
        for sequence in range(min(len(batch.seeds), limit - saved)):
            saved += 1
            for seat in range(batch.rules.players):
                game, names = batch.replay(sequence, seat)
                path = folder / f"match{match}-deal{saved:03}-seat{seat}.json"
                Record.of(game, players=names).save(path)
        yield batch
