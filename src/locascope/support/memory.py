"""Keeping freed memory, since faulting it in again every step can cost more than the step."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # From glibc's malloc.h.
_LARGEST_FROM_HEAP = 32 << 20  # Where glibc's own adaptive threshold ends up.


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Stop glibc returning the heap to the system until the block ends. Elsewhere, do nothing."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_MAX, 0)
    libc.mallopt(_TRIM_THRESHOLD, 1 << 30)
    try:
        yield
    finally:
        libc.mallopt(_MMAP_MAX, 65536)
        libc.mallopt(_MMAP_THRESHOLD, _LARGEST_FROM_HEAP)
        libc.mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_FROM_HEAP)
        libc.malloc_trim(0)
