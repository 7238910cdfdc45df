"""The whole tree of a one-round game, in sequence form.

An *information set* is one observation at which a seat has a choice. A *sequence* is a move at an
information set. Observations forget nothing within a round, so that move names all of the seat's
earlier ones too. Each leaf keeps every seat's last sequence, and no inner node is kept at all.
Seats see the table from their own place, so one dealer stands for all.
"""

import functools
import math
import random
from collections import Counter
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ohhell_env import Game, OhHellError, Rules, actions_of, layout_of
from ohhell_env.engine import Doubles, Floats, Games, Integers, Masks, Spec, Specs, State
from ohhell_env.engine.dealing import open_round, scramble
from ohhell_env.engine.moves import apply_choice, list_legal
from ohhell_env.engine.spec import TURN_UP, spec_of
from ohhell_env.engine.state import NOTHING, OVER, new_games
from ohhell_env.engine.viewing import write_mask, write_observation
from ohhell_env.jit.kernel import kernel, wide
from ohhell_env.ram import require_ram
from ohhell_env.rules import MAX_PLAYERS

MAX_ENDINGS = 50_000_000
_WORD = np.dtype(np.uint32)
_PROBES = 200  # random games, to estimate the endings by

Counts = tuple[int, int, int]  # of leaves, information sets and sequences

INFORMATION_SET = np.dtype(
    [
        ("parent", np.int32),  # the seat's sequence before it; its own number for none
        ("first", np.int32),  # its own sequences are `first` to `first + count - 1`
        ("count", np.int8),
        ("seat", np.int8),
        ("level", np.int8),  # how many choices the seat has made before
        ("depth", np.int8),  # with the next two, one way to reach it
        ("deal", np.int32),
        ("path", np.int64),  # the slot of each choice, as the digits of a number
    ],
    align=True,
)

# The walk's place at one depth.
_STEP = np.dtype(
    [
        *((name, np.int64) for name in ("slot", "first", "path", "stride")),
        ("last", np.int32, MAX_PLAYERS),  # each seat's sequence so far
        ("level", np.int8, MAX_PLAYERS),
    ],
    align=True,
)


class Deals(NamedTuple):
    hands: NDArray[np.int8]  # (deals, players, hand size), each hand sorted; the last seat deals
    shown: NDArray[np.int8]  # (deals,)
    probability: Doubles  # (deals,)


class GameTree(NamedTuple):
    rules: Rules
    deals: Deals
    sets: NDArray[Any]  # INFORMATION_SET records, each after its parent's
    actions: Integers  # (sequences,); the first `players` are the empty sequences
    leaves: Integers  # (leaves, players): each seat's last sequence
    points: Integers  # (leaves, players)
    ends: Integers  # (deals,): where each deal's leaves end

    def sequences_of(self, sets: Integers) -> tuple[Integers, Integers]:
        """All the sequences of some information sets, and each one's place in `sets`."""
        counts = self.sets["count"][sets].astype(np.int64)
        rows = np.repeat(np.arange(len(sets)), counts)
        shifts = self.sets["first"][sets] - (counts.cumsum() - counts)
        return np.arange(len(rows)) + shifts[rows], rows

    def observe(self, sets: Integers) -> tuple[Floats, NDArray[np.int8]]:
        """The observations and masks of some information sets."""
        seen = np.empty((len(sets), layout_of(self.rules).size), np.float32)
        masks = np.empty((len(sets), len(actions_of(self.rules))), np.int8)
        _observe(spec_of(self.rules), self.deals, self.sets[sets], new_games(1), seen, masks)
        return seen, masks


