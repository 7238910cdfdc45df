"""`ohhell tournament`: every agent against every other, and all of them at mixed tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from ohhell_agents.cli import matches
from ohhell_agents.runtime.console import Console, progress_bar
from ohhell_agents.runtime.outputs import (
    PICTURE,
    TOURNAMENT,
    check_outputs,
    json_bytes,
    write_output,
)
from ohhell_agents.runtime.pictures import picture_format

if TYPE_CHECKING:
    from ohhell_agents.evaluation.tournament_report import TournamentResult


@dataclass(frozen=True)
class Options:
    """Plays duplicate matches among agents, and gives a cross-table and ratings."""

    agents: Annotated[
        tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="AGENT AGENT ...")
    ]
    """Two or more, each named as for `ohhell evaluate`."""
    rules: str | None = None
    """A preset or a rules file. By default those of the first policy listed, or else river."""
    games: int | None = None
    """Deal sequences for each match. By default 1,000, and fewer where a search plays."""
    seed: int = 0
    """Fixes the deals, the seating and the agents' random choices."""
    json: Path | None = None
    """A file to write every figure to."""
    markdown: Path | None = None
    """A file to write the two tables to."""
    heat_map: Path | None = None
    """A picture to draw the cross-table in, in the format that its extension names."""
    model: str | None = None
    """Your own network, as package.module:Class, for the policies that were trained with it."""
    workers: int | None = None
    """Processes to play in. By default one for each core. The figures do not depend on it."""


def run(options: Options) -> None:
    from ohhell_agents.evaluation.randomness import seed_shared_generators
    from ohhell_agents.evaluation.tournament import Tournament, sequences_in_tournament
    from ohhell_agents.evaluation.tournament_report import MARKDOWN
    from ohhell_agents.loading import with_model

    agents = options.agents
    rules = matches.rules_for(options.rules, agents)
    games = matches.games_for(options.games, agents, rules)
    check_outputs(
        (options.json, TOURNAMENT), (options.markdown, MARKDOWN), (options.heat_map, PICTURE)
    )
    if options.heat_map:
        picture_format(options.heat_map)
    field = [with_model(agent, options.model) for agent in agents]
    tournament = Tournament(field, rules, games, options.seed, options.workers)
    seed_shared_generators(options.seed)
    try:
        total = sequences_in_tournament(len(agents), rules.players, games)
        with progress_bar(total, "playing") as bar:
            tournament.play(bar.advance)
    finally:
        if tournament.result.matches:
            _report(options, tournament.result)


def _report(options: Options, result: "TournamentResult") -> None:
    from ohhell_agents.evaluation import tournament_report as report

    try:
        if options.json:
            write_output(options.json, TOURNAMENT, json_bytes(result.to_dict()))
        if options.markdown:
            text = report.tournament_markdown(result)
            write_output(options.markdown, report.MARKDOWN, text.encode())
        if options.heat_map:
            write_output(options.heat_map, PICTURE, report.heat_map(result, options.heat_map))
    finally:
        console = Console(highlight=False)
        console.print(f"{report.conditions(result)}.\n")
        console.print(*report.tournament_tables(result))
