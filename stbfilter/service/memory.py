"""Keeping glibc's heap no larger than a long-running process needs. See mallopt(3)."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
# The footage of an airing passes through threads, in blocks of many megabytes. By itself, glibc
# would keep a block for each thread, and put others among the look-back's small ones.
_SETTINGS = {_M_ARENA_MAX: 1, _M_MMAP_THRESHOLD: 4 << 20, _M_TRIM_THRESHOLD: 32 << 20}
_libc = ctypes.CDLL(None)


def keep_large_blocks_apart() -> None:
    for setting in _SETTINGS.items():
        _libc.mallopt(*setting)


def return_free_memory() -> None:
    """glibc would keep for ever the most that was once taken. What is returned is slow to reuse."""
    _libc.malloc_trim(0)
