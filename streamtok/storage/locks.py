"""File locks that keep two runs out of one local folder. A lock is freed when its holders die."""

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


def lock(held: ExitStack, path: str, *, shared: bool = False, busy: str | None = None) -> None:
    """Lock the file at `path` until `held` closes. Several runs may hold a `shared` lock at once.

    If another run has a lock that conflicts, raise `JobError(busy)` after a few seconds, or keep
    waiting if `busy` is None. Where there is no `flock`, lease files take its place.
    """
    if not _flock(held, path, shared, busy):
        _lease(held, f"{path}.leases", shared, busy)


def _flock(held: ExitStack, path: str, shared: bool, busy: str | None) -> bool:
    """Lock a file with `flock` until `held` closes, or return False where that is not supported.

    If another run has the lock, raise `JobError(busy)`, or wait if `busy` is None.
    """
    if sys.platform == "win32":
        return False
    import fcntl

    file = held.enter_context(open(path, "a+b"))  # noqa: SIM115
    mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (fcntl.LOCK_NB if busy else 0)

    def take() -> bool:
        """Try for the lock once, and return whether that succeeded."""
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
    """Take the lock without `flock`, by a lease file in `folder` that a thread keeps renewing.

    `held`, `shared` and `busy` are as for `lock`. Each run writes its file and then looks for
    others, so of two that start at once, at least one sees the other.
    """
    import socket

    host = socket.gethostname()
    name = f"{'shared' if shared else 'sole'}@{host}@{os.getpid()}@{os.urandom(4).hex()}"
    own = os.path.join(folder, name)
    os.makedirs(folder, exist_ok=True)

    def renew() -> float:
        """Rewrite the lease. Return its time by the file system's clock, which machines share."""
        with open(own, "wb") as file:
            file.write(b"\n")
        return os.stat(own).st_mtime

    def take() -> bool:
        """Try once for the lease, and withdraw if a live run has one that conflicts."""
        now = renew()
        rivals = ("sole@",) if shared else ("sole@", "shared@")
        others = [other for other in os.listdir(folder) if other.startswith(rivals)]
        if any(_is_held(folder, other, host, now) for other in others if other != name):
            os.unlink(own)
            return False
        return True

    def keep() -> None:
        """Renew the lease regularly until it is released."""
        while not released.wait(_LEASE_SECONDS / 6):
            with suppress(OSError):
                renew()

    def release() -> None:
        """Stop renewing the lease, and delete its file."""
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
    """Whether the lease file `name` in `folder` belongs to a live run. If not, delete it.

    It does if it was renewed within a minute of `now` and, if its host is this one, `here`, its
    process may still be running.
    """
    path = os.path.join(folder, name)
    _, host, process, _ = name.split("@")
    with suppress(FileNotFoundError):
        fresh = now - os.stat(path).st_mtime < _LEASE_SECONDS
        if fresh and (host != here or _may_be_running(int(process))):
            return True
        os.unlink(path)
    return False


def _may_be_running(process: int) -> bool:
    """Whether a local process with this id may exist. On Windows that is always so."""
    if sys.platform != "win32":  # where any signal would end it
        try:
            os.kill(process, 0)
        except OSError as error:
            return not isinstance(error, ProcessLookupError)
    return True


def _wait_for(take: Callable[[], bool], busy: str | None) -> None:
    """Call `take` until it returns True. With `busy`, soon give up and raise `JobError(busy)`."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not take():
        if busy and time.monotonic() > deadline:
            raise JobError(busy)
        time.sleep(0.02 + os.urandom(1)[0] / 4000)  # random, or two runs would keep colliding
