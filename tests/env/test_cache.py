"""The kernel cache: it is used, it notices edits, and nothing that befalls it stops a program."""

import errno
import os
import signal
import subprocess
import sys
import zipfile

import numba
import numpy as np
import pytest
from numba.core import event

from ohhell_env import jit
from ohhell_env.jit import cache
from ohhell_env.jit.kernel import kernel

CALLEE = """
from ohhell_env.jit.kernel import kernel

@kernel
def scaled(number):
    return number * FACTOR + {offset}
"""
CALLER = """
from ohhell_env.jit.kernel import kernel

@kernel
def answer(number):
    return scaled(number)
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    with jit.mode("compiled"):
        yield tmp_path / "cache"
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.fixture
def start(tmp_path, home):
    """Loads two kernels afresh, like a new process. Returns a result and whether it compiled."""

    def load(file, source, **names):
        (tmp_path / file).write_text(source)
        scope = {"__name__": __name__, **names}
        exec(compile(source, tmp_path / file, "exec"), scope)
        return scope

    def run(factor=2, offset=0, number=21):
        scaled = load("callee.py", CALLEE.format(offset=offset), FACTOR=factor)["scaled"]
        answer = load("caller.py", CALLER, scaled=scaled)["answer"]
        with event.install_recorder("numba:compile") as compilations:
            return answer(number), bool(compilations.buffer)

    return run


def test_it_is_used_until_a_callee_a_constant_or_a_type_changes(start):
    assert start() == (42, True)
    assert start() == (42, False)
    assert start(offset=1) == (43, True)
    assert start(factor=3) == (63, True)
    assert start(number=0.25) == (0.5, True)
    assert start() == (42, False)


def test_a_callee_may_move_to_another_module(tmp_path, home):
    for name in ("before", "after"):
        (tmp_path / f"{name}.py").write_text("FACTOR = 2" + CALLEE.format(offset=0))
        (tmp_path / "caller.py").write_text(f"from {name} import scaled{CALLER}print(answer(21))")
        variables = {"PYTHONPATH": os.pathsep.join(sys.path), "OHHELL_JIT": "compiled"}
        command = [sys.executable, "-B", tmp_path / "caller.py"]
        assert int(subprocess.check_output(command, env=os.environ | variables)) == 42
        (tmp_path / f"{name}.py").unlink()


@kernel
def two_arrays(steps):
    sums = np.zeros(4)
    for step in range(steps):
        sums[step % 4] += np.sin(step)
    return sums, -sums


def test_ctrl_c_during_a_kernel_is_a_keyboard_interrupt(home):
    two_arrays(1)
    usual = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
            while True:
                two_arrays(10**7)
    finally:
        signal.signal(signal.SIGVTALRM, usual)


def zeroed(data, start, end):
    start, end = int(start * len(data)), int(end * len(data))
    return data[:start] + bytes(end - start) + data[end:]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: zeroed(data, 0, 1),
        lambda data: zeroed(data, 0.5, 1),
        lambda data: zeroed(data, 0.05, 0.1),
        lambda data: zeroed(data, 0.3, 0.4),
    ],
)
def test_a_damaged_file_is_compiled_again_and_mended(start, home, damage):
    start()
    (file,) = home.glob("*/*.zip")
    file.write_bytes(damage(file.read_bytes()))
    assert (start(), start()) == ((42, True), (42, False))


def test_each_kind_of_cpu_keeps_its_own_code(start, monkeypatch):
    start()
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("NUMBA_CPU_NAME", "another")
        assert (start(), start()) == ((42, True), (42, False))
    numba.config.reload_config()
    assert start() == (42, False)


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_leaves_no_half_written_file(start, home, monkeypatch):
    monkeypatch.setattr(zipfile.ZipFile, "writestr", no_space)
    assert (start(), start()) == ((42, True), (42, True))
    assert not list(home.glob("*/*"))


def test_it_compiles_with_no_room_even_for_temporary_files(start, monkeypatch):
    monkeypatch.setattr(cache.tempfile, "mkdtemp", no_space)
    assert start() == (42, True)


@pytest.fixture
def install(home, tmp_path, monkeypatch):
    """The cache is beside the package, and `home` is the user's own."""
    monkeypatch.delenv("NUMBA_CACHE_DIR")
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "install" / "cache.py"))
    monkeypatch.setattr(cache.platformdirs, "user_cache_path", lambda _: home)
    return tmp_path / "install"


def test_a_home_that_cannot_be_written_gives_way_to_the_next(start, home, install, monkeypatch):
    install.touch()  # nothing can be made under a file, even by root
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(install / "cache"))
    assert (start(), start()) == ((42, True), (42, False))
    assert len(list(home.glob("*/*.zip"))) == 1


def test_a_read_only_install_for_another_cpu_compiles_once(start, home, install, monkeypatch):
    start()
    monkeypatch.setattr(cache, "_is_writable", lambda folder: install not in folder.parents)
    assert start() == (42, False)
    monkeypatch.setenv("NUMBA_CPU_NAME", "another")
    assert (start(), start()) == ((42, True), (42, False))
    assert len(list(home.glob("*/*.zip"))) == len(list(install.rglob("*.zip"))) == 1


def test_the_temporary_folder_may_be_the_cache_and_is_left_clean(start, home, monkeypatch):
    monkeypatch.setattr(cache.tempfile, "tempdir", str(home))
    for factor in range(4):
        assert [start(factor)[1] for _ in range(2)] == [True, False]
    assert sorted(path.suffix for path in home.rglob("*")) == ["", *[".zip"] * 4]


def test_what_has_long_been_unused_is_removed(start, home):
    start(factor=1), start(factor=2)
    for file in home.glob("*/*.zip"):
        os.utime(file, (0, 0))
    start(factor=2), start(factor=3)
    assert (start(factor=2), start(factor=1)) == ((42, False), (21, True))
