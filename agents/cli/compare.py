"""`ohhell compare`: whether A is better than B, from as few games as that takes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from ohhell_agents.cli import MatchOptions
from ohhell_agents.evaluation.compare import Comparison, compare
from ohhell_agents.evaluation.statistics import with_interval
from ohhell_agents.runtime import outputs
from ohhell_agents.runtime.console import Console, say

_RESULT = outputs.json_kind("the result of ohhell compare", "gain", "gain_ci95", "verdict")


@dataclass(frozen=True, kw_only=True)
class Options(MatchOptions):
    """Plays A and B on the same deals, and stops as soon as it knows which is better."""

    #: An agent, or a quoted pattern such as "runs/wide-*" for a group of runs, one a seed.
    a: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="A")]
    #: The other. The gain is A's margin less B's, in points a game.
    b: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="B")]
    #: The opponent that both play.
    against: str = "heuristic"
    #: A preset or a rules file. By default those that the runs were trained for, or else river.
    rules: str | None = None
    #: They are equal if the gain is surely smaller than this. By default 0.025 for each round.
    within: float | None = None
    #: The most deal sequences to play. By default 10,000, and fewer where a search plays.
    games: int | None = None
    #: A file to write the result to.
    json: Path | None = None


def run(options: Options) -> None:
    def on_look(look: Comparison) -> None:
        gain = with_interval(look.gain, look.gain_ci95, 2)
        illegal = f", with {look.illegal_actions:,} illegal moves" * bool(look.illegal_actions)
        say(Console(stderr=True), f"{look.games:>7,} deal sequences: {gain}{illegal}")

    outputs.check_outputs((options.json, _RESULT))
    given = {key: value for key, value in vars(options).items() if key != "json"}
    result = compare(**given, on_look=on_look, owns_process=True)
    say(Console(), result.sentence(options.a, options.b))
    if options.json:
        asked = {key: given[key] for key in ("a", "b", "against", "seed")}
        outputs.write_output(options.json, _RESULT, outputs.json_bytes(asked | result.to_dict()))
