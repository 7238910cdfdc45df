"""Duplicate matches: one agent against copies of another, on the same deals from every seat."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.evaluation.lineup import PlayedGames, Progress, deal_seeds, enter, play_lineups
from ohhell_agents.evaluation.statistics import Tally, finite_or_none, mean_interval
from ohhell_agents.loading import AgentLike
from ohhell_env import Rules, RulesLike, load_rules
from ohhell_env.engine import rewards

_AGENT, _OPPONENT = range(2)  # the entrants of a match


@dataclass(frozen=True)
class HandSizeResult:
    """The agent's figures for one round of this hand size."""

    hand_size: int
    margin: float
    margin_ci95: float
    score: float
    bid_accuracy: float

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"margin_ci95": finite_or_none(self.margin_ci95)}


@dataclass(frozen=True)
class MatchResult:
    """The agent's figures for one game."""

    agent: str
    opponent: str
    games: int  # deal sequences, each played once from every seat
    margin: float  # the agent's score less the mean of the others'
    margin_ci95: float  # the half-width, over deal sequences; infinite for a single one
    score: float
    win_rate: float  # equal leaders share a win
    bid_accuracy: float
    by_hand_size: tuple[HandSizeResult, ...]
    margins: NDArray[np.float64] = field(repr=False, compare=False)  # by deal sequence
    agent_version: str = ""  # a name that keeps its meaning, such as expert-v1 for expert
    opponent_version: str = ""

    def to_dict(self) -> dict[str, Any]:
        """Everything but `margins`, ready for strict JSON."""
        figures = {name: value for name, value in vars(self).items() if name != "margins"}
        return figures | {
            "margin_ci95": finite_or_none(self.margin_ci95),
            "by_hand_size": [size.to_dict() for size in self.by_hand_size],
        }


def play_match(
    agent: AgentLike,
    opponent: AgentLike,
    rules: RulesLike = "river",
    games: int = 1000,
    seed: int = 0,
    *,
    progress: Progress | None = None,
) -> MatchResult:
    """Seats `agent` against copies of `opponent`, once in every seat for each deal sequence.

    `seed` fixes the deals, and the random choices of agents that are given by name. `progress` is
    called with each further amount of deal sequences that is done.
    """
    return summarise(match_batches(agent, opponent, load_rules(rules), games, seed, progress))


def games_within(decisions: int, rules: Rules) -> int:
    """How many deal sequences, played from every seat, take about this many decisions."""
    each = rules.players**2 * sum(size + 1 for size in rules.hand_sizes)
    return max(4, decisions // each)


def match_batches(
    agent: AgentLike,
    opponent: AgentLike,
    rules: Rules,
    games: int,
    seed: int,
    progress: Progress | None = None,
) -> Iterator[PlayedGames]:
    """The games of `play_match`. The agent is in the first position."""
    seeds = deal_seeds(seed, games)
    entrants = [enter(agent, rules, seed, _AGENT), enter(opponent, rules, seed, _OPPONENT)]
    lineup = [_AGENT] + [_OPPONENT] * (rules.players - 1)
    return play_lineups(entrants, lineup, rules, seeds, progress)


def summarise(batches: Iterable[PlayedGames]) -> MatchResult:
    """The figures for the games of `match_batches`."""
    margins, score, wins, accuracy = [], Tally(), Tally(), Tally()
    by_size: dict[int, tuple[Tally, Tally, Tally]] = {}
    for batch in batches:
        scores, hand_sizes = batch.scores, np.array(batch.rules.hand_sizes)
        margins.append(margins_of(scores)[..., 0].mean(axis=1))
        score.add(scores[..., 0].mean(axis=1))
        wins.add(win_shares(scores)[..., 0].mean(axis=1))
        accuracy.add(batch.made[..., 0].mean(axis=(1, 2)))
        points = batch.points.mean(axis=1)
        by_round = (margins_of(points), points, batch.made.mean(axis=1))
        for size in sorted(set(batch.rules.hand_sizes)):
            tallies = by_size.setdefault(size, (Tally(), Tally(), Tally()))
            for tally, values in zip(tallies, by_round, strict=True):
                tally.add(values[:, hand_sizes == size, 0].mean(axis=1))
    by_sequence = np.concatenate(margins)
    margin, margin_ci95 = mean_interval(by_sequence)
    return MatchResult(
        agent=batch.names[_AGENT],
        opponent=batch.names[_OPPONENT],
        games=len(by_sequence),
        margin=margin,
        margin_ci95=margin_ci95,
        score=score.mean,
        win_rate=wins.mean,
        bid_accuracy=accuracy.mean,
        by_hand_size=tuple(
            HandSizeResult(size, *lead.interval(), paid.mean, made.mean)
            for size, (lead, paid, made) in by_size.items()
        ),
        margins=by_sequence,
        agent_version=batch.versions[_AGENT],
        opponent_version=batch.versions[_OPPONENT],
    )


def margins_of(scores: NDArray[Any]) -> NDArray[np.float64]:
    """Each score less the mean of the others on the last axis."""
    totals = scores.sum(axis=-1, keepdims=True)
    return np.asarray(rewards.margin(scores, totals, scores.shape[-1]))


def win_shares(scores: NDArray[Any]) -> NDArray[np.float64]:
    """One win, split between the highest scores on the last axis."""
    leads = scores == scores.max(axis=-1, keepdims=True)
    return np.asarray(leads / leads.sum(axis=-1, keepdims=True))