@functools.lru_cache(maxsize=2)
def game_tree(rules: Rules) -> GameTree:
    if len(rules.hand_sizes) != 1:
        raise OhHellError(
            f"exact results need rules of one round, and these have {len(rules.hand_sizes)}; "
            "give hand_sizes one entry"
        )
    if (endings := estimated_endings(rules)) > MAX_ENDINGS:
        raise OhHellError(
            f"this game is too large for exact results: it has about {Decimal(endings):.1e} "
            f"endings, and the limit is {Decimal(MAX_ENDINGS):.1e}; use fewer players, smaller "
            "hands, or a short pack (ranks, suits)"
        )
    require_ram("the tree of this game", endings * (8 * rules.players + 16))
    deals, players, specs = every_deal(rules), rules.players, spec_of(rules)
    depth = players * (rules.peak + 2) + 2
    stack, steps = new_games(depth), np.zeros(depth, _STEP)
    seen, ends = np.zeros(layout_of(rules).size, np.float32), np.empty(len(deals.shown), np.int64)

    def walk(leaf_count: int, set_count: int, sequence_count: int) -> tuple[GameTree, Counts]:
        sets, actions = np.empty(set_count, INFORMATION_SET), np.zeros(sequence_count, np.int8)
        leaves, points = np.empty((2, leaf_count, players), np.int32)
        counts = _walk(specs, deals, (sets, actions, leaves, points, ends), stack, steps, seen)
        sets, actions = sets[: counts[1]].copy(), actions[: counts[2]].copy()
        return GameTree(rules, deals, sets, actions, leaves, points, ends), counts

    # The first walk only counts. It overstates the sets, but unwritten memory costs nothing.
    return walk(*walk(0, 0, 0)[1])[0]


def every_deal(rules: Rules) -> Deals:
    size = rules.peak
    cards, weights = np.zeros((1, 0), np.int8), np.ones(1)
    for place in range(rules.players * size):
        choices, hand = _left(rules, cards), cards[:, place - place % size :]
        if hand.size:  # a sorted hand stands for all of its orders, and copies make those fewer
            choices[np.arange(len(rules.pack)) < hand[:, -1:]] = 0
        cards, weights = _extended(cards, weights, choices)
        weights /= np.count_nonzero(cards[:, place - place % size :] == cards[:, -1:], axis=1)
    if spec_of(rules)[0]["round_trump"][0] != TURN_UP:
        cards = np.pad(cards, ((0, 0), (0, 1)), constant_values=NOTHING)
    elif cards.shape[1] < rules.cards:
        cards, weights = _extended(cards, weights, _left(rules, cards))
    else:  # one of the dealer's
        cards, weights = _extended(cards, weights, rules.decks - _left(rules, cards[:, -size:]))
    hands = cards[:, :-1].reshape(-1, rules.players, size).copy()
    return Deals(hands, cards[:, -1].copy(), weights / weights.sum())


def estimated_endings(rules: Rules) -> int:
    """The leaves of the tree, by Knuth's method: the mean of 1 / P(game) over random games."""
    generator, total = random.Random(0), 0
    for seed in range(_PROBES):
        game = Game(rules, seed)
        weight = _one_in(rules, game)
        while not game.over:
            legal = game.legal_actions()
            weight *= len(legal)
            game.step(generator.choice(legal))
        total += weight
    return total // _PROBES


def _one_in(rules: Rules, game: Game) -> int:
    """The game's deal comes up once in this many."""
    deal, ways, all_ways = game.round, 1, 1
    stock, stock_size = Counter(dict.fromkeys(game.actions.names, rules.decks)), rules.cards
    for hand in map(Counter, deal.dealt):
        ways *= math.prod(math.comb(stock[card], copies) for card, copies in hand.items())
        all_ways *= math.comb(stock_size, deal.hand_size)
        stock, stock_size = stock - hand, stock_size - deal.hand_size
    if deal.shown is not None:
        ways *= stock[deal.shown] if stock_size else deal.dealt[deal.dealer].count(deal.shown)
        all_ways *= stock_size or deal.hand_size
    return all_ways // ways


def _left(rules: Rules, cards: NDArray[np.int8]) -> NDArray[np.int8]:
    """(rows, kinds): the copies of each card that are not in the row."""
    left = np.full((len(cards), len(rules.pack)), rules.decks, np.int8)
    for column in cards.T:
        left[np.arange(len(cards)), column] -= 1
    return left


