"""Refuses work that cannot fit in memory, before any of it is done."""

import contextlib
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from ohhell_env.errors import OhHellError

_NEGLIGIBLE = 2**26  # bytes; below this, asking the system takes longer than the work
# A container's or a job's limit, under either version of cgroups.
_LIMIT_FILES = ("/sys/fs/cgroup", "memory.max"), ("/sys/fs/cgroup/memory", "memory.limit_in_bytes")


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
    free = psutil.virtual_memory().available
    with contextlib.suppress(OSError, RuntimeError):  # Windows without its performance counters
        free += psutil.swap_memory().free
    yield free
    if sys.platform != "linux":
        return
    process = psutil.Process()
    used = process.memory_info()
    for resource, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
        if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
            yield limit - taken
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            for level, (root, name) in itertools.product((group, *group.parents), _LIMIT_FILES):
                with contextlib.suppress(OSError, ValueError):  # no such group, or "max"
                    yield int(Path(root, level, name).read_text()) - used.rss
