"""The JSON of a game record: written to be read, and read as people write it.

This checks the form alone. Whether the deals and moves are legal is for the engine to say.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ohhell_env.actions import actions_of
from ohhell_env.errors import OhHellError, as_integer, in_range, quoted
from ohhell_env.formulas import FormerFormulas, Formulas
from ohhell_env.io.files import plain_fields, plain_key, whole_number
from ohhell_env.io.rules_file import rules_from_fields
from ohhell_env.rules import MAX_HAND, MAX_PLAYERS, Rules, default_names
from ohhell_env.scoring import MAX_POINTS

FORMAT, VERSION = "ohhell-record", 1
MAX_BYTES = 16_000_000  # the longest possible game takes 1 MB as we write it
MAX_DEPTH = 16  # a scoring table needs 5

_KEYS = ("format", "version", "rules", "players", "seed", "dealer", "rounds")
_MAX_MOVES = MAX_PLAYERS * (MAX_HAND + 2)  # of a round with an auction


class RecordedRound(NamedTuple):
    hands: tuple[tuple[str, ...], ...]  # as dealt, by seat
    turned: str | None
    moves: tuple[str, ...]
    scores: tuple[int, ...] | None  # the totals after a finished round, to detect damage


def read_fields(document: Any) -> dict[str, Any]:
    """The fields of a `Record` from parsed JSON."""
    _check_format(document)
    fields = plain_fields(document, "a record", _KEYS)
    _require(fields, "rules", "dealer", "rounds")
    rules, seed = _read_rules(fields["rules"]), fields.get("seed")
    if not isinstance(fields["rounds"], list) or not fields["rounds"]:
        raise OhHellError("'rounds' must be a list of at least one round")
    if len(fields["rounds"]) > len(rules.hand_sizes):
        raise OhHellError(
            f"it has {len(fields['rounds'])} rounds, but its rules have {len(rules.hand_sizes)}"
        )
    return {
        "rules": rules,
        "players": checked_names(rules, fields.get("players")),
        "seed": None if _is_blank(seed) else in_range("seed", whole_number(seed), 0),
        "dealer": in_range("dealer", whole_number(fields["dealer"]), 0, rules.players - 1),
        "rounds": tuple(
            _read_round(rules, entry, number) for number, entry in enumerate(fields["rounds"], 1)
        ),
    }


def as_formerly_scored(rules: Rules) -> Rules:
    """The rules with a table of what their formulas paid before 0.3, for a record of that time."""
    if not isinstance(rules.scoring, Formulas):
        return rules
    former = FormerFormulas(rules.scoring.made, rules.scoring.missed)

    def points(bid: int, tricks: int, size: int) -> int:
        is_played = size in rules.hand_sizes
        return former.points(bid, tricks, size, rules.players, MAX_POINTS) if is_played else 0

    return rules.replace(scoring=points, hand_sizes=rules.hand_sizes)


def checked_names(rules: Rules, players: Any) -> tuple[str, ...]:
    if players is None:
        return default_names(rules)
    if not (
        isinstance(players, list | tuple)
        and len(players) == rules.players
        and all(isinstance(name, str) for name in players)
    ):
        raise OhHellError(f"players must be a list of {rules.players} names, not {quoted(players)}")
    return tuple(players)


def _check_format(document: Any) -> None:
    """This comes before all else, since a newer version may have keys that this one lacks."""
    pairs = document.items() if isinstance(document, Mapping) else ()
    header = {plain_key(key): value for key, value in pairs}
    if plain_key(str(header.get("format"))) != plain_key(FORMAT):
        raise OhHellError(f'it is not a game record, which has "format": "{FORMAT}"')
    _require(header, "version")
    version = in_range("version", whole_number(header["version"]), 1)
    if version > VERSION:
        raise OhHellError(
            f"it has format version {version}, and this ohhell reads up to version {VERSION}; "
            "upgrade ohhell to open it"
        )


def _require(fields: Mapping[str, Any], *keys: str) -> None:
    for key in keys:
        if fields.get(key) is None:
            raise OhHellError(f"{key!r} is missing")


def _read_rules(rules: Any) -> Rules:
    # A name is a preset's and never a path: opening a record must not open other files.
    return rules_from_fields({"preset": rules} if isinstance(rules, str) else rules)


def _read_round(rules: Rules, entry: Any, number: int) -> RecordedRound:
    actions, place = actions_of(rules), f"round {number}"
    try:
        fields = plain_fields(entry, "a round", RecordedRound._fields)
        _require(fields, "hands")
        if not isinstance(fields["hands"], list):
            raise OhHellError(f"'hands' must be a list of {rules.players} hands")
        hands = tuple(
            tuple(actions.name(actions.card(card)) for card in listed("each hand", hand))
            for hand in fields["hands"]
        )
        turned = None if _is_blank(fields.get("turned")) else actions.card(fields["turned"])
        scores = None if _is_blank(fields.get("scores")) else _read_scores(rules, fields["scores"])
        moves: list[str] = []
        for move in listed("'moves'", fields.get("moves")):
            place = f"round {number}, move {len(moves) + 1}"
            is_bid = type(whole_number(move)) is int
            moves.append(actions.name(actions.id(f"bid {whole_number(move)}" if is_bid else move)))
    except OhHellError as error:
        raise OhHellError(f"{place}: {error}") from None
    shown = None if turned is None else actions.name(turned)
    return RecordedRound(hands, shown, tuple(moves), scores)


def _read_scores(rules: Rules, scores: Any) -> tuple[int, ...]:
    items = listed("'scores'", scores)
    if len(items) != rules.players:
        raise OhHellError(f"'scores' must be a list of {rules.players} totals")
    return tuple(as_integer("each of 'scores'", whole_number(score)) for score in items)


def _is_blank(value: Any) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def listed(what: str, value: Any) -> list[Any]:
    """A list, or one string such as "bid 1, bid 0, AS 2S"."""
    if value is None:
        return []
    if isinstance(value, str):
        value = re.findall(r"(?i)(?:(?:bid|trump)\s+)?[^\s,;]+", value)
    elif isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, list | tuple):
        raise OhHellError(f"{what} must be a list, not {quoted(value)}")
    if len(value) > _MAX_MOVES:
        raise OhHellError(f"{what} has {len(value):,} entries, more than any round has")
    return list(value)


def write_fields(
    rules: Rules,
    players: Sequence[str],
    seed: int | None,
    dealer: int,
    rounds: Sequence[RecordedRound],
) -> str:
    """JSON with a line for each hand, for the bidding and for each trick."""
    header = {
        "format": _line(FORMAT),
        "version": _line(VERSION),
        "rules": _mapping({name: _line(value) for name, value in rules.to_dict().items()}),
        "players": _line(players),
        # As a number, a seed past 2**53 would be rounded by JavaScript and by jq.
        "seed": _line(seed if seed is None or seed < 2**53 else str(seed)),
        "dealer": _line(dealer),
        "rounds": _block("[]", [_write_round(rules, entry) for entry in rounds]),
    }
    return _mapping(header) + "\n"


def _write_round(rules: Rules, entry: RecordedRound) -> str:
    actions = actions_of(rules)
    bidding = sum(actions.id(move) >= actions.first_bid for move in entry.moves)
    starts = range(bidding, len(entry.moves), rules.players)
    rows = [entry.moves[:bidding], *(entry.moves[at : at + rules.players] for at in starts)]
    fields = {
        "hands": _block("[]", [_line(hand) for hand in entry.hands]),
        "turned": entry.turned and _line(entry.turned),
        "moves": _block("[]", [_line(row)[1:-1] for row in rows if row]),
        "scores": entry.scores and _line(entry.scores),
    }
    return _mapping({key: text for key, text in fields.items() if text})


def _line(value: Any) -> str:
    # A lone surrogate, as in a file's name, cannot be encoded, so it stays an escape.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _mapping(fields: Mapping[str, str]) -> str:
    return _block("{}", [f'"{key}": {text}' for key, text in fields.items()])


def _block(brackets: str, items: Sequence[str]) -> str:
    inside = ",\n".join(items).replace("\n", "\n  ")
    return f"{brackets[0]}\n  {inside}\n{brackets[1]}" if items else brackets
