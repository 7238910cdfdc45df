"""`ohhell tournament`: every agent against every other, and all of them at mixed tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from ohhell_agents.cli import matches
from ohhell_agents.runtime.console import Console
from ohhell_agents.runtime.progress import progress_bar
from ohhell_env.io.files import write_atomically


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
    """Deal sequences for each match. By default 1,000, and fewer if montecarlo plays."""
    seed: int = 0
    """Fixes the deals, the seating and the agents' random choices."""
    json: Path | None = None
    """A file to write every figure to."""
    markdown: Path | None = None
    """A file to write the two tables to."""
    heat_map: Path | None = None
    """A PNG file to draw the cross-table in."""
    model: str | None = None
    """Your own network, as package.module:Class, for the policies that were trained with it."""


def run(options: Options) -> None:
    from ohhell_agents.evaluation import tournament_report as report
    from ohhell_agents.evaluation.tournament import play_tournament, sequences_in_tournament
    from ohhell_agents.loading import with_model

    agents = options.agents
    rules = matches.rules_for(options.rules, agents)
    games = matches.default_games(agents, rules) if options.games is None else options.games
    outputs = [options.json, options.markdown, options.heat_map]
    matches.check_outputs(outputs, [options.rules, *agents])
    total = sequences_in_tournament(len(agents), rules.players, games)
    with progress_bar(total, "playing") as bar:
        field = [with_model(agent, options.model) for agent in agents]
        result = play_tournament(field, rules, games, options.seed, progress=bar.advance)

    # The files come first, since a reader may close the pipe; the tables come even if one fails.
    try:
        if options.json:
            matches.write_json(options.json, result.to_dict())
        if options.markdown:
            write_atomically(options.markdown, report.tournament_markdown(result).encode())
        if options.heat_map:
            write_atomically(options.heat_map, report.heat_map(result))
    finally:
        console = Console(highlight=False)
        console.print(f"{report.conditions(result)}.\n")
        for title, table in report.tournament_tables(result).items():
            console.print(f"{title}:", table)
