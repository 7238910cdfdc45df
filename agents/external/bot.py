"""Any agent as a program that answers positions."""

import functools
import json
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np

from ohhell_agents.core.agent import remembers
from ohhell_agents.core.entrant import Entrant
from ohhell_env import OhHellError, Rules
from ohhell_env.actions import actions_of
from ohhell_env.conversion import last_view_from, observation_from
from ohhell_env.errors import quoted
from ohhell_env.game import Observation
from ohhell_env.io.rules_file import rules_from_fields
from ohhell_env.position import KEYS, Position
from ohhell_env.rules import MAX_ROUNDS

MAX_LINE = 1_000_000  # bytes


def reply_to(
    entrant: Entrant, rules: Rules, observation: Observation, memories: Any = None
) -> dict[str, Any]:
    """The agent's move and, if it declares them, the legal moves' probabilities."""
    seen, masks, names = (*(row[None] for row in observation.values()), actions_of(rules).names)
    if not masks.any():
        raise OhHellError("it is not this seat's turn")
    action = entrant.answers(seen, masks, np.arange(1), memories=memories)[0]
    reply: dict[str, Any] = {"move": names[action]}
    if (declared := entrant.distribution(seen, masks, memories)) is not None:
        legal = np.flatnonzero(masks).tolist()
        reply["probabilities"] = {names[each]: round(float(declared[0, each]), 6) for each in legal}
    return reply


class Bot:
    """It plays under `rules` if they are `fixed`, and otherwise under any that a position has."""

    def __init__(self, enter: Callable[[Rules], Entrant], rules: Rules, fixed: bool) -> None:
        self._enter, self._rules, self._fixed = functools.lru_cache(8)(enter), rules, fixed
        self._fields: Any = rules.to_dict()
        self._default = rules
        self._enter(rules)

    def serve(self, lines: IO[bytes], replies: IO[bytes]) -> None:
        for line in _lines_of(lines):
            try:
                reply = self._answer(_position_in(line))
            except OhHellError as error:
                reply = {"error": str(error)}
            replies.write(json.dumps(reply).encode() + b"\n")
            replies.flush()

    def _answer(self, position: Position) -> dict[str, Any]:
        rules = self._rules_of(position)
        entrant, observation = self._enter(rules), observation_from(rules, **_keywords(position))
        memories = _memories(entrant, rules, position) if remembers(entrant.agent) else None
        return reply_to(entrant, rules, observation, memories)

    def _rules_of(self, position: Position) -> Rules:
        if (fields := position.get("rules")) is None:
            return self._default
        if fields != self._fields:  # reading rules takes longer than a move
            # A string is a preset's name, since a line never makes us open a file.
            rules = rules_from_fields({"preset": fields} if isinstance(fields, str) else fields)
            if self._fixed and rules != self._default:
                raise OhHellError("the position's rules are not those that --rules gave")
            self._rules, self._fields = rules, fields
        return self._rules


def _lines_of(stream: IO[bytes]) -> Iterator[bytes]:
    """Cuts a line that is too long, without ever holding all of it."""
    while line := stream.readline(MAX_LINE + 1):
        rest = line
        while len(rest) > MAX_LINE and not rest.endswith(b"\n"):
            rest = stream.readline(MAX_LINE + 1)
        yield line


def _position_in(line: bytes) -> Any:
    if len(line) > MAX_LINE:
        raise OhHellError(f"the line is longer than the limit of {MAX_LINE:,} bytes")
    try:
        position = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise OhHellError(f"the line is not JSON in UTF-8: {error}") from None
    _keywords(position)
    return position


def _keywords(position: Any) -> dict[str, Any]:
    if not isinstance(position, dict):
        raise OhHellError(f"a position must be a JSON object, not {quoted(position)}")
    if missing := [key for key in ("seat", "dealer", "round", "hand") if key not in position]:
        raise OhHellError(f"the position lacks {', '.join(missing)}")
    return {key: position[key] for key in KEYS if key in position}


def _memories(entrant: Entrant, rules: Rules, position: Position) -> Any:
    finished, memories, before = position.get("finished") or [], entrant.new_memories(1), -1
    if not isinstance(finished, list) or len(finished) > MAX_ROUNDS:
        raise OhHellError("finished must be a list of this game's earlier rounds")
    for number, past in enumerate(finished, start=1):
        try:
            view = last_view_from(rules, **_keywords(past))
            if past["seat"] != position["seat"] or not before < past["round"] < position["round"]:
                raise OhHellError("it must be the same seat's, and the rounds must be in order")
        except OhHellError as error:
            raise OhHellError(f"finished round {number}: {error}") from None
        memories, before = entrant.remember(memories, view[None]), past["round"]
    return memories
