"""Runs tasks in worker processes, none of which outlives the run."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from importlib import import_module
from itertools import chain, islice
from typing import Any

from ...errors import JobError, StreamtokError
from ...storage.access import Access
from ...storage.sessions import can_fork
from .interface import Result, Task, Work, run_in_worker, show_warnings
from .threads import MOST_THREADS

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
SIGNAL_SECONDS = 0.1


class _Message(Enum):
    READY = auto()
    RESULT = auto()
    FAILED = auto()
    FINISHED = auto()


@dataclass(frozen=True)
class Pool:
    """The executor for one machine."""

    workers: int
    access: Access = field(default_factory=Access)
    most_threads: int = MOST_THREADS

    def run(self, work: Work[Task, Result], tasks: Iterable[Task]) -> Generator[Result, None, None]:
        """Draw the tasks as workers ask for them, and yield the workers' results as they come.

        A worker's exception is raised here. However this ends, the workers are gone by then. Work
        for one worker is done in this process.
        """
        needed, waiting = workers_needed(tasks, self.workers)
        if needed <= 1:
            yield from work(waiting)
            return

        library, context = _start_method()
        wait = import_module(f"{library}.connection").wait
        processes: dict[Any, Any] = {}
        try:
            for _ in range(needed):
                ours, theirs = context.Pipe()
                arguments = (work, theirs, self.access, library)
                process = context.Process(target=_serve, args=arguments, daemon=True)
                with _signals_deferred():
                    process.start()
                    processes[ours] = process
                theirs.close()
            yield from show_warnings(_dispatch(processes, waiting, wait))
        finally:
            for process in processes.values():
                process.kill()
            for pipe, process in processes.items():
                process.join()
                pipe.close()


def workers_needed(tasks: Iterable[Task], most: int) -> tuple[int, Iterator[Task]]:
    """Draw up to `most` tasks to count them. Also return all tasks, with those put back."""
    rest = iter(tasks)
    first = list(islice(rest, most))
    return len(first), chain(first, rest)


def _start_method() -> tuple[str, Any]:
    """Return the name of the library that starts workers, and its context.

    They are forked only on Linux, since the system libraries of macOS do not survive that.
    `multiprocess` can send any function to a new process, and follows the user's choice of method.
    A fork needs neither, and so saves importing it.
    """
    forks = sys.platform == "linux" and can_fork()
    if forks and "multiprocess" not in sys.modules:
        return "multiprocessing", import_module("multiprocessing").get_context("fork")
    return "multiprocess", import_module("multiprocess").get_context(None if forks else "spawn")


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Python drops an exception that a handler raises during a fork, and with it the signal."""
    caught: list[int] = []
    handlers = {}
    if threading.current_thread() is threading.main_thread():
        for number in _STOP_SIGNALS:
            if callable(signal.getsignal(number)):
                handlers[number] = signal.signal(number, lambda number, _: caught.append(number))
    # The worker inherits the mask, and so gets none before it has set its own handlers.
    mask = _mask_signals("SIG_BLOCK", _STOP_SIGNALS)
    try:
        yield
    finally:
        _mask_signals("SIG_SETMASK", mask)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for each in caught:
            signal.raise_signal(each)


def _mask_signals(how: str, numbers: Iterable[int]) -> Iterable[int]:
    return () if sys.platform == "win32" else signal.pthread_sigmask(getattr(signal, how), numbers)


def _dispatch(
    processes: dict[Any, Any], waiting: Iterator[Any], wait: Callable[..., Any]
) -> Iterator[Any]:
    busy = list(processes)
    while busy:
        # A signal that the system hands to another thread does not end a wait.
        for pipe in wait(busy, SIGNAL_SECONDS):
            try:
                message, content = _receive(pipe)
            except (EOFError, OSError):
                raise _death_of(processes[pipe]) from None
            if message is _Message.READY:
                task = list(islice(waiting, 1))
                with suppress(OSError):  # a worker's death shows at the next receive
                    _send(pipe, task)
            elif message is _Message.RESULT:
                yield content
            elif message is _Message.FAILED:
                raise content
            elif message is _Message.FINISHED:
                busy.remove(pipe)


def _death_of(process: Any) -> JobError:
    process.join(5)
    code = process.exitcode or 0
    how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
    return JobError(
        f"worker process {process.pid} {how}. "
        "Run the same command again, with fewer workers if memory ran out"
    )


def _serve(work: Work[Any, Any], pipe: Any, access: Access, library: str) -> None:
    # Ctrl-C reaches the whole process group, and the parent alone acts on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _mask_signals("SIG_UNBLOCK", _STOP_SIGNALS)
    threading.Thread(target=_exit_with_parent, args=(library,), daemon=True).start()
    sending = threading.Lock()  # the work may draw its tasks in another thread

    def send(message: _Message, content: Any = None) -> None:
        with sending:
            _send(pipe, (message, content))

    def draw_tasks() -> Iterator[Any]:
        while True:
            send(_Message.READY)
            if not (drawn := _receive(pipe)):
                return
            yield from drawn

    try:
        for result in run_in_worker(work, draw_tasks(), access):
            send(_Message.RESULT, result)
        send(_Message.FINISHED)
    except Exception as error:
        with suppress(OSError):  # the parent is gone
            send(_Message.FAILED, _portable(error))


def _exit_with_parent(library: str) -> None:
    import_module(library).parent_process().join()
    os._exit(1)


def _portable(error: Exception) -> Exception:
    """Other libraries' errors may not survive pickling, and their traceback never does."""
    if isinstance(error, StreamtokError):
        return error
    if isinstance(error, MemoryError):
        return JobError("a worker ran out of memory. Run the same command with fewer workers")
    return RuntimeError(f"a worker failed:\n{traceback.format_exc()}")


# The `send` and `recv` of `multiprocess` go through dill, whose pickler is written in Python.
def _send(pipe: Any, content: Any) -> None:
    pipe.send_bytes(pickle.dumps(content, pickle.HIGHEST_PROTOCOL))


def _receive(pipe: Any) -> Any:
    return pickle.loads(pipe.recv_bytes())
