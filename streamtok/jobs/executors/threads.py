"""Threads within one worker. The kernel, Arrow, hashing and system calls all release the GIL."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from contextvars import copy_context
from queue import SimpleQueue
from typing import Any, TypeVar

from ...storage.failures import DROPPED

T = TypeVar("T")

# More than this would wait for the one thread that reads, or the one that writes.
MOST_THREADS = 8
# No wait is longer than this, so that signals and dropped work are noticed.
POLL_SECONDS = 0.1
_PATIENCE_SECONDS = 2.0


class WorkDropped(BaseException):
    """Unwinds a thread whose results nobody waits for."""


def stop_if_dropped() -> None:
    """Raise `WorkDropped` if this thread's work is no longer wanted, since it cannot be killed.

    Whoever starts a thread gives it a `DROPPED` event. That also ends its retries of storage.
    """
    if (dropped := DROPPED.get()) and dropped.is_set():
        raise WorkDropped


def wait_for(event: threading.Event) -> None:
    """Wait until an event is set. Raise `WorkDropped` if this thread's work is dropped."""
    while not event.wait(POLL_SECONDS):
        stop_if_dropped()


def result_of(future: Future[T]) -> T:
    """Wait for a future, and return its result. Raise `WorkDropped` if the work is dropped."""
    stop_if_dropped()
    while not future.done() and not wait([future], POLL_SECONDS).done:
        stop_if_dropped()
    return future.result()


class Threads(ThreadPoolExecutor):
    """A pool of threads whose calls run in the caller's context.

    Leaving `with` marks the calls as dropped, and waits for them. Those that have not begun by then
    never do, unless `finish`.
    """

    def __init__(self, count: int, finish: bool = False) -> None:
        """Make a pool of `count` threads. With `finish`, queued calls still run on leaving."""
        super().__init__(count)
        self._finish = finish
        self._left = threading.Event()

    def start(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Call the function in one of the threads, and return its future."""
        context = copy_context()
        context.run(DROPPED.set, self._left)
        return self.submit(context.run, function, *arguments)

    def __exit__(self, *failure: object) -> None:
        """Mark the calls as dropped, cancel waiting ones unless `finish`, and wait for the rest."""
        self._left.set()
        self.shutdown(cancel_futures=not self._finish)


def run_ahead(items: Generator[tuple[T, int], None, None], room: int) -> Generator[T, None, None]:
    """Yield the items of (item, weight) pairs, which another thread draws in advance.

    That thread pauses while the weights in hand add up to `room` or more. An item weighs until the
    next is asked for, since its memory is in use until then.
    """
    made: SimpleQueue[tuple[T, int] | BaseException | None] = SimpleQueue()
    freed: SimpleQueue[int] = SimpleQueue()
    stopped = threading.Event()

    def draw() -> None:
        """Queue the items while there is room, and then None or the exception that ended them."""
        weight = 0
        try:
            with closing(items):
                for item in items:
                    made.put(item)
                    weight += item[1]
                    del item
                    while not stopped.is_set() and (weight >= room or not freed.empty()):
                        weight -= freed.get()
                    if stopped.is_set():
                        return
            made.put(None)
        except BaseException as error:
            made.put(error)

    context = copy_context()
    context.run(DROPPED.set, stopped)
    thread = threading.Thread(target=context.run, args=(draw,), daemon=True)
    thread.start()
    try:
        while (item := made.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            weight = item[1]
            yield item[0]
            del item
            freed.put(weight)
    finally:
        stopped.set()
        freed.put(0)
        thread.join(_PATIENCE_SECONDS)  # a read that hangs must not hold up an interrupt
