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
    if needed > _NEGLIGIBLE and needed > (free := free_ram()):
        raise OhHellError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, "
            f"and this process can have {free / 1e9:,.1f} GB more"
        )


def free_ram() -> int:
    """How many more bytes this process can take."""
    return max(0, min(_room()))


def _room() -> Iterator[int]:
    """What is left under each limit: the machine's, `ulimit`'s, and a container's or a job's."""
    yield psutil.virtual_memory().available + _free_swap()
    if sys.platform != "linux":
        return
    process = psutil.Process()
    used = process.memory_info()
    for resource, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
        if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
            yield limit - taken
    for folder in cgroup_folders("memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with contextlib.suppress(OSError, ValueError):  # no such group, or "max"
                yield int((folder / name).read_text()) - used.rss


def _free_swap() -> int:
    try:
        return int(psutil.swap_memory().free)
    except (OSError, RuntimeError):  # Windows without its performance counters
        return 0


def cgroup_folders(controller: str) -> Iterator[Path]:
    """Where a container's or a job's limits may be, under either version of cgroups."""
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            for level in (group, *group.parents):
                yield from (_CGROUPS / level, _CGROUPS / controller / level)
