"""The available memory, and allocator settings for training."""

import ctypes
import math
import os
import platform
from pathlib import Path

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt parameters
_THRESHOLD_BYTES = 1 << 30
_CGROUP_LIMIT_FILES = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


def get_available_memory() -> float:
    """Return the physical memory in bytes, or the cgroup limit if that is lower."""
    if not hasattr(os, "sysconf"):
        return math.inf
    limits = [path.read_text().strip() for path in _CGROUP_LIMIT_FILES if path.exists()]
    physical_bytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical_bytes, *(int(limit) for limit in limits if limit != "max")])


def keep_freed_memory() -> None:
    """Stop glibc from unmapping each step's large temporaries, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_TRIM_THRESHOLD, _THRESHOLD_BYTES)
        libc.mallopt(_MMAP_THRESHOLD, _THRESHOLD_BYTES)


def release_freed_memory() -> None:
    """Return freed memory to the operating system, between phases that allocate differently."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
