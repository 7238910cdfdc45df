"""What the champion's search adds to its policy, from the same deals played with and without it.

python -m benchmarks.champion                     # whole games
python -m benchmarks.champion --last-rounds 1     # from close standings
"""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import tyro
from numpy.typing import NDArray

from ohhell_agents import load
from ohhell_agents.arena import CALLER, Arena, Entrant
from ohhell_agents.evaluation.duplicate import margins_of, win_shares
from ohhell_agents.evaluation.lineup import deal_seeds
from ohhell_agents.evaluation.report import with_interval
from ohhell_agents.evaluation.statistics import mean_interval
from ohhell_agents.search.champion import ChampionAgent
from ohhell_agents.search.lookahead import DEFAULT_DEALS
from ohhell_agents.search.standings import standings_of
from ohhell_env import Game, VectorEnv, load_rules
from ohhell_env.observation import SCORE_SCALE

CLOSE = 20  # staged scores are drawn from 0 to this


@dataclass(frozen=True)
class Options:
    policy: str = "expert"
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


def play(agent: Any, options: Options, games: int) -> tuple[NDArray[np.int64], float]:
    """The scores before and after each round, (games, rounds + 1, seats), and seconds a move."""
    rules = load_rules(options.rules)
    rounds = options.last_rounds or len(rules.hand_sizes)
    tables = VectorEnv(games, rules, seed=deal_seeds(options.seed, games), skip_forced=True)
    rivals = Entrant(options.against, load(options.against, rules))
    arena = Arena(tables, [rivals], [CALLER] + [0] * (rules.players - 1))
    step = arena.reset(first_round=len(rules.hand_sizes) - rounds)
    scores, done = np.zeros((games, rounds + 1, rules.players), np.int64), np.zeros(games, int)
    if options.last_rounds:
        staged = np.random.default_rng(options.seed).integers(CLOSE + 1, size=scores[:, 0].shape)
        scores[:, 0] = tables.games["scores"][:, : rules.players] = staged
        seats = (step.seat[:, None] + np.arange(rules.players)) % rules.players
        seen = np.take_along_axis(staged, seats, axis=1) / SCORE_SCALE
        step.observation[:, tables.layout.slices["scores"]] = seen
    actions, spent, moves = None, 0.0, 0
    while True:
        for step in arena.play(actions):
            done += step.round_over
            scores[step.round_over, done[step.round_over]] = step.scores[step.round_over]
            arena.active &= ~step.game_over
        if not len(rows := np.flatnonzero(arena.active)):
            return scores, spent / moves
        actions, start = np.zeros(games, np.int64), time.process_time()
        actions[rows] = Entrant("the searcher", agent).moves(tables, step, rows)
        spent, moves = spent + time.process_time() - start, moves + len(rows)


def results(scores: NDArray[np.int64]) -> NDArray[np.float64]:
    """Seat 0's margin, and its share of the win in percent: (2, games)."""
    margins = margins_of(scores[:, -1] - scores[:, 0])
    return np.array([margins[:, 0], 100 * win_shares(scores[:, -1])[:, 0]])


def win_chances_added(
    scores: NDArray[np.int64], plain: NDArray[np.int64], options: Options
) -> NDArray[np.float64]:
    """Each round's result against the policy's from the same standings, in percent, summed.

    This leaves out the luck of later rounds, but trusts the champion's model of the standings.
    """
    rules = load_rules(options.rules)
    first, added = len(rules.hand_sizes) + 1 - scores.shape[1], np.zeros(len(scores))
    for game, seed in enumerate(deal_seeds(options.seed, len(scores)).tolist()):
        dealer = Game(rules, seed).round.dealer
        for index, points in enumerate(np.diff(plain[game], axis=0)):
            after = np.array([scores[game, index + 1], scores[game, index] + points])
            chances = standings_of(rules).win_chances(after, first + index, dealer + first + index)
            added[game] += 100 * (chances[0] - chances[1])
    return added


def row(label: str, *columns: Any) -> None:
    cells = (with_interval(*mean_interval(column), 2) for column in columns)
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def main(options: Options) -> None:
    policy: Any = load(options.policy, options.rules)
    print(f"| against {options.against} | margin | wins, % | win chance by round, % |")
    row("the policy", *results(play(policy, options, options.policy_games)[0]))
    plain, searched = play(policy, options, options.games)[0], {}
    for aim in ("win", "margin") if options.last_rounds else ("win",):
        champion = ChampionAgent(policy, options.seed, options.deals, for_the_win=aim == "win")
        champion.act(Game(options.rules, 0).observe())  # loads the compiled code
        scores, seconds = play(champion, options, options.games)
        added = win_chances_added(scores, plain, options)
        searched[aim] = np.vstack([results(scores) - results(plain), added])
        row(f"searching for the {aim}, {1000 * seconds:.0f} ms a move", *results(scores))
        row("less the policy on those deals", *searched[aim])
    if options.last_rounds:
        row("for the win, less for the margin", *(searched["win"] - searched["margin"]))


if __name__ == "__main__":
    main(tyro.cli(Options))
