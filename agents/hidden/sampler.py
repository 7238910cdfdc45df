"""Deals the cards that a seat cannot see, in a way that fits everything it has seen.

The hidden cards fill a row of places: first the hands of seats with a known void, then the other
hands, then the undealt stock. Every order that breaks no void is equally likely. Shuffling until
one fits is exact, and is tried first. Where the voids are too tight for that, the previous deal is
stirred by moves that keep it legal and have the uniform distribution as their limit.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.core.agent import as_array
from ohhell_agents.hidden.views import views_of
from ohhell_env import Game, OhHellError, Rules, RulesLike, layout_of, load_rules
from ohhell_env.deals import game_seed
from ohhell_env.engine import Games, Spec, Specs, State
from ohhell_env.engine.dealing import has_hidden_bid, random_below, scramble
from ohhell_env.engine.moves import list_legal
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import MAX_CARDS, MAX_KINDS, NOTHING, SUIT_COUNT, new_games
from ohhell_env.engine.viewing import count_unseen, dealers_known_card
from ohhell_env.errors import in_range
from ohhell_env.jit.kernel import kernel, outlined, wide

MAX_SAMPLES = 1_000_000
_SHUFFLES = 24  # tried before stirring
LIGHT = 2  # stirring for a search, which needs fair deals but not independent ones
_THOROUGH = 30  # moves for each place, after which a deal no longer resembles the one before
_LONGEST_MOVE = 64  # in attempted swaps
GRAIN = 2**16  # of a random share; `draw` has no finer one

SAMPLER = np.dtype(
    [
        ("seed", np.uint64),
        ("draws", np.int64),
        ("bound", np.int64),  # places in the hands with a void
        ("dealt", np.int64),  # places in any hand
        ("hidden", np.int64),  # all places
        ("trail", np.int16, _LONGEST_MOVE),  # the swaps of the move under way
        ("taker", np.int16, SUIT_COUNT),  # a place that could take a card of this suit
        ("seat", np.int8, MAX_CARDS),  # these four go by place
        ("slot", np.int8, MAX_CARDS),
        ("voids", np.int8, MAX_CARDS),
        ("cards", np.int8, MAX_CARDS),
        ("trial", np.int8, MAX_CARDS),  # the same cards, in an order that may not fit
        ("suit", np.int8, MAX_KINDS),
        ("unseen", np.int8, MAX_KINDS),
    ],
    align=True,
)

Sampler: TypeAlias = Any  # one SAMPLER record
Samplers: TypeAlias = NDArray[Any]  # an array of one, which is how Python passes it


def sample_games(
    observation: Mapping[str, Any],
    rules: RulesLike = "river",
    count: int = 1,
    seed: int | None = None,
) -> list[Game]:
    """Complete games that could lie behind an observation, at that same moment.

    The observer is seat 0, and need not be the seat to act. Every deal that fits what it has seen
    is equally likely, whatever the bids suggest, and so is every value of a bid that is still
    hidden. Each game deals its later rounds afresh.
    """
    rules, count = load_rules(rules), in_range("count", count, 0, MAX_SAMPLES)
    if not isinstance(observation, Mapping) or "observation" not in observation:
        raise OhHellError("give the environment's observation dict, with its 'observation' key")
    vector, size = as_array(observation["observation"], np.float32), layout_of(rules).size
    if vector.shape != (size,):
        raise OhHellError(
            f"under these rules an observation is {size} numbers, not an array of shape "
            f"{vector.shape}; give the rules that are being played"
        )
    view, games = views_of(rules, vector[None], on_turn=False), new_games(count)
    deal(spec_of(rules), view, sampler_for(rules, view, game_seed(seed)), _THOROUGH, games)
    return [Game.from_record(rules, games[row:]) for row in range(count)]


def sampler_for(rules: Rules, view: Games, seed: int) -> Samplers:
    """It writes the dealer's shown card into the view, since no deal may move that."""
    samplers = np.zeros(1, SAMPLER)
    samplers["seed"] = seed
    if not _prepare(spec_of(rules), view, samplers):
        raise OhHellError("no deal fits this observation, so it cannot have come from a game")
    return samplers


@kernel
def deal(specs: Specs, views: Games, samplers: Samplers, stirring: int, out: Games) -> None:
    """Fills `out` with the sampler's next deals of its view."""
    for row in range(len(out)):
        out[row] = views[0]
        out[row].seed = scramble(samplers[0].seed, -2 - row)  # draws count up from zero
        redeal(specs[0], out[row], samplers[0], stirring)


