"""Tunes the C library's allocator for large arrays that come and go. Only the command does, in a process of its own.

By default glibc maps each large array afresh, and the kernel then hands it over in pages of 4 KiB. On a virtual machine
that takes longer than the arithmetic on them. So all arrays come from one heap, which keeps its pages and has huge ones.
"""

import ctypes
import mmap
import platform
from typing import Final

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8  # from <malloc.h>
_NEVER: Final = -1
# Only address space, until it is used. What the heap grows by after that has ordinary pages.
_RESERVED_BYTES: Final = 2 << 30


def keep_one_heap() -> None:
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


def _is_address_space_limited() -> bool:
    import resource  # not on Windows

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return any(limit != resource.RLIM_INFINITY for limit in limits)
