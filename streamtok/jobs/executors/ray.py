"""Runs tasks on Ray, which places them and repeats those of a lost node or of failing storage."""

from __future__ import annotations

import signal
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from logging import WARNING
from threading import current_thread, main_thread
from typing import Any

from ...errors import RESUME, InputError, JobError, StreamtokError
from ...storage.access import Access
from ...storage.failures import TransientError
from .interface import Result, Task, Work, run_in_worker, show_warnings
from .threads import MOST_THREADS

_RETRIES = 10
# Enough waiting tasks to make an autoscaler add nodes, and few enough to cost the driver nothing.
_QUEUED = 5000


class RayExecutor:
    """The executor for a Ray cluster, with a Ray task for each task."""

    def __init__(self, ray: Any, workers: int | None, access: Access, cancels: bool) -> None:
        """Ask the cluster for its cores. `workers`, if given, limits the tasks at a time.

        Without `cancels`, unfinished tasks are left for `ray.shutdown` to end. That is safer, since
        Ray 2.61 aborts the driver if a task completes just as it is cancelled.
        """
        self._cancels = cancels
        self._access = access.with_environment()
        self._ray = ray
        self._limit = workers or _QUEUED
        self.workers = workers or max(1, int(ray.cluster_resources().get("CPU", 1)))
        # A task that only the largest node has room for would wait for ever once that is lost.
        cores = [node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]]
        self.most_threads = min(MOST_THREADS, int(min((n for n in cores if n >= 1), default=1)))

    def run(self, work: Work[Task, Result], tasks: Iterable[Task]) -> Generator[Result, None, None]:
        """Yield each task's results once it has finished, and show the workers' warnings."""
        with closing(self._results(work, tasks)) as results:
            yield from show_warnings(results)

    def _results(self, work: Work[Task, Any], tasks: Iterable[Task]) -> Generator[Any, None, None]:
        """Submit the tasks, a bounded number at a time, and yield their results.

        A task's `StreamtokError` is raised here, and a failure of Ray as `JobError`. However this
        ends, the unfinished tasks are cancelled, if the executor `cancels`.
        """
        ray = self._ray
        remote = ray.remote(max_retries=_RETRIES, retry_exceptions=[TransientError])(_run_task)
        shared = ray.put(work), ray.put(self._access)
        waiting = iter(tasks)
        running: list[Any] = []
        try:
            while True:
                for task in islice(waiting, self._limit - len(running)):
                    sized = remote.options(num_cpus=getattr(task, "threads", 1))
                    running.append(sized.remote(*shared, task))
                if not running:
                    return
                (finished,), running = ray.wait(running)
                if isinstance(results := ray.get(finished), StreamtokError):
                    raise results
                yield from results
        except ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), TransientError):
                raise cause from None
            raise JobError(
                f"a Ray task failed: {self._access.redact(str(error))}\n{RESUME}"
            ) from None
        finally:
            for task in running if self._cancels else ():
                with suppress(Exception):  # the cluster may be what has failed
                    ray.cancel(task, force=True)


def _run_task(work: Work[Task, Result], access: Access, task: Task) -> list[Any] | StreamtokError:
    """Run one task, and return its results or the user's error, which Ray would wrap if raised.

    A transient error is raised, so that Ray runs the task again.
    """
    try:
        return list(run_in_worker(work, iter([task]), access))
    except TransientError:
        raise
    except StreamtokError as error:
        return error


@contextmanager
def connect(address: bool | str, workers: int | None, access: Access) -> Iterator[RayExecutor]:
    """Give an executor on the caller's Ray if it is running, or else at `address`, or a new one.

    Raises `InputError` if Ray is not installed, and `JobError` if it cannot be reached.
    """
    try:
        import ray
    except ImportError:
        raise InputError("running on Ray needs its package: pip install 'streamtok[ray]'") from None
    if ray.is_initialized():
        yield RayExecutor(ray, workers, access, cancels=True)
        return
    on_termination = signal.getsignal(signal.SIGTERM)
    try:
        if address in (True, "local"):
            ray.init("local", num_cpus=workers, include_dashboard=False, logging_level=WARNING)
        else:
            ray.init(str(address), logging_level=WARNING)
    except (OSError, ValueError, RuntimeError) as error:
        raise JobError(f"cannot reach Ray at {address}: {error}") from error
    try:
        # Ray has put its own handler there, which dumps a stack and aborts.
        if on_termination is not None and current_thread() is main_thread():
            signal.signal(signal.SIGTERM, on_termination)
        yield RayExecutor(ray, workers, access, cancels=False)
    finally:
        ray.shutdown()
