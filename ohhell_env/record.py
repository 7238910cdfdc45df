"""A game as its rules, deals and moves: all that is needed to play it again exactly.

Its JSON is written to be read, and read as people write it. Reading checks the form alone: whether
the deals and moves are legal is for the engine to say.
"""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from ohhell_env import files
from ohhell_env.actions import actions_of
from ohhell_env.deals import listed
from ohhell_env.errors import OhHellError, as_integer, in_range, quoted, within
from ohhell_env.files import PathLike, plain_fields, plain_key, whole_number
from ohhell_env.game import Game
from ohhell_env.rules import Rules, default_names
from ohhell_env.rules_file import embedded_rules
from ohhell_env.scoring import Formulas

FORMAT, VERSION = "ohhell-record", 1
MAX_BYTES = 16_000_000  # the longest possible game takes 1 MB as we write it
MAX_DEPTH = 16  # a scoring table needs 5

_KEYS = ("format", "version", "rules", "players", "seed", "dealer", "rounds")


class RecordedRound(NamedTuple):
    hands: tuple[tuple[str, ...], ...]  # as dealt, by seat
    turned: str | None
    moves: tuple[str, ...]
    scores: tuple[int, ...] | None  # the totals after a finished round, to detect damage


@dataclass(frozen=True)
class Record:
    """A finished or unfinished game. Make one with `Record.of` or `Record.load`."""

    rules: Rules
    players: tuple[str, ...]  # names, by seat
    seed: int | None  # deals the rounds that an unfinished game has not reached
    dealer: int  # of the first round
    rounds: tuple[RecordedRound, ...]

    @classmethod
    def of(cls, game: Game, players: Sequence[str] | None = None) -> Self:
        """A game so far, such as `env.unwrapped.game`, with its forced moves too."""
        if not isinstance(game, Game):
            raise OhHellError(f"give a Game, such as env.unwrapped.game, not {quoted(game)}")
        names = _checked_names(game.rules, players)
        played = game.finished_rounds + ([] if game.over else [game.round])
        if not played or played[0].index > 0:
            raise OhHellError(
                f"this game was taken up in round {(played or [game.round])[0].index + 1}, "
                "so what came before is unknown and it cannot be recorded"
            )
        rounds = []
        for past in played:
            moves = tuple(move.name for move in past.moves)
            scores = past.scores if past.phase == "over" else None
            rounds.append(RecordedRound(past.dealt, past.shown, moves, scores))
        return cls(game.rules, names, game.seed, played[0].dealer, tuple(rounds))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Reads a record, and checks it by playing it through."""
        path = files.home_expanded(path)
        document = files.read_json(path, "record", MAX_BYTES, MAX_DEPTH)
        with within(files.file_label(path, "record")):
            return cls(*_read_fields(document))._checked()

    def save(self, path: PathLike) -> None:
        """Writes the record atomically, in place of any file of that name."""
        files.write_atomically(files.home_expanded(path), self.to_json().encode())

    def to_json(self) -> str:
        """JSON with a line for each hand, for the bidding and for each trick."""
        rules, seed = self.rules, self.seed
        header = {
            "format": _line(FORMAT),
            "version": _line(VERSION),
            "rules": _mapping({name: _line(value) for name, value in rules.to_dict().items()}),
            "players": _line(self.players),
            # As a number, a seed past 2**53 would be rounded by JavaScript and by jq.
            "seed": _line(seed if seed is None or seed < 2**53 else str(seed)),
            "dealer": _line(self.dealer),
            "rounds": _block("[]", [_write_round(rules, past) for past in self.rounds]),
        }
        return _mapping(header) + "\n"

    def replay(self) -> Game:
        """The game after its last recorded move. An unfinished one can be played on."""
        game = self._start()
        for _ in self._play(game):
            pass
        return game

    def positions(self) -> Iterator[tuple[Game, int]]:
        """For each move, a copy of the game just before it and the action that was taken."""
        game = self._start()
        return ((game.copy(), action) for action in self._play(game))

    def _checked(self) -> Self:
        """This record, or the same under what an earlier release made of its formulas."""
        try:
            self.replay()
        except OhHellError:
            with contextlib.suppress(OhHellError):
                former = replace(self, rules=_as_formerly_scored(self.rules))
                former.replay()
                return former
            raise
        return self

    def _start(self) -> Game:
        deals = [{"hands": past.hands, "turned": past.turned} for past in self.rounds]
        return Game(self.rules, self.seed or 0, dealer=self.dealer, deals=deals)

    def _play(self, game: Game) -> Iterator[int]:
        """Yields each action once it is known to be legal, and then makes it."""
        for number, past in enumerate(self.rounds, start=1):
            ended = False
            for count, move in enumerate(past.moves, start=1):
                place, action = f"round {number}, move {count}", game.actions.id(move)
                if ended:
                    raise OhHellError(f"{place}: {move} comes after the round's last card")
                if reason := game.why_illegal(action):
                    raise OhHellError(f"{place}: {move} is illegal for seat {game.turn} ({reason})")
                yield action
                ended = game.step(action)
            if not ended and (past.scores or number < len(self.rounds)):
                raise OhHellError(
                    f"round {number}, move {len(past.moves) + 1}: the move is missing, "
                    f"with seat {game.turn} to act"
                )
            if past.scores and past.scores != game.scores:
                raise OhHellError(
                    f"round {number}: the moves give the scores {list(game.scores)}, not "
                    f"{quoted(list(past.scores))}; if you changed them, remove 'scores' "
                    "from this round on"
                )


def _read_fields(document: Any) -> tuple[Any, ...]:
    """The fields of a `Record` from parsed JSON."""
    _check_format(document)
    fields = plain_fields(document, "a record", _KEYS)
    _require(fields, "rules", "dealer", "rounds")
    rules, seed = embedded_rules(fields["rules"]), fields.get("seed")
    if not isinstance(rounds := fields["rounds"], list) or not rounds:
        raise OhHellError("'rounds' must be a list of at least one round")
    if len(rounds) > (most := len(rules.hand_sizes)):
        raise OhHellError(f"it has {len(rounds)} rounds, but its rules have {most}")
    names = _checked_names(rules, fields.get("players"))
    seed = None if _is_blank(seed) else in_range("seed", whole_number(seed), 0)
    dealer = in_range("dealer", whole_number(fields["dealer"]), 0, rules.players - 1)
    played = tuple(_read_round(rules, each, number) for number, each in enumerate(rounds, start=1))
    return rules, names, seed, dealer, played


def _as_formerly_scored(rules: Rules) -> Rules:
    """The rules with a table of what their formulas gave before 0.3, for a record of that time."""
    if not isinstance(formulas := rules.scoring, Formulas):
        return rules

    def points(bid: int, tricks: int, size: int) -> int:
        is_played = size in rules.hand_sizes
        return formulas.points(bid, tricks, size, rules.players, former=True) if is_played else 0

    return rules.replace(scoring=points, hand_sizes=rules.hand_sizes)


def _checked_names(rules: Rules, players: Any) -> tuple[str, ...]:
    if players is None:
        return default_names(rules)
    has_each = isinstance(players, list | tuple) and len(players) == rules.players
    if not has_each or not all(isinstance(name, str) for name in players):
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


def _read_round(rules: Rules, given: Any, number: int) -> RecordedRound:
    actions, moves = actions_of(rules), []

    def card(name: Any) -> str:
        return actions.names[actions.card(name)]

    with within(f"round {number}"):
        fields = plain_fields(given, "a round", RecordedRound._fields)
        _require(fields, "hands")
        if not isinstance(fields["hands"], list):
            raise OhHellError(f"'hands' must be a list of {rules.players} hands")
        hands = tuple(tuple(map(card, listed("each hand", hand))) for hand in fields["hands"])
        turned = None if _is_blank(fields.get("turned")) else card(fields["turned"])
        scores = None if _is_blank(fields.get("scores")) else _read_scores(rules, fields["scores"])
        written = listed("'moves'", fields.get("moves"))
    for count, move in enumerate(written, start=1):
        with within(f"round {number}, move {count}"):
            is_bid = type(whole_number(move)) is int
            moves.append(actions.names[actions.id(f"bid {whole_number(move)}" if is_bid else move)])
    return RecordedRound(hands, turned, tuple(moves), scores)


def _read_scores(rules: Rules, scores: Any) -> tuple[int, ...]:
    if len(totals := listed("'scores'", scores)) != rules.players:
        raise OhHellError(f"'scores' must be a list of {rules.players} totals")
    return tuple(as_integer("each of 'scores'", whole_number(total)) for total in totals)


def _is_blank(value: Any) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def _write_round(rules: Rules, past: RecordedRound) -> str:
    actions = actions_of(rules)
    bidding = sum(actions.id(move) >= actions.first_bid for move in past.moves)
    starts = range(bidding, len(past.moves), rules.players)
    rows = [past.moves[:bidding], *(past.moves[at : at + rules.players] for at in starts)]
    fields = {
        "hands": _block("[]", [_line(hand) for hand in past.hands]),
        "turned": past.turned and _line(past.turned),
        "moves": _block("[]", [_line(row)[1:-1] for row in rows if row]),
        "scores": past.scores and _line(past.scores),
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
