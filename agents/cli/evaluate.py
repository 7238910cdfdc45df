"""`ohhell evaluate`: duplicate matches against each opponent in turn."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import tyro

from ohhell_agents.cli.matches import MatchOptions
from ohhell_agents.runtime import outputs
from ohhell_agents.runtime.console import Console, progress_bar
from ohhell_agents.runtime.outputs import RESULTS_VERSION
from ohhell_agents.runtime.workers import WorkerLostError
from ohhell_env import Rules
from ohhell_env.errors import OhHellError, in_range, quoted
from ohhell_env.ram import require_ram

if TYPE_CHECKING:
    from ohhell_agents.evaluation.report import MatchResult

_ROW_BYTES = 500  # of memory, while a CSV file is put together


@dataclass(frozen=True)
class Options(MatchOptions):
    """Seats an agent against copies of each opponent, playing the same deals from every seat."""

    agent: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="AGENT")]
    """random, heuristic, montecarlo, beginner, casual, strong, expert, generalist, champion, a
    policy file, a run folder, package.module:factory or 'run:COMMAND'. POLICY@2 samples at a
    temperature, and montecarlo:DEALS and champion:DEALS set a search's effort."""
    against: tuple[str, ...] = ("random", "heuristic", "montecarlo")
    """The opponents, named in the same way."""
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


def run(options: Options) -> None:
    from ohhell_agents.evaluation.duplicate import deal_numbers, default_games, summarise
    from ohhell_agents.evaluation.lineup import AGENT, OPPONENT, Referee
    from ohhell_agents.evaluation.rows import recorded, records_folder
    from ohhell_agents.loading import resolve, rules_for

    if not options.against:
        raise OhHellError("--against needs at least one opponent")
    folder, limit = options.record, in_range("--record-limit", options.record_limit, 1)
    names = dict.fromkeys([options.agent, *options.against])
    specs = {name: resolve(name, options.model) for name in names}
    agent, opponents = specs[options.agent], [specs[name] for name in options.against]
    rules, games = rules_for(options.rules, [agent]), options.games
    lengths = [default_games([agent, o], rules) if games is None else games for o in opponents]
    if keep_games := bool(options.rounds or options.decisions):
        rows = sum(size + 1 if options.decisions else 1 for size in rules.hand_sizes)
        require_ram("a CSV file of so many games", sum(lengths) * rules.players * rows * _ROW_BYTES)

    results: list[MatchResult] = []
    failures = ["the command was stopped"] * len(opponents)  # for each match, until it has ended
    referee = Referee(rules, options.seed, options.workers, options.illegal, owns_process=True)
    with contextlib.ExitStack() as stack, referee:
        # Everything is loaded and checked before the first game.
        planned = [
            (referee.enter(agent, AGENT), referee.enter(opponent, OPPONENT), deal_numbers(length))
            for opponent, length in zip(opponents, lengths, strict=True)
        ]
        if folder:
            stack.enter_context(records_folder(folder))
        outputs.check_outputs(*_files(options))
        stack.callback(_report, options, rules, results, failures)  # however the play ends
        with progress_bar(sum(lengths), "playing") as bar:
            for index, match in enumerate(planned):
                played = referee.match(*match, bar.advance)
                batches = recorded(played, folder, index + 1, limit) if folder else played
                try:
                    results.append(summarise(batches, keep_games))
                    failures[index] = ""
                except OhHellError as error:
                    failures[index] = str(error)
                    if isinstance(error, WorkerLostError):
                        break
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

    if not results:
        return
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
