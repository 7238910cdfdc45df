"""Duplicate matches: one agent against copies of another, on the same deals from every seat."""

from collections.abc import Iterable, Sequence

import numpy as np

from ohhell_agents.evaluation import lineup
from ohhell_agents.evaluation.lineup import AGENT, OPPONENT, PlayedGames, Progress, Referee
from ohhell_agents.evaluation.report import HandSizeResult, MatchResult, PlaceResult
from ohhell_agents.evaluation.statistics import interval_from_sums, mean_interval
from ohhell_agents.loading import AgentLike, AgentSpec, resolve, rules_for
from ohhell_env import OhHellError, Rules, RulesLike
from ohhell_env.engine import Doubles
from ohhell_env.engine.rewards import win_shares

DEFAULT_GAMES = 1000
# The moves in a match of the default length when an agent searches.
_SEARCH_MOVES = {"montecarlo": 100_000, "champion": 10_000}


def play_match(
    agent: AgentLike,
    opponent: AgentLike,
    rules: RulesLike | None = None,
    games: int = DEFAULT_GAMES,
    seed: int = 0,
    *,
    progress: Progress | None = None,
    workers: int | None = 1,
    keep_games: bool = False,
    illegal: str = "raise",
) -> MatchResult:
    """Seats `agent` against copies of `opponent`, once in every seat for each deal sequence.

    `rules` are by default those that the agents were made or trained for, or else `river`. `seed`
    fixes the deals, and the random choices of agents that are given by name or declare `reseed`.
    `progress` is called with each further amount of deal sequences that is done. With `keep_games`,
    the result can list its rounds and decisions. With `illegal="substitute"`, the lowest legal move
    is played in place of an illegal one, and the result counts those.

    The result does not depend on `workers`, for which None means every core. Workers play only
    a long match between agents that declare `reseed` and can be pickled. Any other match is played
    in this process, by the objects that were given.
    """
    specs, deals = [resolve(agent), resolve(opponent)], lineup.deal_numbers(games)
    with Referee(match_rules(rules, specs), seed, workers, illegal) as referee:
        entrants = referee.enter(specs[0], AGENT), referee.enter(specs[1], OPPONENT)
        return summarise(referee.match(*entrants, deals, progress), keep_games)


def match_rules(given: RulesLike | None, agents: Sequence[AgentSpec]) -> Rules:
    """`rules_for`, but objects come first: one that is already made can play no other rules."""
    objects = [each for each in agents if each.name.kind == "object" and each.rules]
    if given is None and len({each.rules for each in objects}) > 1:
        raise OhHellError("these agents were made for different rules, so give the rules to play")
    return rules_for(given, objects or agents)


def default_games(agents: Sequence[AgentSpec], rules: Rules) -> int:
    """Search is a thousand times slower than the other players, so it gets fewer games."""
    moves = [_SEARCH_MOVES[str(each.name.family)] for each in agents if each.name.is_search]
    games = games_within(min(moves), rules) if moves else DEFAULT_GAMES
    return max(5, min(DEFAULT_GAMES, round(games, -1)))


def games_within(decisions: int, rules: Rules) -> int:
    """How many deal sequences, played from every seat, take about this many decisions."""
    each = rules.players**2 * sum(size + 1 for size in rules.hand_sizes)
    return max(4, decisions // each)


def summarise(batches: Iterable[PlayedGames], keep_games: bool = False) -> MatchResult:
    """The result of the games of `Referee.match`."""
    margins, kept, score, wins, illegal, sums = [], [], 0, 0.0, np.zeros(1, int), np.zeros((1, 1))
    for batch in batches:
        kept += [batch] if keep_games else []
        margins.append(batch.margins[:, 0])
        score += int(batch.scores[..., 0].sum())
        wins += float(win_shares(batch.scores)[..., 0].sum())
        illegal, sums = illegal + batch.illegal.sum(axis=0), sums + _round_sums(batch)
    by_sequence, players = np.concatenate(margins), batch.rules.players
    games, sizes = len(by_sequence), sorted(set(batch.rules.hand_sizes))
    every_round, *kinds = (_round_means(row, games, players) for row in sums.tolist())
    *_, made, overbid, underbid = every_round
    return MatchResult(
        batch.names[AGENT],
        batch.names[OPPONENT],
        games,
        *mean_interval(by_sequence),
        score=score / (games * players),
        win_rate=wins / (games * players),
        bid_accuracy=made,
        overbid_rate=overbid,
        underbid_rate=underbid,
        by_hand_size=tuple(HandSizeResult(*kinds[n], s) for n, s in enumerate(sizes, players)),
        by_place=tuple(PlaceResult(*kinds[place], place + 1) for place in range(players)),
        agent_version=batch.versions[AGENT],
        opponent_version=batch.versions[OPPONENT],
        illegal_actions=int(illegal.sum()),
        opponent_illegal_actions=int(illegal[1:].sum()),
        margins=by_sequence,
        played=tuple(kept),
    )


def _round_sums(batch: PlayedGames) -> Doubles:
    """A row for all of the agent's rounds, for each place, and for each hand size.

    The sums are of whole numbers, and so are exact: a lead is counted once for each opponent.
    """
    rules, points = batch.rules, batch.points[..., 0]
    lead = np.rint((points - batch.others_points) * (rules.players - 1))
    excess = batch.bids[..., 0] - batch.tricks[..., 0]
    values = np.stack([np.ones(lead.shape), lead, points, excess == 0, excess > 0, excess < 0])
    kinds = [np.array(True), *(batch.places[..., 0] == place for place in range(rules.players))]
    kinds += [np.equal(rules.hand_sizes, size) for size in sorted(set(rules.hand_sizes))]
    by_sequence = np.stack([values.sum(axis=(2, 3), where=kind) for kind in kinds])
    return np.column_stack([by_sequence.sum(axis=2), np.square(by_sequence[:, 1]).sum(axis=1)])


def _round_means(
    sums: list[float], games: int, players: int
) -> tuple[float, float, float, float, float, float]:
    """The fields of a `RoundResult`. Every deal sequence has as many rounds of a kind."""
    rounds, lead, points, made, overbid, underbid, squares = sums
    mean, half_width = interval_from_sums(games, lead, squares)
    scale = rounds / games * (players - 1)
    shares = made / rounds, overbid / rounds, underbid / rounds
    return mean / scale, half_width / scale, points / rounds, *shares
