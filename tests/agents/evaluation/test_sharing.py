"""Which agents are copied to workers, and what a match leaves as it was."""

import multiprocessing
import os
import random
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from ohhell_agents import load, nash_conv, play_match, play_tournament
from ohhell_agents.runtime.console import command_line
from ohhell_agents.runtime.workers import WorkerLostError
from ohhell_env import OhHellError, Rules, jit

SHORT = Rules(players=3, hand_sizes=(3, 2))


@pytest.fixture
def eager(monkeypatch):
    """Makes every match long enough for workers."""
    monkeypatch.setattr("ohhell_agents.evaluation.lineup._STARTING", 0)


def collector():
    """Like a notebook's, these classes cannot be imported."""

    class Collector:
        act = print

        def __init__(self):
            self.random, self.rows = np.random.default_rng(0), 0

        def act_batch(self, observations, masks):
            self.rows += len(masks)
            return ((1 + self.random.random(masks.shape)) * masks).argmax(axis=1)

    return Collector()


def copyable(elsewhere=lambda: None):
    class Copyable(type(collector())):
        def reseed(self, seed):
            self.random = np.random.RandomState(seed)
            self.seeds.append(seed)
            if os.getpid() != self.home:
                elsewhere()

    agent = Copyable()
    agent.seeds, agent.home = [], os.getpid()
    return agent


def played(agent, workers, games=90):
    """The result, and the most workers that there were."""
    done, counts = [], []

    def note(amount):
        done.append(amount)
        counts.append(len(multiprocessing.active_children()))

    result = play_match(agent, "random", SHORT, games, workers=workers, progress=note)
    assert sum(done) == pytest.approx(games)
    assert not multiprocessing.active_children()
    return result, max(counts)


def test_an_agent_with_reseed_is_copied_and_gives_the_same_result(eager):
    agent = copyable()
    one, none = played(agent, 1)
    assert len(set(agent.seeds)) == len(agent.seeds) > 2
    assert (none, played(agent, 2)) == (0, (one, 2))


def test_any_other_agent_plays_here_and_keeps_what_it_collected(eager):
    class Wrapper:
        def __init__(self):
            self.inner, self.own = load("random", SHORT), collector()
            self.act, self.act_batch = self.own.act, self.own.act_batch

        def __getattr__(self, name):
            return getattr(self.inner, name)

    one, two, wrapper = collector(), collector(), Wrapper()
    assert played(one, 1) == played(two, 2)
    assert played(wrapper, 2)[1] == 0
    assert one.rows == two.rows == wrapper.own.rows


def test_an_agent_that_cannot_be_pickled_plays_here(eager):
    (agent := copyable()).lock = threading.Lock()
    assert played(agent, 2)[0] == played(copyable(), 1)[0]


@pytest.mark.filterwarnings("ignore:.*rules")
@pytest.mark.parametrize(
    ("agent", "games"),
    [("casual", 520), ("montecarlo:4", 12), pytest.param("champion:4", 2, marks=pytest.mark.slow)],
)
def test_built_in_agents_are_copied_and_give_the_same_result(agent, games, eager):
    assert played(agent, 2, games) == (played(agent, 1, games)[0], 2)


def test_a_short_match_starts_no_process():
    assert played("heuristic", 2, 100)[1] == 0


@pytest.mark.parametrize(("games", "expected"), [(20, "auto"), (21, "large")])
def test_only_a_long_match_asks_for_the_compiler(games, expected, monkeypatch):
    monkeypatch.setenv("OHHELL_JIT", "auto")
    modes = set()
    play_match("random", "random", SHORT, games, progress=lambda _: modes.add(jit.current_mode()))
    assert modes == {expected}


def test_a_tournament_starts_its_workers_once(eager):
    def note(_):
        started.update(child.pid for child in multiprocessing.active_children())

    field, started = {"own": copyable(), "ours": "random"}, set()
    two = play_tournament(field, SHORT, 50, workers=2, progress=note)
    assert (two, len(started)) == (play_tournament(field, SHORT, 50), 2)


@pytest.mark.parametrize(
    ("fail", "error", "message"),
    [
        (lambda: 1 / 0, OhHellError, "agent 'Copyable' failed in reseed.*ZeroDivision"),
        (lambda: os._exit(3), WorkerLostError, "status 3"),
    ],
)
def test_a_failure_in_a_worker_is_named_and_leaves_no_process(fail, error, message, eager):
    with pytest.raises(error, match=message):
        played(copyable(fail), 2)
    assert not multiprocessing.active_children()


def test_the_library_leaves_the_global_generators_alone():
    def states():
        return random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002

    before, during = states(), []
    play_tournament([collector(), "random"], SHORT, 50, progress=lambda _: during.append(states()))
    assert all(each == before for each in during)


def test_a_policy_file_is_read_once(tmp_path):
    stored = Path(__file__).parents[2] / "stored/run-v1/policy.safetensors"
    path = Path(shutil.copy(stored, tmp_path))
    field = {"policy": path, "other": "random"}
    expected = play_tournament(field, games=3)
    assert play_tournament(field, games=3, progress=lambda _: path.write_bytes(b"")) == expected


BOT = """
import json, random, sys
open(sys.argv[1], "a").write("started ")
for line in sys.stdin:
    print(json.dumps({"move": random.choice(json.loads(line)["legal"])}), flush=True)
"""


def test_one_process_of_a_program_serves_a_tournament_and_its_sampling_is_noticed(tmp_path):
    (script := tmp_path / "bot.py").write_text(BOT)
    bot = "run:" + command_line([sys.executable, script, tmp_path / "log"])
    rules = Rules(players=2, hand_sizes=[1], ranks=3, suits=2)
    play_tournament([bot, "random"], rules, 70, workers=2)
    assert (tmp_path / "log").read_text() == "started "
    with pytest.raises(OhHellError, match="moves at random"):
        nash_conv(bot, rules)