def _extended(
    cards: NDArray[np.int8], weights: Doubles, choices: NDArray[np.int8]
) -> tuple[NDArray[np.int8], Doubles]:
    rows, added = np.nonzero(choices)
    longer = np.column_stack([cards[rows], added.astype(np.int8)])
    return longer, weights[rows] * choices[rows, added]


@kernel(heavy=True)
def _walk(specs: Specs, deals: Deals, tree: Any, stack: Games, steps: Any, seen: Floats) -> Counts:
    """Goes through the tree depth first, and counts what is in it.

    If the arrays of `tree` are empty it fills nothing, and counts every choice as a set of its own.
    """
    sets, actions, leaves, points, ends = tree
    spec, filling = specs[0], len(leaves) > 0
    known = {np.uint64(0): 0}  # from the hash of an observation to its set's first sequence
    leaf_count, set_count, sequence_count = 0, 0, spec.players
    for deal in range(len(ends)):
        _open(spec, deals, deal, stack[0])
        depth = steps[0].slot = steps[0].path = 0
        steps[0].stride = 1
        for seat in range(spec.players):
            steps[0].last[seat] = seat
        while depth >= 0:
            game, step = stack[depth], steps[depth]
            if game.phase == OVER:
                for seat in range(spec.players * filling):
                    leaves[leaf_count, seat] = step.last[seat]
                    points[leaf_count, seat] = game.scores[seat]
                leaf_count += 1
            elif step.slot == 0:
                step.first = sequence_count
                if filling:
                    write_observation(spec, game, wide(game.turn), seen)
                    step.first = known.setdefault(_hash(seen.view(_WORD)), sequence_count)
                if step.first == sequence_count:
                    if filling:
                        _note_set(game, step, deal, depth, sets[set_count], actions)
                    set_count += 1
                    sequence_count += game.legal_count
            if step.slot == game.legal_count:
                depth -= 1
                continue
            depth += 1
            stack[depth], steps[depth] = game, step
            after = steps[depth]
            after.last[game.turn] = step.first + step.slot
            after.level[game.turn] += 1
            after.path += step.slot * step.stride
            after.slot, after.stride = 0, step.stride * game.legal_count
            apply_choice(spec, stack[depth], wide(game.legal[step.slot]), True)
            step.slot += 1
        ends[deal] = leaf_count
    return leaf_count, set_count, sequence_count


@kernel
def _open(spec: Spec, deals: Deals, deal: int, game: State) -> None:
    game.dealer = spec.players - 1
    for seat in range(spec.players):
        game.scores[seat] = 0
        for slot in range(spec.peak):
            game.hands[seat, slot] = deals.hands[deal, seat, slot]
    open_round(spec, game, wide(deals.shown[deal]))
    list_legal(spec, game)


@kernel
def _hash(words: Any) -> Any:
    """Among ten million sets, the chance that any two collide is three in a million."""
    total = np.uint64(0)
    for place in range(len(words)):
        total += scramble(np.uint64(words[place]) << np.uint64(32), place)
    return total


@kernel
def _note_set(game: State, step: Any, deal: int, depth: int, new: Any, actions: Integers) -> None:
    new.parent, new.level, new.seat = step.last[game.turn], step.level[game.turn], game.turn
    new.first, new.count = step.first, game.legal_count
    new.deal, new.depth, new.path = deal, depth, step.path
    for slot in range(game.legal_count):
        actions[step.first + slot] = game.legal[slot]


@kernel
def _observe(
    specs: Specs, deals: Deals, sets: Any, games: Games, seen: Floats, masks: Masks
) -> None:
    spec, game = specs[0], games[0]
    for row in range(len(sets)):
        _open(spec, deals, wide(sets[row].deal), game)
        path = sets[row].path
        for _ in range(sets[row].depth):
            path, slot = divmod(path, wide(game.legal_count))
            apply_choice(spec, game, wide(game.legal[slot]), True)
        write_observation(spec, game, wide(game.turn), seen[row])
        write_mask(game, wide(game.turn), masks[row])
