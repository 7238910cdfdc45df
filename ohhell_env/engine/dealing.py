"""Starting a round. A deal follows from the game's seed and the round's number alone."""

from typing import Any

import numpy as np

from ohhell_env.engine.bidding import left_of, open_bidding
from ohhell_env.engine.spec import TURN_UP, Spec
from ohhell_env.engine.state import NOTHING, UNNAMED, GameRecord
from ohhell_env.jit.kernel import kernel, outlined, unsigned, wide

# Each seed has separate streams of random numbers: one for each round, and these two.
_FIRST_DEALER, _NEXT_GAME = 1000, 1001
_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@kernel
def scramble(seed: Any, counter: int) -> Any:
    """The SplitMix64 generator's output number `counter`, as a uint64."""
    bits = np.uint64(seed) + np.uint64(np.int64(counter + 1)) * _GOLDEN_GAMMA
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def random_below(seed: Any, counter: int, limit: int) -> Any:
    """A number from 0 to `limit - 1`. The bias is below `limit` parts in 2**48."""
    bits = scramble(seed, counter) >> np.uint64(16)
    return np.int64(bits * np.uint64(limit) >> np.uint64(48))


@kernel
def next_seed(seed: Any) -> Any:
    """The seed of the game that follows this one at the same table."""
    return scramble(seed, _NEXT_GAME)


@kernel
def first_dealer(spec: Spec, seed: Any) -> Any:
    return random_below(scramble(seed, _FIRST_DEALER), 0, spec.players)


@kernel
def open_round(spec: Spec, game: GameRecord, shown: int) -> None:
    """Sets up all that is public at the start of round `game.round`, dealt by `game.dealer`."""
    game.size = spec.hand_sizes[game.round]
    game.shown = shown
    game.trump = spec.round_trump[game.round]
    if game.trump == TURN_UP:
        game.trump = spec.suit[UNNAMED, shown]  # the joker's own suit stands for no trump
    game.leader = game.dealer if spec.dealer_leads else left_of(spec, wide(game.dealer))
    game.plays = game.trick_start = game.carried = 0
    for seat in range(spec.players):
        game.held[seat] = game.size
        game.tricks[seat] = game.voids[seat] = 0
    open_bidding(spec, game)


@outlined
def deal(spec: Spec, game: GameRecord) -> None:
    """Shuffles, deals and opens round `game.round`."""
    stream, size = scramble(game.seed, wide(game.round)), spec.hand_sizes[game.round]
    stock = game.log_cards  # free until the first card is played
    for place in range(spec.cards):
        stock[place] = spec.pack[place]
    dealt = 0
    for seat in range(spec.players):
        for slot in range(size):
            drawn = unsigned(dealt + random_below(stream, dealt, spec.cards - dealt))
            game.hands[seat, slot] = stock[drawn]
            stock[drawn] = stock[dealt]
            dealt += 1
    shown = NOTHING
    if spec.round_trump[game.round] == TURN_UP:
        if dealt < spec.cards:
            shown = stock[dealt + random_below(stream, dealt, spec.cards - dealt)]
        else:
            shown = game.hands[game.dealer, size - 1]
    open_round(spec, game, shown)


@kernel
def rewind(spec: Spec, game: GameRecord, out: GameRecord) -> None:
    """Sets `out` to the start of the game's round, with every card back in its hand."""
    out.round, out.dealer = game.round, game.dealer
    open_round(spec, out, game.shown)
    for seat in range(spec.players):
        out.held[seat] = game.held[seat]
        for slot in range(game.held[seat]):
            out.hands[seat, slot] = game.hands[seat, slot]
    for play in range(game.plays):
        seat = game.log_seats[play]
        out.hands[seat, out.held[seat]] = game.log_cards[play]
        out.held[seat] += 1


@kernel
def dealer_holds_shown(spec: Spec, game: GameRecord) -> Any:
    """Whether the shown card was dealt to the dealer, rather than left out of play."""
    return game.shown != NOTHING and game.size * spec.players == spec.cards
