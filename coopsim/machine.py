"""How much memory this process may use."""

import sys
from contextlib import suppress
from pathlib import Path

import psutil

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def total_bytes() -> int:
    """The machine's memory, or less where a container or `ulimit -v` allows less."""
    return int(min([psutil.virtual_memory().total, *(limit for limit, _ in _limits())]))


def free_bytes() -> int:
    """What this process could still take. Linux kills one that takes more, with no message."""
    memory = psutil.virtual_memory()
    if sys.platform != "linux":  # the others make room by paging
        return int(memory.total)
    free = memory.available + psutil.swap_memory().free
    return int(max(0, min([free, *(limit - used for limit, used in _limits())])))


def _limits() -> list[tuple[int, int]]:
    """Each limit on this process, and how much of it is taken."""
    if sys.platform != "linux":
        return []
    process, limits = psutil.Process(), []
    used = process.memory_info()
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            limits.append((int(Path(path).read_text()), used.rss - used.shared))
    if (addresses := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        limits.append((addresses, used.vms))
    return limits
