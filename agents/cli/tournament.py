"""`ohhell tournament`: every agent against every other, and all of them at mixed tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from ohhell_agents.cli.matches import MatchOptions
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
class Options(MatchOptions):
    """Plays duplicate matches among agents, and gives a cross-table and ratings."""

    agents: Annotated[
        tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="AGENT AGENT ...")
    ]
    """Two or more, each named as for `ohhell evaluate`."""
    json: Path | None = None
    """A file to write the results to."""
    markdown: Path | None = None
    """A file to write the tables to."""
    heat_map: Path | None = None
    """A picture to draw the cross-table in, in the format that its extension names."""


def run(options: Options) -> None:
    from ohhell_agents.evaluation.duplicate import default_games
    from ohhell_agents.evaluation.lineup import Referee
    from ohhell_agents.evaluation.tournament import Tournament, by_name, sequences_in_tournament
    from ohhell_agents.evaluation.tournament_report import MARKDOWN
    from ohhell_agents.loading import resolve, rules_for

    agents = [resolve(agent, options.model) for agent in options.agents]
    rules = rules_for(options.rules, agents)
    games = default_games(agents, rules) if options.games is None else options.games
    check_outputs(
        (options.json, TOURNAMENT), (options.markdown, MARKDOWN), (options.heat_map, PICTURE)
    )
    if options.heat_map:
        picture_format(options.heat_map)
    referee = Referee(rules, options.seed, options.workers, options.illegal, owns_process=True)
    total = sequences_in_tournament(len(agents), rules.players, games)
    with referee:
        tournament = Tournament(referee, by_name(agents), games)
        try:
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
