"""From a position to the observation that the environment would give, and back."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ohhell_env.actions import actions_of
from ohhell_env.cards import SUIT_NAMES
from ohhell_env.deals import listed, read_shown
from ohhell_env.engine import tables, viewing
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import NOTHING, OVER, PLAY, Floats, Games, games_from_bytes, new_games
from ohhell_env.errors import OhHellError, in_range, quoted
from ohhell_env.game import Game, Observation
from ohhell_env.io.rules_file import RulesLike, load_rules
from ohhell_env.jit.kernel import for_fixed_types
from ohhell_env.observation import layout_of
from ohhell_env.rounds import HIDDEN_BID, Position, Round, describe_position, describe_round
from ohhell_env.rules import MAX_SCORE, Rules

_take_up_hands = for_fixed_types(tables.take_up_hands)
_read_views, _replay = for_fixed_types(viewing.read_views), for_fixed_types(viewing.replay)
_check_hidden_hands = for_fixed_types(viewing.check_hidden_hands)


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
    game = _game_at(rules, seat, dealer, round, hand, turned, moves, scores)
    if game.over and round < len(rules.hand_sizes) - 1:
        raise OhHellError("these moves finish the round, so give the next round's hand instead")
    return game.observe(seat)


def last_view_from(rules: Rules, seat: int, **position: Any) -> Floats:
    """What `seat` saw as a round ended, from the keywords of `observation_from`."""
    game = _game_at(rules, seat, **position)
    if not game.over:
        raise OhHellError("its moves do not finish the round")
    return game.observe(seat)["observation"]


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
        raise OhHellError(
            f"this is not an observation dict of the {rules.name} rules that were given"
        ) from None


def positions_from(rules: Rules, observations: Any, masks: Any, seat: int = 0) -> list[Position]:
    """`position_from` for each row of a batch."""
    seen, views = np.array(observations, np.float32, order="C"), new_games(len(masks))
    has_shape = seen.shape == (len(masks), layout_of(rules).size)
    if not has_shape or _read_views(spec_of(rules), seen, views, True) != NOTHING:
        raise OhHellError(f"these are not observations of the {rules.name} rules")
    return [
        describe_position(rules, views[row:], 0, mask.nonzero()[0].tolist(), seat)
        for row, mask in enumerate(masks)
    ]


def replay_publicly(
    rules: Rules, dealer: int, round: int, turned: str | None, moves: Sequence[str]
) -> Round:
    """The round after `moves` as an onlooker sees it, which is enough to tell whose turn it is."""
    games = _played(rules, _opened(rules, dealer, round, turned), NOTHING, moves)
    return describe_round(rules, games).seen_by(NOTHING)


def _game_at(
    rules: Rules,
    seat: int,
    dealer: int,
    round: int,
    hand: Sequence[str],
    turned: str | None = None,
    moves: Sequence[str] = (),
    scores: Sequence[int] | None = None,
) -> Game:
    """A game that is right as far as `seat` can see."""
    seat = in_range("seat", seat, 0, rules.players - 1)
    start = _opened(rules, dealer, round, turned)
    _take_up(rules, start, seat, hand)
    games = _played(rules, start, seat, moves)
    if scores is not None:
        if len(totals := listed("scores", scores)) != rules.players:
            raise OhHellError(f"scores must be a list of {rules.players} totals")
        checked = [in_range("each of scores", total, -MAX_SCORE, MAX_SCORE) for total in totals]
        games["scores"][0, : rules.players] = checked
    return Game.from_record(rules, games)


def _opened(rules: Rules, dealer: int, index: int, turned: str | None) -> Games:
    games = new_games(1)
    games["dealer"] = in_range("dealer", dealer, 0, rules.players - 1)
    games["round"] = index = in_range("round", index, 0, len(rules.hand_sizes) - 1)
    _take_up_hands(spec_of(rules), games, read_shown(rules, index, turned))
    return games


def _take_up(rules: Rules, games: Games, seat: int, hand: Sequence[str]) -> None:
    game, actions = games[0], actions_of(rules)
    cards, size = [actions.card(name) for name in listed("hand", hand)], int(game["size"])
    if len(cards) != size:
        raise OhHellError(
            f"the hand must have the {size} cards that this round deals, "
            f"played ones included, not {len(cards)}"
        )
    game["hands"][seat, :size] = cards
    if fault := _unfit(rules, games, seat):
        raise OhHellError(fault)
    is_full_deal = size * rules.players == rules.cards
    if is_full_deal and seat == game["dealer"] and game["shown"] not in (NOTHING, *cards):
        name = actions.names[game["shown"]]
        raise OhHellError(f"all cards are dealt, so the dealer's hand must have {name}")


def _played(rules: Rules, start: Games, observer: int, given: Sequence[str]) -> Games:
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
    games, fault = _attempt(rules, start, observer, actions)
    if fault:  # the move to blame ends the shortest history that is impossible
        for number, move in enumerate(moves, start=1):
            if fault := _attempt(rules, start, observer, actions[:number])[1]:
                raise OhHellError(f"move {number} ({quoted(move)}) {fault}")
    now = describe_round(rules, games) if hidden else None
    for number in hidden:
        if now is None or not now.sealed:
            raise OhHellError(f"move {number}: all have bid, so no bid is hidden any more")
        if now.moves[number - 1].seat == observer:
            raise OhHellError(f"move {number}: the seat's own bid is not hidden from it")
    return games


def _attempt(rules: Rules, start: Games, observer: int, actions: list[int]) -> tuple[Games, str]:
    """The game after `actions`, and what is wrong with the last of them, if anything."""
    games, specs = games_from_bytes(start.tobytes()), spec_of(rules)
    made, seat = _replay(specs, games, observer, np.array(actions, np.int64))
    game, reason = games[0], None
    if made == len(actions):
        reason = None if observer == NOTHING else _unfit(rules, games, observer)
    elif game["phase"] == OVER:
        return games, "comes after the round's last card"
    elif game["phase"] == PLAY and not game["legal_count"]:
        suit = (*SUIT_NAMES, "joker")[specs["suit"][0, game["trump"], actions[made]]]
        reason = f"it has already shown that it holds no {suit}"
    else:
        reason = Game.from_record(rules, games).why_illegal(actions[made])
    return games, f"is impossible for seat {seat}: {reason}" if reason else ""


def _unfit(rules: Rules, games: Games, observer: int) -> str | None:
    verdict, card = _check_hidden_hands(spec_of(rules), games, observer)
    if verdict == viewing.FITS:
        return None
    name = actions_of(rules).names[card]
    return {
        viewing.TOO_MANY_COPIES: f"{name} appears {rules.decks + 1} times among the hand, the "
        f"shown card and the cards played, but the deck has {rules.decks}",
        viewing.DEALER_HELD_BACK: f"the dealer holds the shown {name}, and had to play it",
        viewing.NO_DEAL: "no deal fits the play so far, so some seat played a card that the "
        "rules forbade",
    }[verdict]
