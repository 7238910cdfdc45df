"""`ohhell train`."""

import dataclasses
import shlex

from ohhell_agents.cli.output import Console
from ohhell_agents.cli.progress import say, train_with_progress
from ohhell_agents.training.folder import SETTINGS_NAME, latest_run, stored_settings
from ohhell_agents.training.run import is_leader
from ohhell_agents.training.settings import Settings
from ohhell_env import Rules

Options = Settings

_BASELINES = ("random", "heuristic")
MATCH_DECISIONS = 550_000  # in each closing match: 500 deal sequences of river


def stored_defaults(options: Settings) -> Settings | None:
    """On resuming, a flag that is left out means what the run was started with."""
    if not options.resume or not is_leader():
        return None
    folder = options.out or latest_run()
    # A run that was killed before it wrote anything starts again, if its budget is repeated.
    if not (folder / SETTINGS_NAME).exists() and (options.steps or options.minutes):
        return None
    return dataclasses.replace(stored_settings(folder), resume=False)


def run(options: Settings) -> None:
    console = Console()
    folder = train_with_progress(options, console)
    if not is_leader():
        return
    from ohhell_agents.evaluation.duplicate import games_within, play_match
    from ohhell_agents.evaluation.report import results_table

    rules = stored_settings(folder).fixed_rules or Rules()
    games = games_within(MATCH_DECISIONS, rules)
    console.print(results_table([play_match(folder, name, rules, games) for name in _BASELINES]))
    say(console, f"The policy, its metrics and their curves are in {folder}")
    say(console, f"For more opponents: {shlex.join(['ohhell', 'evaluate', str(folder)])}")
