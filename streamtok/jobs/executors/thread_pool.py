"""Runs tasks in threads of this process, which spares each worker an interpreter of its own."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

from ...storage.failures import DROPPED
from .interface import Executor, Work
from .local import LocalPool, MessageKind, WorkerMessage, serve
from .pool import Pool
from .threads import MOST_THREADS, POLL_SECONDS, WorkDropped, stop_if_dropped

# Longer than a call into the kernel, which must not outlast the interpreter.
_PATIENCE_SECONDS = 10.0

_Inbox = SimpleQueue[tuple[MessageKind, Any, "_WorkerThread"]]


@dataclass(frozen=True)
class ThreadPool(LocalPool):
    """The executor for work that releases the GIL, and leaves nothing behind if it is dropped.

    If a run ends early, each worker stops at its next task, result or `stop_if_dropped`.
    """

    workers: int

    @contextmanager
    def _started(self, work: Work[Any, Any], count: int) -> Iterator[Iterator[WorkerMessage]]:
        """Start `count` worker threads, and give their messages.

        Leaving `with` tells them to stop, and waits for up to `_PATIENCE_SECONDS`.
        """
        inbox: _Inbox = SimpleQueue()
        workers = [_WorkerThread(work, inbox) for _ in range(count)]
        try:
            for worker in workers:
                worker.start()
            yield _messages(inbox)
        finally:
            for worker in workers:
                worker.stop()
            # A read that hangs must not hold up an interrupt for ever.
            deadline = time.monotonic() + _PATIENCE_SECONDS
            for worker in filter(threading.Thread.is_alive, workers):
                worker.join(max(0, deadline - time.monotonic()))


def in_threads(executor: Executor) -> Executor:
    """Return a `ThreadPool` for a `Pool` of at most `MOST_THREADS`, or else the executor as it is.

    More threads would queue for the GIL between calls.
    """
    if isinstance(executor, Pool) and executor.workers <= MOST_THREADS:
        return ThreadPool(executor.workers)
    return executor


def _messages(inbox: _Inbox) -> Iterator[WorkerMessage]:
    """Yield the workers' messages. A worker may send another result once its last is used."""
    while True:
        with suppress(Empty):
            kind, content, worker = inbox.get(timeout=POLL_SECONDS)
            yield WorkerMessage(kind, content, worker.tasks.put)
            if kind is MessageKind.RESULT:
                worker.room.release()


class _WorkerThread(threading.Thread):
    """A thread that does work, and reports to the inbox of its pool."""

    def __init__(self, work: Work[Any, Any], inbox: _Inbox) -> None:
        """Prepare a daemon thread, with a copy of the caller's context that `stop` can drop."""
        super().__init__(daemon=True)
        self.tasks: SimpleQueue[list[Any]] = SimpleQueue()  # one each time, or none at the end
        self.room = threading.Semaphore()  # for a result that has not been used yet
        self._work, self._inbox = work, inbox
        self._dropped = threading.Event()
        self._context = copy_context()
        self._context.run(DROPPED.set, self._dropped)

    def run(self) -> None:
        """Do the work, and put any exception into the inbox. Dropped work ends silently."""
        try:
            self._context.run(serve, self._work, self._send, self._receive)
        except WorkDropped:
            pass
        except BaseException as error:
            self._inbox.put((MessageKind.FAILED, error, self))

    def stop(self) -> None:
        """Tell the thread that its work is dropped, and wake it."""
        self._dropped.set()
        self.tasks.put([])
        self.room.release()

    def _send(self, kind: MessageKind, content: Any) -> None:
        """Put a message in the inbox. A result waits until the last one has been used."""
        if kind is MessageKind.RESULT:
            self.room.acquire()
        stop_if_dropped()
        self._inbox.put((kind, content, self))

    def _receive(self) -> list[Any]:
        """Wait for the next task, which comes in a list that is empty at the end."""
        drawn = self.tasks.get()
        stop_if_dropped()
        return drawn
