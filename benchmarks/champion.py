"""What the champion's search adds to its policy, measured in two ways.

    python -m benchmarks.champion                     # whole games
    python -m benchmarks.champion --last-rounds 1     # from close standings
    python -m benchmarks.champion --rollouts expert-v1 --sharpness 10    # other designs too

*Played* compares the results of the same deals, with the search and without. *By decision* sums
what each changed move gains on fresh deals that fit the real opponents' moves. That is far less
noisy, but it trusts the sampler and the model of the standings. Other designs are asked in the same
positions, and are judged by decision on the same deals.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tyro
from numpy.typing import NDArray

from ohhell_agents import BatchAgent, load
from ohhell_agents.core.arena import CALLER, Arena
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.core.names import LATEST
from ohhell_agents.evaluation.lineup import deal_seeds
from ohhell_agents.evaluation.statistics import mean_interval, with_interval
from ohhell_agents.hidden.views import views_of
from ohhell_agents.loading import CHAMPIONS
from ohhell_agents.search.champion import ChampionAgent
from ohhell_agents.search.lookahead import DEFAULT_DEALS, Search
from ohhell_env import Game, VectorEnv, layout_of, load_rules
from ohhell_env.engine import Floats, Integers
from ohhell_env.engine.rewards import margin, win_shares
from ohhell_env.observation import SCORE_SCALE

CLOSE = 20  # staged scores are drawn from 0 to this
JUDGED = 192  # the fresh deals on which a changed move is scored


@dataclass(frozen=True)
class Options:
    champion: str = LATEST["champion"]
    rollouts: tuple[str, ...] = ()
    """Other policies to try in its rollouts."""
    sharpness: tuple[float, ...] = ()
    """Other sharpnesses at which to try reading the play."""
    against: str = "expert-v2"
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
    """Makes the champion's moves. For each design, it times them and sums what they gain."""

    def __init__(self, policy: Any, options: Options, aim: str) -> None:
        own, rules = CHAMPIONS[options.champion], policy.rules
        _, usual = own.policies(rules)
        designs = {options.champion: (usual, own.sharpness)}
        designs |= {f"rolling out {r}": (r, own.sharpness) for r in options.rollouts}
        designs |= {f"at sharpness {s:g}": (usual, s) for s in options.sharpness}
        self.names, self._policy, self._champions = list(designs), policy, []
        for rollouts, sharpness in designs.values():
            rollout_agent: Any = load(rollouts, rules)
            how = options.seed, options.deals, aim == "win", rollout_agent, sharpness
            self._champions.append(ChampionAgent(policy, *how))
            self._champions[-1].estimates(Game(rules, 0).observe())  # loads the compiled code
        self._table = Table(policy, load(options.against, rules))
        self._judge = Search(Entrant("table", self._table), rules, JUDGED, False, None)
        self.gains = np.zeros((len(designs), 2, options.games))
        self.seconds, self.moves = np.zeros(len(designs)), 0

    def __call__(self, seen: Floats, masks: Any, tables: Integers) -> Integers:
        rules, actions = self._policy.rules, [self._policy.act_batch(seen, masks)]
        for design, champion in enumerate(self._champions):
            start = time.process_time()
            actions.append(champion.act_batch(seen, masks))
            self.seconds[design] += time.process_time() - start
        for row, chosen in enumerate(np.transpose(actions)):
            self.moves += 1
            moves, places = np.unique(chosen, return_inverse=True)
            if len(moves) > 1:
                self._table.hand = layout_of(rules).split(seen[row])["hand"]
                view = views_of(rules, seen[row : row + 1])
                found = self._judge.measure(view, moves, self.moves, JUDGED)
                worth = np.c_[found.margins.mean(axis=1), 100 * found.wins.mean(axis=1)][places]
                self.gains[:, :, tables[row]] += worth[1:] - worth[0]
        return np.asarray(actions[1])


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
            points = after - before
            lead = margin(points[:, 0], points.sum(axis=1), points.shape[1])
            return np.array([lead, 100 * win_shares(after)[:, 0]])
        actions = np.zeros(games, np.int64)
        actions[rows] = mover(step.observation[rows], step.action_mask[rows], rows)


def row(label: str, *columns: Any) -> None:
    cells = (with_interval(*mean_interval(column), 2) for column in columns)
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def show(label: str, differences: NDArray[np.float64]) -> None:
    for method, figures in zip(("played", "by decision"), differences, strict=True):
        row(f"{label}, {method}", *figures)


def main(options: Options) -> None:
    name, _ = CHAMPIONS[options.champion].policies(load_rules(options.rules))
    policy: Any = load(name, options.rules)

    def unsearched(seen: Floats, masks: Any, tables: Integers) -> Any:
        return policy.act_batch(seen, masks)

    print(f"| against {options.against} | margin | wins, % |\n|---|--:|--:|")
    row(name, *play(unsearched, options, options.policy_games))
    plain, added = play(unsearched, options, options.games), {}
    for aim in ("win", "margin") if options.last_rounds else ("win",):
        searcher = Searcher(policy, options, aim)
        results = play(searcher, options, options.games)
        row(f"for the {aim}, {1000 * searcher.seconds[0] / searcher.moves:.0f} ms a move", *results)
        added[aim] = np.array([results - plain, searcher.gains[0]])
        show("less the policy", added[aim])
        for design, label in enumerate(searcher.names[1:], start=1):
            label += f", in {searcher.seconds[design] / searcher.seconds[0]:.2f} times as long"
            row(f"{label}, less {options.champion}", *searcher.gains[design] - searcher.gains[0])
    if options.last_rounds:
        show("for the win less for the margin", added["win"] - added["margin"])


if __name__ == "__main__":
    main(tyro.cli(Options))
