"""`ohhell train`, and how any command shows a run's progress and says how to resume it."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from ohhell_agents.evaluation.duplicate import games_within, play_match
from ohhell_agents.evaluation.report import results_table
from ohhell_agents.evaluation.statistics import with_interval
from ohhell_agents.loading import resolve
from ohhell_agents.models.registry import CARD_MODELS
from ohhell_agents.runtime.console import Console, command_line, ohhell_command, progress_bar, say
from ohhell_agents.training.run import is_leader, torchrun_command, train
from ohhell_agents.training.run_folder import (
    Listener,
    Status,
    code_names,
    read_metrics,
    stored_settings,
)
from ohhell_agents.training.settings import Settings
from ohhell_env import Rules

_MATCH_DECISIONS = 550_000  # the most in each closing match: 500 deal sequences of river


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options(Settings):
    """Learn a policy by self-play.

    A flag that is left out takes its default, or on resuming the run's own value. Those
    from --width on follow the budget.
    """

    #: Processes that share each batch. By default one a core, as far as more of them help: at most
    #: eight, and only one on a GPU, with --threads, or for under 100,000 steps.
    workers: int | None = None


def run(options: Options) -> None:
    # A run that was killed before it wrote anything starts again only if its budget is repeated.
    if options.resume and options.out and is_leader() and not (options.steps or options.minutes):
        stored_settings(options.out)
    folder, console = train_with_progress(options), Console()
    if not is_leader():
        return
    from ohhell_agents.training.reports import AGAINST

    settings, last = stored_settings(folder), read_metrics(folder)[-1]
    rules, policy = settings.fixed_rules or Rules(), resolve(folder, options.model)
    games = games_within(min(_MATCH_DECISIONS, last["steps"]), rules)
    matches = [play_match(policy, name, rules, games) for name in ("random", "heuristic")]
    console.print(results_table(matches))
    for key in (key for key in last if key.startswith(AGAINST) and f"{key}_ci95" in last):
        name, margin = key.removeprefix(AGAINST), with_interval(last[key], last[f"{key}_ci95"])
        say(console, f"In its last games of training, its margin against {name} was {margin}")
    say(console, f"The policy, its metrics and their curves are in {folder}")
    for purpose, words in _next_steps(settings, folder).items():
        say(console, f"{purpose}: {ohhell_command(*words)}")


def _next_steps(settings: Settings, folder: Path) -> dict[str, list[object]]:
    flags, usual = settings.flags(), Settings().checked().flags()
    model = flags["model"] if "model" in code_names(settings) else []
    kept = ["algo", "options", "episode", "reward", *["rules"] * (not settings.fixed_rules)]
    same = [word for key in kept if flags.get(key) != usual.get(key) for word in flags[key]]
    steps: dict[str, list[object]] = {
        "For more opponents": ["evaluate", folder, *model],
        "To play against it": ["play", "--opponents", folder, *model],
        "To train it further": ["train", "--init", folder, "--minutes", 10, *model, *same],
    }
    if settings.model in CARD_MODELS and not same:  # more of the same would gain less
        steps["To train it further"] = ["imitate", folder, "--out", f"{folder}-student"]
    return steps


def train_with_progress(
    settings: Settings, command: Sequence[object] = (), on_start: Listener = lambda _: None
) -> Path:
    """Shows a bar on a terminal, and a line for each report anywhere else.

    `command` is what to type after `ohhell` to resume the run, less `--resume` and `--out`.
    """
    if not is_leader():
        return train(settings)
    console, folder, shown = Console(), None, None

    def start(claimed: Path) -> None:
        nonlocal folder
        on_start(folder := claimed)

    def show(status: Status) -> None:
        nonlocal shown
        counts, done, text = status.counts, status.progress, _text(status)
        bar.show(done, text)
        if shown is None:
            verb = f"Resuming at {done:.0%}" if counts.steps else "Training"
            say(console, f"{verb} in {status.folder}")
        elif len(counts.reports) > shown and not console.is_terminal:
            minutes, seconds = divmod(round(counts.seconds * (1 - done) / (done or 1)), 60)
            say(console, f"{done:4.0%} {minutes}:{seconds:02} left  {text}")
        shown = len(counts.reports)

    try:
        with progress_bar(1, "starting", console) as bar:
            return train(settings, on_status=show, on_start=start)
    except KeyboardInterrupt:
        if folder is not None:
            say(console, f"To carry on: {resume_command(settings, folder, command)}")
        raise


def resume_command(settings: Settings, folder: Path, command: Sequence[object] = ()) -> str:
    words = [*(command or ["train"]), "--resume", "--out", folder]
    if not command:  # what the folder does not hold, or may not have us import
        words += [word for name in code_names(settings) for word in settings.flags()[name]]
        for name, usual in (("device", "cpu"), ("workers", None), ("threads", None)):
            words += [] if (value := getattr(settings, name)) == usual else [f"--{name}", value]
    if launcher := torchrun_command():
        return command_line([*launcher, "-m", "ohhell_agents.cli", *words])
    return ohhell_command(*words)


def _text(status: Status) -> str:
    counts, parts = status.counts, []
    if counts.seconds:
        parts.append(f"{counts.steps / counts.seconds:,.0f} steps/s")
    if counts.reports:
        parts.append("{margin:+.1f} ± {margin_ci95:.1f} vs heuristic".format(**counts.reports[-1]))
    return "  ".join(parts) or "starting"
