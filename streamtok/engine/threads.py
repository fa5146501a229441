"""Chooses how many threads a call with a list of texts or ids may use."""

import os
import sys
from functools import cache

from ..resources import count_workers

# Python's strings and lists are made on one thread, which more than this would only wait for.
_MOST_BY_DEFAULT = 16
_OFF = ("", "0", "f", "false", "n", "no", "off")
# The process that first used threads. Any other one that sees this is a fork of it.
_first_user: int | None = None


def most_threads() -> int:
    """Return how many threads to use, by `TOKENIZERS_PARALLELISM` and `RAYON_NUM_THREADS`.

    A worker process has one, unless the first of these variables turns parallelism on.
    """
    global _first_user
    switch = os.environ.get("TOKENIZERS_PARALLELISM")
    if _is_worker() if switch is None else switch.lower() in _OFF:
        return 1
    _first_user = _first_user or os.getpid()
    asked = os.environ.get("RAYON_NUM_THREADS", "")
    return (asked.isdecimal() and int(asked)) or _room(os.getpid())


def _is_worker() -> bool:
    """Whether this is a `multiprocessing` child, or a fork of a process that has used threads."""
    libraries = map(sys.modules.get, ("multiprocessing", "multiprocess"))
    is_fork = _first_user not in (None, os.getpid())
    return is_fork or any(library and library.parent_process() for library in libraries)


@cache
def _room(process: int) -> int:
    """Return the default number of threads: one for each usable core, and at most 16.

    `process` is this process's id. It is only the cache's key, so a fork counts its cores anew.
    """
    return min(count_workers(None), _MOST_BY_DEFAULT)
