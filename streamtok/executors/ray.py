"""Runs tasks on Ray, which places them and repeats those of a lost node."""

from __future__ import annotations

import signal
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from logging import WARNING
from threading import current_thread, main_thread
from typing import Any

from ..errors import RESUME, InputError, JobError, StreamtokError
from .pool import Result, Task, Work

_RETRIES = 10
# Enough waiting tasks to make an autoscaler add nodes, and few enough to cost the driver nothing.
_QUEUED = 5000


class RayExecutor:
    def __init__(self, ray: Any, workers: int | None) -> None:
        self._ray = ray
        self._limit = workers or _QUEUED
        self.workers = workers or max(1, int(ray.cluster_resources().get("CPU", 1)))

    def run(self, work: Work[Task, Result], tasks: Sequence[Task]) -> Generator[Result, None, None]:
        ray = self._ray
        remote = ray.remote(num_cpus=1, max_retries=_RETRIES)(_run_task)
        shared = ray.put(work)
        waiting = iter(tasks)
        running: list[Any] = []
        try:
            while True:
                more = islice(waiting, self._limit - len(running))
                running += [remote.remote(shared, task) for task in more]
                if not running:
                    return
                (finished,), running = ray.wait(running)
                if isinstance(results := ray.get(finished), StreamtokError):
                    raise results
                yield from results
        except ray.exceptions.RayError as error:
            raise JobError(f"a Ray task failed: {error}\n{RESUME}") from error
        finally:
            for task in running:
                with suppress(Exception):  # the cluster may be what has failed
                    ray.cancel(task, force=True)


def _run_task(work: Work[Task, Result], task: Task) -> list[Result] | StreamtokError:
    """Return a user's error, which Ray would otherwise wrap in a traceback."""
    try:
        return list(work(iter([task])))
    except StreamtokError as error:
        return error


@contextmanager
def connect(address: bool | str, workers: int | None) -> Iterator[RayExecutor]:
    """Use the caller's own connection if there is one. With no address, start a local Ray."""
    try:
        import ray
    except ImportError:
        raise InputError("running on Ray needs its package: pip install 'streamtok[ray]'") from None
    if ray.is_initialized():
        yield RayExecutor(ray, workers)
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
        yield RayExecutor(ray, workers)
    finally:
        ray.shutdown()
