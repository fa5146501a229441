"""The limit on a process's address space, which `ulimit -v` and some schedulers set."""

from __future__ import annotations

import os
import sys

_M_ARENA_MAX = -8  # from malloc.h


def is_limited() -> bool:
    """Tell whether memory counts against a limit even while it is only reserved."""
    if sys.platform != "linux":
        return False
    import resource

    return resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY


def reserve_little() -> None:
    """Under a limit, keep allocators from reserving the addresses that a document would need.

    Arrow's own takes 1 GiB at once, and glibc's 64 MiB for each thread. Call it before Arrow loads.
    """
    if is_limited():
        import ctypes

        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # musl has none, and no arenas
            mallopt(_M_ARENA_MAX, 2)
