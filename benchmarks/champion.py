"""What the champion's search adds to its policy, measured in two ways.

    python -m benchmarks.champion                     # whole games
    python -m benchmarks.champion --last-rounds 1     # from close standings

*Played* compares the results of the same deals, with the search and without. *By decision* sums
what each changed move gains on fresh deals that fit the real opponents' moves. That is far less
noisy, but it trusts the sampler and the model of the standings.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tyro
from numpy.typing import NDArray

from ohhell_agents import BatchAgent, load
from ohhell_agents.arena import CALLER, Arena
from ohhell_agents.entrant import Entrant
from ohhell_agents.evaluation.duplicate import margins_of
from ohhell_agents.evaluation.lineup import deal_seeds
from ohhell_agents.evaluation.report import with_interval
from ohhell_agents.evaluation.statistics import mean_interval
from ohhell_agents.hidden.views import views_of
from ohhell_agents.search.champion import ChampionAgent
from ohhell_agents.search.lookahead import DEFAULT_DEALS, Lookahead
from ohhell_env import Game, VectorEnv, load_rules
from ohhell_env.engine.rewards import win_shares
from ohhell_env.engine.state import Floats, Integers
from ohhell_env.observation import SCORE_SCALE, layout_of

CLOSE = 20  # staged scores are drawn from 0 to this
JUDGED = 192  # the fresh deals on which a changed move is scored


@dataclass(frozen=True)
class Options:
    policy: str = "expert"
    rollout_policy: str = "expert-v1"
    against: str = "expert-v1"
    rules: str = "river"
    games: int = 600
    """Each has its own deals, and the searcher in seat 0."""
    policy_games: int = 20_000
    """For the policy's own result, which is cheap."""
    last_rounds: int | None = None
    """Play only these rounds, from staged scores, and also try searching for the margin alone."""
    deals: int = DEFAULT_DEALS
    seed: int = 0


class Table(BatchAgent):
    """The real players of a sampled round: `policy` holds `hand`, and `rivals` the others."""

    hand: Floats

    def __init__(self, policy: Any, rivals: Any) -> None:
        super().__init__(policy.rules)
        self._policy, self._rivals = policy, rivals

    def choose(self, observations: Floats, masks: NDArray[np.int8]) -> NDArray[np.int64]:
        hands, actions = (
            layout_of(self.rules).split(observations)["hand"],
            np.zeros(len(masks), int),
        )
        own = (hands <= self.hand).all(axis=1)  # which tells the seats apart with one deck
        for agent, rows in ((self._policy, own), (self._rivals, ~own)):
            actions[rows] = agent.act_batch(observations[rows], masks[rows])
        return actions


class Searcher:
    """Makes the champion's moves, times them, and sums what they gain at each table."""

    def __init__(self, policy: Any, options: Options, aim: str) -> None:
        quick: Any = load(options.rollout_policy, policy.rules)
        self._champion = ChampionAgent(policy, options.seed, options.deals, aim == "win", quick)
        self._champion.act(Game(policy.rules, 0).observe())  # loads the compiled code
        self._table = Table(policy, load(options.against, policy.rules))
        self._judge = Lookahead(Entrant("table", self._table), policy.rules, JUDGED, False, None)
        self.gains, self.seconds, self.moves = np.zeros((2, options.games)), 0.0, 0

    def __call__(self, seen: Floats, masks: Any, tables: Integers) -> Integers:
        start, rules = time.process_time(), self._champion.rules
        actions = self._champion.act_batch(seen, masks)
        self.seconds += time.process_time() - start
        self.moves += len(actions)
        usual = self._champion.policy.act_batch(seen, masks)
        for row in np.flatnonzero(actions != usual):
            self._table.hand = layout_of(rules).split(seen[row])["hand"]
            view, moves = views_of(rules, seen[row : row + 1]), np.array([usual[row], actions[row]])
            tally = self._judge.measure(view, moves, self.moves + int(row), JUDGED)
            self.gains[:, tables[row]] += np.diff([tally.margins, 100 * tally.wins])[:, 0] / JUDGED
        return actions


def play(mover: Callable[..., Integers], options: Options, games: int) -> NDArray[np.float64]:
    """Seat 0's margin, and its share of the win in percent: (2, games)."""
    rules = load_rules(options.rules)
    rounds = options.last_rounds or len(rules.hand_sizes)
    tables = VectorEnv(games, rules, seed=deal_seeds(options.seed, games), skip_forced=True)
    rivals = Entrant(options.against, load(options.against, rules))
    arena = Arena(tables, [rivals], [CALLER] + [0] * (rules.players - 1))
    step = arena.reset(first_round=len(rules.hand_sizes) - rounds)
    before = np.zeros((games, rules.players), np.int64)
    if options.last_rounds:
        before = np.random.default_rng(options.seed).integers(CLOSE + 1, size=before.shape)
        tables.games["scores"][:, : rules.players] = before
        seats = (step.seat[:, None] + np.arange(rules.players)) % rules.players
        shown = np.take_along_axis(before, seats, axis=1) / SCORE_SCALE
        step.observation[:, tables.layout.slices["scores"]] = shown
    after, actions = before.copy(), None
    while True:
        for step in arena.play(actions):
            after[step.game_over] = step.scores[step.game_over]
            arena.active &= ~step.game_over
        if not len(rows := np.flatnonzero(arena.active)):
            return np.array([margins_of(after - before)[:, 0], 100 * win_shares(after)[:, 0]])
        actions = np.zeros(games, np.int64)
        actions[rows] = mover(step.observation[rows], step.action_mask[rows], rows)


def row(label: str, *columns: Any) -> None:
    cells = (with_interval(*mean_interval(column), 2) for column in columns)
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def show(label: str, differences: NDArray[np.float64]) -> None:
    for method, figures in zip(("played", "by decision"), differences, strict=True):
        row(f"{label}, {method}", *figures)


def main(options: Options) -> None:
    policy: Any = load(options.policy, options.rules)

    def unsearched(seen: Floats, masks: Any, tables: Integers) -> Any:
        return policy.act_batch(seen, masks)

    print(f"| against {options.against} | margin | wins, % |\n|---|--:|--:|")
    row(options.policy, *play(unsearched, options, options.policy_games))
    plain, added = play(unsearched, options, options.games), {}
    for aim in ("win", "margin") if options.last_rounds else ("win",):
        searcher = Searcher(policy, options, aim)
        results = play(searcher, options, options.games)
        row(f"for the {aim}, {1000 * searcher.seconds / searcher.moves:.0f} ms a move", *results)
        added[aim] = np.array([results - plain, searcher.gains])
        show("less the policy", added[aim])
    if options.last_rounds:
        show("for the win less for the margin", added["win"] - added["margin"])


if __name__ == "__main__":
    main(tyro.cli(Options))
