"""Conversions: a position to an observation and back, and rules to an OpenSpiel game."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ohhell_env.actions import actions_of
from ohhell_env.cards import SUIT_NAMES
from ohhell_env.deals import listed, read_shown
from ohhell_env.engine import Floats, Games, tables, viewing
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import NOTHING, OVER, PLAY, new_games
from ohhell_env.errors import OhHellError, in_range, quoted
from ohhell_env.game import Game, Observation
from ohhell_env.observation import layout_of
from ohhell_env.rounds import HIDDEN_BID, KEYS, Position, Round, describe_position, describe_round
from ohhell_env.rules import MAX_SCORE, Rules
from ohhell_env.rules_file import RulesLike, load_rules

_Start: TypeAlias = tuple[int, int, int, int]  # the observer, dealer, round and shown card
_Attempt: TypeAlias = tuple[Games, str, str | None]  # with words that blame a move, and any fault

_MISFITS = {
    viewing.TOO_MANY_COPIES: "{card} appears {copies} times among the hand, the shown card and the "
    "cards played, but the deck has {decks}",
    viewing.DEALER_HELD_BACK: "the dealer holds the shown {card}, and had to play it",
    viewing.NO_DEAL: "no deal fits the play so far, so some seat played a card that the rules "
    "forbade",
}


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
    seen, is_over = _observed(rules, (seat, dealer, round, hand, turned, moves, scores))
    if is_over and round < len(rules.hand_sizes) - 1:
        raise OhHellError("these moves finish the round, so give the next round's hand instead")
    return seen


def last_view_from(rules: Rules, **position: Any) -> Floats:
    """What a seat saw as a round ended, from the keywords of `observation_from`."""
    seen, is_over = _observed(rules, tuple(map(position.get, KEYS)))
    if not is_over:
        raise OhHellError("its moves do not finish the round")
    return seen["observation"]


def position_from(rules: RulesLike, observation: Mapping[str, Any], seat: int = 0) -> Position:
    """The inverse of `observation_from`: what `Game.position` gives.

    An observation does not say which seat it is for, so the observer gets the number `seat`.
    """
    rules = load_rules(rules)
    seat = in_range("seat", seat, 0, rules.players - 1)
    try:
        seen = np.reshape(observation["observation"], (1, layout_of(rules).size))
        mask = np.reshape(observation["action_mask"], (1, len(actions_of(rules))))
        return positions_from(rules, seen, mask, seat)[0]
    except (LookupError, TypeError, ValueError):
        raise OhHellError(f"this is not an observation dict of the {rules.name} rules") from None


def positions_from(rules: Rules, observations: Any, masks: Any, seat: int = 0) -> list[Position]:
    """`position_from` for each row of a batch."""
    seen, views = np.array(observations, np.float32, order="C"), new_games(len(masks))
    fits = seen.shape == (len(masks), layout_of(rules).size)
    if not fits or viewing.read_views.unchecked(spec_of(rules), seen, views, True) != NOTHING:
        raise OhHellError(f"these are not observations of the {rules.name} rules")
    return [
        describe_position(rules, views[row:], 0, mask.nonzero()[0].tolist(), seat)
        for row, mask in enumerate(masks)
    ]


def replay_publicly(
    rules: Rules, dealer: int, round: int, turned: str | None, moves: Sequence[str]
) -> Round:
    """The round after `moves` as an onlooker sees it, which is enough to tell whose turn it is."""
    games = _played(rules, _start(rules, NOTHING, dealer, round, turned), [], moves)
    return describe_round(rules, games).seen_by(NOTHING)


def to_openspiel(rules: RulesLike = "river", reward: str = "relative") -> Any:
    """The game as a `pyspiel.Game`, with our action numbers. It needs the `openspiel` extra.

    The default reward is that of `nash_conv`, which makes the game zero-sum.
    """
    from ohhell_env.openspiel import OhHellGame, encoded

    return OhHellGame({"rules": encoded(load_rules(rules)), "reward": reward})


def _observed(rules: Rules, position: tuple[Any, ...]) -> tuple[Observation, bool]:
    """What the seat sees, and whether the round is over, from the values of `KEYS`."""
    seat, dealer, index, hand, turned, moves, scores = position
    seat = in_range("seat", seat, 0, rules.players - 1)
    start = _start(rules, seat, dealer, index, turned)
    games = _played(rules, start, _read_hand(rules, start, hand), moves)
    if scores is not None:
        if len(totals := listed("scores", scores)) != rules.players:
            raise OhHellError(f"scores must be a list of {rules.players} totals")
        checked = [in_range("each of scores", total, -MAX_SCORE, MAX_SCORE) for total in totals]
        games["scores"][0, : rules.players] = checked
    seen = np.empty(layout_of(rules).size, np.float32)
    mask = np.empty(len(actions_of(rules)), np.int8)
    tables.observe.unchecked(spec_of(rules), games, seat, seen, mask)
    return {"observation": seen, "action_mask": mask}, games["phase"].item() == OVER


def _start(rules: Rules, seat: int, dealer: int, index: int, turned: str | None) -> _Start:
    dealer = in_range("dealer", dealer, 0, rules.players - 1)
    index = in_range("round", index, 0, len(rules.hand_sizes) - 1)
    return seat, dealer, index, read_shown(rules, index, turned)


def _read_hand(rules: Rules, start: _Start, hand: Sequence[str]) -> list[int]:
    (seat, dealer, index, shown), actions = start, actions_of(rules)
    cards, size = list(map(actions.card, listed("hand", hand))), rules.hand_sizes[index]
    if len(cards) != size:
        raise OhHellError(
            f"the hand must have the {size} cards that this round deals, "
            f"played ones included, not {len(cards)}"
        )
    if seat == dealer and shown not in (NOTHING, *cards) and size * rules.players == rules.cards:
        name = actions.names[shown]
        raise OhHellError(f"all cards are dealt, so the dealer's hand must have {name}")
    return cards


def _played(rules: Rules, start: _Start, hand: list[int], given: Sequence[str]) -> Games:
    moves, names, actions, hidden = listed("moves", given), actions_of(rules), [], []
    for number, move in enumerate(moves, start=1):
        try:
            if isinstance(move, str) and move == HIDDEN_BID:
                if rules.bidding != "simultaneous":
                    raise OhHellError("under these rules a bid is not hidden")
                hidden.append(number)
            actions.append(names.first_bid if number in hidden else names.id(move))
        except OhHellError as error:
            raise OhHellError(f"move {number} ({quoted(move)}): {error}") from None
    games, _, fault = _attempt(rules, start, hand, actions)
    # The move to blame ends the shortest history that is impossible.
    for number in range(len(moves) + 1 if fault else 0):
        _, blame, fault = _attempt(rules, start, hand, actions[:number])
        if fault:
            move = f"move {number} ({quoted(moves[number - 1])}) {blame}" if number else ""
            raise OhHellError(move + fault)
    now = describe_round(rules, games) if hidden else None
    for number in hidden:
        if now is None or not now.sealed:
            raise OhHellError(f"move {number}: all have bid, so no bid is hidden any more")
        if now.moves[number - 1].seat == start[0]:
            raise OhHellError(f"move {number}: the seat's own bid is not hidden from it")
    return games


def _attempt(rules: Rules, start: _Start, hand: list[int], actions: list[int]) -> _Attempt:
    games, specs = new_games(1), spec_of(rules)
    cards, moves = np.array(hand, np.int64), np.array(actions, np.int64)
    made, seat, verdict, card = viewing.replay.unchecked(specs, games, start, cards, moves)
    if verdict == viewing.FITS and made == len(actions):
        return games, "", None
    game, fault = games[0], None
    if verdict != viewing.FITS:
        name, decks = actions_of(rules).names[card], rules.decks
        fault = _MISFITS[verdict].format(card=name, copies=decks + 1, decks=decks)
    elif game["phase"] == OVER:
        return games, "", "comes after the round's last card"
    elif game["phase"] == PLAY and not game["legal_count"]:
        suit = (*SUIT_NAMES, "joker")[specs["suit"][0, game["trump"], actions[made]]]
        fault = f"it has already shown that it holds no {suit}"
    else:
        fault = Game.from_record(rules, games).why_illegal(actions[made])
    return games, f"is impossible for seat {seat}: ", fault
