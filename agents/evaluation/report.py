"""What a match found: as attributes, as JSON, as rows for pandas and as tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from ohhell_agents.evaluation.lineup import PlayedGames
from ohhell_agents.evaluation.statistics import finite_or_none, with_interval
from ohhell_agents.runtime.sheet import Sheet, short_names
from ohhell_env import Game, OhHellError
from ohhell_env.engine import Doubles
from ohhell_env.rounds import Round

ILLEGAL_TITLE = "Illegal moves, each replaced by the lowest legal one"

_Setting: TypeAlias = tuple[str, str, int, int, int, int, int, str | None]  # the first columns


class RoundRow(NamedTuple):
    agent: str
    opponent: str
    deal: int  # the deal sequence, from 1, as in the names of records
    seat: int  # from 0
    round: int  # from 1; with `opponent`, `deal` and `seat`, it joins the two kinds of row
    hand_size: int
    place: int  # in the bidding, from 1
    trump: str | None  # a suit's letter, none or inversion
    hand: str  # as dealt
    bid: int
    tricks: int
    points: int
    opponent_points: float  # its mean with the same cards in the same seat
    margin: float


class DecisionRow(NamedTuple):
    agent: str
    opponent: str
    deal: int
    seat: int
    round: int
    hand_size: int
    place: int
    trump: str | None  # None until an auction has settled it
    hand: str  # the cards still held
    phase: str  # bid or play, and in an auction also trump or rebid
    bid: int | None  # the agent's own, once it is made
    tricks: int  # those that it has taken so far
    trick: str  # the cards on the table, from the lead on
    legal: str
    move: str
    round_margin: float  # the `margin` of that round's row


@dataclass(frozen=True)
class RoundResult:
    """The agent's means for one round of some kind."""

    margin: float  # its points less the opponent's with the same cards in the same seat
    margin_ci95: float
    score: float
    bid_accuracy: float
    overbid_rate: float  # it bid more tricks than it took
    underbid_rate: float


@dataclass(frozen=True)
class HandSizeResult(RoundResult):
    hand_size: int


@dataclass(frozen=True)
class PlaceResult(RoundResult):
    place: int  # in the bidding: 1 is first, and the dealer is last


@dataclass(frozen=True, repr=False)
class MatchResult:
    """The agent's means for one game. `margins` has the margin of each deal sequence."""

    agent: str
    opponent: str
    games: int  # deal sequences, each played once from every seat
    margin: float  # the agent's score less the mean of the others'
    margin_ci95: float  # the half-width, over deal sequences; infinite for a single one
    score: float
    win_rate: float  # equal leaders share a win
    bid_accuracy: float
    overbid_rate: float
    underbid_rate: float
    by_hand_size: tuple[HandSizeResult, ...]
    by_place: tuple[PlaceResult, ...]
    agent_version: str  # a name that keeps its meaning, such as expert-v1 for expert
    opponent_version: str
    illegal_actions: int  # moves of either side that `illegal="substitute"` replaced
    opponent_illegal_actions: int  # the opponent's share of those
    margins: Doubles = field(compare=False)  # by deal sequence
    played: tuple[PlayedGames, ...] = field(default=(), compare=False)  # with `keep_games`

    def to_dict(self) -> dict[str, Any]:
        """Everything but `margins` and the games, ready for strict JSON."""
        fields = {k: v for k, v in for_json(self).items() if k not in ("margins", "played")}
        return fields | {k: list(map(for_json, fields[k])) for k in ("by_hand_size", "by_place")}

    def rounds(self) -> Iterator[RoundRow]:
        """A row for each round that the agent played, for `pandas.DataFrame`."""
        return (row for game in self._games() for row in _round_rows(*game))

    def decisions(self) -> Iterator[DecisionRow]:
        """A row for each time that the agent had a choice."""
        return (row for game in self._games() for row in _decision_rows(*game))

    def _games(self) -> Iterator[tuple[PlayedGames, int, int, int]]:
        """Each game's batch, its sequence in the batch and in the match, and the agent's seat."""
        if not self.played:
            raise OhHellError("rows need the games, so call play_match with keep_games=True")
        sequences = [(batch, at) for batch in self.played for at in range(len(batch.seeds))]
        seats = range(len(self.by_place))
        return ((*each, deal, seat) for deal, each in enumerate(sequences, 1) for seat in seats)

    def __repr__(self) -> str:
        return (
            f"<MatchResult: {self.agent!r} against {self.opponent!r}, margin "
            f"{with_interval(self.margin, self.margin_ci95)} over {self.games:,} deal sequences>"
        )

    def _repr_html_(self) -> str:
        return "".join(map(Sheet.html, match_tables([self], f"{self.agent}, for one game")))


