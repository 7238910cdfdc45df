"""`Rules` as one NumPy record of constants and look-up tables, so one compilation serves all."""

import numpy as np

from ohhell_env.actions import TRUMPS, actions_of
from ohhell_env.cards import JOKER_SUIT, RANKS, SUIT_NAMES, SUITS
from ohhell_env.engine import Specs
from ohhell_env.engine.state import INVERSION, MAX_CARDS, MAX_KINDS, NO_TRUMP, UNNAMED
from ohhell_env.observation import layout_of
from ohhell_env.rules import MAX_HAND, MAX_PLAYERS, MAX_ROUNDS, SWITCHES, Rules, once_for_each

TURN_UP = UNNAMED + 1  # in `round_trump`: the shown card decides


def _numbers(rules: Rules) -> dict[str, int]:
    actions, layout = actions_of(rules), layout_of(rules)
    return {
        **{name: getattr(rules, name) for name in SWITCHES},
        "hook": rules.hook and rules.bidding == "turns",
        "players": rules.players,
        "rounds": len(rules.hand_sizes),
        "peak": rules.peak,
        "decks": rules.decks,
        "hook_from": rules.hook_from,
        "cancel": rules.duplicates == "cancel" and rules.decks > 1,
        "auction": rules.trump == "auction",
        "turn_up": "turn-up" in rules.trump_rotation,
        "simultaneous": rules.bidding == "simultaneous",
        "ranks": len(rules.pack) // rules.suits,  # rounded down where suits differ
        "cards": rules.cards,  # with their copies
        "kinds": len(rules.pack),
        "suits": layout.parts["voids"].shape[1],  # with the joker's own
        "first_bid": actions.first_bid,
        "first_call": actions.first_call,
        "actions": len(actions),
        "observation_size": layout.size,
        **{f"at_{name}": part.start for name, part in layout.slices.items()},
    }


SPEC = np.dtype(
    [
        *((name, np.uint32 if name.startswith("at_") else np.int64) for name in _numbers(Rules())),
        ("calls", np.int8, len(TRUMPS)),  # the trump that each call names
        ("hand_sizes", np.int8, MAX_ROUNDS),
        ("round_trump", np.int8, MAX_ROUNDS),
        ("pack", np.int8, MAX_CARDS),
        ("suit", np.int8, (UNNAMED + 1, MAX_KINDS)),  # [trump, card]: the joker changes suit
        ("rank", np.int8, (UNNAMED + 1, MAX_KINDS)),  # [trump, card]: inversion reverses ranks
        ("relative_seat", np.uint8, (MAX_PLAYERS, MAX_PLAYERS)),  # [observer, seat]
        ("seat_code", np.float32, (MAX_PLAYERS, MAX_PLAYERS)),  # [observer, seat], in the log
        ("card_code", np.float32, MAX_KINDS),  # in the log
        ("points", np.int32, (MAX_HAND + 1,) * 3),  # [hand size, bid, tricks]
    ],
    align=True,
)


@once_for_each
def spec_of(rules: Rules) -> Specs:
    specs = np.zeros(1, SPEC)
    spec, actions, kinds = specs[0], actions_of(rules), len(rules.pack)
    for name, number in _numbers(rules).items():
        spec[name] = number
    for name, values in (
        ("calls", [TRUMPS.index(call) for call in actions.calls]),
        ("hand_sizes", rules.hand_sizes),
        ("round_trump", [_round_trump(rules, index) for index in range(len(rules.hand_sizes))]),
        ("pack", [*range(kinds)] * rules.decks),
        ("card_code", np.arange(1, kinds + 1) * (1 / kinds)),
    ):
        spec[name][: len(values)] = values
    seats = np.arange(MAX_PLAYERS)
    spec["relative_seat"] = (seats - seats[:, None]) % rules.players
    spec["seat_code"] = (spec["relative_seat"] + 1) * (1 / rules.players)
    for index, card in enumerate(rules.pack):
        spec["suit"][:, index], spec["rank"][:, index] = card.suit, card.rank
        if card.suit == JOKER_SUIT:
            spec["suit"][: len(SUITS), index] = range(len(SUITS))
        else:
            spec["rank"][INVERSION, index] = len(RANKS) - 1 - card.rank
    for size, points in rules.outcomes().items():
        spec["points"][size, : size + 1, : size + 1] = points
    return specs


def _round_trump(rules: Rules, index: int) -> int:
    size, rotation = rules.hand_sizes[index], rules.trump_rotation
    trump = rotation[index % len(rotation)]
    if trump == "auction":
        return UNNAMED
    if trump == "none" or (rules.no_trump_at_peak and size == rules.peak):
        return NO_TRUMP
    if trump in SUIT_NAMES:
        return SUIT_NAMES.index(trump)
    no_card_left = size * rules.players == rules.cards
    return NO_TRUMP if no_card_left and rules.full_deal == "none" else TURN_UP
