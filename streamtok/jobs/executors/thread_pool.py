"""Runs tasks in threads of this process, which spares each worker an interpreter of its own."""

from __future__ import annotations

import threading
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from ...storage.failures import DROPPED
from .interface import Executor, Result, Task, Work
from .pool import SIGNAL_SECONDS, Pool, workers_needed
from .threads import MOST_THREADS

# Longer than a call into the kernel, which must not outlast the interpreter.
_PATIENCE_SECONDS = 10.0
_STOPPED: ContextVar[threading.Event | None] = ContextVar("stopped", default=None)


class _Message(Enum):
    READY = auto()
    RESULT = auto()
    FAILED = auto()
    FINISHED = auto()


_Inbox = SimpleQueue[tuple[_Message, Any, "_Worker"]]


@dataclass(frozen=True)
class ThreadPool:
    """The executor for work that releases the GIL, and leaves nothing behind if it is dropped."""

    workers: int
    most_threads: int = MOST_THREADS

    def run(self, work: Work[Task, Result], tasks: Iterable[Task]) -> Generator[Result, None, None]:
        """As `Pool.run`. Tasks are drawn in this thread, since a user's iterator may belong to it.

        If this ends early, each worker stops at its next task, result or `stop_if_dropped`.
        """
        needed, waiting = workers_needed(tasks, self.workers)
        if needed <= 1:
            yield from work(waiting)
            return

        inbox: _Inbox = SimpleQueue()
        workers = [_Worker(work, inbox) for _ in range(needed)]
        try:
            for worker in workers:
                worker.start()
            yield from _dispatch(inbox, waiting, len(workers))
        finally:
            for worker in workers:
                worker.stop()
            # A read that hangs must not hold up an interrupt for ever.
            deadline = time.monotonic() + _PATIENCE_SECONDS
            for worker in filter(threading.Thread.is_alive, workers):
                worker.join(max(0, deadline - time.monotonic()))


def in_threads(executor: Executor) -> Executor:
    """Return threads in place of a few processes. More would queue for the GIL between calls."""
    if isinstance(executor, Pool) and executor.workers <= MOST_THREADS:
        return ThreadPool(executor.workers)
    return executor


def stop_if_dropped() -> None:
    """Work calls this between long steps, since a thread cannot be killed."""
    if (stopped := _STOPPED.get()) and stopped.is_set():
        raise _Stopped


def _dispatch(inbox: _Inbox, waiting: Iterator[Any], busy: int) -> Iterator[Any]:
    while busy:
        try:
            message, content, worker = inbox.get(timeout=SIGNAL_SECONDS)
        except Empty:
            continue
        if message is _Message.READY:
            worker.tasks.put(list(islice(waiting, 1)))
        elif message is _Message.RESULT:
            yield content
            worker.room.release()
        elif message is _Message.FAILED:
            raise content
        else:
            busy -= 1


class _Stopped(BaseException):
    """Unwinds work whose results nobody waits for."""


class _Worker(threading.Thread):
    def __init__(self, work: Work[Any, Any], inbox: _Inbox) -> None:
        super().__init__(daemon=True)
        self.tasks: SimpleQueue[list[Any]] = SimpleQueue()  # one each time, or none at the end
        self.room = threading.Semaphore()  # for a result that has not been used yet
        self._work, self._inbox = work, inbox
        self._dropped = threading.Event()
        self._caller = copy_context()

    def run(self) -> None:
        with suppress(_Stopped):
            self._caller.run(self._serve)

    def stop(self) -> None:
        self._dropped.set()
        self.tasks.put([])
        self.room.release()

    def _serve(self) -> None:
        DROPPED.set(self._dropped)
        _STOPPED.set(self._dropped)
        try:
            for result in self._work(self._draw()):
                self.room.acquire()
                self._send(_Message.RESULT, result)
        except BaseException as error:
            self._send(_Message.FAILED, error)
        else:
            self._send(_Message.FINISHED)

    def _draw(self) -> Iterator[Any]:
        while True:
            self._send(_Message.READY)
            drawn = self.tasks.get()
            stop_if_dropped()
            if not drawn:
                return
            yield from drawn

    def _send(self, message: _Message, content: Any = None) -> None:
        stop_if_dropped()
        self._inbox.put((message, content, self))
