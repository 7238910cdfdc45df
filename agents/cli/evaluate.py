"""`ohhell evaluate`: duplicate matches against each opponent in turn."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import tyro

from ohhell_agents.cli import matches
from ohhell_agents.runtime import outputs
from ohhell_agents.runtime.console import Console, progress_bar
from ohhell_agents.runtime.outputs import RESULTS_VERSION
from ohhell_agents.runtime.workers import WorkerLostError, worker_count
from ohhell_env import Rules
from ohhell_env.errors import OhHellError, in_range, quoted
from ohhell_env.ram import require_ram

if TYPE_CHECKING:
    from ohhell_agents.evaluation.report import MatchResult

_ROW_BYTES = 500  # of memory, while a CSV file is put together


@dataclass(frozen=True)
class Options:
    """Seats an agent against copies of each opponent, playing the same deals from every seat."""

    agent: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="AGENT")]
    """random, heuristic, montecarlo, beginner, casual, strong, expert, generalist, champion, a
    policy file, a run folder, package.module:factory or 'run:COMMAND'. POLICY@2 samples at a
    temperature, and montecarlo:DEALS and champion:DEALS set a search's effort."""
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
    rounds: Path | None = None
    """A CSV file to write a row to for each of the agent's rounds."""
    decisions: Path | None = None
    """A CSV file to write a row to for each of the agent's decisions."""
    record: Path | None = None
    """A folder to save games in, for `ohhell replay`."""
    record_limit: int = 10
    """How many of each match's deal sequences are saved, once from every seat."""
    model: str | None = None
    """The network of a policy that was trained with a model of your own, as module:Class."""
    workers: int | None = None
    """Processes to play in. By default one for each core. The figures do not depend on it."""


def run(options: Options) -> None:
    from ohhell_agents.evaluation.duplicate import AGENT, OPPONENT, match_batches, summarise
    from ohhell_agents.evaluation.lineup import deal_seeds, enter
    from ohhell_agents.evaluation.randomness import seed_shared_generators
    from ohhell_agents.loading import with_model

    if not options.against:
        raise OhHellError("--against needs at least one opponent")
    limit, workers = (
        in_range("--record-limit", options.record_limit, 1),
        worker_count(options.workers),
    )
    rules, seed = matches.rules_for(options.rules, [options.agent]), options.seed
    lengths = [matches.games_for(options.games, [options.agent, o], rules) for o in options.against]
    if keep_games := bool(options.rounds or options.decisions):
        rows = sum(size + 1 if options.decisions else 1 for size in rules.hand_sizes)
        require_ram("a CSV file of so many games", sum(lengths) * rules.players * rows * _ROW_BYTES)
    # Everything is loaded and checked before the first game.
    planned = [
        (
            enter(with_model(options.agent, options.model), rules, seed, AGENT),
            enter(with_model(name, options.model), rules, seed, OPPONENT),
            deal_seeds(seed, games),
        )
        for name, games in zip(options.against, lengths, strict=True)
    ]

    results: list[MatchResult] = []
    failures = ["the command was stopped"] * len(planned)  # for each match, until it has ended
    with contextlib.ExitStack() as stack:
        if options.record:
            from ohhell_agents.evaluation.recording import recorded, records_folder

            stack.enter_context(records_folder(options.record))
        outputs.check_outputs(*_files(options))
        try:
            with progress_bar(sum(lengths), "playing") as bar:
                for index, (agent, opponent, seeds) in enumerate(planned):
                    seed_shared_generators(seed)
                    played = match_batches(agent, opponent, rules, seeds, bar.advance, workers)
                    folder = options.record
                    batches = recorded(played, folder, index + 1, limit) if folder else played
                    try:
                        with contextlib.closing(played):
                            results.append(summarise(batches, keep_games))
                        failures[index] = ""
                    except OhHellError as error:
                        failures[index] = str(error)
                        if isinstance(error, WorkerLostError):
                            break
        finally:
            if results:
                _report(options, rules, results, failures)
    reasons = [
        f"no result against {quoted(name)}: {failure}"
        for name, failure in zip(options.against, failures, strict=True)
        if failure
    ]
    if reasons:
        raise OhHellError("; ".join(reasons))


def _files(options: Options) -> list[tuple[Path | None, outputs.Kind]]:
    from ohhell_agents.evaluation.rows import DecisionRow, RoundRow

    return [
        (options.json, outputs.EVALUATION),
        (options.rounds, outputs.csv_kind("a table of rounds", RoundRow._fields)),
        (options.decisions, outputs.csv_kind("a table of decisions", DecisionRow._fields)),
    ]


def _report(
    options: Options, rules: Rules, results: "list[MatchResult]", failures: list[str]
) -> None:
    from ohhell_agents.evaluation.report import match_tables
    from ohhell_agents.evaluation.rows import DecisionRow, RoundRow

    document: dict[str, Any] = {
        "version": RESULTS_VERSION,
        "agent": options.agent,
        "rules": rules.to_dict(),
        "seed": options.seed,
        "agent_version": results[0].agent_version,
        "results": [result.to_dict() for result in results],
    }
    if any(failures):
        pairs = zip(options.against, failures, strict=True)
        document["failures"] = [{"opponent": name, "error": why} for name, why in pairs if why]
    contents: tuple[Callable[[], bytes], ...] = (
        lambda: outputs.json_bytes(document),
        lambda: outputs.csv_bytes(RoundRow._fields, (r for each in results for r in each.rounds())),
        lambda: outputs.csv_bytes(DecisionRow._fields, (r for m in results for r in m.decisions())),
    )
    title = f"{options.agent} under {rules.name} rules, for one game"
    try:
        for (path, kind), content in zip(_files(options), contents, strict=True):
            if path:
                outputs.write_output(path, kind, content())
    finally:
        Console(highlight=False).print(*match_tables(results, title))
