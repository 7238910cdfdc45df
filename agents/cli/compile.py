"""`ohhell compile`: fills the cache of compiled code on purpose."""

import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ohhell_agents
import ohhell_env
from ohhell_agents.models import history_tokens
from ohhell_agents.runtime.console import Console, progress_bar, say
from ohhell_agents.runtime.workers import Pool, Tell, worker_count
from ohhell_agents.scripted.random_agent import RandomAgent
from ohhell_agents.search.champion import ChampionAgent
from ohhell_agents.search.montecarlo import chances_of_making
from ohhell_env import Rules, jit

_SMALL = Rules(hand_sizes=[2])


@dataclass(frozen=True)
class Options:
    """Compiles all that the other commands would compile when they first need it.

    The cache is in NUMBA_CACHE_DIR if that is set, and otherwise beside the package.
    """

    #: Processes that compile side by side. By default one for each core.
    workers: int | None = None


def run(options: Options) -> None:
    jobs = [partial(_as_job, work) for work in JOBS]
    workers = worker_count(options.workers, bytes_each=10**9)
    with progress_bar(len(jobs), "compiling") as bar, Pool(workers) as pool:
        for _ in pool.run(jobs):
            bar.advance(1)
    say(Console(), "Everything is compiled.")


def _as_job(work: Callable[[], None], _: Tell) -> None:
    # The warnings are of policies under other rules than their own.
    with jit.mode("compiled"), warnings.catch_warnings(action="ignore"):
        work()


def _models() -> None:
    from ohhell_agents.training import Settings, imitate, train

    for name in ("expert-v1", "expert-v2", "expert-v3"):
        ohhell_agents.load(name).act(ohhell_env.Game(seed=0).observe())
    with tempfile.TemporaryDirectory() as folder:
        for model in ("cards-v1", "cards-v3", "mlp-v1"):
            train(Settings(rules=_SMALL, model=model, steps=1024, out=Path(folder, model)))
        imitate("generalist", Path(folder, "pupil"), _SMALL, rounds=64, strangers=True)


def _scripted_players() -> None:
    ohhell_agents.play_match("amateur", "heuristic", _SMALL, 1)
    observation = ohhell_env.Game(_SMALL, 0).observe()
    ohhell_agents.load("montecarlo:2", _SMALL).act(observation)
    ohhell_agents.sample_games(observation, _SMALL)
    chances_of_making(_SMALL, observation)


def _searches() -> None:
    for rules in (_SMALL, _SMALL.replace(bidding="simultaneous")):
        champion = ChampionAgent(RandomAgent(rules, 0), deals=2)
        ohhell_agents.play_match(champion, "random", rules, 2)


def _tools() -> None:
    from ohhell_agents.learner import LearnerEnv

    ohhell_agents.nash_conv("random", Rules(2, [1], ranks=3, suits=1))
    tables = ohhell_env.VectorEnv(2, _SMALL, threads=2)
    tables.step(tables.reset().action_mask.argmax(axis=1))
    tables.reset()
    ohhell_env.Game(Rules(2, [1]), deals=[{"hands": [["2C"], ["3C"]], "turned": "4C"}])
    env, learner = ohhell_env.env(_SMALL), LearnerEnv(_SMALL, "random")
    for each in (env, learner):
        each.reset(seed=0)  # a deal in which some seat must follow suit
    game = env.game
    game.state()
    history_tokens(_SMALL, game.observe()["observation"][None])
    ohhell_env.position_from(_SMALL, ohhell_env.observation_from(_SMALL, 0, 0, 0, "2C 3C", "4C"))
    while not game.over:
        for card in range(len(_SMALL.pack)):
            game.why_illegal(card)
        game.step(game.legal_actions()[0])
    game.rewards()
    env.reset()
    env.step(env.game.legal_actions()[0])
    game.last_views()


# Between them these call every kernel. Those that share callees compile quickest in one process.
JOBS = (_models, _scripted_players, _searches, _tools)
