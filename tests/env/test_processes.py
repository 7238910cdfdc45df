"""What only a fresh process can show: imports, the kernel cache, and workers."""

import os
import shutil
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
from ohhell_env.engine.observing import write_mask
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


def run(folder, script, **variables):
    """Runs a script in `folder`, where a copy of the package wins over the real one."""
    (folder / "script.py").write_text(script)
    environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent), **variables}
    done = subprocess.run(
        [sys.executable, folder / "script.py"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def installed(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path / PACKAGE.name


def test_forked_and_spawned_workers_agree_and_torch_stays_out(tmp_path):
    assert run(tmp_path, WORKERS).stdout.split() == ["fork", "True", "spawn", "True", "False"]


def test_bounds_checks_reach_the_kernels_when_asked_for(tmp_path):
    assert run(tmp_path, OUT_OF_BOUNDS, NUMBA_BOUNDSCHECK="1").stdout.split() == ["10", "-1"]


def test_it_runs_where_no_cache_can_be_written(tmp_path, installed):
    # Nothing can be made under a file, even by root, which permissions would not stop.
    blocked = installed / "engine" / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked / "home"))
    done = run(tmp_path, "import ohhell_env; print(ohhell_env.Game(seed=0).round)", **homes)
    assert done.stdout == f"{ohhell_env.Game(seed=0).round}\n"
    assert done.stderr.splitlines() == ["ohhell: compiling for this machine, which takes a moment"]
    assert not list(tmp_path.rglob("*.nbi"))


def test_the_cache_is_used_until_a_callee_in_another_file_changes(tmp_path, installed):
    script = """
from ohhell_env import Rules
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import new_games
from ohhell_env.engine.tables import suit_to_follow
print(suit_to_follow(spec_of(Rules()), new_games(1)))
"""
    first, second = (run(tmp_path, script, NUMBA_CACHE_DIR="") for _ in range(2))
    assert "compiling" in first.stderr
    assert (second.stdout, second.stderr) == ("-1\n", "")
    callee = installed / "engine" / "tricks.py"
    callee.write_text(callee.read_text().replace("        return NOTHING", "        return 99"))
    assert run(tmp_path, script, NUMBA_CACHE_DIR="").stdout == "99\n"
