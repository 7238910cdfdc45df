"""`ohhell evaluate`: duplicate matches against each opponent in turn."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from ohhell_agents.cli import matches
from ohhell_agents.evaluation.results import RESULTS_VERSION
from ohhell_agents.runtime.console import Console
from ohhell_agents.runtime.progress import progress_bar
from ohhell_env.errors import OhHellError, in_range, printable


@dataclass(frozen=True)
class Options:
    """Seats an agent against copies of each opponent, playing the same deals from every seat."""

    agent: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="AGENT")]
    """random, heuristic, montecarlo, beginner, casual, strong, expert, generalist, champion, a
    policy file, a run folder or package.module:factory. POLICY@2 samples at a temperature, and
    montecarlo:DEALS and champion:DEALS set a search's effort."""
    against: tuple[str, ...] = ("random", "heuristic", "montecarlo")
    """The opponents, named in the same way."""
    rules: str | None = None
    """A preset or a rules file. By default the rules that AGENT was trained for, or else river."""
    games: int | None = None
    """Deal sequences for each opponent. By default 1,000, and fewer where a search plays."""
    seed: int = 0
    """Fixes the deals and the agents' random choices."""
    json: Path | None = None
    """A file to write the results to."""
    record: Path | None = None
    """A folder to save games in, for `ohhell replay`."""
    record_limit: int = 10
    """How many of each match's deal sequences are saved, once from every seat."""
    model: str | None = None
    """The network of a policy that was trained with a model of your own, as module:Class."""


def run(options: Options) -> None:
    from ohhell_agents.evaluation.duplicate import match_batches, summarise
    from ohhell_agents.evaluation.recording import prepare_folder, recorded
    from ohhell_agents.evaluation.report import hand_size_table, results_table
    from ohhell_agents.loading import with_model

    if not options.against:
        raise OhHellError("--against needs at least one opponent")
    limit = in_range("--record-limit", options.record_limit, 1)
    rules = matches.rules_for(options.rules, [options.agent])
    lengths = [
        matches.default_games([options.agent, opponent], rules)
        if options.games is None
        else options.games
        for opponent in options.against
    ]
    agent, *opponents = (
        with_model(name, options.model) for name in (options.agent, *options.against)
    )
    results = []
    with progress_bar(sum(lengths), "playing") as bar:
        # This loads every agent but plays nothing yet, so all mistakes are found at once.
        planned = [
            match_batches(agent, opponent, rules, games, options.seed, bar.advance)
            for opponent, games in zip(opponents, lengths, strict=True)
        ]
        if options.record:
            prepare_folder(options.record)
        matches.check_outputs([options.json], [options.rules, options.agent, *options.against])
        for number, batches in enumerate(planned, start=1):
            if options.record:
                batches = recorded(batches, options.record, number, limit)
            results.append(summarise(batches))

    # The file comes first, since a reader may close the pipe; the tables come even if it fails.
    try:
        if options.json:
            conditions = {"agent": options.agent, "rules": rules.to_dict(), "seed": options.seed}
            conditions["agent_version"] = results[0].agent_version
            figures = {"results": [result.to_dict() for result in results]}
            matches.write_json(options.json, {"version": RESULTS_VERSION} | conditions | figures)
    finally:
        console = Console(markup=False, emoji=False, highlight=False)
        console.print(f"{printable(options.agent)} under {rules.name} rules, for one game:")
        console.print(results_table(results))
        console.print("By hand size, the margin for one round and the share of bids made:")
        console.print(hand_size_table(results))
