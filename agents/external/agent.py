"""An outside program as an agent: `run:COMMAND`."""

import contextlib
import functools
import json
import os
import queue
import shlex
import signal
import subprocess
import sys
import time
import weakref
from collections import deque
from subprocess import DEVNULL, PIPE
from threading import Lock, Thread, current_thread
from typing import IO, Any

import msgspec
import numpy as np
import psutil
from numpy.typing import NDArray

from ohhell_agents.core.agent import AgentError, BatchAgent
from ohhell_agents.core.names import PROGRAM
from ohhell_env import OhHellError, Rules, actions_of, layout_of
from ohhell_env.actions import Actions
from ohhell_env.conversion import positions_from
from ohhell_env.engine import Floats, Integers
from ohhell_env.engine.state import NOTHING
from ohhell_env.errors import as_amount, printable, quoted
from ohhell_env.rounds import Position, in_brief

PROTOCOL = 1
PATIENCE, PATIENCE_VARIABLE = 60.0, "OHHELL_MOVE_SECONDS"
MAX_REPLY = 65_536  # bytes

_ERRORS_KEPT = 2000  # bytes
_GRACE = 1.0  # seconds to exit, once its input has ended
_LOOK = 0.1  # seconds between looks at whether it lives, since its children may hold its pipes
# This leads the program's process group. Its input ends when we do, however we die.
_GUARD = f"import os, time; os.read(0, 1); time.sleep({_GRACE}); os.killpg(0, 9)"


class _ProgramError(Exception):
    """What a program did in place of answering."""


class ProgramAgent(BatchAgent):
    """Sends each position as a line of JSON, and reads a line with the move.

    A seat's memory is its finished rounds, already written as JSON. Each agent, and each copy of
    one, has its own process. There is no `reseed`, since a program's random choices are its own.
    """

    def __init__(self, command: str, rules: Rules) -> None:
        super().__init__(rules)
        self.name, self._command, self._actions = PROGRAM + command, command, actions_of(rules)
        common = {"protocol": PROTOCOL, "rules": rules.to_dict()}
        self._common = json.dumps(common, separators=(",", ":"))[1:]  # in ASCII, whatever the rules
        self._program: _Program | None = _Program(command, self)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_program": None}

    def close(self) -> None:
        """Ends the program now. A further move would start it again."""
        if self._program is not None:
            self._program.close()

    def new_memories(self, count: int) -> NDArray[Any]:
        return np.full(count, "", object)

    def remember(self, memories: NDArray[Any], observations: Floats) -> NDArray[Any]:
        ends = positions_from(self.rules, observations, np.zeros((len(observations), 0)))
        both = zip(memories, (_as_json(in_brief(end)) for end in ends), strict=True)
        return np.array([f"{old},{new}" if old else new for old, new in both], object)

    def _missing_memories(self, seen: Floats) -> Any:
        """Most programs need none. One that reads `finished` fails, since it is left out."""
        return [None if later else "" for later in layout_of(self.rules).split(seen)["round"][:, 0]]

    def choose(self, observations: Any, masks: Any, memories: Any = None) -> Integers:
        return self.attempt_batch(observations, masks, memories, strict=True)

    def attempt_batch(
        self, observations: Any, masks: Any, memories: Any, strict: bool = False
    ) -> Integers:
        """Like `act_batch`, but an action may be illegal, or NOTHING for an unreadable reply."""
        positions = positions_from(self.rules, observations, masks)
        finished = ("" if past is None else f'"finished":[{past}],' for past in memories)
        lines = [
            f"{_as_json(position)[:-1]},{past}{self._common}\n"
            for position, past in zip(positions, finished, strict=True)
        ]
        if self._program is None or not self._program.is_open():
            self._program = _Program(self._command, self)
        program, actions = self._program, list[int]()
        try:
            with program.lock:
                program.send(lines)
                for position in positions:
                    action, fault = _action_in(program.reply(), self._actions)
                    if strict and (fault or self._actions.names[action] not in position["legal"]):
                        name = quoted(self._actions.names[action])
                        raise _ProgramError(fault or f"made an illegal move, {name}")
                    actions.append(action)
        except BaseException as error:
            program.close()  # its replies are out of step with our questions
            if not isinstance(error, _ProgramError):
                raise
            errors = program.last_errors()
            raise AgentError(
                f"agent {self.name!r} {error}\nThe position: {_as_json(positions[len(actions)])}\n"
                + (f"Its standard error ends:\n{errors}" if errors else "It wrote no errors.")
            ) from None
        return np.array(actions, np.int64)


def _as_json(position: Position) -> str:
    return msgspec.json.encode(position).decode()  # `json` takes nine times as long


@functools.lru_cache(maxsize=256)  # most programs have one reply for each move
def _action_in(line: bytes, actions: Actions) -> tuple[int, str]:
    """The action in a reply, or else NOTHING and what is wrong with it."""
    try:
        return actions.id(json.loads(line)["move"]), ""
    except OhHellError as error:
        return NOTHING, f"answered with no move: {error}"
    except (ValueError, TypeError, LookupError, RecursionError):
        said = line.decode(errors="replace").strip()[:400]
        return NOTHING, f'answered {said!r}, which is not {{"move": …}}'


