"""A position from outside the engine: one seat's hand, and the moves that all have seen."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ohhell_env.actions import actions_of
from ohhell_env.cards import SUIT_NAMES
from ohhell_env.deals import read_shown
from ohhell_env.engine import tables
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import NOTHING, OVER, PLAY, SUIT_COUNT, new_games
from ohhell_env.errors import OhHellError, in_range, quoted
from ohhell_env.game import Game, Observation
from ohhell_env.io.record_file import listed
from ohhell_env.io.rules_file import RulesLike, load_rules
from ohhell_env.rounds import HIDDEN_BID, Round, describe_round
from ohhell_env.rules import MAX_SCORE, Rules

_SUIT_WORDS = (*SUIT_NAMES, "joker")


def observation_from(
    rules: RulesLike,
    seat: int,
    dealer: int,
    round: int,
    hand: Sequence[str],
    turned: str | None = None,
    moves: Sequence[str] = (),
    scores: Sequence[int] | None = None,
) -> Observation:
    """What `env.observe` would give `seat`, in a game that is being played somewhere else.

    `round` counts from 0, and `dealer` dealt it. `hand` is as dealt, and `turned` is the shown
    card. `moves` are the round's bids, trump call and cards so far, with "bid ?" for a bid that is
    still hidden. `scores` are the totals as they stand, by seat, or None for a start from zero.
    """
    rules = load_rules(rules)
    seat = in_range("seat", seat, 0, rules.players - 1)
    replay = _Replay(rules, dealer, round, turned)
    replay.take_up(seat, hand)
    replay.play(moves)
    if replay.game["phase"] == OVER and round < len(rules.hand_sizes) - 1:
        raise OhHellError("these moves finish the round, so give the next round's hand instead")
    if scores is not None:
        totals = listed("scores", scores)
        if len(totals) != rules.players:
            raise OhHellError(f"scores must be a list of {rules.players} totals")
        for index, total in enumerate(totals):
            replay.game["scores"][index] = in_range("each of scores", total, -MAX_SCORE, MAX_SCORE)
    return Game.from_record(rules, replay.games).observe(seat)


def replay_publicly(
    rules: Rules, dealer: int, round: int, turned: str | None, moves: Sequence[str]
) -> Round:
    """The round after `moves` as an onlooker sees it, which is enough to tell whose turn it is."""
    replay = _Replay(rules, dealer, round, turned)
    replay.play(moves)
    return describe_round(rules, replay.games).seen_by(NOTHING)


class _Replay:
    """A round in the engine. A seat whose hand is unknown is handed each card as it plays it."""

    def __init__(self, rules: Rules, dealer: int, index: int, turned: str | None) -> None:
        self.rules, self.actions, self.specs = rules, actions_of(rules), spec_of(rules)
        self.games = new_games(1)
        self.game = self.games[0]
        self.game["dealer"] = self.dealer = in_range("dealer", dealer, 0, rules.players - 1)
        self.game["round"] = index = in_range("round", index, 0, len(rules.hand_sizes) - 1)
        shown = read_shown(rules, index, turned)
        tables.take_up_hands(self.specs, self.games, shown)
        self.size, self.observer = rules.hand_sizes[index], NOTHING
        self.unplaced = Counter(dict.fromkeys(range(self.actions.first_bid), rules.decks))
        if shown != NOTHING:
            self.unplaced[shown] -= 1
        # In a full deal the shown card is the dealer's, until the dealer plays it.
        self.dealers_card = shown if self.size * rules.players == rules.cards else NOTHING

    def take_up(self, seat: int, hand: Sequence[str]) -> None:
        cards = [self.actions.card(name) for name in listed("hand", hand)]
        if len(cards) != self.size:
            raise OhHellError(
                f"the hand must have the {self.size} cards that this round deals, "
                f"played ones included, not {len(cards)}"
            )
        for card in cards:
            self._place(seat, card)
        if seat == self.dealer and self.dealers_card != NOTHING:
            name = self.actions.names[self.dealers_card]
            raise OhHellError(f"all cards are dealt, so the dealer's hand must have {name}")
        self.observer, self.game["hands"][seat, : self.size] = seat, cards

    def play(self, moves: Sequence[str]) -> None:
        first_hidden = 0
        for number, move in enumerate(listed("moves", moves), start=1):
            place, seat = f"move {number} ({quoted(move)})", int(self.game["turn"])
            if self.game["phase"] == OVER:
                raise OhHellError(f"{place} comes after the round's last card")
            if isinstance(move, str) and move == HIDDEN_BID:
                if self.rules.bidding != "simultaneous" or seat == self.observer:
                    raise OhHellError(f"{place}: the bid of seat {seat} is not hidden")
                move, first_hidden = "bid 0", first_hidden or number
            try:
                action = self.actions.id(move)
                place += f" is impossible for seat {seat}"
                self._move(seat, action)
            except OhHellError as error:
                raise OhHellError(f"{place}: {error}") from None
        if first_hidden and not describe_round(self.rules, self.games).sealed:
            raise OhHellError(f"move {first_hidden}: all have bid, so no bid is hidden any more")

    def _move(self, seat: int, action: int) -> None:
        game = self.game
        is_unknown_card = seat != self.observer and action < self.actions.first_bid
        if is_unknown_card and game["phase"] == PLAY:
            self._place(seat, action)
            if game["voids"][seat] >> (suit := self._suit(action)) & 1:
                raise OhHellError(f"it has already shown that it holds no {_SUIT_WORDS[suit]}")
            game["hands"][seat, 0] = game["legal"][0] = action
            game["legal_count"] = 1
        if tables.play(self.specs, self.games, action, False) == tables.ILLEGAL:
            raise OhHellError(Game.from_record(self.rules, self.games).why_illegal(action))
        if is_unknown_card:
            self._check_unknown_hands()

    def _place(self, seat: int, card: int) -> None:
        """Notes that `seat` was dealt `card`."""
        if seat == self.dealer and card == self.dealers_card:
            self.dealers_card = NOTHING
        elif self.unplaced[card]:
            self.unplaced[card] -= 1
        else:
            raise OhHellError(
                f"{self.actions.names[card]} appears {self.rules.decks + 1} times among the hand, "
                f"the shown card and the cards played, but the deck has {self.rules.decks}"
            )

    def _check_unknown_hands(self) -> None:
        """The cards not yet seen must be able to fill them, given the suits that they lack."""
        voids, held = self.game["voids"].tolist(), self.game["held"].tolist()
        if self.dealers_card != NOTHING:
            held[self.dealer] -= 1
            if held[self.dealer] < 0 or voids[self.dealer] >> self._suit(self.dealers_card) & 1:
                name = self.actions.names[self.dealers_card]
                raise OhHellError(f"the dealer holds the shown {name}, and had to play it")
        seats = [s for s in range(self.rules.players) if s != self.observer and voids[s]]
        if not seats:
            return
        suits, left = self.specs["suit"][0, self.game["trump"]].tolist(), [0] * SUIT_COUNT
        for card, copies in self.unplaced.items():
            left[suits[card]] += copies
        # Hall's condition: seats that all lack some suits must find their cards in the others.
        for lacking in range(1, 2**SUIT_COUNT):
            needed = sum(held[seat] for seat in seats if voids[seat] & lacking == lacking)
            if needed and needed > sum(n for suit, n in enumerate(left) if ~lacking >> suit & 1):
                raise OhHellError(
                    "no deal fits the play so far, so some seat did not follow suit or trump "
                    "when it had to"
                )

    def _suit(self, card: int) -> Any:
        return self.specs["suit"][0, self.game["trump"], card]