@kernel
def _prepare(specs: Specs, views: Games, samplers: Samplers) -> bool:
    """Finds a first deal, and returns whether there is any."""
    spec, view, sampler = specs[0], views[0], samplers[0]
    count_unseen(spec, view, wide(0), sampler.unseen)
    known = dealers_known_card(spec, view) if view.dealer != 0 else NOTHING
    if known != NOTHING:
        if sampler.unseen[known] == 0:
            return False
        sampler.unseen[known] -= 1
        view.hands[view.dealer, 0] = known
    for card in range(spec.kinds):
        sampler.suit[card] = spec.suit[view.trump, card]
        for _ in range(sampler.unseen[card]):
            sampler.cards[sampler.hidden] = sampler.trial[sampler.hidden] = card
            sampler.hidden += 1
    for has_void in (True, False):
        sampler.bound = sampler.dealt  # the second pass leaves it at the end of the first
        for seat in range(1, spec.players):
            if (view.voids[seat] != 0) == has_void:
                first_slot = int(known != NOTHING and seat == view.dealer)
                for slot in range(first_slot, view.held[seat]):
                    sampler.seat[sampler.dealt], sampler.slot[sampler.dealt] = seat, slot
                    sampler.voids[sampler.dealt] = view.voids[seat]
                    sampler.dealt += 1
    if sampler.dealt > sampler.hidden:
        return False
    for place in range(sampler.bound):
        if not _fill(sampler, place):
            return False
    _stir(sampler, wide(_THOROUGH))
    return True


@outlined
def redeal(spec: Spec, game: State, sampler: Sampler, stirring: int) -> None:
    """Gives a copy of the sampler's view new hidden hands, and any hidden bids at random.

    With little `stirring`, successive deals of a tight view are alike, but no less fair.
    """
    if not _shuffle_until_fit(sampler):
        _stir(sampler, stirring)
    for place in range(sampler.dealt):
        if place >= sampler.bound:
            _swap(sampler.cards, place, place + draw(sampler, sampler.hidden - place))
        game.hands[sampler.seat[place], sampler.slot[place]] = sampler.cards[place]
    for seat in range(1, spec.players):
        if has_hidden_bid(spec, game, seat):
            game.bids[seat] = draw(sampler, game.size + 1)
    list_legal(spec, game)


@kernel
def draw(sampler: Sampler, limit: int) -> Any:
    """The sampler's next random number, from 0 to `limit - 1`."""
    sampler.draws += 1
    return random_below(sampler.seed, sampler.draws, limit)


@kernel
def _fits(sampler: Sampler, place: int, card: int) -> Any:
    return not sampler.voids[place] >> sampler.suit[card] & 1


@kernel
def _swap(cards: NDArray[np.int8], first: int, second: int) -> None:
    cards[first], cards[second] = cards[second], cards[first]


@kernel
def _shuffle_until_fit(sampler: Sampler) -> bool:
    for _ in range(_SHUFFLES):
        for place in range(sampler.bound):
            _swap(sampler.trial, place, place + draw(sampler, sampler.hidden - place))
            if not _fits(sampler, place, sampler.trial[place]):
                break
        else:
            for place in range(sampler.hidden):
                sampler.cards[place] = sampler.trial[place]
            return True
    return False


@outlined
def _stir(sampler: Sampler, moves_a_place: int) -> None:
    """Each move swaps one place's card away until it gets a card that fits.

    So cards can pass round a cycle of hands, which some views need: with plain swaps they
    would be stuck. A move is exactly as likely as its reverse, so no deal is favoured.
    """
    cards = sampler.cards
    for _ in range(moves_a_place * sampler.bound):
        pivot = draw(sampler, sampler.bound)
        for step in range(_LONGEST_MOVE):
            other = draw(sampler, sampler.hidden)
            sampler.trail[step] = other = other if _fits(sampler, other, cards[pivot]) else pivot
            _swap(cards, pivot, other)
            if _fits(sampler, pivot, cards[pivot]):
                break
        else:
            for step in range(_LONGEST_MOVE - 1, -1, -1):
                _swap(cards, pivot, wide(sampler.trail[step]))


@kernel
def _fill(sampler: Sampler, place: int) -> bool:
    """Gives `place` a card that fits and keeps the earlier places fitting: an augmenting path."""
    for suit in range(SUIT_COUNT):
        sampler.taker[suit] = NOTHING if sampler.voids[place] >> suit & 1 else place
    for _ in range(SUIT_COUNT):
        for spare in range(place, sampler.hidden):
            taker = wide(sampler.taker[sampler.suit[sampler.cards[spare]]])
            while taker != NOTHING:
                _swap(sampler.cards, spare, taker)
                if taker == place:
                    return True
                taker = wide(sampler.taker[sampler.suit[sampler.cards[spare]]])
        # No spare card is wanted yet. A place whose own card is wanted may take another instead.
        for earlier in range(place):
            if sampler.taker[sampler.suit[sampler.cards[earlier]]] != NOTHING:
                for suit in range(SUIT_COUNT):
                    if sampler.taker[suit] == NOTHING and not sampler.voids[earlier] >> suit & 1:
                        sampler.taker[suit] = earlier
    return False
