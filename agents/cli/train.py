"""`ohhell train`."""

import dataclasses
import shlex

from ohhell_agents.cli.progress import program, train_with_progress
from ohhell_agents.loading import with_model
from ohhell_agents.runtime.console import Console, say
from ohhell_agents.training.config import MIXED, Settings
from ohhell_agents.training.launch import is_leader
from ohhell_agents.training.run_folder import SETTINGS_NAME, latest_run, stored_settings
from ohhell_env import Rules

_BASELINES = ("random", "heuristic")
MATCH_DECISIONS = 550_000  # in each closing match: 500 deal sequences of river


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options(Settings):
    """Learn a policy by self-play. A setting that is left as None follows the budget."""

    workers: int | None = None
    """Processes that share each batch. By default one a core, as far as more of them help."""


def stored_defaults(options: Options) -> Options | None:
    """On resuming, a flag that is left out means what the run was started with."""
    if not options.resume or not is_leader():
        return None
    folder = options.out or latest_run()
    # A run that was killed before it wrote anything starts again, if its budget is repeated.
    if not (folder / SETTINGS_NAME).exists() and (options.steps or options.minutes):
        return None
    stored = stored_settings(folder)
    untyped = {
        name: getattr(Options(), name) for name in ("resume", "workers", *stored.code_names())
    }
    return Options(**vars(stored) | untyped)


def run(options: Options) -> None:
    console = Console()
    folder = train_with_progress(options, console)
    if not is_leader():
        return
    from ohhell_agents.evaluation.duplicate import games_within, play_match
    from ohhell_agents.evaluation.report import results_table, with_interval
    from ohhell_agents.training.curves import read_metrics
    from ohhell_agents.training.metrics import AGAINST

    settings = stored_settings(folder)
    rules, policy = settings.fixed_rules or Rules(), with_model(folder, options.model)
    games = games_within(MATCH_DECISIONS, rules)
    console.print(results_table([play_match(policy, name, rules, games) for name in _BASELINES]))
    last = read_metrics(folder)[-1]
    for key in (key for key in last if key.startswith(AGAINST) and f"{key}_ci95" in last):
        name, margin = key.removeprefix(AGAINST), with_interval(last[key], last[f"{key}_ci95"])
        say(console, f"In its last games of training, its margin against {name} was {margin}")
    say(console, f"The policy, its metrics and their curves are in {folder}")

    flags, run = settings.flags(), shlex.quote(str(folder))
    model = [flags["model"]] if ":" in settings.model_name else []
    own_rules = [] if rules == Rules() else [shlex.join(["--rules", str(options.rules)])]
    if isinstance(options.rules, Rules) and own_rules:  # resumed, so the file's name is not known
        own_rules = [flags["rules"]]
    same = [
        flags[name]
        for name in ("algo", "options", "episode", "reward")
        if name in flags and getattr(settings, name) != getattr(Settings(algo="ppo"), name)
    ]
    further = [*([flags["rules"]] if settings.rules == MIXED else own_rules), *model, *same]
    for purpose, words in (
        ("For more opponents", ["evaluate", run, *model]),
        ("To play against it", ["play", "--opponents", run, *own_rules, *model]),
        ("To train it further", ["train", "--init", run, "--minutes 10", *further]),
    ):
        say(console, f"{purpose}: {' '.join([program(), *words])}")
