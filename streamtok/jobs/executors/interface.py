"""What an executor offers, and what surrounds the work that it sends to another process."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, NamedTuple, Protocol, TypeVar

from ...storage.access import Access

Task = TypeVar("Task")
Result = TypeVar("Result")

# Called once in each worker, with the tasks that this worker draws. So it can keep state from one
# task to the next, and yield results at any time, also after the last task.
Work = Callable[[Iterator[Task]], Iterable[Result]]


class Executor(Protocol):
    """Runs work on tasks, in parallel."""

    @property
    def workers(self) -> int:
        """The number of cores that it may use at once."""

    @property
    def most_threads(self) -> int:
        """How many cores one task can have."""

    def run(self, work: Work[Task, Result], tasks: Iterable[Task]) -> Generator[Result, None, None]:
        """Yield the workers' results as they come. Closing the generator stops the workers."""


class _Warned(NamedTuple):
    """A worker's warning, on its way to the first process."""

    message: str
    category: type[Warning]


def run_in_worker(work: Work[Any, Any], tasks: Iterator[Any], access: Access) -> Iterator[Any]:
    """Run `work` on the tasks under `access`, and yield its results and its warnings.

    The warnings are for `show_warnings` in the first process.
    """
    warned: deque[_Warned] = deque()
    with access.applied(), warnings.catch_warnings():
        warnings.showwarning = lambda text, kind, *_: warned.append(_Warned(str(text), kind))
        for result in work(tasks):
            while warned:
                yield warned.popleft()
            yield result
    yield from warned


def show_warnings(results: Iterable[Any]) -> Iterator[Any]:
    """Yield the results of `run_in_worker`, and issue each distinct warning among them once."""
    shown = set()
    for result in results:
        if not isinstance(result, _Warned):
            yield result
        elif result not in shown:
            shown.add(result)
            warnings.warn(*result, stacklevel=2)
