"""Runs operators one after another, counts what they do, and takes out the rows they refuse."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any, TypeVar

import numpy as np

from ...corpus import Problem
from ...errors import RowError
from ...pipeline.counts import Counts
from ...pipeline.rows import NO_ORIGIN, Rows
from ...pipeline.step import Operator, StatefulOperator, count_unused
from .bad_rows import invalid_utf8, refused_rows
from .source import Locate
from .timers import Timers

T = TypeVar("T")


class _UntracedRowError(RowError):
    """A row is bad whose origin a function of the user's has lost."""


class OperatorChain:
    """Passes batches through operators, and last through `reduce`.

    With `skips`, an input row that is refused is left out, with all that was made of it. Otherwise
    its whole batch is. Either way `take` then reports it. No operator sees a row again because a
    later one has refused another, unless that one has lost its origin.
    """

    def __init__(
        self,
        operators: Iterable[Operator],
        reduce: Callable[[Rows], Any],
        timers: Timers,
        skips: bool = False,
        texts: Sequence[str] = (),
    ) -> None:
        """Start the operators. `texts` are the columns whose bytes may not be UTF-8."""
        self._operators = [o.start() if isinstance(o, StatefulOperator) else o for o in operators]
        self._reduce, self._timers, self._skips, self._texts = reduce, timers, skips, texts
        self._can_repeat = not any(isinstance(o, StatefulOperator) for o in self._operators)
        self._counts = Counts()
        self._refused: list[tuple[int, str]] = []  # origins, each with its cause

    def feed(self, rows: Rows) -> list[Any]:
        """Run a batch through the operators, and return what `reduce` makes of it in a list.

        That is one value, unless rows are refused or none is left.
        """
        counts, refused = self._counts, len(self._refused)
        self._counts = Counts()
        try:
            values = self._pass(rows)
        except _UntracedRowError as error:
            # Only the halves of the batch can tell which input row it came of.
            self._counts = counts
            del self._refused[refused:]
            if len(rows) == 1:
                self._without(rows, {0: error.cause})
                return []
            first, second = map(rows.take, np.array_split(np.arange(len(rows)), 2))
            values = self.feed(first)
            return values + self.feed(second) if self._skips or not self._refused else []
        self._counts += counts
        return values

    def _pass(self, rows: Rows, first: int = 0) -> list[Any]:
        """Run the operators from index `first` on, and return `reduce`'s result in a list.

        The list is empty if no row gets that far.
        """
        for operator in self._operators[first:]:
            stateless = not isinstance(operator, StatefulOperator)
            with self._timers.measure(operator.name):
                made = self._guarded(partial(_apply, operator), rows, can_probe=stateless)
            if not made:
                return []
            ((rows, counts),) = made
            self._counts += counts
        return self._guarded(self._reduce, rows, can_probe=False)

    def flush(self) -> Iterator[Any]:
        """Yield what `reduce` makes of the rows that the operators have held back."""
        for at, operator in enumerate(self._operators):
            if isinstance(operator, StatefulOperator):
                with self._timers.measure(operator.name):
                    rows = operator.flush(self._counts)
                if rows is not None:
                    yield from self._pass(rows, at + 1)

    def take(self, locate: Locate) -> tuple[Counts, Iterator[Problem]]:
        """Return the counts and the bad rows since the last call, and start both anew."""
        counts, refused = self._counts, sorted(self._refused)
        self._counts, self._refused = Counts(), []
        return counts, (locate(origin, cause) for origin, cause in refused)

    def _guarded(self, function: Callable[[Rows], T], rows: Rows, can_probe: bool) -> list[T]:
        """Return the function's result for the good rows in a list, which is empty without any.

        `can_probe` says that a call has no effect, so that calls may serve to find bad rows.

        Rows that raise `RowError` are noted as bad. Unless the chain `skips`, the first one empties
        the result.
        """
        for failures in count():
            if not len(rows):
                break
            try:
                return [function(rows)]
            except RowError as error:
                causes = dict(error.causes)
                if not self._skips:
                    self._without(rows, {error.row: error.cause})
                    break
            if not failures:
                # Encoders stop at the first such text, and a file in Latin-1 may have little else.
                causes = invalid_utf8(rows, self._texts) | causes
            elif can_probe:
                causes |= refused_rows(function, rows)
            rows = self._without(rows, causes)
        return []

    def _without(self, rows: Rows, causes: dict[int, str]) -> Rows:
        """Note the rows in `causes` as bad, and return the batch less all rows of their origins.

        `causes` is by the row's index in the batch. The counts lose the rows that are left out.

        Raises `_UntracedRowError` if a bad row has no origin, and the batch can be run again.
        """
        origins = rows.origins
        places = np.fromiter(causes, np.int64, len(causes))
        pairs = [*zip(origins[places].tolist(), causes.values(), strict=True)]
        for origin, cause in pairs if self._can_repeat else ():
            if origin == NO_ORIGIN:
                raise _UntracedRowError(0, cause)
        traced = {origin: cause for origin, cause in reversed(pairs) if origin != NO_ORIGIN}
        self._refused += [*traced.items(), *(pair for pair in pairs if pair[0] == NO_ORIGIN)]
        kept = ~np.isin(origins, [*traced])
        kept[places] = False
        good, counts = rows.filter(kept), self._counts
        counts.documents -= len(traced)
        counts.forget_added(len(rows) - len(good) - len(traced))
        count_unused(rows, good, counts)
        return good


def _apply(operator: Operator, rows: Rows) -> tuple[Rows, Counts]:
    """Return what an operator makes of a batch, with counts of that call alone."""
    counts = Counts()
    made = operator.apply(rows, counts)
    operator.count_rows(rows, made, counts)
    return made, counts
