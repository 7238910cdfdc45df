"""The default rules and length of a match, for the commands that play one."""

import os
import re
from collections.abc import Sequence

from ohhell_env import Rules, load_rules

DEFAULT_GAMES = 1000
# The moves in a match of the default length when an agent searches.
_SEARCH_MOVES = {"montecarlo": 100_000, "champion": 10_000}


def rules_for(given: str | None, agents: Sequence[str]) -> Rules:
    """The rules asked for, or else those of the first policy that has its own, or else `river`."""
    if given is not None:
        return load_rules(given)
    from ohhell_agents.models.names import trained_rules

    return next(filter(None, map(trained_rules, agents)), Rules())


def games_for(given: int | None, agents: Sequence[str], rules: Rules) -> int:
    return default_games(agents, rules) if given is None else given


def default_games(agents: Sequence[str], rules: Rules) -> int:
    """Search is a thousand times slower than the other players, so it gets fewer games."""
    moves = [
        _SEARCH_MOVES.get(re.split(r":|-v\d+(?::|$)", os.fspath(agent))[0]) for agent in agents
    ]
    if not any(moves):
        return DEFAULT_GAMES
    from ohhell_agents.evaluation.duplicate import games_within

    games = games_within(min(filter(None, moves)), rules)
    return max(5, min(DEFAULT_GAMES, round(games, -1)))
