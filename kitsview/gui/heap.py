"""Has glibc give back the memory that jobs have finished with. Other systems do so unasked.

It keeps a heap for each thread, and each stays as large as the largest job that ever used it.
"""

import ctypes
import sys

_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None) if sys.platform == "linux" else None


def share_between_threads() -> None:
    """Call it before any thread starts. Nearly all allocation holds the GIL, so none waits."""
    if _libc and hasattr(_libc, "malloc_trim"):
        _libc.mallopt(_M_ARENA_MAX, 1)


def release_free_pages() -> None:
    if _libc and hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)
