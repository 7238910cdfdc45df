"""`ohhell compile`: fills the cache of compiled code on purpose."""

import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ohhell_agents
import ohhell_env
from ohhell_agents.runtime.console import Console, progress_bar, say
from ohhell_agents.runtime.workers import Tell, share_out, worker_count
from ohhell_env import Rules, jit


@dataclass(frozen=True)
class Options:
    """Compiles all that the other commands would compile when they first need it.

    The cache is in NUMBA_CACHE_DIR if that is set, and otherwise beside the package.
    """

    workers: int | None = None
    """Processes that compile side by side. By default one for each core."""


def run(options: Options) -> None:
    jobs = [partial(_as_job, work) for work in JOBS]
    workers = worker_count(options.workers, bytes_each=10**9)
    with progress_bar(len(jobs), "compiling") as bar, share_out(jobs, workers) as finished:
        for _ in finished:
            bar.advance(1)
    say(Console(), "Everything is compiled.")


def _as_job(work: Callable[[], None], _: Tell) -> None:
    # The warnings are of policies under other rules than their own.
    with jit.mode("compiled"), warnings.catch_warnings(action="ignore"):
        work()


def _models() -> None:
    observation = ohhell_env.Game(seed=0).observe()
    for name in ("expert-v1", "expert-v2", "expert-v3"):
        ohhell_agents.load(name).act(observation)
    for model in ("cards-v1", "cards-v3", "mlp-v1"):
        _train(model)
    _imitate()


def _scripted_players() -> None:
    from ohhell_agents.search.montecarlo import chances_of_making

    rules = _small_game()
    ohhell_agents.play_match("amateur", "heuristic", rules, 1)
    observation = ohhell_env.Game(rules, 0).observe()
    ohhell_agents.load("montecarlo:2", rules).act(observation)
    ohhell_agents.sample_games(observation, rules)
    chances_of_making(rules, observation)


def _searches() -> None:
    from ohhell_agents.scripted.random_agent import RandomAgent
    from ohhell_agents.search.champion import ChampionAgent

    for bidding in ("turns", "simultaneous"):
        rules = _small_game().replace(bidding=bidding)
        ohhell_agents.play_match(ChampionAgent(RandomAgent(rules, 0), deals=2), "random", rules, 2)


def _tools() -> None:
    from ohhell_agents.learner import LearnerEnv

    rules = _small_game()
    ohhell_agents.nash_conv("random", Rules(2, [1], ranks=3, suits=1))
    tables = ohhell_env.VectorEnv(2, rules, threads=2)
    tables.step(tables.reset().action_mask.argmax(axis=1))
    env, learner = ohhell_env.env(rules), LearnerEnv(rules, "random")
    for each in (env, env, learner):
        each.reset()
    game = env.game
    game.state()
    ohhell_env.position_from(rules, ohhell_env.observation_from(rules, 0, 0, 0, "2C 3C", "4C"))
    while not game.over:
        for card in range(len(rules.pack)):
            game.why_illegal(card)
        game.step(game.legal_actions()[0])
    game.rewards()
    env.reset()
    env.step(env.game.legal_actions()[0])
    game.last_views()


def _train(model: str) -> None:
    from ohhell_agents.training import Settings, train

    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        train(Settings(rules=_small_game(), model=model, steps=1024, reports=1, out=out))
        ohhell_agents.play_match(out, "random", _small_game(), 1)


def _imitate() -> None:
    from ohhell_agents.training import imitate

    with tempfile.TemporaryDirectory() as folder:
        imitate("generalist", Path(folder), _small_game(), rounds=64, strangers=True)


def _small_game() -> Rules:
    return Rules(hand_sizes=[2])


# Between them these call every kernel. Those that share callees compile quickest in one process.
JOBS = (_models, _scripted_players, _searches, _tools)
