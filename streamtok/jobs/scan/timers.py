"""Where a worker's time goes."""

from __future__ import annotations

import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


class Timers:
    """Adds up CPU seconds by stage, for any number of threads."""

    def __init__(self) -> None:
        self._spent: deque[tuple[str, float]] = deque()

    @contextmanager
    def measure(self, stage: str) -> Iterator[None]:
        """Add this thread's CPU time within `with` to a stage."""
        start = time.thread_time()
        yield
        self._spent.append((stage, time.thread_time() - start))

    def each(self, stage: str, items: Iterator[T]) -> Iterator[T]:
        """Pass the items on, and measure the drawing of each."""
        while True:
            with self.measure(stage):
                drawn = list(islice(items, 1))
            if not drawn:
                return
            yield drawn.pop()

    def take(self) -> dict[str, float]:
        """Return the seconds since the last call."""
        totals: dict[str, float] = defaultdict(float)
        while self._spent:
            stage, seconds = self._spent.popleft()
            totals[stage] += seconds
        return dict(totals)