class _Program:
    """A process that answers each line with a line.

    It ends with its children when `owner` goes, on `close()`, or when we end.
    """

    def __init__(self, command: str, owner: object) -> None:
        self._patience, self._parent = _patience(), os.getpid()
        try:
            with contextlib.ExitStack() as on_failure:
                words = _words_of(command)
                group = _new_group(on_failure)  # which is spared our Ctrl-C
                process = subprocess.Popen(words, stdin=PIPE, stdout=PIPE, stderr=PIPE, **group)
                self._process, self._kill_group = process, on_failure.pop_all().close
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise OhHellError(f"cannot start the program {command!r}: {reason}") from None
        self.lock, self._owed = Lock(), 0  # lines that it has yet to answer
        self._requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._replies: deque[bytes | _ProgramError] = deque()
        self._done: queue.SimpleQueue[None] = queue.SimpleQueue()  # it has no more to say for now
        self._errors: deque[int] = deque(maxlen=_ERRORS_KEPT)
        jobs = {self._write: process.stdin, self._read: process.stdout, self._log: process.stderr}
        self._threads = [Thread(target=job, args=[pipe], daemon=True) for job, pipe in jobs.items()]
        self.close = weakref.finalize(owner, self._end)
        for thread in self._threads:
            thread.start()

    def is_open(self) -> bool:
        """A forked process must not share its parent's."""
        return self.close.alive and self._parent == os.getpid()

    def send(self, lines: list[str]) -> None:
        """Sends them all, without waiting for a reply."""
        self._owed = len(lines)
        self._requests.put("".join(lines).encode())

    def reply(self) -> bytes:
        deadline, status = time.monotonic() + self._patience, None
        while not self._replies:
            if status is not None:  # and its last lines have had time to come
                raise _ProgramError(f"exited with status {status}")
            if (status := self._process.poll()) is None and time.monotonic() > deadline:
                raise _ProgramError(
                    f"gave no answer in {self._patience:g} seconds (it must flush each line, and "
                    f"{PATIENCE_VARIABLE} sets the limit)"
                )
            # Being woken for each line would cost as much as writing its position.
            with contextlib.suppress(queue.Empty):
                self._done.get(timeout=_LOOK if status is None else _GRACE)
        if isinstance(reply := self._replies.popleft(), _ProgramError):
            raise reply
        return reply

    def last_errors(self) -> str:
        """The end of its standard error, as lines that are safe to print."""
        text = bytes(self._errors.copy()).decode(errors="replace")
        return "\n".join(f"  {printable(line)}" for line in text.strip().splitlines()[-10:])

    def _write(self, pipe: IO[bytes]) -> None:
        with contextlib.suppress(OSError), pipe:  # `_read` reports a program that has gone
            while lines := self._requests.get():
                pipe.write(lines)
                pipe.flush()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while 0 < len(line := pipe.readline(MAX_REPLY + 1)) <= MAX_REPLY and self._owed:
                self._owed = left = self._owed - 1  # before the reply, which lets more be sent
                self._replies.append(line)
                if not left:
                    self._done.put(None)
            if len(line) > MAX_REPLY:
                fault = f"wrote a line of over {MAX_REPLY:,} bytes"
            elif line:
                fault = f"wrote a line too many, {line[:80].decode(errors='replace')!r}"
            else:
                fault = "closed its standard output"
                with contextlib.suppress(subprocess.TimeoutExpired):
                    fault = f"exited with status {self._process.wait(_GRACE)}"
            self._replies.append(_ProgramError(fault))
            self._done.put(None)
            while pipe.read(2**16):  # or its last errors would be about a broken pipe
                pass

    def _log(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), 2**16):
                self._errors.extend(chunk[-_ERRORS_KEPT:])

    def _end(self) -> None:
        if os.getpid() != self._parent:
            return
        # Windows cannot kill a group, and elsewhere a child can leave it.
        process, children = self._process, list[Any]()
        try:
            with contextlib.suppress(psutil.Error):
                if process.poll() is None:
                    children = psutil.Process(process.pid).children(recursive=True)
            self._requests.put(b"")
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE)
        finally:
            self._kill_group()
            for each in [*children, process]:
                with contextlib.suppress(psutil.Error):
                    each.kill()
            process.wait()
        for thread in set(self._threads) - {current_thread()}:
            thread.join(_GRACE)


def _words_of(command: str) -> list[str]:
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters = True, ""
    words.escape = "" if sys.platform == "win32" else "\\"  # there it parts a path's folders
    if not (found := list(words)):
        raise ValueError("there is no command")
    return found


def _new_group(ending: contextlib.ExitStack) -> dict[str, Any]:
    """`Popen`'s keywords for joining a new process group, which `ending` kills."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    words = [sys.executable, "-I", "-S", "-c", _GUARD]
    guard = subprocess.Popen(words, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, process_group=0)

    def kill() -> None:
        with guard, contextlib.suppress(OSError):
            os.killpg(guard.pid, signal.SIGKILL)

    ending.callback(kill)
    return {"process_group": guard.pid}


def _patience() -> float:
    given = os.environ.get(PATIENCE_VARIABLE, PATIENCE)
    with contextlib.suppress(ValueError):
        given = float(given)
    return as_amount(PATIENCE_VARIABLE, given, high=1e6, zero=False)
