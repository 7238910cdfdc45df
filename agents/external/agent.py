"""An outside program as an agent: `run:COMMAND`."""

import functools
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.core.agent import AgentError, BatchAgent
from ohhell_agents.core.names import PROGRAM
from ohhell_agents.external.program import Program, ProgramError
from ohhell_env import OhHellError, Rules
from ohhell_env.actions import actions_of
from ohhell_env.conversion import positions_from
from ohhell_env.engine.state import NOTHING
from ohhell_env.errors import quoted
from ohhell_env.observation import layout_of
from ohhell_env.rounds import Position, in_brief

PROTOCOL = 1

_as_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class ProgramAgent(BatchAgent):
    """Sends each position as a line of JSON, and reads a line with the move.

    A seat's memory is its finished rounds, already written as JSON. Each agent, and each copy of
    one, has its own process. There is no `reseed`, since a program's random choices are its own.
    """

    def __init__(self, command: str, rules: Rules) -> None:
        super().__init__(rules)
        self.name, self._command, self._actions = PROGRAM + command, command, actions_of(rules)
        self._common = _as_json({"protocol": PROTOCOL, "rules": rules.to_dict()})[1:]
        self._program: Program | None = Program(command)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_program": None}

    def close(self) -> None:
        """Ends the program now. A further move would start it again."""
        if self._program is not None:
            self._program.close()

    def new_memories(self, count: int) -> NDArray[Any]:
        return np.full(count, "", object)

    def remember(self, memories: NDArray[Any], observations: NDArray[np.float32]) -> NDArray[Any]:
        ends = positions_from(self.rules, observations, np.zeros((len(observations), 0)))
        rounds = (f"{{{fields}}}" for fields in _fields_of(list(map(in_brief, ends))))
        both = zip(memories, rounds, strict=True)
        return np.array([f"{old},{new}" if old else new for old, new in both], object)

    def _missing_memories(self, seen: NDArray[np.float32]) -> Any:
        """Most programs need none. One that reads `finished` fails, since it is left out."""
        return [None if later else "" for later in layout_of(self.rules).split(seen)["round"][:, 0]]

    def choose(self, observations: Any, masks: Any, memories: Any = None) -> NDArray[np.int64]:
        return self.attempt_batch(observations, masks, memories, strict=True)

    def attempt_batch(
        self, observations: Any, masks: Any, memories: Any, strict: bool = False
    ) -> NDArray[np.int64]:
        """Like `act_batch`, with NOTHING for each reply that is no legal move."""
        positions = positions_from(self.rules, observations, masks)
        finished = ("" if past is None else f'"finished":[{past}],' for past in memories)
        lines = [
            f"{{{fields},{past}{self._common}\n"
            for fields, past in zip(_fields_of(positions), finished, strict=True)
        ]
        if self._program is None or not self._program.is_open():
            self._program = Program(self._command)
        program, actions = self._program, list[int]()
        try:
            with program.lock:
                program.send(lines)
                for position in positions:
                    action, fault = self._action(program.reply(), position)
                    if fault and strict:
                        raise ProgramError(fault)
                    actions.append(action)
        except BaseException as error:
            program.close()  # its replies are out of step with our questions
            if not isinstance(error, ProgramError):
                raise
            errors = program.last_errors()
            raise AgentError(
                f"agent {self.name!r} {error}\nThe position: {_as_json(positions[len(actions)])}\n"
                + (f"Its standard error ends:\n{errors}" if errors else "It wrote no errors.")
            ) from None
        return np.array(actions, np.int64)

    def _action(self, line: bytes, position: Position) -> tuple[int, str]:
        """The action in a reply, or else NOTHING and what is wrong with it."""
        try:
            action = self._actions.id(move := _move_in(line))
        except OhHellError as error:
            return NOTHING, f"answered with no move: {error}"
        except (ValueError, TypeError, LookupError, RecursionError):
            said = line.decode(errors="replace").strip()[:400]
            return NOTHING, f'answered {said!r}, which is not {{"move": …}}'
        if self._actions.names[action] not in position["legal"]:
            return NOTHING, f"made an illegal move, {quoted(move)}"
        return action, ""


def _fields_of(positions: list[Position]) -> list[str]:
    """Each as JSON without its braces. One call for all takes half the time of a call for each."""
    return _as_json(positions)[2:-2].split("},{") if positions else []


@functools.lru_cache(maxsize=256)  # most programs have one reply for each move
def _move_in(line: bytes) -> Any:
    return json.loads(line)["move"]
