"""`scan`: schedules a source's units on an executor, and yields what the sink makes of them."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from typing import Any, TypeVar

from ...pipeline.step import Operator
from ...resources import count_cores
from ...storage.addresses import is_remote
from ..executors.interface import Executor
from ..executors.pool import Pool
from ..executors.thread_pool import ThreadPool, in_threads
from .meter import Advance, Meter
from .sink import Fork, Sink, Workload
from .source import Source
from .units import Unit, schedule
from .worker import Overlap, ScanWork

Result = TypeVar("Result")

# With this many units for each worker, they end at about the same time.
_EVEN_UNITS = 4
_SMALL_UNIT_BYTES = 24_000_000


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
    total, overlap = None, Overlap.NEVER
    if isinstance(units, Sequence):
        units = tasks = _tasks(units, executor, threads, is_frugal)
        total = sum(task.size for task in tasks)
        overlap = _overlap(tasks, executor, is_frugal)
    workload = Workload(tasks, executor.workers, isinstance(executor, ThreadPool))
    for operator in operators:
        operator.expect(workload.worker_bytes)
    for each in sinks.values():
        each.expect(workload)

    divide = sink.divide if isinstance(sink, Fork) else None
    work = ScanWork(source, tuple(operators), sinks, divide, overlap)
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
    """Return the units in the order of their start, each with its threads or its partition.

    `threads` says that workers can share a unit as threads, and `is_frugal` that the sinks value
    memory over speed.
    """
    most = executor.most_threads if threads else executor.workers
    are_small = all(unit.size < _SMALL_UNIT_BYTES for unit in units)
    if threads and (is_frugal or are_small) and _are_even(units, executor):
        most = 1  # another thread would fill tables of its own, which one small unit does not repay
    return schedule(units, executor.workers, most, threads)


def _are_even(units: Sequence[Unit], executor: Executor) -> bool:
    """Tell whether no unit is larger than a worker's share of the bytes over `_EVEN_UNITS`.

    All workers will then end at about the same time.
    """
    sizes = [unit.size for unit in units]
    return max(sizes, default=0) * executor.workers * _EVEN_UNITS <= sum(sizes)


def _overlap(tasks: Sequence[Unit], executor: Executor, is_frugal: bool) -> Overlap:
    """Return when workers are to read and encode in threads beside the one that feeds the sink.

    That pays only where a core would be idle, as it is with remote inputs.
    """
    if any(is_remote(task.inputs[0].url) for task in tasks):
        return Overlap.ALWAYS
    if is_frugal:
        return Overlap.ALWAYS if any(task.threads > 1 for task in tasks) else Overlap.NEVER
    fills_cores = isinstance(executor, Pool) and executor.workers >= count_cores()
    return Overlap.ON_DEMAND if fills_cores and _are_even(tasks, executor) else Overlap.ALWAYS
