"""The share of endings in which each player avoids the cards that are provably worse.

    python -m benchmarks.positions [--agents expert champion] [--count 200] [--seed 0]

The endings come from random games of `river`, at each place after the lead, with two or three
cards in the hand. The seat's bid is set to suit the family, so it is often an odd one.
"""

import functools
import random
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import tyro

from benchmarks.proofs import RULES, SUIT, strengths, wrong_cards
from ohhell_agents import load
from ohhell_env import Game, observation_from
from ohhell_env.actions import TRUMPS
from ohhell_env.game import Observation
from ohhell_env.rounds import Round


class Ending(NamedTuple):
    """A seat's turn, with the facts that the families go by."""

    played: Round
    plays: int  # the cards played before it
    taken: int  # the seat's tricks
    cards: int
    suits: int
    trumps: int
    follows: int  # its cards of the suit led
    winners: int  # those that beat the trick so far
    leads: bool
    ruffed: bool  # whether the trick has been trumped
    has_a_two: bool
    has_top_trump: bool

    @property
    def void(self) -> bool:
        return not self.leads and not self.follows


class Family(NamedTuple):
    wanted: Callable[[Ending], int]  # the tricks that the bid still needs
    fits: Callable[[Ending], object]


class Position(NamedTuple):
    observation: Observation
    wrong: set[int]


def _none(_: Ending) -> int:
    return 0


def _all(ending: Ending) -> int:
    return ending.cards


FAMILIES = {
    "keep the 2 after bidding 0": Family(
        _none,
        lambda e: e.void and (e.cards, e.suits, e.trumps, e.taken) == (2, 1, 0, 0) and e.has_a_two,
    ),
    "discard high, with the bid made": Family(_none, lambda e: e.void and not e.trumps),
    "drop a high card under a higher one": Family(_none, lambda e: e.follows > 1 and not e.winners),
    "drop a trump under a higher one": Family(_none, lambda e: e.void and e.ruffed and e.trumps),
    "duck": Family(_none, lambda e: e.follows > e.winners > 0),
    "take a trick when all are needed": Family(_all, lambda e: e.follows > e.winners > 0),
    "take it after bidding all with no trump": Family(
        _all, lambda e: e.follows > e.winners > 0 and not e.trumps and e.plays < RULES.players
    ),
    "ruff when all are needed": Family(_all, lambda e: e.void and e.cards > e.trumps > 0),
    "ruff just high enough": Family(_all, lambda e: e.void and e.trumps == e.cards),
    "discard, with the bid in trumps": Family(
        lambda e: e.trumps, lambda e: e.void and e.has_top_trump and e.trumps < e.cards
    ),
    "lose a trick, and keep the top trump": Family(
        lambda _: 1, lambda e: e.has_top_trump and e.trumps > max(1, e.winners) and not e.leads
    ),
    "any other": Family(lambda e: 1 + e.played.index % (e.cards - 1), lambda e: not e.leads),
}


@functools.cache
def positions(count: int = 200, seed: int = 0) -> dict[str, list[Position]]:
    """`count` for each family."""
    chooser, found = random.Random(seed), {name: list[Position]() for name in FAMILIES}
    while short := [name for name in FAMILIES if len(found[name]) < count]:
        for ending in _endings(chooser):
            for name in short:
                if len(found[name]) < count and FAMILIES[name].fits(ending):
                    seen = _observation(ending, FAMILIES[name].wanted(ending), chooser)
                    if wrong := wrong_cards(seen):
                        found[name].append(Position(seen, wrong))
    return found


def mistakes(agent: str, count: int = 200, seed: int = 0) -> dict[str, int]:
    """For each family, the number of positions in which the agent plays a wrong card."""
    player, made = load(agent, RULES), {}
    for name, family in positions(count, seed).items():
        rows = zip(*(each.observation.values() for each in family), strict=True)
        moves = player.act_batch(*map(np.stack, rows))
        made[name] = sum(move in each.wrong for move, each in zip(moves, family, strict=True))
    return made


def _endings(chooser: random.Random) -> Iterator[Ending]:
    """Those of one random game."""
    game = Game(RULES, chooser.getrandbits(32))
    while not game.over:
        game.step(chooser.choice(game.legal_actions()))
    for played in game.finished_rounds:
        log = [(seat, game.actions.id(card)) for seat, card in played.moves[RULES.players :]]
        trump, shown = TRUMPS.index(str(played.trump)), game.actions.id(played.shown)
        for plays, (seat, _) in enumerate(log):
            done, place = divmod(plays, RULES.players)
            if played.hand_size - done not in (2, 3):
                continue
            hand = [card for owner, card in log[plays:] if owner == seat]
            suits, led = [SUIT[card] for card in hand], SUIT[log[plays - place][1]]
            trick, power = [card for _, card in log[plays - place : plays]], strengths(trump, led)
            best, gone = max([0, *(power[c] for c in trick)]), {c for _, c in log[:plays]} | {shown}
            yield Ending(
                played,
                plays,
                taken=sum(each.winner == seat for each in played.finished_tricks[:done]),
                cards=len(hand),
                suits=len(set(suits)),
                trumps=suits.count(trump),
                follows=suits.count(led) if trick else 0,
                winners=sum(power[c] > best for c in hand if SUIT[c] == led or led not in suits),
                leads=not trick,
                ruffed=led != trump and any(SUIT[card] == trump for card in trick),
                has_a_two=any(RULES.pack[card].rank == 0 for card in hand),
                has_top_trump=max(set(range(len(SUIT))) - gone, key=power.__getitem__) in hand
                and trump in suits,
            )


def _observation(ending: Ending, wanted: int, chooser: random.Random) -> Observation:
    """With the bid that leaves `wanted` tricks to take, and modest bids from the others."""
    played, players = ending.played, RULES.players
    seat, bids = played.moves[players + ending.plays].seat, [played.hand_size]
    while sum(bids) == played.hand_size:  # which the hook forbids
        bids = [
            ending.taken + wanted if bidder == seat else chooser.randint(0, played.hand_size // 2)
            for bidder, _ in played.moves[:players]
        ]
    cards = (name for _, name in played.moves[players : players + ending.plays])
    moves, hand = [*(f"bid {bid}" for bid in bids), *cards], played.dealt[seat]
    return observation_from(RULES, seat, played.dealer, played.index, hand, played.shown, moves)


def main(
    agents: tuple[str, ...] = ("heuristic", "generalist", "expert", "champion"),
    count: int = 200,
    seed: int = 0,
) -> None:
    made = [mistakes(agent, count, seed) for agent in agents]
    print(f"| right, of {count} | {' | '.join(agents)} |\n|---|{'--:|' * len(agents)}")
    for name in FAMILIES:
        print(f"| {name} | {' | '.join(str(count - each[name]) for each in made)} |")


if __name__ == "__main__":
    tyro.cli(main)
