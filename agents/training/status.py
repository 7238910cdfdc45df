"""How far a run has come."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

Report: TypeAlias = dict[str, Any]  # one line of metrics.jsonl


@dataclasses.dataclass
class Counts:
    batches: int = 0
    steps: int = 0  # decisions learned from, by all ranks
    seconds: float = 0.0
    reports: list[Report] = dataclasses.field(default_factory=list)
    # For each opponent, of the margins since the last report: their number, sum and sum of squares.
    margins: list[list[float]] = dataclasses.field(default_factory=list)


class Status(NamedTuple):
    folder: Path
    progress: float  # the share of the budget that is spent
    counts: Counts