def _round_rows(batch: PlayedGames, at: int, deal: int, seat: int) -> Iterator[RoundRow]:
    for past in batch.replay(at, seat)[0].finished_rounds:
        own = (at, seat, past.index, 0)
        points, theirs = int(batch.points[own]), float(batch.others_points[own[:3]])
        yield RoundRow(
            *_setting(batch, deal, own, past),
            hand=" ".join(past.dealt[seat]),
            bid=int(batch.bids[own]),
            tricks=past.tricks[seat],
            points=points,
            opponent_points=theirs,
            margin=points - theirs,
        )


def _decision_rows(batch: PlayedGames, at: int, deal: int, seat: int) -> Iterator[DecisionRow]:
    game = Game(batch.rules, int(batch.seeds[at]), skip_forced=True)
    for move in batch.moves_of(at, seat):
        if game.turn == seat:
            now, names = game.round, game.actions.names
            own = (at, seat, now.index, 0)
            yield DecisionRow(
                *_setting(batch, deal, own, now),
                hand=" ".join(now.hands[seat]),
                phase=now.phase,
                bid=now.bids[seat],
                tricks=now.tricks[seat],
                trick=" ".join(play.card for play in now.trick),
                legal=", ".join(names[action] for action in game.legal_actions()),
                move=names[move],
                round_margin=float(batch.points[own] - batch.others_points[own[:3]]),
            )
        game.step(move)


def _setting(batch: PlayedGames, deal: int, own: tuple[int, ...], now: Round) -> _Setting:
    (agent, opponent), place = batch.names, int(batch.places[own]) + 1
    return agent, opponent, deal, own[1], now.index + 1, now.hand_size, place, now.trump


def for_json(result: Any) -> dict[str, Any]:
    return {**vars(result), "margin_ci95": finite_or_none(result.margin_ci95)}


def match_tables(results: Sequence[MatchResult], title: str) -> list[Sheet]:
    """One agent's matches: in all, by hand size and by place in the bidding."""
    names = short_names(result.opponent for result in results)
    opponents = [names[result.opponent] for result in results]
    cells = "the margin for one round and the share of bids made"
    by_size = Sheet("cards", *opponents, title=f"By hand size, {cells}")
    for sizes in zip(*(result.by_hand_size for result in results), strict=True):
        by_size.add_row(str(sizes[0].hand_size), *map(_round_cell, sizes))
    by_place = Sheet("place", *opponents, title=f"By place in the bidding, {cells}")
    for places in zip(*(result.by_place for result in results), strict=True):
        deals = " (dealer)" if places[0] is results[0].by_place[-1] else ""
        by_place.add_row(f"{places[0].place}{deals}", *map(_round_cell, places))
    bids = Sheet("opponent", "made", "too high", "too low", title="Its bids")
    illegal = Sheet("against", "the agent's", "the opponent's", title=ILLEGAL_TITLE)
    for opponent, each in zip(opponents, results, strict=True):
        shares = each.bid_accuracy, each.overbid_rate, each.underbid_rate
        bids.add_row(opponent, *(f"{share:.1%}" for share in shares))
        theirs = each.opponent_illegal_actions
        illegal.add_row(opponent, f"{each.illegal_actions - theirs:,}", f"{theirs:,}")
    replaced = [illegal] if any(each.illegal_actions for each in results) else []
    return [results_table(results, title), *replaced, by_size, by_place, bids]


def results_table(results: Sequence[MatchResult], title: str = "") -> Sheet:
    """A row for each opponent."""
    names = short_names(result.opponent for result in results)
    headings = "opponent", "games", "margin (95%)", "score", "win rate", "bids made"
    sheet = Sheet(*headings, title=title)
    for result in results:
        sheet.add_row(
            names[result.opponent],
            f"{result.games:,}",
            with_interval(result.margin, result.margin_ci95),
            f"{result.score:.1f}",
            f"{result.win_rate:.1%}",
            f"{result.bid_accuracy:.1%}",
        )
    return sheet


def _round_cell(result: RoundResult) -> str:
    return f"{with_interval(result.margin, result.margin_ci95, 2)} {result.bid_accuracy:4.0%}"
