"""Whether one agent, or one group of runs, is better than another on the same deals."""

import dataclasses
import glob
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from ohhell_agents.core.names import parse_name
from ohhell_agents.evaluation.duplicate import default_games, match_rules, summarise
from ohhell_agents.evaluation.lineup import AGENT, MAX_GAMES, OPPONENT, Referee
from ohhell_agents.evaluation.statistics import finite_or_none, t_quantile, with_interval
from ohhell_agents.loading import AgentLike, resolve
from ohhell_agents.models.registry import ModelLike
from ohhell_env import OhHellError, Rules, RulesLike
from ohhell_env.engine import Doubles
from ohhell_env.errors import as_amount, in_range, quoted

Margins: TypeAlias = Doubles  # (runs, deal sequences)

_UNSEEN = 3  # deals of the largest difference, which a sample may have missed by chance


@dataclasses.dataclass(frozen=True)
class Comparison:
    """A's margin less B's, in points a game, and what may be concluded from it."""

    gain: float
    gain_ci95: float  # half the width of its interval
    games: int  # the deal sequences that each agent played
    within: float  # a gain that is surely smaller than this counts as none
    needs_seeds: bool = False  # the runs differ so much that more games would hardly help
    illegal_actions: int = 0  # moves that were substituted, in all the matches

    @property
    def verdict(self) -> Literal["better", "worse", "equal", "undecided"]:
        """Of A, against B."""
        if abs(self.gain) > self.gain_ci95:
            return "better" if self.gain > 0 else "worse"
        return "equal" if abs(self.gain) + self.gain_ci95 <= self.within else "undecided"

    def sentence(self, a: str = "A", b: str = "B") -> str:
        advice = ", and needs more seeds" * self.needs_seeds
        claim = {
            "equal": f"{a} and {b} are equal, to within {self.within:g}",
            "undecided": f"{a} against {b} is undecided{advice}",
        }.get(self.verdict, f"{a} is {self.verdict} than {b}")
        return f"{claim}: the gain is {with_interval(self.gain, self.gain_ci95, 2)}."

    def to_dict(self) -> dict[str, Any]:
        interval = {"gain_ci95": finite_or_none(self.gain_ci95)}
        return dataclasses.asdict(self) | interval | {"verdict": self.verdict}


def compare(
    a: AgentLike | Sequence[AgentLike],
    b: AgentLike | Sequence[AgentLike],
    against: AgentLike = "heuristic",
    rules: RulesLike | None = None,
    *,
    within: float | None = None,
    games: int | None = None,
    seed: int = 0,
    model: ModelLike | None = None,
    workers: int | None = 1,
    illegal: str = "raise",
    on_look: Callable[[Comparison], object] | None = None,
    owns_process: bool = False,
) -> Comparison:
    """Plays `a` and `b` against copies of `against` on the same deals, until it knows the better.

    Each may be a group of runs, one for each seed: a list, or a pattern such as `runs/wide-*`. The
    interval then covers the choice of seeds as well as the luck of the deals.

    It looks each time that the games have doubled, and tells `on_look`. It stops when the interval
    leaves out 0, or lies inside ± `within` (by default 0.025 points for each round of a game). It
    gives up at `games` (by default ten times those of `ohhell evaluate`), or once only more seeds
    could settle it. All the looks together are wrong at most 5% of the time. Only with
    `owns_process` does it seed the global generators, as the command does.
    """
    first, second = ([resolve(each, model) for each in _members(side)] for side in (a, b))
    agents, opponent = [*first, *second], resolve(against, model)
    # A user's run knows the rules that it was trained for, and `expert` plays any.
    rules = match_rules(rules, sorted([*agents, opponent], key=lambda e: e.name.kind == "built-in"))
    within = usual_within(rules) if within is None else as_amount("within", within)
    usual = default_games([*agents, opponent], rules)
    most = 10 * usual if games is None else in_range("games", games, 1, MAX_GAMES)
    looks, margins = looks_for(most, max(10, usual // 10)), np.empty((len(agents), 0))
    with Referee(rules, seed, workers, illegal, owns_process) as referee:
        players = [referee.enter(each, AGENT) for each in agents]
        rival, illegal_actions = referee.enter(opponent, OPPONENT), 0
        for deals in map(range, [0, *looks], looks):
            matches = [summarise(referee.match(each, rival, deals)) for each in players]
            margins = np.hstack([margins, [match.margins for match in matches]])
            illegal_actions += sum(match.illegal_actions for match in matches)
            result = judge(margins[: len(first)], margins[len(first) :], rules, within, len(looks))
            result = dataclasses.replace(result, illegal_actions=illegal_actions)
            if on_look:
                on_look(result)
            if result.verdict != "undecided" or result.needs_seeds:
                break
    return result


def usual_within(rules: Rules) -> float:
    return len(rules.hand_sizes) / 40


def looks_for(most: int, first: int) -> list[int]:
    """After how many games to look."""
    return [*(first << k for k in range(most.bit_length()) if first << k < most), most]


def judge(a: Margins, b: Margins, rules: Rules, within: float, looks: int = 1) -> Comparison:
    """One of `looks` looks at two groups' margins. Each gets an equal share of the 5% of errors.

    Like agents differ on few deals, and a t interval is too narrow for such differences. So the
    variance counts a few more deals, on which they differ as much as any two margins do.
    """
    means, games, counts = np.array([a.mean(0), b.mean(0)]), a.shape[1], range(rules.peak + 1)
    points = [rules.points(bid, tricks, rules.peak) for bid in counts for tricks in counts]
    differences, largest = means[0] - means[1], max(np.ptp(points), np.ptp(means))
    freedom, gain = max(games - 1, 1), float(differences.mean())
    error = math.sqrt((differences.var() + _UNSEEN * largest**2 / games) / freedom)
    groups = [side.mean(1) for side in (a, b) if len(side) > 1]
    variances = [runs.var(ddof=1) / len(runs) for runs in groups]
    # Every look sees the same runs, so one look's share is nearly all of the errors. But their
    # measured spread moves with the deals, whose error must thus count at least as many times.
    quantiles = [t_quantile(len(runs) - 1, 0.975 if looks == 1 else 0.98) for runs in groups]
    deals = max([t_quantile(freedom, 1 - 0.025 / looks), *(quantiles if looks > 1 else ())]) * error
    width = math.hypot(deals, *(np.sqrt(variances) * quantiles))
    return Comparison(gain, width, games, within, bool(sum(variances) > (3 * error) ** 2))


def _members(side: AgentLike | Sequence[AgentLike]) -> list[AgentLike]:
    if isinstance(side, Sequence) and not isinstance(side, str):
        if not side:
            raise OhHellError("a group to compare needs at least one run")
        return [member for each in side for member in _members(each)]
    name = parse_name(side) if isinstance(side, str | os.PathLike) else None
    if not name or name.kind != "policy" or Path(name.base).exists() or not {*"*?["} & {*name.base}:
        return [side]
    paths = map(Path, sorted(glob.glob(name.base)))  # noqa: PTH207
    runs = [path for path in paths if path.is_dir() or path.suffix in (".safetensors", ".onnx")]
    if not runs:
        raise OhHellError(f"no run folder or policy file fits the pattern {quoted(name.base)}")
    return [Path(f"{path}{name.suffix}") for path in runs]
