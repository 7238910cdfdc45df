"""Refuses work that cannot fit in memory, before any of it is done."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from ohhell_env.errors import OhHellError

_NEGLIGIBLE = 2**26  # bytes; below this, asking the system takes longer than the work
_CGROUPS = Path("/sys/fs/cgroup")


def require_ram(what: str, needed: int) -> None:
    """Raises unless this process can take `needed` more bytes. `what` starts the message."""
    if needed > _NEGLIGIBLE and needed > (free := max(0, min(_room()))):
        raise OhHellError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, "
            f"and this process can have {free / 1e9:,.1f} GB more"
        )


def _room() -> Iterator[int]:
    """What is left under each limit: the machine's, `ulimit`'s, and a container's or a job's."""
    yield psutil.virtual_memory().available + psutil.swap_memory().free
    if sys.platform != "linux":
        return
    process = psutil.Process()
    used = process.memory_info()
    for resource, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
        if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
            yield limit - taken
    for file in _cgroup_limits():
        with contextlib.suppress(OSError, ValueError):  # no such group, or "max"
            yield int(file.read_text()) - used.rss


def _cgroup_limits() -> Iterator[Path]:
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            for level in (group, *group.parents):
                yield _CGROUPS / level / "memory.max"
                yield _CGROUPS / "memory" / level / "memory.limit_in_bytes"
