"""Keeps two runs out of one local folder. A lock is freed when its holders die."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from ..errors import JobError

# The workers of a run that was just killed hold its lock for a moment longer.
_PATIENCE_SECONDS = 3.0
_LEASE_SECONDS = 60.0


def lock(held: ExitStack, path: str, *, shared: bool = False, busy: str | None = None) -> bool:
    """Hold a lock until `held` closes, and return True.

    If another run has it, raise `JobError(busy)`, or without that message, wait.
    """
    if not _flock(held, path, shared, busy):
        _lease(held, f"{path}.leases", shared, busy)
    return True


def _flock(held: ExitStack, path: str, shared: bool, busy: str | None) -> bool:
    """Return False on a file system that has no such locks."""
    if sys.platform == "win32":
        return False
    import fcntl

    file = held.enter_context(open(path, "a+b"))  # noqa: SIM115
    mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (fcntl.LOCK_NB if busy else 0)

    def take() -> bool:
        with suppress(BlockingIOError):
            fcntl.flock(file, mode)
            return True
        return False

    try:
        _wait_for(take, busy)
    except OSError:
        return False
    # A process that the caller forks meanwhile would otherwise keep the lock.
    held.callback(fcntl.flock, file, fcntl.LOCK_UN)
    return True


def _lease(held: ExitStack, folder: str, shared: bool, busy: str | None) -> None:
    """Each run writes a file and then looks for others, so of two at once, one sees the other."""
    import socket

    host = socket.gethostname()
    name = f"{'shared' if shared else 'sole'}@{host}@{os.getpid()}@{os.urandom(4).hex()}"
    own = os.path.join(folder, name)
    os.makedirs(folder, exist_ok=True)

    def renew() -> float:
        """Return the time by the file system's clock, which all machines share."""
        with open(own, "wb") as file:
            file.write(b"\n")
        return os.stat(own).st_mtime

    def take() -> bool:
        now = renew()
        rivals = ("sole@",) if shared else ("sole@", "shared@")
        others = [other for other in os.listdir(folder) if other.startswith(rivals)]
        if any(_is_held(folder, other, host, now) for other in others if other != name):
            os.unlink(own)
            return False
        return True

    def keep() -> None:
        while not released.wait(_LEASE_SECONDS / 6):
            with suppress(OSError):
                renew()

    def release() -> None:
        released.set()
        keeper.join()
        with suppress(OSError):
            os.unlink(own)

    _wait_for(take, busy and f"{busy}. A run that died elsewhere holds it for a minute more")
    released = threading.Event()
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    held.callback(release)


def _is_held(folder: str, name: str, here: str, now: float) -> bool:
    """Remove the lease of a run that has died."""
    path = os.path.join(folder, name)
    _, host, process, _ = name.split("@")
    with suppress(FileNotFoundError):
        fresh = now - os.stat(path).st_mtime < _LEASE_SECONDS
        if fresh and (host != here or _may_be_running(int(process))):
            return True
        os.unlink(path)
    return False


def _may_be_running(process: int) -> bool:
    if sys.platform != "win32":  # where any signal would end it
        try:
            os.kill(process, 0)
        except OSError as error:
            return not isinstance(error, ProcessLookupError)
    return True


def _wait_for(take: Callable[[], bool], busy: str | None) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not take():
        if busy and time.monotonic() > deadline:
            raise JobError(busy)
        time.sleep(0.02 + os.urandom(1)[0] / 4000)  # at random, or two runs would keep meeting
