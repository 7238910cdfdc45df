"""A setting of the memory allocator, for processes that are ours to tune."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for these options


def keep_freed_memory() -> None:
    """Otherwise each batch's arrays go back to the system, and are slowly faulted in again."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_TRIM_THRESHOLD, _MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 2**28)
