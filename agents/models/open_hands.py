"""Features of every hand, for the critic. A process that compiles them need not import torch."""

from typing import Any

import numpy as np

from ohhell_agents.models.layout import PLACES, Row, height, place_of, record_of, share_of, width_of
from ohhell_env import Rules
from ohhell_env.engine import Floats, Games, Integers, Spec, Specs, State
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import NOTHING, SUIT_COUNT
from ohhell_env.engine.tricks import led_suit, strength, trump_suit, winning_play
from ohhell_env.jit.kernel import kernel, wide

OPEN_HANDS = record_of(
    trumps=PLACES,
    trump_power=PLACES,
    top_trumps=PLACES,
    side_power=PLACES,
    side_winners=PLACES,
    exits=PLACES,
    can_win=PLACES,
    can_lose=PLACES,
    balance=(PLACES, 7),  # likely tricks less those needed, spread over -3 to 3
)


def describe_open_hands(rules: Rules, games: Games) -> Floats:
    """A row for each true game, relative to the seat to act."""
    rows = np.zeros((len(games), width_of(OPEN_HANDS)), np.float32)
    ranks = np.empty((rules.players, SUIT_COUNT), np.int64)
    _describe_all(spec_of(rules), games, ranks, rows.view(OPEN_HANDS))
    return rows


@kernel
def _describe_all(specs: Specs, games: Games, ranks: Integers, rows: Any) -> None:
    spec = specs[0]
    for index in range(len(games)):
        game = games[index]
        for seat in range(spec.players):
            ranks[seat] = 0
            for slot in range(game.held[seat]):
                card = game.hands[seat, slot]
                ranks[seat, spec.suit[game.trump, card]] |= 1 << spec.rank[game.trump, card]
        for seat in range(spec.players):
            _describe_hand(spec, game, ranks, seat, rows[index, 0])


@kernel
def _describe_hand(spec: Spec, game: State, ranks: Integers, seat: int, row: Row) -> None:
    """`ranks[seat, suit]` has a bit for each rank that the seat holds."""
    relative = wide(spec.relative_seat[game.turn, seat])
    place, share = place_of(spec, relative), share_of(spec, relative)
    trumps, led, likely_tricks = trump_suit(game), led_suit(spec, game), 0.0
    for slot in range(game.held[seat]):
        card = wide(game.hands[seat, slot])
        suit, rank = spec.suit[game.trump, card], spec.rank[game.trump, card]
        covers = ruffs = forced = 0
        for other in range(spec.players):
            theirs, is_opponent = ranks[other, suit], other != seat
            covers += is_opponent & (theirs >> rank > 1)
            ruffs += is_opponent & (theirs == 0) & (ranks[other, trumps] != 0)
            forced += is_opponent & (theirs != 0) & (theirs & ((1 << rank) - 1) == 0)
        if suit == trumps:
            row.trumps[place] += share / 2
            row.trump_power[place] += share * height(spec, game, card) / 2
            row.top_trumps[place] += share * (covers == 0)
            likely_tricks += 1 / (1 + 0.7 * covers)
        else:
            row.side_power[place] += share * (covers == 0) / 2
            row.side_winners[place] += share * (covers + ruffs == 0) / 2
            likely_tricks += 0.7 / (1 + 4 * covers + ruffs)
        row.exits[place] += share * (forced > 0) / 2

    best = winning_play(spec, game, wide(game.trick_start), wide(game.plays))
    if best != NOTHING and game.log_seats[best] == seat:
        likely_tricks += 0.6
    if best != NOTHING and game.held[seat] == game.held[game.turn]:
        to_beat = strength(spec, game, wide(game.log_cards[best]), led)
        can_win = can_lose = False
        for slot in range(game.held[seat]):
            card = wide(game.hands[seat, slot])
            if ranks[seat, led] == 0 or spec.suit[game.trump, card] == led:
                wins = strength(spec, game, card, led) > to_beat
                can_win, can_lose = can_win or wins, can_lose or not wins
        row.can_win[place] += share * can_win
        row.can_lose[place] += share * can_lose
    if game.bids[seat] != NOTHING:
        balance = max(0, min(likely_tricks - game.bids[seat] + game.tricks[seat] + 3, 5.99))
        row.balance[place, int(balance)] += share * (1 - balance % 1)
        row.balance[place, int(balance) + 1] += share * (balance % 1)
