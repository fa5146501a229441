"""Runs steps one after another, with a timer for each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

import pyarrow as pa

from ...errors import RowError
from ..timers import Timers
from .base import Step


class UnplacedError(RowError):
    """Its row may not be that of the input, so the batch is halved until the bad one is alone."""


class Chain:
    def __init__(self, steps: Iterable[Step], timers: Timers) -> None:
        self.counts: Counter[str] = Counter()
        self._steps = [step.start() for step in steps]
        self._timers = timers

    def feed(self, tables: Sequence[pa.Table], last: bool = False) -> Sequence[pa.Table]:
        """With `last`, each step is also flushed."""
        for step in self._steps:
            made: list[pa.Table] = []
            with self._timers.measure(step.name):
                for table in filter(len, tables):
                    try:
                        results = list(step.feed(table))
                    except RowError as error:
                        if step is self._steps[0]:
                            raise
                        raise UnplacedError(error.row, error.cause) from None
                    self.counts.update(step.count(table, results))
                    made += results
                tables = [*made, *step.flush()] if last else made
        return tables


def schema_after(steps: Iterable[Step], schema: pa.Schema) -> pa.Schema:
    for step in steps:
        schema = step.schema(schema)
    return schema
