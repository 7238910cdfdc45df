"""Seeds, and the deals that a user gives in their place, checked before any is used."""

import re
import secrets
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ohhell_env.actions import actions_of
from ohhell_env.engine import Games, Specs
from ohhell_env.engine.spec import TURN_UP, spec_of
from ohhell_env.engine.state import NOTHING
from ohhell_env.engine.tables import take_up_hands
from ohhell_env.errors import OhHellError, in_range, one_of, quoted, within
from ohhell_env.rules import MAX_HAND, MAX_PLAYERS, Rules

_MAX_MOVES = MAX_PLAYERS * (MAX_HAND + 2)  # of a round with an auction


def game_seed(seed: Any) -> int:
    """Any non-negative integer as 64 bits, or fresh ones for None."""
    if seed is None:
        return secrets.randbits(64)
    number = in_range("seed", seed, 0)
    return number if number < 2**64 else int(table_seeds(number, 1)[0])


def table_seeds(seed: Any, count: int) -> NDArray[np.uint64]:
    """Unrelated game seeds drawn from one seed. A larger count extends the same list."""
    entropy = None if seed is None else in_range("seed", seed, 0)
    return np.random.SeedSequence(entropy).generate_state(count, np.uint64).astype(np.uint64)


class Deal(NamedTuple):
    hands: list[list[int]]
    shown: int


def read_deals(rules: Rules, deals: Any, first_dealer: int) -> tuple[Deal, ...]:
    """Reads `[{"hands": [[card, ...] for each seat], "turned": card}, ...]`, one entry a round."""
    if not _is_list(deals):
        raise OhHellError("deals must be a list with one deal a round")
    if len(deals) > len(rules.hand_sizes):
        raise OhHellError(f"there are {len(deals)} deals for {len(rules.hand_sizes)} rounds")
    checked = []
    for index, deal in enumerate(deals):
        with within(f"the deal of round {index + 1}"):
            checked.append(_read_deal(rules, deal, index, (first_dealer + index) % rules.players))
    return tuple(checked)


def use_given_deal(specs: Specs, games: Games, deals: tuple[Deal, ...]) -> None:
    """Deals table 0's new round again from `deals`, if they reach that far."""
    if (index := games["round"].item(0)) < len(deals):
        hands, shown = deals[index]
        games["hands"][0, : len(hands), : len(hands[0])] = hands
        take_up_hands(specs, games, shown)


def _read_deal(rules: Rules, deal: Any, index: int, dealer: int) -> Deal:
    if not isinstance(deal, Mapping) or "hands" not in deal:
        raise OhHellError("it must be a mapping with 'hands'")
    for key in deal:
        one_of("key", key, ("hands", "turned"))
    size, actions = rules.hand_sizes[index], actions_of(rules)
    if not _is_list(deal["hands"]) or len(deal["hands"]) != rules.players:
        raise OhHellError(f"hands must be a list of {rules.players} hands")
    for seat, hand in enumerate(deal["hands"]):
        if not _is_list(hand) or len(hand) != size:
            raise OhHellError(f"the hand of seat {seat} must be a list of {size} cards")
    hands = [[actions.card(name) for name in hand] for hand in deal["hands"]]
    used = Counter(card for hand in hands for card in hand)

    shown = read_shown(rules, index, deal.get("turned"))
    if shown != NOTHING and used.total() < rules.cards:
        used[shown] += 1
    elif shown not in (NOTHING, *hands[dealer]):
        raise OhHellError(f"all cards are dealt, so the dealer (seat {dealer}) must hold 'turned'")

    card, copies = used.most_common(1)[0]
    if copies > rules.decks:
        name = actions.name(card)
        raise OhHellError(f"{name} appears {copies} times, but the deck has {rules.decks}")
    return Deal(hands, shown)


def read_shown(rules: Rules, index: int, turned: object) -> int:
    """The card shown in round `index`, or NOTHING where the rules show none."""
    shown = NOTHING if turned is None else actions_of(rules).card(turned)
    is_due = spec_of(rules)["round_trump"].item(index) == TURN_UP
    if is_due and shown == NOTHING:
        raise OhHellError("a card is shown in this round, so 'turned' is needed")
    if not is_due and shown != NOTHING:
        raise OhHellError("no card is shown in this round, so leave out 'turned'")
    return shown


def listed(what: str, value: Any) -> list[Any]:
    """A list, or one string such as "bid 1, bid 0, AS 2S"."""
    if isinstance(value, str):
        value = re.findall(r"(?i)(?:(?:bid|trump)\s+)?[^\s,;]+", value)
    elif type(value) is not list:
        if value is not None and not _is_list(value):
            raise OhHellError(f"{what} must be a list, not {quoted(value)}")
        value = value.tolist() if isinstance(value, np.ndarray) else list(value or ())
    if len(value) > _MAX_MOVES:
        raise OhHellError(f"{what} has {len(value):,} entries, more than any round has")
    return list(value)


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)
