"""`scan`: schedules a source's units on an executor, and yields what the sink makes of them."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from typing import Any, TypeVar

from ...pipeline.step import Operator
from ...storage.addresses import is_remote
from ..executors.interface import Executor
from ..executors.thread_pool import ThreadPool, in_threads
from .meter import Advance, Meter
from .sink import Fork, Sink, Workload
from .source import Source
from .units import Unit, schedule
from .worker import ScanWork

Result = TypeVar("Result")

# With this many units for each worker, they end at about the same time.
_EVEN_UNITS = 4


def scan(
    source: Source,
    operators: Sequence[Operator],
    sink: Sink[Result] | Fork,
    executor: Executor,
    meter: Meter | None = None,
    units: Iterable[Unit] | None = None,
) -> Generator[Result, None, None]:
    """Pass a source's rows through operators into a sink, and yield the sink's results.

    Results come as the workers give them. Closing the generator stops the workers. A bad row is
    left out and reported to the sink, or raises `InputError`, as the source says.

    Args:
        meter: Is told of the progress.
        units: Those to read, if not all of the source's.
    """
    sinks: dict[str, Sink[Any]] = dict(sink.sinks) if isinstance(sink, Fork) else {"": sink}
    is_frugal = all(each.is_frugal for each in sinks.values())
    threads = not any([o.holds_gil for o in operators] + [s.holds_gil for s in sinks.values()])
    executor = in_threads(executor) if is_frugal and threads else executor
    units = source.units() if units is None else units
    tasks: list[Unit] = []
    # A stream's units must be drawn in the thread that owns it, so nothing reads ahead.
    total, inline = None, True
    if isinstance(units, Sequence):
        units = tasks = _tasks(units, executor, threads, is_frugal)
        total = sum(task.size for task in tasks)
        inline = is_frugal and not any(map(_gains_by_reading_ahead, tasks))
    workload = Workload(tasks, executor.workers, isinstance(executor, ThreadPool))
    for operator in operators:
        operator.expect(workload.worker_bytes)
    for each in sinks.values():
        each.expect(workload)

    divide = sink.divide if isinstance(sink, Fork) else None
    work = ScanWork(source, tuple(operators), sinks, divide, inline)
    meter = meter or Meter()
    meter.begin(total, executor.workers)
    with closing(executor.run(work, units)) as events:
        for event in events:
            if isinstance(event, Advance):
                meter.add(event)
            else:
                yield event
    meter.end()


def _tasks(units: Sequence[Unit], executor: Executor, threads: bool, is_frugal: bool) -> list[Unit]:
    """Return the units in the order of their start, each with its threads or its partition."""
    most = executor.most_threads if threads else executor.workers
    sizes = [unit.size for unit in units]
    is_even = max(sizes, default=0) * executor.workers * _EVEN_UNITS <= sum(sizes)
    if threads and is_frugal and is_even:
        most = 1  # another thread would fill tables of its own, which one small unit does not repay
    return schedule(units, executor.workers, most, threads)


def _gains_by_reading_ahead(task: Unit) -> bool:
    """Tell whether a task would otherwise leave a core idle, or wait for the network."""
    return task.threads > 1 or is_remote(task.inputs[0].url)
