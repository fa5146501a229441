"""Where a worker's time goes."""

from __future__ import annotations

import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

# A process that is idle for more than this share of a period counts as waiting.
_IDLE_SHARE = 0.2
_PERIOD_SECONDS = 0.25


class Timers:
    """Adds up CPU seconds by stage, for any number of threads."""

    def __init__(self) -> None:
        """Start an empty queue of measurements, which threads may add to at once."""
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
        """Return the CPU seconds by stage since the last call, and start anew."""
        totals: dict[str, float] = defaultdict(float)
        while self._spent:
            stage, seconds = self._spent.popleft()
            totals[stage] += seconds
        return dict(totals)


class WaitDetector:
    """Tells whether this process leaves its core idle, as it does while storage is slow."""

    def __init__(self) -> None:
        """Begin the first period now, by the wall clock and by this process's CPU time."""
        self._start = time.monotonic(), time.process_time()

    def has_waited(self) -> bool:
        """Whether a period has just ended in which the process was often idle."""
        now = time.monotonic(), time.process_time()
        passed, worked = now[0] - self._start[0], now[1] - self._start[1]
        if passed < _PERIOD_SECONDS:
            return False
        self._start = now
        return passed - worked > _IDLE_SHARE * passed
