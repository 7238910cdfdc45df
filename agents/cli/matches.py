"""The flags of the commands that play matches."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class MatchOptions:
    rules: str | None = None
    """A preset or a rules file. By default those that the first policy given as AGENT was trained
    for, or else river."""
    games: int | None = None
    """Deal sequences for each match. By default 1,000, and fewer where a search plays."""
    seed: int = 0
    """Fixes the deals, the seating and the agents' random choices."""
    illegal: Literal["raise", "substitute"] = "raise"
    """Whether an illegal move ends its match, or the lowest legal move is played for it."""
    model: str | None = None
    """Your own network, as package.module:Class, for the policies that were trained with it."""
    workers: int | None = None
    """Processes for a long match between agents that declare reseed, as all of ours do. By default
    one for each core. The results do not depend on it."""
