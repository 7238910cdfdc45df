"""Saves the games of a match as records."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from ohhell_agents.evaluation.lineup import PlayedGames
from ohhell_env import OhHellError
from ohhell_env.record import Record


def prepare_folder(folder: Path) -> None:
    """Makes the folder, unless saving there could replace earlier records."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OhHellError(f"cannot save records in {str(folder)!r}: {error.strerror}") from None
    if any(folder.glob("match*-deal*-seat*.json")):
        raise OhHellError(f"{str(folder)!r} already holds a match's records; choose another folder")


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
