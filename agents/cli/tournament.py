"""`ohhell tournament`: every agent against every other, and all of them at mixed tables."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from ohhell_agents.cli import MatchOptions
from ohhell_agents.evaluation import tournament
from ohhell_agents.evaluation.duplicate import default_games
from ohhell_agents.evaluation.lineup import Referee
from ohhell_agents.loading import resolve, rules_for
from ohhell_agents.runtime import outputs
from ohhell_agents.runtime.console import Console, progress_bar
from ohhell_agents.runtime.outputs import PICTURE, TOURNAMENT, write_output
from ohhell_agents.runtime.pictures import picture_format

_CONDITIONS = re.compile(rb"[^\n]* rules, [\d,]+ deal sequences a match")
_MARKDOWN = outputs.Kind("a tournament's tables", _CONDITIONS.match)


@dataclass(frozen=True)
class Options(MatchOptions):
    """Plays duplicate matches among agents, and gives a cross-table and ratings."""

    #: Two or more, each named as for `ohhell evaluate`.
    agents: Annotated[
        tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="AGENT AGENT ...")
    ]
    #: A file to write the results to.
    json: Path | None = None
    #: A file to write the tables to.
    markdown: Path | None = None
    #: A picture to draw the cross-table in, in the format that its extension names.
    heat_map: Path | None = None


def run(options: Options) -> None:
    agents = [resolve(agent, options.model) for agent in options.agents]
    rules = rules_for(options.rules, agents)
    games = default_games(agents, rules) if options.games is None else options.games
    files = (options.json, TOURNAMENT), (options.markdown, _MARKDOWN), (options.heat_map, PICTURE)
    outputs.check_outputs(*files)
    if options.heat_map:
        picture_format(options.heat_map)
    referee = Referee(rules, options.seed, options.workers, options.illegal, owns_process=True)
    total = tournament.sequences_in_tournament(len(agents), rules.players, games)
    named, ended = tournament.by_name(agents), list[tournament.TournamentResult]()
    try:
        with referee, progress_bar(total, "playing") as bar:
            tournament.hold_tournament(referee, named, games, bar.advance, ended.append)
    finally:
        if ended and ended[0].matches:
            _report(options, ended[0])


def _report(options: Options, result: tournament.TournamentResult) -> None:
    try:
        if options.json:
            write_output(options.json, TOURNAMENT, outputs.json_bytes(result.to_dict()))
        if options.markdown:
            text = tournament.tournament_markdown(result)
            write_output(options.markdown, _MARKDOWN, text.encode())
        if options.heat_map:
            write_output(options.heat_map, PICTURE, tournament.heat_map(result, options.heat_map))
    finally:
        console = Console(highlight=False)
        console.print(f"{tournament.conditions(result)}.\n")
        console.print(*tournament.tournament_tables(result))
