"""`ohhell evaluate`: duplicate matches against each opponent in turn."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ohhell_agents.cli import AgentName, MatchOptions
from ohhell_agents.evaluation.duplicate import default_games, summarise
from ohhell_agents.evaluation.lineup import AGENT, OPPONENT, PlayedGames, Referee, deal_numbers
from ohhell_agents.evaluation.report import DecisionRow, MatchResult, RoundRow, match_tables
from ohhell_agents.loading import resolve, rules_for
from ohhell_agents.runtime import outputs
from ohhell_agents.runtime.console import Console, progress_bar
from ohhell_agents.runtime.outputs import EVALUATION, csv_bytes, write_output
from ohhell_agents.runtime.workers import WorkerLostError
from ohhell_env import Record, Rules
from ohhell_env.errors import OhHellError, in_range, quoted
from ohhell_env.ram import require_ram

_ROUNDS = outputs.csv_kind("a table of rounds", RoundRow._fields)
_DECISIONS = outputs.csv_kind("a table of decisions", DecisionRow._fields)
_ROW_BYTES = 500  # of memory, while a CSV file is put together


@dataclass(frozen=True)
class Options(MatchOptions):
    """Seats an agent against copies of each opponent, playing the same deals from every seat."""

    #: random, amateur, heuristic, montecarlo, beginner, casual, strong, expert, generalist,
    #: champion, a policy file, a run folder, package.module:factory or 'run:COMMAND'. POLICY@2
    #: samples at a temperature, and montecarlo:DEALS and champion:DEALS set a search's effort.
    agent: AgentName
    #: The opponents, named in the same way.
    against: tuple[str, ...] = ("random", "heuristic", "montecarlo")
    #: A file to write the results to.
    json: Path | None = None
    #: A CSV file to write a row to for each of the agent's rounds.
    rounds: Path | None = None
    #: A CSV file to write a row to for each of the agent's decisions.
    decisions: Path | None = None
    #: A folder to save games in, for `ohhell replay`.
    record: Path | None = None
    #: How many of each match's deal sequences are saved, once from every seat.
    record_limit: int = 10


def run(options: Options) -> None:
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
    failures = dict.fromkeys(range(len(opponents)), "the command was stopped")  # until it has ended
    referee = Referee(rules, options.seed, options.workers, options.illegal, owns_process=True)
    with contextlib.ExitStack() as stack, referee:
        # Everything is loaded and checked before the first game.
        planned = [
            (referee.enter(agent, AGENT), referee.enter(opponent, OPPONENT), deal_numbers(length))
            for opponent, length in zip(opponents, lengths, strict=True)
        ]
        if folder:
            stack.enter_context(_records_folder(folder))
        tables = (options.rounds, _ROUNDS), (options.decisions, _DECISIONS)
        outputs.check_outputs((options.json, EVALUATION), *tables)
        stack.callback(_report, options, rules, results, failures)  # however the play ends
        with progress_bar(sum(lengths), "playing") as bar:
            for index, match in enumerate(planned):
                played = referee.match(*match, bar.advance)
                batches = _recorded(played, folder, index + 1, limit) if folder else played
                try:
                    results.append(summarise(batches, keep_games))
                    del failures[index]
                except OhHellError as error:
                    failures[index] = str(error)
                    if isinstance(error, WorkerLostError):
                        break
    if failures:
        reasons = (f"{quoted(options.against[n])}: {why}" for n, why in failures.items())
        raise OhHellError("\n".join(f"no result against {reason}" for reason in reasons))


def _report(
    options: Options, rules: Rules, results: list[MatchResult], failures: dict[int, str]
) -> None:
    if not results:
        return
    document: dict[str, Any] = {
        "agent": options.agent,
        "rules": rules.to_dict(),
        "seed": options.seed,
        "agent_version": results[0].agent_version,
        "results": [result.to_dict() for result in results],
    }
    for index, why in failures.items():
        failure = {"opponent": options.against[index], "error": why}
        document.setdefault("failures", []).append(failure)
    try:
        if options.json:
            write_output(options.json, EVALUATION, outputs.json_bytes(document))
        if options.rounds:
            rounds = (row for result in results for row in result.rounds())
            write_output(options.rounds, _ROUNDS, csv_bytes(RoundRow._fields, rounds))
        if options.decisions:
            decisions = (row for result in results for row in result.decisions())
            write_output(options.decisions, _DECISIONS, csv_bytes(DecisionRow._fields, decisions))
    finally:
        title = f"{options.agent} under {rules.name} rules, for one game"
        Console(highlight=False).print(*match_tables(results, title))


@contextlib.contextmanager
def _records_folder(folder: Path) -> Iterator[None]:
    """Holds the folder, unless saving there could replace earlier records."""
    with outputs.claim_folder(folder, "records", "*"):  # other files do no harm
        try:
            if any(folder.glob("match*-deal*-seat*.json")):
                name = repr(str(folder))
                raise OhHellError(f"{name} already holds a match's records; choose another folder")
            yield
        finally:
            with contextlib.suppress(OSError):  # so that every file there is a record
                (folder / outputs.LOCK_NAME).unlink()


def _recorded(
    batches: Iterable[PlayedGames], folder: Path, match: int, limit: int
) -> Iterator[PlayedGames]:
    """Passes the batches on, and saves every rotation of the first `limit` deal sequences."""
    saved = 0
    for batch in batches:
        for sequence in range(min(len(batch.seeds), limit - saved)):
            saved += 1
            for seat in range(batch.rules.players):
                game, names = batch.replay(sequence, seat)
                path = folder / f"match{match}-deal{saved:03}-seat{seat}.json"
                Record.of(game, players=names).save(path)
        yield batch
