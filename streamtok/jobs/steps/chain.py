"""Runs steps one after another, with a timer for each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import pyarrow as pa

from ...errors import RowError
from ..timers import Timers
from .base import Step

Tables = list[pa.Table]
# Applies a step to a table, or to its good rows in pieces, and returns the result of each call.
Guard = Callable[[Callable[[pa.Table], Tables], pa.Table], list[Tables]]


class UnplacedError(RowError):
    """Some row of the table is bad, but not which. It is halved until that row is alone."""


class Chain:
    """Feeds each step what the one before it made. Without a `guard`, a bad row raises."""

    def __init__(self, steps: Iterable[Step], timers: Timers, guard: Guard | None = None) -> None:
        self.counts: Counter[str] = Counter()
        self._steps = [step.start() for step in steps]
        self._timers = timers
        self._guard = guard

    def feed(self, tables: Sequence[pa.Table], last: bool = False) -> Sequence[pa.Table]:
        """Return what the last step makes of the tables. With `last`, each step is also flushed."""
        for step in self._steps:
            made: Tables = []
            run = partial(self._run, step)
            with self._timers.measure(step.name):
                for table in filter(len, tables):
                    for results in self._guard(run, table) if self._guard else [run(table)]:
                        made += results
                tables = [*made, *step.flush()] if last else made
        return tables

    def _run(self, step: Step, table: pa.Table) -> Tables:
        results = list(step.feed(table))
        self.counts.update(step.count(table, results))
        return results


def schema_after(steps: Iterable[Step], schema: pa.Schema) -> pa.Schema:
    for step in steps:
        schema = step.schema(schema)
    return schema
