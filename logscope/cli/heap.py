"""Prepares the C library's heap for a large log. Only the command does this, since it has a process of its own.

By default glibc maps each large array afresh, and the kernel hands it over in pages of 4 KiB. On a virtual machine that
takes longer than the arithmetic on them. So all arrays come from one heap, which keeps its pages and has huge ones.
"""

import ctypes
import mmap
import os
import platform
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Final

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8  # from <malloc.h>
_NEVER: Final = -1
# Only address space, until it is used. What the heap grows by after that has ordinary pages.
_RESERVED_BYTES: Final = 2 << 30
# Less than a log of Spark's needs, for each of its bytes.
_NEEDED_SHARE: Final = 0.4
_MOST_TOUCHED_BYTES: Final = 400 << 20
_LEAST_TOUCHED_BYTES: Final = 16 << 20


def prepare_heap(arguments: Iterable[str]) -> None:
    """Those of the command's arguments that are files say how much will be needed."""
    if platform.libc_ver()[0] != "glibc" or _is_address_space_limited():
        return
    libc = ctypes.CDLL(None)
    libc.malloc.restype, libc.malloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
    libc.free.argtypes, libc.madvise.argtypes = [ctypes.c_void_p], [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
    for option, value in ((_TRIM_THRESHOLD, _NEVER), (_MMAP_MAX, 0), (_ARENA_MAX, 1)):
        libc.mallopt(option, value)
    if start := libc.malloc(_RESERVED_BYTES):
        libc.madvise(start - start % mmap.PAGESIZE, _RESERVED_BYTES, mmap.MADV_HUGEPAGE)
        libc.free(start)

    def touch(size: int) -> None:
        if block := libc.malloc(size):
            ctypes.memset(block, 0, size)
            libc.free(block)

    # While Python imports pandas and numba on one core, another has time to fetch the pages.
    if (size := min(int(_stored_bytes(arguments) * _NEEDED_SHARE), _MOST_TOUCHED_BYTES)) >= _LEAST_TOUCHED_BYTES:
        threading.Thread(target=touch, args=[size], daemon=True).start()


def _stored_bytes(paths: Iterable[str]) -> int:
    total = 0
    for path in paths:
        with suppress(OSError, ValueError):
            total += os.stat(path).st_size  # noqa: PTH116
    return total


def _is_address_space_limited() -> bool:
    import resource  # not on Windows

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return any(limit != resource.RLIM_INFINITY for limit in limits)
