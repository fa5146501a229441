"""Adds up what the workers report, and tells the caller as the work goes on."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from ...errors import warn
from ...pipeline.counts import Counts

# A share of unknown tokens means something after this many tokens.
_TELLING_TOKENS = 100_000


class Advance(NamedTuple):
    """A worker's progress report: the bytes, counts and CPU time since its last one."""

    size: int  # as `Unit.size` measures it
    counts: Counts = Counts()
    seconds: Mapping[str, float] = {}
    skipped: int = 0  # bad rows and files
    first_skipped: str | None = None


class Progress(NamedTuple):
    """How far this run has come."""

    phase: str  # such as "Encoding", "Shuffling" or "Joining"
    fraction: float  # of this phase
    documents: int
    text_bytes: int
    seconds: float


class Meter:
    """The totals of a run so far. It calls `watch` with itself whenever they change."""

    def __init__(
        self,
        watch: Callable[[Meter], object] = lambda meter: None,
        warning: Callable[[Counts], str | None] = lambda counts: None,
    ) -> None:
        """Start the clock. `warning` says what is worrying about counts, and is shown once."""
        self.warning, self.phase, self.counts = warning, "Encoding", Counts()
        self.done = 0
        self.total: int | None = None  # None for a stream, until it has ended
        self.skipped = 0
        self.first_skipped: str | None = None
        self._watch, self.has_warned = watch, False
        self._started, self._workers = time.perf_counter(), 0
        self._working_since: float | None = None
        self._spent: dict[str, float] = defaultdict(float, read=0, encode=0, write=0)

    def begin(self, total: int | None, workers: int) -> None:
        """Start a phase on `workers` cores whose advances add up to `total`, or None if unknown."""
        self._working_since = self._working_since or time.perf_counter()
        self.done, self.total, self._workers = 0, total, workers
        self._watch(self)

    def add(self, advance: Advance) -> None:
        """Add a worker's report to the totals, warn if the counts call for it, and call `watch`."""
        self.counts += advance.counts
        for stage, seconds in advance.seconds.items():
            self._spent[stage] += seconds
        self.skipped += advance.skipped
        self.first_skipped = self.first_skipped or advance.first_skipped
        if self.counts.tokens >= _TELLING_TOKENS:
            self._check_counts()
        self.done += advance.size
        self._watch(self)

    def end(self) -> None:
        """Mark the phase as complete, and show any warning about the counts that is still due."""
        self._check_counts()
        if self.done != self.total:
            self.done = self.total = self.total or self.done
            self._watch(self)

    def progress(self) -> Progress:
        """Return the totals as a job's `progress` function gets them."""
        fraction = self.done / self.total if self.total else 1
        read = self.counts.documents, self.counts.text_bytes
        return Progress(self.phase, fraction, *read, self.seconds())

    def seconds(self) -> float:
        """Return the seconds since the meter was made, by the wall clock."""
        return time.perf_counter() - self._started

    def cpu_seconds(self) -> float:
        """Return the CPU seconds that all workers have reported."""
        return sum(self._spent.values())

    def timings(self) -> dict[str, float]:
        """Return the CPU seconds of all workers by stage, and as "wait" the rest of their time."""
        since = self._working_since
        had = (time.perf_counter() - since) * self._workers if since else 0
        return {**self._spent, "wait": max(0.0, had - self.cpu_seconds())}

    def _check_counts(self) -> None:
        """Show the warning about the counts so far, if there is one and none has been shown."""
        if not self.has_warned and (warning := self.warning(self.counts)):
            self.has_warned = True
            warn(f"so far, {warning}")
