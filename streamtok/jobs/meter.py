"""Adds up what the workers report, and tells the caller as the job goes on."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from ..errors import warn
from .worker import Advance

# A share of unknown tokens means something after this many tokens.
_TELLING_TOKENS = 100_000


class Progress(NamedTuple):
    """How far this run has come."""

    phase: str  # "Encoding", "Shuffling" or "Joining"
    fraction: float  # of this phase
    documents: int
    text_bytes: int
    seconds: float


class Meter:
    def __init__(
        self,
        started: float,
        workers: int,
        warning: Callable[[Mapping[str, int]], str | None],
        progress: Callable[[Progress], None] | None,
    ) -> None:
        self.counts: Counter[str] = Counter()
        self._started, self._workers, self._progress = started, workers, progress
        self._warning, self._warned = warning, False
        self._working_since: float | None = None
        self._spent: dict[str, float] = defaultdict(float, read=0, encode=0, write=0)
        self._phase, self._done, self._total = "", 0, 0

    def begin(self, phase: str, total: int) -> None:
        self._working_since = self._working_since or time.perf_counter()
        self._phase, self._done, self._total = phase, 0, total
        self._tell()

    def add(self, advance: Advance) -> None:
        self.counts.update(advance.counts)
        for stage, seconds in advance.seconds.items():
            self._spent[stage] += seconds
        if self.counts["tokens"] >= _TELLING_TOKENS:
            self._check_counts()
        self._done += advance.size
        self._tell()

    def end(self) -> None:
        self._check_counts()
        if self._done < self._total:
            self._done = self._total
            self._tell()

    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def timings(self) -> dict[str, float]:
        """CPU seconds of all workers by stage, and as "wait" the rest of the time that they had."""
        had = (
            (time.perf_counter() - self._working_since) * self._workers
            if self._working_since
            else 0
        )
        return {**self._spent, "wait": max(0.0, had - sum(self._spent.values()))}

    def _check_counts(self) -> None:
        if not self._warned and (warning := self._warning(self.counts)):
            self._warned = True
            warn(f"so far, {warning}")

    def _tell(self) -> None:
        if self._progress:
            fraction = self._done / self._total if self._total else 1
            read = self.counts["documents"], self.counts["text_bytes"]
            self._progress(Progress(self._phase, fraction, *read, self.seconds()))
