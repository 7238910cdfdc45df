"""An outside program as an agent: `run:COMMAND`."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.core.agent import PROGRAM, AgentError, BatchAgent
from ohhell_agents.external.program import Program, ProgramError, program_for
from ohhell_env import OhHellError, Rules
from ohhell_env.actions import actions_of
from ohhell_env.conversion import position_from
from ohhell_env.errors import quoted
from ohhell_env.position import Position, in_brief

PROTOCOL = 1


class ProgramAgent(BatchAgent):
    """Sends each position as a line of JSON, and reads a line with the move.

    A seat's memory is its finished rounds, already written as JSON.
    """

    def __init__(self, command: str, rules: Rules) -> None:
        super().__init__(rules)
        self.name, self._command, self._actions = PROGRAM + command, command, actions_of(rules)
        self._common = _as_json({"protocol": PROTOCOL, "rules": rules.to_dict()})[1:]
        self._program: Program | None = program_for(command)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_program": None}

    def close(self) -> None:
        """Ends the program now. A further move would start it again."""
        if self._program is not None:
            self._program.close()

    def new_memories(self, count: int) -> NDArray[Any]:
        return np.full(count, "", object)

    def remember(self, memories: NDArray[Any], observations: NDArray[np.float32]) -> NDArray[Any]:
        no_moves = np.zeros(len(self._actions), np.int8)
        rounds = (_as_json(in_brief(self._position(seen, no_moves))) for seen in observations)
        both = zip(memories, rounds, strict=True)
        return np.array([f"{old},{new}" if old else new for old, new in both], object)

    def choose(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8], memories: Any = None
    ) -> NDArray[np.int64]:
        return self.attempt_batch(observations, masks, memories, strict=True)

    def attempt_batch(
        self, observations: Any, masks: Any, memories: Any, strict: bool = False
    ) -> NDArray[np.int64]:
        """Like `act_batch`, with -1 for each reply that is no legal move."""
        positions = list(map(self._position, observations, masks))
        lines = [
            f'{_as_json(position)[:-1]},"finished":[{finished}],{self._common}\n'.encode()
            for position, finished in zip(positions, memories, strict=True)
        ]
        program = self._program = program_for(self._command)
        actions: list[int] = []
        try:
            with program.lock:
                program.send(lines)
                for position in positions:
                    line = program.reply()
                    try:
                        actions.append(self._action(line, position))
                    except ProgramError:
                        if strict:
                            raise
                        actions.append(-1)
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

    def _position(self, seen: NDArray[np.float32], mask: NDArray[np.int8]) -> Position:
        return position_from(self.rules, {"observation": seen, "action_mask": mask})

    def _action(self, line: bytes, position: Position) -> int:
        try:
            move = json.loads(line)["move"]
        except (ValueError, TypeError, LookupError, RecursionError):
            said = line.decode(errors="replace").strip()[:400]
            raise ProgramError(f'answered {said!r}, which is not {{"move": …}}') from None
        try:
            action = self._actions.id(move)
        except OhHellError as error:
            raise ProgramError(f"answered with no move: {error}") from None
        if self._actions.names[action] not in position["legal"]:
            raise ProgramError(f"made an illegal move, {quoted(move)}")
        return action


def _as_json(data: Position) -> str:
    return json.dumps(data, separators=(",", ":"))
