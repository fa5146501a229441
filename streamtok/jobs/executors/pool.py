"""Runs tasks in worker processes, none of which outlives the run."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

from ...errors import JobError, StreamtokError
from ...storage.access import Access
from ...storage.sessions import can_fork
from .interface import Work, run_in_worker
from .local import LocalPool, MessageKind, WorkerMessage, serve
from .threads import POLL_SECONDS

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@dataclass(frozen=True)
class Pool(LocalPool):
    """The executor for one machine, with a process for each worker."""

    workers: int
    access: Access = field(default_factory=Access)

    @contextmanager
    def _started(self, work: Work[Any, Any], count: int) -> Iterator[Iterator[WorkerMessage]]:
        """Start `count` worker processes, and give their messages. Leaving `with` kills them."""
        library, context = _start_method()
        wait = import_module(f"{library}.connection").wait
        processes: dict[Any, Any] = {}
        try:
            for _ in range(count):
                ours, theirs = context.Pipe()
                arguments = (work, theirs, self.access, library)
                process = context.Process(target=_be_worker, args=arguments, daemon=True)
                with _signals_deferred():
                    process.start()
                    processes[ours] = process
                theirs.close()
            yield _messages(processes, wait)
        finally:
            for process in processes.values():
                process.kill()
            for pipe, process in processes.items():
                process.join()
                pipe.close()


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
    """Hold back Ctrl-C and SIGTERM until `with` ends.

    Python drops an exception that a handler raises during a fork, and with it the signal.
    """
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
    """Change this thread's signal mask, and return the old one. On Windows, just return ().

    `how` names a constant of `signal`, such as "SIG_BLOCK".
    """
    return () if sys.platform == "win32" else signal.pthread_sigmask(getattr(signal, how), numbers)


def _messages(processes: dict[Any, Any], wait: Callable[..., Any]) -> Iterator[WorkerMessage]:
    """Yield what arrives on the workers' pipes. Raise `JobError` if a worker dies."""
    busy = list(processes)
    while True:
        # A signal that the system hands to another thread does not end a wait.
        for pipe in wait(busy, POLL_SECONDS):
            try:
                kind, content = _receive(pipe)
            except (EOFError, OSError):
                raise _death_of(processes[pipe]) from None
            if kind is MessageKind.FINISHED:
                busy.remove(pipe)
            yield WorkerMessage(kind, content, partial(_reply, pipe))


def _reply(pipe: Any, tasks: list[Any]) -> None:
    """Send a worker its next task, or none."""
    with suppress(OSError):  # a worker's death shows at the next receive
        _send(pipe, tasks)


def _death_of(process: Any) -> JobError:
    """Return the error that says how a worker process ended."""
    process.join(5)
    code = process.exitcode or 0
    how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
    return JobError(
        f"worker process {process.pid} {how}. "
        "Run the same command again, with fewer workers if memory ran out"
    )


def _be_worker(work: Work[Any, Any], pipe: Any, access: Access, library: str) -> None:
    """Do the work in a new process, with the tasks that come through the pipe.

    Results and any error go back through the pipe. The process exits if its parent dies, which it
    learns from the multiprocessing `library`.
    """
    # Ctrl-C reaches the whole process group, and the parent alone acts on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _mask_signals("SIG_UNBLOCK", _STOP_SIGNALS)
    threading.Thread(target=_exit_with_parent, args=(library,), daemon=True).start()
    sending = threading.Lock()  # the work may draw its tasks in another thread

    def send(kind: MessageKind, content: Any) -> None:
        """Send a message to the parent, from one thread at a time."""
        with sending:
            _send(pipe, (kind, content))

    try:
        serve(partial(run_in_worker, work, access=access), send, partial(_receive, pipe))
    except Exception as error:
        with suppress(OSError):  # the parent is gone
            send(MessageKind.FAILED, _portable(error))


def _exit_with_parent(library: str) -> None:
    """Wait for the parent process to die, and then end this one."""
    import_module(library).parent_process().join()
    os._exit(1)


def _portable(error: Exception) -> Exception:
    """Return a picklable error: a `StreamtokError` itself, or else one that describes it.

    A `MemoryError` becomes a `JobError`, and any other a `RuntimeError` with the traceback.
    """
    if isinstance(error, StreamtokError):
        return error
    if isinstance(error, MemoryError):
        return JobError("a worker ran out of memory. Run the same command with fewer workers")
    return RuntimeError(f"a worker failed:\n{traceback.format_exc()}")


# The `send` and `recv` of `multiprocess` go through dill, whose pickler is written in Python.
def _send(pipe: Any, content: Any) -> None:
    """Pickle a value, and send it through the pipe."""
    pipe.send_bytes(pickle.dumps(content, pickle.HIGHEST_PROTOCOL))


def _receive(pipe: Any) -> Any:
    """Wait for a value from the pipe, and return it unpickled."""
    return pickle.loads(pipe.recv_bytes())
