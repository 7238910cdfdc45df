"""Saves a game after every move, and takes it up again.

A game is an ordinary record: the user's file, or else one in `games_folder()`. While it is
unfinished it has a bookmark in that folder, which finds the record and its agents' policy files.
"""

import contextlib
import hashlib
import itertools
import json
import os
import secrets
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import platformdirs

from ohhell_agents.core.names import parse_name
from ohhell_agents.runtime.console import ohhell_command
from ohhell_agents.runtime.outputs import RECORD, check_outputs
from ohhell_agents.table.sitting import Sitting
from ohhell_agents.table.words import short_name
from ohhell_env import OhHellError, Record
from ohhell_env.errors import quoted
from ohhell_env.files import file_label, require_writable, write_atomically

_NO_CODE = ("built-in", "policy")  # the kinds of agent that a bookmark may name


def games_folder() -> Path:
    """The user's own folder for ohhell's state, unless `OHHELL_GAMES` names another."""
    usual = platformdirs.user_state_path("ohhell", appauthor=False) / "games"
    return Path(os.environ.get("OHHELL_GAMES") or usual).absolute()


def check_new_record(path: Path) -> None:
    """Refuses a path that cannot be written or is taken, even by an earlier game's record."""
    if os.path.lexists(path):
        raise OhHellError(
            f"{str(path)!r} exists already; add --resume to go on with an unfinished game in it, "
            "or give --record a new file's name"
        )
    check_outputs((path, RECORD))


def last_game() -> Path:
    """The last unfinished game. One in which the person never moved comes after all others."""
    found = []
    for fields in map(_read, games_folder().glob("*.bookmark")):
        with contextlib.suppress(KeyError, OSError):  # its record may be gone
            path = Path(fields["record"])
            found.append((fields["begun"], path.stat().st_mtime_ns, path))
    if not found:
        raise OhHellError("there is no unfinished game to go on with; give --resume a record")
    return max(found)[-1]


def resume(path: Path, opponents: Sequence[str], hints: str | None, model: str | None) -> Sitting:
    """The game in `path`, with its own agents unless others are named. No file makes code run."""
    record, label = Record.load(path), file_label(path, "record")
    if record.replay().over:
        raise OhHellError(f"{label} holds a finished game, which `ohhell replay` shows")
    saved, seated = _read(_bookmark(path)).get("agents", {}), []
    saved = {key: name for key, name in saved.items() if parse_name(name).kind in _NO_CODE}
    for seat, player in enumerate([] if opponents else record.players[1:], start=1):
        seated.append(name := saved.get(player, player.removesuffix(f" {seat}")))
        if player not in saved and parse_name(name).kind != "built-in":
            raise OhHellError(
                f"{label} has the opponent {quoted(name)}, and ohhell runs or opens nothing on a "
                "file's word; name the opponents again with --opponents"
            )
    hints = hints or saved.get("hints", "expert")
    sitting = Sitting(record.rules, opponents or seated, hints, None, model, record)
    sitting.names = tuple(map(short_name, record.players)) if seated else sitting.names
    return sitting


class Recorder:
    """Saves `sitting` as `path`, and later games as `NAME-2.json`, `NAME-3.json` and so on.

    Without a path, a game is kept until it ends or is discarded. `flags` are repeated on resuming.
    """

    def __init__(self, sitting: Sitting, path: Path | None, flags: Sequence[object] = ()) -> None:
        self.paths = [path or games_folder() / f"unfinished-{secrets.token_hex(4)}.json"]
        self._known: set[int] = set()  # hashes of the contents that we may replace
        if path and path.exists():
            require_writable(path)
            self._known.add(hash(path.read_bytes()))
        self._is_named, self._is_resumed = not _is_ours(self.paths[0]), bool(self._known)
        self._sitting, self._flags, self._failure = sitting, flags, ""
        sitting.save = self.save
        self.save(sitting)

    def save(self, sitting: Sitting) -> None:
        """A failure only warns: the game goes on, and the next move tries again."""
        if sitting is not self._sitting and (self._sitting.moves_made or self._is_resumed):
            forget(self.paths[-1])
            self._known.clear()
        self._sitting, warned, self._failure = sitting, self._failure, ""
        try:
            self._write(sitting.record().to_json().encode())
        except (OhHellError, OSError) as error:
            self._failure = f"the game is not saved: {error}"
            if not warned:
                warnings.warn(self._failure, stacklevel=1)
        if sitting.game.over:
            forget(self.paths[-1])
        else:
            self._write_bookmark()

    def resume_command(self) -> str | None:
        """What the person can paste to go on. It names the code that a file may not name."""
        sitting, words = self._sitting, list(self._flags)
        for flag, agents in (("--opponents", sitting.opponents), ("--hints", [sitting.hints])):
            if any(agent.name.kind not in _NO_CODE for agent in agents):
                words += [flag, *agents]
        words += ["--resume", *self.paths[-1:] * (self._is_named or not sitting.moves_made)]
        return None if sitting.game.over or self._failure else ohhell_command("play", *words)

    def report(self) -> None:
        """Prints where the games are, and how to go on. Raises if the user's file is behind."""
        if self._is_named and self._failure:
            raise OhHellError(self._failure)
        if self._is_named:
            print(f"Recorded in {', '.join(map(str, self.paths))}")
        if command := self.resume_command():
            print(f"The game is saved. To go on with it: {command}")

    def _write(self, content: bytes) -> None:
        first, path = self.paths[0], self.paths[-1]
        if not self._is_named:
            games_folder().mkdir(0o700, parents=True, exist_ok=True)
        if path.exists() and hash(path.read_bytes()) not in self._known:  # as from a second table
            numbered = (first.with_stem(f"{first.stem}-{count}") for count in itertools.count(2))
            self.paths.append(next(each for each in numbered if not os.path.lexists(each)))
        self._known.add(hash(content))
        write_atomically(self.paths[-1], content)

    def _write_bookmark(self) -> None:
        path, sitting = self.paths[-1].absolute(), self._sitting
        agents = dict(zip(sitting.names[1:], sitting.opponents, strict=True), hints=sitting.hints)
        names = {
            key: str(Path(str(agent)).absolute() if agent.name.kind == "policy" else agent)
            for key, agent in agents.items()
        }
        fields = {"record": str(path), "begun": sitting.moves_made > 0, "agents": names}
        with contextlib.suppress(OhHellError, OSError):  # the record can still be named
            games_folder().mkdir(0o700, parents=True, exist_ok=True)
            write_atomically(_bookmark(path), json.dumps(fields).encode())


def forget(record: Path) -> None:
    """Drops a game's bookmark, and its record too unless that is the user's file."""
    with contextlib.suppress(OSError):
        _bookmark(record).unlink()
        if _is_ours(record):
            record.unlink()


def _is_ours(record: Path) -> bool:
    return record.parent == games_folder() and record.match("unfinished-*.json")


def _bookmark(record: Path) -> Path:
    digest = hashlib.sha256(os.fsencode(record.resolve())).hexdigest()
    return games_folder() / f"{digest[:16]}.bookmark"


def _read(bookmark: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, TypeError, ValueError):
        return dict(json.loads(bookmark.read_bytes()))
    return {}
