"""Plays an actor's rounds, and finds what other moves would have gained in them.

The actor makes its best move in every seat. At a close decision, the round is also played out
after another move, as in the vine method of Schulman et al. (2015). The real deal is a fair sample
of the hands that explain the play, so none has to be inferred, and its luck cancels in the pair.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ohhell_agents.hidden.rollouts import advance, observe
from ohhell_agents.hidden.views import equal_moves, views_of
from ohhell_agents.loading import load
from ohhell_agents.models.agent import PolicyAgent
from ohhell_agents.models.layout import payoffs_of
from ohhell_agents.training.rollout import Rounds
from ohhell_env import Rules
from ohhell_env.engine import Floats, Games, Integers, Specs
from ohhell_env.engine.moves import LONGEST_ROUND
from ohhell_env.engine.rewards import margin
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import GAME, MAX_KINDS, NOTHING, OVER, PLAY, games_from_bytes
from ohhell_env.engine.tricks import led_suit, takes_lead, winning_play
from ohhell_env.jit.kernel import kernel, wide

# The other move is drawn at this temperature, and tried with this multiple of its odds.
_TEMPERATURE, _BRANCHING = 3.0, 2.5
_CHEAP_HAND = _CHEAP_TABLE = 4  # larger ones cost more to play out, and branch less often
_MIXED_TABLES, _ODD_TABLES, _ODD_BIDS, _ODD_TEMPERATURE = 0.35, 0.25, 0.3, 12.0
_SALT = np.random.default_rng(0).integers(2**48, size=(6, MAX_KINDS))  # no key overflows


class Branches(NamedTuple):
    """Some rounds, and the branches that ended otherwise. A round of river takes 30 bytes."""

    seed: int
    tables: int
    moves: Integers  # in the order in which `Rounds` asks for them
    places: Integers  # of the branches, among the moves
    tried: Integers
    gains: Floats  # in margin, scaled so that a made bid is worth about 1

    def decisions(self, rules: Rules, places: Integers) -> list[Any]:
        """The observations, masks and games at these places among the moves."""
        played, parts, done = _dealt(rules, self.seed, self.tables), [], 0
        wanted = np.bincount(places, minlength=len(self.moves)) > 0
        while count := len(played.waiting):
            parts.append(played.decisions(wanted[done : done + count]))
            played.play(self.moves[done : done + count])
            done += count
        rows = wanted.cumsum()[places] - 1
        return [each.take(rows, 0) for each in _joined(parts)]


def gather(
    actor: PolicyAgent, tables: int, random: np.random.Generator, bid_share: float, diverse: bool
) -> Branches:
    """Plays one round at each table.

    If `diverse`, an amateur fills all seats but one at some tables, and some bids are odd.
    """
    rules, seed = actor.rules, int(random.integers(2**63))
    lines, amateur = _Lines(_dealt(rules, seed, tables)), load("amateur", rules, seed)
    theirs = np.arange(rules.players) != random.integers(rules.players, size=(tables, 1))
    theirs &= random.random((tables, 1)) < _MIXED_TABLES * diverse
    is_odd = random.random(tables) < _ODD_TABLES * diverse
    while len(rows := lines.furthest_behind()):
        asked, alike = lines.distinct(rows)
        seen, masks = observe(rules, lines.games, asked)
        logits, homes = actor.logits(seen, masks), lines.homes[asked]
        odd = is_odd[homes] & (lines.games["phase"][asked] != PLAY)
        odd &= random.random(len(odd)) < _ODD_BIDS
        logits[odd] += random.gumbel(0, _ODD_TEMPERATURE, logits[odd].shape)
        actions, strange = logits.argmax(1), theirs[homes, lines.games["turn"][asked]]
        if strange.any():
            actions[strange] = amateur.act_batch(seen[strange], masks[strange])
        own = alike[(rows < tables) & ~strange[alike]]
        shares = bid_share * ~is_odd[homes[own]]  # a branch must have the later bids of its table
        kept, tried = choose(rules, views_of(rules, seen[own]), logits[own], shares, random)
        lines.play(rows, actions[alike], homes[own[kept]], tried)
    return Branches(seed, tables, *lines.outcome())


class _Lines:
    """A line for each table's round, and after those for each branch. They are played in step."""

    def __init__(self, dealt: Rounds) -> None:
        self._rules, self._specs, self._tables = dealt.rules, spec_of(dealt.rules), len(dealt.round)
        self.games, self.homes = dealt.decisions()[2], np.arange(self._tables)
        self._moves = np.full((LONGEST_ROUND, self._tables), NOTHING, np.int8)
        self._made = np.zeros(self._tables, np.int64)
        self._forks: list[tuple[Integers, ...]] = []

    def furthest_behind(self) -> Integers:
        """The unfinished lines that move next."""
        games = self.games
        moments = games["phase"] * LONGEST_ROUND + games["plays"] - games["bids_left"]
        return np.flatnonzero((moments == moments.min()) & (games["phase"] != OVER))

    def distinct(self, rows: Integers) -> tuple[Integers, Integers]:
        """The first of these lines in each situation, and the situation of each."""
        keys = _situations(self._specs, self.games, rows, self.homes, _SALT)
        _, first, alike = np.unique(keys, return_index=True, return_inverse=True)
        return rows[first], alike

    def play(self, rows: Integers, actions: Integers, forked: Integers, tried: Integers) -> None:
        """Makes a move in each of `rows`, and starts a branch at each `forked` table."""
        slots = self._made[forked] * self._tables + forked
        self._forks.append((slots, self.games["turn"][forked], tried.astype(np.int8)))
        tables, count = rows[rows < self._tables], len(self.games)
        self._moves[self._made[tables], tables] = actions[: len(tables)]
        self._made[tables] += 1
        sources, moves = np.r_[:count, forked], np.pad(tried, (count, 0))
        moves[rows] = actions
        self.games, self.homes = self.games.take(sources), self.homes[sources]
        advance(self._specs, self.games, np.r_[rows, count : len(sources)], moves)

    def outcome(self) -> tuple[Integers, Integers, Integers, Floats]:
        """The arrays of `Branches`."""
        (slots, seats, tried), players = _joined(self._forks), self._rules.players
        points, ends = self.games["scores"][:, :players], np.arange(self._tables, len(self.games))
        margins = margin(points, points.sum(1, keepdims=True), players).astype(np.float32)
        gains = margins[ends, seats] - margins[self.homes[ends], seats]
        gains /= payoffs_of(self._rules).unit[self.games["size"][ends]]
        used, mattered = self._moves.ravel() != NOTHING, gains != 0
        places = used.cumsum(dtype=np.int32)[slots[mattered]] - 1
        return self._moves.ravel()[used], places, tried[mattered], gains[mattered]


