"""Matches in several processes."""

import itertools
import multiprocessing
import os
import random
import shlex
import signal
import sys

import numpy as np
import pytest
import torch

from ohhell_agents import nash_conv, play_match, play_tournament
from ohhell_agents.evaluation.randomness import seed_shared_generators
from ohhell_agents.runtime.workers import WorkerLostError
from ohhell_env import OhHellError, Rules

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere short jobs stay here")

SHORT = Rules(players=3, hand_sizes=(3, 2))
IN_MODULE = np.random.default_rng()


class Sampler:
    """Picks by the numbers that `draw(source, count)` gives, and notes if a worker did."""

    act = print

    def __init__(self, source, draw):
        self.source, self.draw = source, draw
        self.elsewhere, self.home = multiprocessing.RawValue("i"), os.getpid()

    def act_batch(self, observations, masks):
        self.elsewhere.value |= os.getpid() != self.home and len(masks) > 10  # past the first part
        numbers = np.reshape(np.asarray(self.draw(self.source, masks.size)), masks.shape)
        return ((1 + numbers) * masks).argmax(axis=1)


def from_python(source, count):
    return [source.random() for _ in range(count)]


def from_numpy(source, count):
    return source.random(count)


def from_module():
    IN_MODULE.bit_generator.state = np.random.PCG64(0).state
    return Sampler(None, lambda _, count: IN_MODULE.random(count))


SAMPLERS = {
    "numpy": lambda: Sampler(np.random.default_rng(0), from_numpy),
    "legacy": lambda: Sampler(np.random.RandomState(0), from_numpy),
    "python": lambda: Sampler(random.Random(0), from_python),
    "torch": lambda: Sampler([torch.Generator()], lambda own, n: torch.rand(n, generator=own[0])),
    "shared numpy": lambda: Sampler(np.random, from_numpy),
    "shared python": lambda: Sampler(random, from_python),
    "shared torch": lambda: Sampler(None, lambda _, count: torch.rand(count)),
    "module": from_module,
}


def played(make, workers):
    seed_shared_generators(0)
    agent = make()
    return play_match(agent, "random", SHORT, 90, workers=workers), bool(agent.elsewhere.value)


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_users_agent_that_samples_is_shared_out_and_gives_the_same_figures(name):
    (one, _), (three, shared) = (played(SAMPLERS[name], workers) for workers in (1, 3))
    assert shared
    assert one == three
    assert np.array_equal(one.margins, three.margins)
    assert not multiprocessing.active_children()


def test_no_two_parts_get_the_same_random_numbers():
    firsts = []

    def draw(source, count):
        firsts.append((numbers := source.random(count))[0])
        return numbers

    play_match(Sampler(np.random.default_rng(0), draw), "random", SHORT, 90)
    assert len(set(firsts)) == len(firsts)


def test_an_agent_that_workers_could_not_repeat_plays_in_one_process():
    def counting():
        return Sampler(itertools.count(), lambda c, n: np.random.default_rng(next(c)).random(n))

    def fails_elsewhere():
        return Sampler(os.getpid(), lambda home, count: np.ones(count // (os.getpid() == home)))

    def saying_so():
        (agent := SAMPLERS["numpy"]()).single_process = True
        return agent

    def with_a_file():
        (agent := SAMPLERS["numpy"]()).log = {"file": sys.__stderr__}
        return agent

    for make in (counting, fails_elsewhere, saying_so, with_a_file):
        assert played(make, 2) == played(make, 1)


@pytest.mark.filterwarnings("ignore:.*rules")
@pytest.mark.parametrize(
    ("agent", "games"),
    [("casual", 520), ("montecarlo:4", 12), pytest.param("champion:4", 2, marks=pytest.mark.slow)],
)
def test_built_in_agents_are_shared_out_and_give_the_same_figures(agent, games):
    def note(amount):
        done.append((amount, len(multiprocessing.active_children())))

    done = []
    two = play_match(agent, "random", SHORT, games, workers=2, progress=note)
    assert two == play_match(agent, "random", SHORT, games)
    amounts, processes = zip(*done, strict=True)
    assert (sum(amounts), max(processes)) == (pytest.approx(games), 2)


def test_a_short_match_starts_no_process():
    def check(_):
        assert not multiprocessing.active_children()

    play_match("heuristic", "random", SHORT, 100, workers=2, progress=check)


def test_a_tournament_is_the_same_with_workers():
    one, two = (
        play_tournament({"own": SAMPLERS["numpy"](), "ours": "random"}, SHORT, 50, workers=workers)
        for workers in (1, 2)
    )
    assert one == two


@pytest.mark.parametrize(
    ("fail", "error", "message"),
    [
        (lambda: 1 / 0, OhHellError, "agent 'Sampler' failed.*ZeroDivision"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), WorkerLostError, "killed"),
    ],
)
def test_a_failure_in_a_worker_is_named_and_leaves_no_process(fail, error, message):
    agent = Sampler(None, lambda _, count: fail() if agent.elsewhere.value else np.ones(count))
    with pytest.raises(error, match=message):
        play_match(agent, "random", SHORT, 90, workers=2)
    assert not multiprocessing.active_children()


BOT = """
import json, random, sys
open(sys.argv[1], "a").write("started ")
for line in sys.stdin:
    print(json.dumps({"move": random.choice(json.loads(line)["legal"])}), flush=True)
"""


def test_one_process_of_a_program_serves_a_tournament_and_its_sampling_is_noticed(tmp_path):
    bot = "run:" + shlex.join([sys.executable, "-c", BOT, str(tmp_path / "log")])
    rules = Rules(players=2, hand_sizes=[1], ranks=3, suits=2)
    play_tournament([bot, "random"], rules, 70, workers=2)
    assert (tmp_path / "log").read_text() == "started "
    with pytest.raises(OhHellError, match="moves at random"):
        nash_conv(bot, rules)
