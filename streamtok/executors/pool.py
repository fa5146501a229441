"""Runs tasks in worker processes, none of which outlives the run."""

from __future__ import annotations

import os
import pickle
import signal
import threading
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from ..errors import InputError, JobError, StreamtokError

Task = TypeVar("Task")
Result = TypeVar("Result")

# Called once in each worker, with the tasks that this worker draws. So it can keep state from one
# task to the next, and yield results at any time, also after the last task.
Work = Callable[[Iterator[Task]], Iterable[Result]]


class _Message(Enum):
    READY = auto()
    RESULT = auto()
    FAILED = auto()
    FINISHED = auto()


def count_workers(workers: int | None) -> int:
    """Return `workers`, or by default the number of cores that this process may use."""
    if workers is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if isinstance(workers, bool) or not isinstance(workers, int) or workers < 1:
        raise InputError(f"workers must be a positive whole number, not {workers!r}")
    return workers


class Pool(NamedTuple):
    """The executor for one machine."""

    workers: int

    def run(self, work: Work[Task, Result], tasks: Sequence[Task]) -> Generator[Result, None, None]:
        return run_pool(work, tasks, self.workers)


def run_pool(
    work: Work[Task, Result], tasks: Iterable[Task], workers: int
) -> Generator[Result, None, None]:
    """Draw the tasks as workers ask for them, and yield the workers' results as they come.

    A worker's exception is raised here. However this ends, the workers are gone by then. Work for
    one worker is done in this process.
    """
    rest = iter(tasks)
    first = list(islice(rest, workers))
    workers, waiting = len(first), chain(first, rest)
    if workers <= 1:
        yield from work(waiting)
        return

    import multiprocess

    processes: dict[Any, Any] = {}
    try:
        for _ in range(workers):
            ours, theirs = multiprocess.Pipe()
            process = multiprocess.Process(target=_serve, args=(work, theirs), daemon=True)
            process.start()
            processes[ours] = process
            theirs.close()
        yield from _dispatch(processes, waiting)
    finally:
        for process in processes.values():
            process.kill()
        for pipe, process in processes.items():
            process.join()
            pipe.close()


def _dispatch(processes: dict[Any, Any], waiting: Iterator[Any]) -> Iterator[Any]:
    from multiprocess.connection import wait

    busy = list(processes)
    while busy:
        for pipe in wait(busy):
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


def _serve(work: Work[Any, Any], pipe: Any) -> None:
    # Ctrl-C reaches the whole process group, and the parent alone acts on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        for result in work(_draw_tasks(pipe)):
            _send(pipe, (_Message.RESULT, result))
        _send(pipe, (_Message.FINISHED, None))
    except Exception as error:
        with suppress(OSError):  # the parent is gone
            _send(pipe, (_Message.FAILED, _portable(error)))


def _draw_tasks(pipe: Any) -> Iterator[Any]:
    while True:
        _send(pipe, (_Message.READY, None))
        if not (drawn := _receive(pipe)):
            return
        yield from drawn


def _exit_with_parent() -> None:
    import multiprocess

    multiprocess.parent_process().join()
    os._exit(1)


def _portable(error: Exception) -> Exception:
    """Other libraries' errors may not survive pickling, and their traceback never does."""
    if isinstance(error, StreamtokError):
        return error
    if isinstance(error, MemoryError):
        return JobError("a worker ran out of memory. Run the same command with fewer workers")
    return RuntimeError(f"a worker failed:\n{traceback.format_exc()}")


# The pipes' own `send` and `recv` go through dill, whose pickler is written in Python.
def _send(pipe: Any, content: Any) -> None:
    pipe.send_bytes(pickle.dumps(content, pickle.HIGHEST_PROTOCOL))


def _receive(pipe: Any) -> Any:
    return pickle.loads(pipe.recv_bytes())
