"""Any agent as a program that answers positions."""

import functools
import io
import itertools
import json
import math
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from ohhell_agents.core.agent import remembers
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.external.agent import PROTOCOL, ProgramAgent
from ohhell_agents.models.agent import PolicyAgent
from ohhell_env import OhHellError, Rules, actions_of
from ohhell_env.conversion import last_view_from, observation_from
from ohhell_env.deals import listed
from ohhell_env.errors import quoted, within
from ohhell_env.files import whole_number
from ohhell_env.game import Observation
from ohhell_env.rounds import KEYS, Position
from ohhell_env.rules import MAX_ROUNDS
from ohhell_env.rules_file import embedded_rules

MAX_LINE = 1_000_000  # bytes
Enter = Callable[[Rules], Entrant]

# Many languages write every number as a float, so 10.0 is 10.
_parse = json.JSONDecoder(parse_float=lambda text: whole_number(float(text))).decode


def replies_to(
    entrant: Entrant, rules: Rules, observations: Sequence[Observation], memories: Any = None
) -> list[dict[str, Any]]:
    """For each, the agent's move and, if it declares them, the legal moves' probabilities."""
    seen = np.array([each["observation"] for each in observations])
    masks = np.array([each["action_mask"] for each in observations])
    declared: Any = None
    if type(agent := entrant.agent) is PolicyAgent:  # so that its network runs only once
        actions, declared = entrant.blamed("decide", lambda: agent.decide(seen, masks))
    if declared is None or math.isnan(declared.sum()):  # a broken network, which this reports
        actions = entrant.answers(seen, masks, np.arange(len(masks)), memories=memories)
        declared = entrant.distribution(seen, masks, memories)
    names = actions_of(rules).names
    replies: list[dict[str, Any]] = [{"move": names[action]} for action in actions.tolist()]
    if declared is not None:
        for reply, odds, mask in zip(replies, declared, masks, strict=True):
            legal = mask.nonzero()[0].tolist()
            reply["probabilities"] = {names[move]: round(odds.item(move), 6) for move in legal}
    return replies


class _Question(NamedTuple):
    entrant: Entrant
    rules: Rules
    observation: Observation
    memories: Any


class Bot:
    """It plays under `rules` if they are `fixed`, and otherwise under any that a position has.

    A `quick` agent is asked about all the lines that are waiting at once.
    """

    def __init__(self, enter: Enter, rules: Rules, fixed: bool, quick: bool) -> None:
        self._enter, self._rules, self._fixed = functools.lru_cache(8)(enter), rules, fixed
        self._fields: Any = rules.to_dict()
        self._default, self._quick = rules, not remembers(self._enter(rules).agent) and quick

    def serve(self, stream: io.BufferedIOBase, output: IO[bytes]) -> None:
        for lines in _waiting_lines(stream):
            for _, batch in itertools.groupby(map(self._read, lines), self._batch_of):
                replies = self._answer(list(batch))
                output.write("".join([f"{json.dumps(reply)}\n" for reply in replies]).encode())
                output.flush()

    def _read(self, line: bytes) -> _Question | OhHellError:
        try:
            keywords = _keywords(position := _position_in(line))
            rules = self._rules_of(position)
            entrant, observation = self._enter(rules), observation_from(rules, **keywords)
            _narrow(observation["action_mask"], rules, position.get("legal"))
            memories = _memories(entrant, rules, position) if remembers(entrant.agent) else None
            return _Question(entrant, rules, observation, memories)
        except OhHellError as error:
            return error

    def _batch_of(self, asked: _Question | OhHellError) -> object:
        return asked.entrant if self._quick and isinstance(asked, _Question) else object()

    def _answer(self, batch: list[Any]) -> list[dict[str, Any]]:
        try:
            if isinstance(batch[0], OhHellError):
                raise batch[0]
            entrant, rules, _, memories = batch[0]
            return replies_to(entrant, rules, [each.observation for each in batch], memories)
        except OhHellError as error:
            return [{"error": str(error)}] * len(batch)

    def _rules_of(self, position: Position) -> Rules:
        if (fields := position.get("rules")) is None:
            return self._default
        if fields != self._fields:  # reading rules takes longer than a move
            rules = embedded_rules(fields)
            if self._fixed and rules != self._default:
                raise OhHellError("the position's rules are not those that --rules gave")
            self._rules, self._fields = rules, fields
        return self._rules


def _waiting_lines(stream: io.BufferedIOBase) -> Iterator[list[bytes]]:
    """The lines that have come so far. One that is too long is cut, and never held whole."""
    rest = b""
    while chunk := stream.read1(2**16):
        *lines, rest = (rest[: MAX_LINE + 1] + chunk).split(b"\n")
        yield lines
    yield [rest] if rest else []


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
    """Leaves in `mask` only the moves that the position lists too, if it lists any."""
    if not (actions := set(mask.nonzero()[0].tolist())):
        raise OhHellError("it is not this seat's turn")
    given = actions if legal is None else set(map(actions_of(rules).id, listed("legal", legal)))
    if not actions & given:
        raise OhHellError("legal has none of the moves that the rules allow in this position")
    for action in actions - given:
        mask[action] = 0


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
        with within(f"finished round {number}"):
            view = last_view_from(rules, **_keywords(past))
            if past["seat"] != position["seat"] or not before < past["round"] < position["round"]:
                raise OhHellError("it must be the same seat's, and the rounds must be in order")
        memories, before = entrant.remember(memories, view[None]), past["round"]
    return memories
