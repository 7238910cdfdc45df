"""A script that runs calls of kernels both compiled and interpreted, and fails if a bit differs.

It needs a process of its own, because callers hold on to the kernels that they have loaded.
"""

import collections
import functools
import inspect
import math
import sys
import types
import warnings
from unittest import mock

import numpy as np

import ohhell_agents
import ohhell_env
from ohhell_agents.cli.compile import JOBS
from ohhell_env.jit import cache, kernel
from ohhell_env.jit.interpreter import interpreted

RULES = [
    ohhell_env.Rules(),
    ohhell_env.Rules.preset("auction", hand_sizes=[5, 1, 13]),
    ohhell_env.Rules.preset("cancellation", hand_sizes=[4, 2]),
    ohhell_env.Rules.preset("five-hundred", hand_sizes=[3], scoring="penalty"),
    ohhell_env.Rules(3, [8, 2], ranks=6, must_trump=True, break_trump=True, bidding="simultaneous"),
]


def copied(value):
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(copied, value))
    return value.copy() if isinstance(value, np.ndarray | np.void) else value


def restore(value, before):
    if isinstance(value, tuple):
        for parts in zip(value, before, strict=True):
            restore(*parts)
    elif isinstance(value, np.ndarray) and value.flags.writeable:
        value[...] = before


def assert_same(ours, theirs, where):
    if isinstance(ours, tuple):
        for index, parts in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*parts, f"{where}[{index}]")
    elif isinstance(ours, np.ndarray | np.void) and ours.dtype.names:
        for name in ours.dtype.names:
            assert_same(ours[name], theirs[name], f"{where}.{name}")
    elif not np.array_equal(ours, theirs):
        np.testing.assert_array_equal(ours, theirs, err_msg=where)


def check_calls(most):
    """From now on, up to `most` calls of each kernel are checked. Returns how many were."""
    calls = collections.Counter()

    @functools.cache
    def runner(entry, kinds):
        code, python = cache.Build(entry, kinds).load(cache.writable_folder()), interpreted(entry)

        def call(*arguments):
            if calls[entry] >= (1 if entry.options.get("heavy") else most):
                return code(*arguments)
            calls[entry] += 1
            before = copied(arguments)  # some share memory, so both runs get the real ones
            ours = copied((python(*arguments), arguments))
            restore(arguments, before)
            expected = code(*arguments)
            assert_same(ours, (expected, arguments), entry.__name__)
            return expected

        return types.SimpleNamespace(code=call)

    kernel._runner = runner
    return calls


def every_kernel():
    """Prints the kernels that `ohhell compile` does not reach."""
    for constant in ("montecarlo.ODDS_DEALS", "lookahead._CARDS", "lookahead._FUTURES"):
        mock.patch(f"ohhell_agents.search.{constant}", 16).start()  # small enough to interpret
    calls = check_calls(3)
    for job in JOBS:
        job()
    reached = {kernel for entry in calls for kernel in cache.kernels_under(entry)}
    for name, module in sys.modules.copy().items():
        for value in vars(module).values() if name.startswith("ohhell_") else ():
            if cache.is_kernel(value) and inspect.unwrap(value) not in reached:
                print(name, value.__name__)


def positions(count, *players):
    """Each player decides `count` positions under each rule set, alone and in batches."""
    check_calls(math.inf)
    for seed, rules in enumerate(RULES):
        random, tables = np.random.default_rng(seed), ohhell_env.VectorEnv(16, rules, seed=seed)
        step, seen = tables.reset(), []
        for _ in range(max(int(count) // 8, 30)):
            seen += zip(step.observation, step.action_mask, strict=True)
            step = tables.step((random.random(step.action_mask.shape) * step.action_mask).argmax(1))
        for name in players:
            chosen = [seen[index] for index in random.choice(len(seen), int(count), replace=False)]
            player, (observations, masks) = (
                ohhell_agents.load(name, rules),
                zip(*chosen, strict=True),
            )
            for start, end in ((0, 1), (1, None)):
                player.act_batch(np.array(observations[start:end]), np.array(masks[start:end]))
    print("the same")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # of policies under other rules than their own
    globals()[sys.argv[1]](*sys.argv[2:])
