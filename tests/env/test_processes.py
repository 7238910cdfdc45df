"""What only a fresh process can show: imports, workers, and numba's own switches."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import ohhell_env

PACKAGE = Path(ohhell_env.__file__).parent

WORKERS = """
import multiprocessing, sys
import ohhell_env

def play(tables):
    return tables.step([52] * 4).observation.tobytes()

if __name__ == "__main__":
    assert "numba" not in sys.modules
    tables = ohhell_env.VectorEnv(4, seed=0, threads=2)
    tables.reset()  # the parent's threads are now running, and a forked child has none
    expected = play(tables.copy())
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(method, pool.apply_async(play, [tables]).get(120) == expected)
    env = ohhell_env.env(render_mode="ansi")
    env.reset()
    env.render()
    print("torch" in sys.modules)
"""

OUT_OF_BOUNDS = """
import numpy as np
from ohhell_env.engine.viewing import write_mask
from ohhell_env.engine.state import new_games

game = new_games(1)[0]
game["legal_count"] = 1
for action in (9, 10, -1):
    game["legal"][0] = action
    try:
        write_mask(game, 0, np.zeros(10, np.int8))
    except IndexError:
        print(action)
"""

USERS_OWN_NUMBA = """
import numba, sympy
import ohhell_env
from numba.experimental import jitclass

settings = dict(vars(numba.config))
ohhell_env.Game(seed=0).observe()
assert vars(numba.config) == settings

@jitclass
class Counter:
    count: int

    def __init__(self):
        self.count = 41

x = sympy.Symbol("x")
print(numba.njit(sympy.lambdify(x, x + 1, "math"))(Counter().count))
"""

TOO_MANY_TABLES = """
import resource
import ohhell_env

resource.setrlimit(resource.{limit}, (4 * 2**30, 4 * 2**30))
try:
    ohhell_env.VectorEnv(2**22)
except ohhell_env.OhHellError as error:
    print(error)
print(len(ohhell_env.VectorEnv(2**16)))
"""


def run(folder, script, **variables):
    (folder / "script.py").write_text(script)
    environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent), **variables}
    done = subprocess.run(
        [sys.executable, folder / "script.py"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.skipif(sys.platform != "linux", reason="a fork is unsafe or missing elsewhere")
def test_forked_and_spawned_workers_agree_and_torch_stays_out(tmp_path):
    assert run(tmp_path, WORKERS).stdout.split() == ["fork", "True", "spawn", "True", "False"]


def test_bounds_checks_reach_the_kernels_when_asked_for(tmp_path):
    assert run(tmp_path, OUT_OF_BOUNDS, NUMBA_BOUNDSCHECK="1").stdout.split() == ["10", "-1"]


def test_a_users_own_numba_code_compiles_beside_a_warm_cache(tmp_path):
    ohhell_env.Game(seed=0).observe()
    done = run(tmp_path, USERS_OWN_NUMBA)
    assert (done.stdout, done.stderr) == ("42\n", "")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce these limits")
@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_tables_that_cannot_fit_are_refused_with_the_memory_needed(tmp_path, limit):
    refusal, fitting = run(tmp_path, TOO_MANY_TABLES.format(limit=limit)).stdout.splitlines()
    assert re.match(
        r"a VectorEnv of 4,194,304 tables needs about 1\d\.\d GB .* [0-4]\.\d GB", refusal
    )
    assert fitting == "65536"


A_LOGGER_FOR_STDERR = """
import pathlib, sys
import ohhell_env

class Logger:
    write, flush = sys.stdout.write, sys.stdout.flush

sys.stderr = Logger()
sys.path.append(pathlib.Path("elsewhere"))
ohhell_env.env().reset()
"""


def test_compiling_says_so_once_and_asks_little_of_its_surroundings(tmp_path):
    empty = str(tmp_path / "empty")
    done = run(tmp_path, A_LOGGER_FOR_STDERR, NUMBA_CACHE_DIR=empty, OHHELL_JIT="compiled")
    assert done.stdout == "ohhell: compiling what this job needs, which later jobs will reuse\n"