def choose(
    rules: Rules, views: Games, logits: Floats, bid_shares: Floats, random: np.random.Generator
) -> tuple[Integers, Integers]:
    """Which decisions branch, and to which move."""
    odds = np.exp((logits - logits.max(1, keepdims=True)) / _TEMPERATURE)
    groups = equal_moves(rules, views)  # a card that takes the same tricks would teach nothing
    odds[groups == np.take_along_axis(groups, logits.argmax(1)[:, None], 1)] = 0
    totals = odds.cumsum(1)
    chances = np.minimum(_BRANCHING * totals[:, -1], 1) * _CHEAP_HAND / views["held"][:, 0]
    shares = np.where(views["phase"] == PLAY, 1, bid_shares)
    chances *= min(1, _CHEAP_TABLE / rules.players) * shares
    rows = np.flatnonzero(random.random(len(odds)) < chances)
    draws = random.random((len(rows), 1)) * totals[rows, -1:]
    return rows, (totals[rows] > draws).argmax(1)


def _dealt(rules: Rules, seed: int, tables: int) -> Rounds:
    return Rounds(rules, (seed % 2**32 + np.arange(tables)) % len(rules.hand_sizes), seed)


@kernel
def _situations(
    specs: Specs, lines: Games, rows: Integers, homes: Integers, salt: Integers
) -> Integers:
    """The same key for those of a table's lines that ask for a card in the same situation.

    They differ in earlier cards, which so seldom change a move that one answer serves them all.
    """
    spec, keys = specs[0], np.empty(len(rows), np.int64)
    for index in range(len(rows)):
        game = lines[rows[index]]
        if game.phase != PLAY:
            keys[index] = -1 - rows[index]
            continue
        best = winning_play(spec, game, wide(game.trick_start), wide(game.plays))
        key = salt[0, 0] * game.turn + salt[0, 1] * game.trump + salt[0, 2] * game.carried
        key += salt[0, 3] * (led_suit(spec, game) + 1) + salt[0, 4] * (best + 1)
        for seat in range(spec.players):
            key += salt[1, seat] * game.bids[seat] + salt[2, seat] * game.tricks[seat]
        for slot in range(game.held[game.turn]):
            key += salt[3, game.hands[game.turn, slot]]
        for slot in range(game.legal_count):
            card = wide(game.legal[slot])
            key += salt[5 if takes_lead(spec, game, card) else 4, card]
        keys[index] = key + homes[rows[index]]
    return keys


def _joined(parts: Sequence[Sequence[Any]]) -> tuple[Any, ...]:
    """Each column of arrays as one. NumPy would copy games field by field."""
    return tuple(
        games_from_bytes(b"".join(each.tobytes() for each in column))
        if column[0].dtype == GAME
        else np.concatenate(column)
        for column in zip(*parts, strict=True)
    )
