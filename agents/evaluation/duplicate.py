"""Duplicate matches: one agent against copies of another, on the same deals from every seat."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.core.entrant import Entrant
from ohhell_agents.evaluation.lineup import PlayedGames, Progress, deal_seeds, enter
from ohhell_agents.evaluation.report import HandSizeResult, MatchResult, PlaceResult
from ohhell_agents.evaluation.sharing import Batches, play_lineups
from ohhell_agents.evaluation.statistics import Tally, mean_interval
from ohhell_agents.loading import AgentLike
from ohhell_env import OhHellError, Rules, RulesLike, load_rules
from ohhell_env.engine.rewards import margin, win_shares
from ohhell_env.engine.state import Flags

AGENT, OPPONENT = range(2)  # the entrants of a match


def play_match(
    agent: AgentLike,
    opponent: AgentLike,
    rules: RulesLike | None = None,
    games: int = 1000,
    seed: int = 0,
    *,
    progress: Progress | None = None,
    workers: int | None = 1,
    keep_games: bool = False,
) -> MatchResult:
    """Seats `agent` against copies of `opponent`, once in every seat for each deal sequence.

    `rules` are by default those that the agent objects were made for, or else `river`.
    `seed` fixes the deals, and the random choices of agents that are given by name. `progress` is
    called with each further amount of deal sequences that is done. The figures do not depend on
    `workers`, for which None means every core. With `keep_games`, the result can list its rounds
    and decisions.
    """
    rules, seeds = rules_for(rules, (agent, opponent)), deal_seeds(seed, games)
    entrants = enter(agent, rules, seed, AGENT), enter(opponent, rules, seed, OPPONENT)
    with closing(match_batches(*entrants, rules, seeds, progress, workers)) as batches:
        return summarise(batches, keep_games)


def rules_for(rules: RulesLike | None, agents: Iterable[AgentLike]) -> Rules:
    own = {each for agent in agents if isinstance(each := getattr(agent, "rules", None), Rules)}
    if rules is None and len(own) > 1:
        raise OhHellError("these agents were made for different rules, so give the rules to play")
    return load_rules(next(iter(own), "river") if rules is None else rules)


def games_within(decisions: int, rules: Rules) -> int:
    """How many deal sequences, played from every seat, take about this many decisions."""
    each = rules.players**2 * sum(size + 1 for size in rules.hand_sizes)
    return max(4, decisions // each)


def match_batches(
    agent: Entrant,
    opponent: Entrant,
    rules: Rules,
    seeds: NDArray[np.uint64],
    progress: Progress | None = None,
    workers: int | None = 1,
) -> Batches:
    """The games of `play_match`. The agent is in the first slot."""
    lineup = [AGENT] + [OPPONENT] * (rules.players - 1)
    return play_lineups([agent, opponent], lineup, rules, seeds, progress, workers)


def summarise(batches: Iterable[PlayedGames], keep_games: bool = False) -> MatchResult:
    """The figures for the games of `match_batches`."""
    margins, kept, score, wins = [], [], Tally(), Tally()
    every_round = _RoundTally()
    by_size, by_place = (defaultdict[int, _RoundTally](_RoundTally) for _ in range(2))
    for batch in batches:
        kept += [batch] if keep_games else []
        scores, hand_sizes = batch.scores, np.array(batch.rules.hand_sizes)
        margins.append(margins_of(scores)[..., 0].mean(axis=1))
        score.add(scores[..., 0].mean(axis=1))
        wins.add(win_shares(scores)[..., 0].mean(axis=1))
        points, excess = batch.points[..., 0], batch.bids[..., 0] - batch.tricks[..., 0]
        values = np.stack(
            [points - batch.others_points, points, excess == 0, excess > 0, excess < 0]
        )
        every_round.add(values, np.ones(points.shape, bool))
        for size in sorted(set(batch.rules.hand_sizes)):
            by_size[size].add(values, np.broadcast_to(hand_sizes == size, points.shape))
        for place in range(batch.rules.players):
            by_place[place + 1].add(values, batch.places[..., 0] == place)
    by_sequence = np.concatenate(margins)
    mean, half_width = mean_interval(by_sequence)
    *_, made, overbid, underbid = every_round.figures()
    return MatchResult(
        agent=batch.names[AGENT],
        opponent=batch.names[OPPONENT],
        games=len(by_sequence),
        margin=mean,
        margin_ci95=half_width,
        score=score.mean,
        win_rate=wins.mean,
        bid_accuracy=made,
        overbid_rate=overbid,
        underbid_rate=underbid,
        by_hand_size=tuple(HandSizeResult(*each.figures(), key) for key, each in by_size.items()),
        by_place=tuple(PlaceResult(*each.figures(), key) for key, each in by_place.items()),
        agent_version=batch.versions[AGENT],
        opponent_version=batch.versions[OPPONENT],
        margins=by_sequence,
        played=tuple(kept),
    )


class _RoundTally:
    """The figures of a `RoundResult`, to which each deal sequence gives one value."""

    def __init__(self) -> None:
        self._tallies = [Tally() for _ in range(5)]

    def add(self, values: NDArray[np.float64], picked: Flags) -> None:
        """`values` is (figures, sequences, rotations, rounds)."""
        for tally, means in zip(self._tallies, values.mean((2, 3), where=picked), strict=True):
            tally.add(means)

    def figures(self) -> tuple[float, float, float, float, float, float]:
        lead, score, made, overbid, underbid = self._tallies
        return *lead.interval(), score.mean, made.mean, overbid.mean, underbid.mean


def margins_of(scores: NDArray[Any]) -> NDArray[np.float64]:
    """Each score less the mean of the others on the last axis."""
    totals = scores.sum(axis=-1, keepdims=True)
    return np.asarray(margin(scores, totals, scores.shape[-1]))
