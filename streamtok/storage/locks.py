"""Keeps two runs out of one local folder. The system frees a lock when its holders die."""

from __future__ import annotations

import sys
import time
from contextlib import ExitStack

from ..errors import JobError

# The workers of a run that was just killed hold its lock for a moment longer.
_PATIENCE_SECONDS = 3.0


def lock(held: ExitStack, path: str, *, shared: bool = False, busy: str | None = None) -> bool:
    """Hold a lock until `held` closes. Return False on a file system that has no locks.

    If another run has it, raise `JobError(busy)`, or without that message, wait.
    """
    if sys.platform == "win32":
        return False
    import fcntl

    file = held.enter_context(open(path, "a+b"))  # noqa: SIM115
    mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (fcntl.LOCK_NB if busy else 0)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            fcntl.flock(file, mode)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise JobError(busy) from None
            time.sleep(0.05)
        except OSError:
            return False
        else:
            # A process that the caller forks meanwhile would otherwise keep the lock.
            held.callback(fcntl.flock, file, fcntl.LOCK_UN)
            return True
