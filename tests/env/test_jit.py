"""A job starts interpreted, moves to compiled code when that pays, and gets the same results."""

import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import ohhell_env
from ohhell_agents.core.names import SHIPPED
from ohhell_agents.models.compiled import linear, pack
from ohhell_env import jit
from ohhell_env.jit.interpreter import interpreted
from ohhell_env.jit.kernel import kernel, prefetch

ROOT = Path(ohhell_env.__file__).parents[1]

KERNELS = """
from ohhell_env.jit.kernel import kernel

@kernel
def total(count: int) -> int:
    result = 0
    for number in range(count):
        result += number % 7
    return result

@kernel(heavy=True)
def heavy(count: int) -> int:
    return total(count)
"""
PRELUDE = """
import sys, time
from kernels import heavy, total
from ohhell_env import jit

def is_compiled():
    return "numba" in sys.modules
"""


@pytest.fixture
def job(tmp_path):
    """Starts scripts that share a cache, which is empty at first."""
    (tmp_path / "kernels.py").write_text(KERNELS)
    variables = {"NUMBA_CACHE_DIR": str(tmp_path), "OHHELL_JIT": "", "PYTHONPATH": str(ROOT)}
    started = []

    def start(script, **more):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-c", PRELUDE + script]
        environment = os.environ | variables | more
        started.append(subprocess.Popen(command, cwd=tmp_path, env=environment, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def output(process):
    printed, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    return printed.split()


def test_a_small_game_needs_no_compiler(job):
    script = """
import ohhell_agents, ohhell_env
jit.ALLOWANCES["auto"] = 1000  # however slow the machine
env = ohhell_env.env(hand_sizes=[2])
env.reset(seed=0)
env.step(ohhell_agents.load("generalist", env.rules).act(env.last()[0]))
print(is_compiled(), len(jit.queued))
"""
    assert job(script).communicate() == ("False 0\n", "")


def test_a_job_that_proves_large_moves_to_code_from_another_process(job):
    script = """
from numba.core import event
jit.ALLOWANCES["auto"] = 0.2
with event.install_recorder("numba:compile") as compilations:
    while time.process_time() < 200 and not list(jit.cache.writable_folder().glob("*.zip")):
        assert total(70_000) == 210_000
    print(total(7 * 10**8), len(compilations.buffer))
"""
    assert output(job(script)) == ["2100000000", "0"]


def test_small_jobs_add_up_to_a_full_cache(job):
    script = "jit.ALLOWANCES['auto'] = 0.025; print(total(7), is_compiled())"
    runs = [output(job(script)) for _ in range(5)]
    assert (runs[0], runs[-1]) == (["21", "False"], ["21", "True"])


def test_a_heavy_kernel_is_never_interpreted(job):
    assert output(job("print(heavy(7), is_compiled())")) == ["21", "True"]


def test_a_person_never_waits_and_still_gets_compiled_code(job):
    script = """
jit.wait = None
with jit.mode("background"):
    print(total(7), is_compiled())
    while not is_compiled():
        assert total(7) == 21
        time.sleep(0.1)
"""
    assert job(script).communicate(timeout=300) == ("21 False\n", "")


def test_jobs_that_start_together_compile_a_kernel_once(job):
    script = """
sys.addaudithook(lambda event, args: event == "subprocess.Popen" and "-P" in args[1] and print("+"))
print(heavy(7))
"""
    printed = [output(process) for process in [job(script) for _ in range(3)]]
    assert sorted(printed) == [["+", "21"], ["21"], ["21"]]


@pytest.mark.parametrize("end", ["kill", "interrupt"])
def test_no_compiler_outlives_its_owner(job, tmp_path, end):
    if end == "interrupt" and sys.platform == "win32":
        pytest.skip("Ctrl-C cannot be sent to one process")
    slow = "import sys, time\nif sys.flags.safe_path:\n    open('began', 'w'), time.sleep(300)\n"
    (tmp_path / "kernels.py").write_text(KERNELS + slow)
    (scratch := tmp_path / "scratch").mkdir()
    owner = job("heavy(7)", TMPDIR=str(scratch))
    while not (tmp_path / "began").exists():
        assert owner.poll() is None
        time.sleep(0.1)
    compilers = psutil.Process(owner.pid).children(recursive=True)
    owner.kill() if end == "kill" else owner.send_signal(signal.SIGINT)
    owner.wait(60)
    assert compilers
    for _ in range(600):
        if not (compilers := list(filter(is_alive, compilers))):
            break
        time.sleep(0.1)
    assert (compilers, list(scratch.iterdir())) == ([], [])


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_if_the_compiler_fails_the_job_compiles_for_itself(job):
    assert output(job("sys.executable = 'missing'; print(heavy(7))")) == ["21"]


def test_a_file_that_was_edited_after_its_import_is_not_interpreted(job):
    script = """
import pathlib
(file := pathlib.Path("kernels.py")).write_text(file.read_text().replace("% 7", "% 2"))
print(total(7))
"""
    assert output(job(script)) == ["21"]


@pytest.mark.parametrize("place", ["log", "notebook"])
def test_a_wait_says_what_it_is_for(job, tmp_path, place):
    slow = "import sys, time\ntime.sleep(2.5 * sys.flags.safe_path)\n"
    (tmp_path / "kernels.py").write_text(KERNELS + slow)
    script = "sys.modules['ipykernel'] = sys; heavy(7)" if place == "notebook" else "heavy(7)"
    printed, shown = job(script).communicate(timeout=300)
    message = "ohhell: compiling what this job needs, which later jobs will reuse"
    assert printed == ""
    assert f"{message} [-" in shown if place == "notebook" else shown == f"{message}\n"


def test_a_hint_does_not_undo_a_forced_mode(monkeypatch):
    monkeypatch.setenv("OHHELL_JIT", "compiled")
    with jit.mode("large"):
        assert jit.current_mode() == "compiled"
        monkeypatch.setenv("OHHELL_JIT", "auto")
        assert jit.current_mode() == "large"


def test_an_unknown_mode_is_refused(monkeypatch):
    monkeypatch.setenv("OHHELL_JIT", "fast")
    with pytest.raises(ohhell_env.OhHellError, match="one of auto, large, background"):
        jit.current_mode()


@kernel
def arithmetic(single, double, narrow, out):
    prefetch(out, 10**6)
    a, b, x = single[0], single[1], double[0]
    out[0], out[1], out[2], out[3] = a * b + a, a * 0.1, 1 - a, a / b
    out[4], out[5], out[6], out[7] = x**3, a**5, abs(x) ** x, x ** -(narrow[0] % 4)
    out[8], out[9], out[10] = math.exp(a), math.exp(x), math.log(abs(a) + 1)
    out[11], out[12], out[13] = max(a, 0) * b, min(a, b) * b, a * (x > 0) + b
    out[14], out[15], out[16] = x / (narrow[0] % 2), math.sqrt(a), float(a) * b
    out[17], out[18] = round(a * 100), np.float32(x) * -a
    narrow[1] = narrow[0] * 3
    single[2] /= x
    return np.uint64(narrow[0]) * np.uint64(0x9E3779B97F4A7C15)


def test_arithmetic_rounds_and_wraps_as_it_does_compiled():
    random = np.random.default_rng(0)
    for _ in range(3000):
        numbers = random.normal(size=4), random.integers(-128, 128, 2, np.int8)
        ours, theirs = (
            (numbers[0].astype(np.float32), numbers[0][3:], numbers[1].copy(), np.zeros(19))
            for _ in range(2)
        )
        with jit.mode("compiled"):
            assert interpreted(arithmetic.__wrapped__)(*ours) == arithmetic(*theirs)
        np.testing.assert_equal(ours, theirs)


@pytest.mark.parametrize("width", [1, 24, 64])
def test_a_layer_fuses_its_arithmetic_as_it_does_compiled(width):
    random = np.random.default_rng(width)
    weight, bias, rows = (
        random.standard_normal(shape, np.float32) for shape in ((width, 50), width, (200, 50))
    )
    weights, (layer,) = pack({"it": (50, width)}, {"it.weight": weight, "it.bias": bias})
    with jit.mode("compiled"):
        expected = linear(weights, layer, rows := rows.clip(0))
    assert np.array_equal(interpreted(linear.__wrapped__)(weights, layer, rows), expected)


def both_ways(*arguments):
    command = [sys.executable, Path(__file__).with_name("both_ways.py"), *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_kernel_is_the_same_both_ways_and_the_compile_command_reaches_it():
    assert both_ways("every_kernel") == ""


def test_each_kind_of_player_is_the_same_both_ways():
    players = "amateur-v1", "heuristic-v1", "expert-v1", "expert-v2", "expert-v3"
    assert both_ways("positions", "20", *players) == "the same\n"


@pytest.mark.slow
@pytest.mark.parametrize("player", ["amateur-v1", "heuristic-v1", *SHIPPED])
def test_a_frozen_player_is_the_same_both_ways_in_two_thousand_positions(player):
    assert both_ways("positions", "400", player) == "the same\n"
