"""The cores, memory and address space that this process may use."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from .options import check_number

_M_ARENA_MAX = -8  # from malloc.h


def limits_addresses() -> bool:
    """Whether the process has an address space limit (`ulimit -v`).

    Memory then counts against the limit even while it is only reserved.
    """
    if sys.platform != "linux":
        return False
    import resource

    return resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY


def reserve_few_addresses() -> None:
    """Under an address space limit, configure allocators to reserve little virtual memory.

    Arrow's allocator reserves 1 GiB at once, and glibc's 64 MiB for each thread, which leaves too
    little for a large document. Call this before Arrow loads.
    """
    if limits_addresses():
        import ctypes

        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # musl has none, and no arenas
            mallopt(_M_ARENA_MAX, 2)


_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
# The memory of one worker: a full memo, the tokenizer's tables, and the text in flight.
_WORKER_BYTES = 500_000_000


def count_cores() -> int:
    """Return how many cores the process may run on, whatever its quota of their time."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


def count_workers(workers: int | None) -> int:
    """Return `workers`, or for None as many as the cores, cgroup limits and Slurm allow.

    Raises `InputError` if `workers` is not a positive whole number.
    """
    if workers is not None:
        check_number("workers", workers, "a positive whole number", low=1)
        return workers
    limits = [count_cores(), *_cgroup_limits()]
    if (slurm := os.environ.get("SLURM_CPUS_PER_TASK", "")).isdecimal():
        limits.append(int(slurm))
    return max(1, min(limits))


def _cgroup_limits() -> Iterator[int]:
    """Yield the number of workers that each cgroup CPU quota or memory limit allows.

    Cgroup versions 1 and 2 name their files differently. "max" or a negative quota means no limit.
    """
    for group in _cgroups():
        quota = _numbers(group, "cpu.max") or _numbers(
            group, "cpu.cfs_quota_us", "cpu.cfs_period_us"
        )
        if quota and min(quota) > 0:
            yield math.ceil(quota[0] / quota[-1])
        for memory in _numbers(group, "memory.max") or _numbers(group, "memory.limit_in_bytes"):
            yield memory // _WORKER_BYTES


def _cgroups() -> Iterator[Path]:
    """Yield the folders of this process's CPU and memory cgroups, and of their ancestors."""
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or {"cpu", "memory"} & {*controllers.split(",")}:
                own = PurePosixPath(path.lstrip("/"))
                yield from (_CGROUPS / controllers / group for group in (own, *own.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """Return the integers in a cgroup's files, or [] if a file is missing or holds a word."""
    try:
        return [int(word) for name in names for word in (group / name).read_text().split()]
    except (OSError, ValueError):
        return []
