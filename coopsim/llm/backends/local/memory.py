"""How much memory there is for a model, and what running out of it looks like."""

import ctypes
import errno
import mmap
import re
import sys
from contextlib import suppress
from pathlib import Path

import psutil  # type: ignore[import-untyped, unused-ignore]
import torch

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# Only CUDA has an exception of its own. The CPU's allocator, MPS and mmap raise RuntimeError.
_OUT_OF_MEMORY = re.compile(
    "out of memory|can(no|')t allocate memory|not enough memory|bad_alloc|invalid buffer size",
    re.IGNORECASE,
)


def is_out_of_memory(error: BaseException) -> bool:
    return (
        isinstance(error, torch.OutOfMemoryError | MemoryError)
        or getattr(error, "errno", None) == errno.ENOMEM
        or (isinstance(error, RuntimeError | OSError) and bool(_OUT_OF_MEMORY.search(str(error))))
    )


def free_bytes() -> int:
    """What this process could still take. Linux kills one that takes more, with no message."""
    memory = psutil.virtual_memory()
    if sys.platform != "linux":  # the others make room by paging
        return int(memory.total)
    limits = [memory.available + psutil.swap_memory().free]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(Path(path).read_text()))
    return int(min(limits))


def forget_pages(weight: torch.Tensor) -> None:
    """Give back the memory of a weight that will never be read again.

    Weights are mapped from their file, and a mapping stays resident until its last weight goes.
    """
    start = -(-weight.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
    length = (weight.data_ptr() + weight.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
    if sys.platform == "linux" and weight.is_contiguous() and length > 0:
        advise = ctypes.CDLL(None).madvise
        advise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_DONTNEED)
