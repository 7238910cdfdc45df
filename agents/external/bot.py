"""Any agent as a program that answers positions."""

import functools
import json
from collections.abc import Callable, Iterator
from typing import IO, Any

from ohhell_agents.core.agent import remembers
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.external.agent import PROTOCOL, ProgramAgent
from ohhell_agents.models.agent import PolicyAgent
from ohhell_env import OhHellError, Rules
from ohhell_env.actions import actions_of
from ohhell_env.conversion import last_view_from, observation_from
from ohhell_env.deals import listed
from ohhell_env.engine.state import NOTHING
from ohhell_env.errors import quoted
from ohhell_env.game import Observation
from ohhell_env.io.files import whole_number
from ohhell_env.io.rules_file import embedded_rules
from ohhell_env.rounds import KEYS, Position
from ohhell_env.rules import MAX_ROUNDS

MAX_LINE = 1_000_000  # bytes

# Many languages write every number as a float, so 10.0 is 10.
_parse = json.JSONDecoder(parse_float=lambda text: whole_number(float(text))).decode


def reply_to(
    entrant: Entrant, rules: Rules, observation: Observation, memories: Any = None
) -> dict[str, Any]:
    """The agent's move and, if it declares them, the legal moves' probabilities."""
    seen, masks = observation["observation"][None], observation["action_mask"][None]
    if not (legal := masks[0].nonzero()[0].tolist()):
        raise OhHellError("it is not this seat's turn")
    action = NOTHING
    declared: Any = None
    if type(agent := entrant.agent) is PolicyAgent:  # so that its network runs only once
        actions, declared = entrant.blamed("decide", lambda: agent.decide(seen, masks))
        action = actions.item()
    if action not in legal:
        declared = entrant.distribution(seen, masks, memories)
        action = entrant.answer(observation, memories)
    names = actions_of(rules).names
    reply: dict[str, Any] = {"move": names[action]}
    if declared is not None:
        reply["probabilities"] = {names[each]: round(declared.item(each), 6) for each in legal}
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
        keywords, rules = _keywords(position), self._rules_of(position)
        entrant, observation = self._enter(rules), observation_from(rules, **keywords)
        if position.get("legal") is not None:
            _narrow(observation["action_mask"], rules, position["legal"])
        memories = _memories(entrant, rules, position) if remembers(entrant.agent) else None
        return reply_to(entrant, rules, observation, memories)

    def _rules_of(self, position: Position) -> Rules:
        if (fields := position.get("rules")) is None:
            return self._default
        if fields != self._fields:  # reading rules takes longer than a move
            rules = embedded_rules(fields)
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
        position = _parse(line.decode().removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise OhHellError(f"the line is not JSON in UTF-8: {error}") from None
    if isinstance(position, dict) and position.get("protocol") not in (None, PROTOCOL):
        raise OhHellError(
            f"the position is for protocol {quoted(position['protocol'])}, and this ohhell "
            f"speaks protocol {PROTOCOL}; upgrade ohhell to answer a newer one"
        )
    return position


def _narrow(mask: Any, rules: Rules, legal: Any) -> None:
    """Leaves in `mask` only the moves that the position lists too."""
    allowed = set(map(actions_of(rules).id, listed("legal", legal)))
    if left_out := [action for action in mask.nonzero()[0].tolist() if action not in allowed]:
        mask[left_out] = 0
        if not mask.any():
            raise OhHellError("legal has none of the moves that the rules allow in this position")


def _keywords(position: Any) -> dict[str, Any]:
    if not isinstance(position, dict):
        raise OhHellError(f"a position must be a JSON object, not {quoted(position)}")
    if missing := [key for key in ("seat", "dealer", "round", "hand") if key not in position]:
        raise OhHellError(f"the position lacks {', '.join(missing)}")
    return {key: position[key] for key in KEYS if key in position}


def _memories(entrant: Entrant, rules: Rules, position: Position) -> Any:
    finished, memories, before = position.get("finished"), entrant.new_memories(1), -1
    if finished is None and position["round"] and not isinstance(entrant.agent, ProgramAgent):
        raise OhHellError(
            'this agent remembers earlier rounds, so list them under "finished", or send '
            '"finished": [] to play without them'
        )
    finished = finished or []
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
