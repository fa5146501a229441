"""Finds the rows of a batch that a function refuses, and applies it to the others."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..adapters.text_arrays import is_text, whole_texts
from ..corpus import Batch, Problem
from ..corpus.arrays import integer_array
from ..corpus.interface import NOT_UTF8, packed_problems
from ..errors import RowError
from ..shards.origins import ORIGIN, UNKNOWN
from ..storage.packed_list import PackedList
from .steps.chain import UnplacedError

Result = TypeVar("Result")

# A try takes this many times the rows that the last one got through before it failed.
_LOOK_AHEAD = 8


def apply_to_good_rows(
    function: Callable[[pa.Table], Result], url: str, batch: Batch, skip: bool
) -> tuple[list[Result], PackedList[Problem]]:
    """Apply a function that may raise `RowError` to the batch, or to its good rows in pieces.

    Also return the bad rows: all of them with `skip`, and else the first that is found.
    """
    search = _RowSearch(function, batch.table, skip, batch.texts)
    return search.results, problems_in(url, batch, search.causes)


def problems_in(url: str, batch: Batch, causes: Mapping[int, str]) -> PackedList[Problem]:
    """Give each bad row of a batch its place in the input."""
    return packed_problems(Problem(url, batch.place(row), causes[row]) for row in sorted(causes))


class StepGuard:
    """Takes bad rows out at the step that refuses them, so that earlier steps see no row twice.

    `causes` gathers them by their row in `batch`, of which the chain was given the rows `given`.
    """

    def __init__(self, batch: Batch, given: pa.Table, skip: bool) -> None:
        self.causes: dict[int, str] = {}
        self._batch, self._given, self._skip = batch, given, skip

    def __call__(self, function: Callable[[pa.Table], Result], table: pa.Table) -> list[Result]:
        """Apply one step to the good rows of a table that earlier steps made of the given rows."""
        search = _RowSearch(function, table, self._skip, self._batch.texts)
        if not search.causes:
            return search.results
        origins, causes = _origins(table), search.causes.values()
        bad = origins[list(search.causes)]
        if (bad == UNKNOWN).any():
            raise UnplacedError(0, next(iter(causes)))
        # An input row is skipped whole, with all else that the steps have made of it.
        if not self._skip or np.isin(origins, bad).sum() > len(np.unique(bad)):
            raise RowError.of(dict(zip(_rows_with(bad, self._given), causes, strict=True)))
        self.causes.update(zip(_rows_with(bad, self._batch.table), causes, strict=True))
        return search.results


def _origins(table: pa.Table) -> NDArray[np.int64]:
    return np.asarray(np.from_dlpack(table[ORIGIN].combine_chunks()), np.int64)


def _rows_with(origins: NDArray[np.int64], table: pa.Table) -> list[int]:
    """Return the rows with these origins, in a table that is in the input's order."""
    return list(np.searchsorted(_origins(table), origins).tolist())


class _RowSearch(Generic[Result]):
    """Applies a function to each good row of a table once, and notes why it refuses the others.

    A function that names only its first bad row costs one short call for each. The good rows
    between them are put aside, and go through it together.
    """

    def __init__(
        self,
        function: Callable[[pa.Table], Result],
        table: pa.Table,
        skip: bool,
        texts: Sequence[str],
    ) -> None:
        self.results: list[Result] = []  # in the order of the rows
        self.causes: dict[int, str] = {}
        self._function, self._table, self._skip = function, table, skip
        try:
            if table.num_rows:
                self.results.append(function(table))
            return
        except UnplacedError:
            pass
        except RowError as error:
            self.causes = dict(error.causes) if skip else {error.row: error.cause}
        if skip:
            # Encoders stop at the first such text, and a file in another encoding has little else.
            self.causes |= dict.fromkeys(_invalid_utf8(table, texts), NOT_UTF8)
        if skip or not self.causes:
            self._search(np.delete(np.arange(table.num_rows), list(self.causes)))

    def _search(self, rows: NDArray[np.int64]) -> None:
        put_aside: list[NDArray[np.int64]] = []
        at, count = 0, len(rows)
        while at < len(rows) and (self._skip or not self.causes):
            tried = rows[at : at + count]
            try:
                result = self._function(self._select(tried))
            except UnplacedError as error:
                if len(tried) == 1:
                    self.causes[int(tried[0])] = error.cause
                    at += 1
                count = max(1, len(tried) // 2)
            except RowError as error:
                self.causes.update((int(tried[row]), cause) for row, cause in error.causes.items())
                passed = tried[: max(error.causes) + 1]
                several = len(error.causes) > 1
                put_aside.append(np.delete(passed, list(error.causes)) if several else passed[:-1])
                at, count = at + len(passed), _LOOK_AHEAD * len(passed)
            else:
                self._catch_up(put_aside)
                self.results.append(result)
                at, count = at + len(tried), 2 * len(tried)
        self._catch_up(put_aside)

    def _catch_up(self, put_aside: list[NDArray[np.int64]]) -> None:
        """Apply the function to the rows that were put aside, which may hold more bad ones."""
        if put_aside:
            rows = np.concatenate(put_aside)
            put_aside.clear()
            # Halves bound the depth, in whatever order the function names its bad rows.
            self._search(rows[: len(rows) // 2])
            self._search(rows[len(rows) // 2 :])

    def _select(self, rows: NDArray[np.int64]) -> pa.Table:
        first = int(rows[0])
        if rows[-1] - first + 1 == len(rows):
            return self._table.slice(first, len(rows))
        return self._table.take(integer_array(rows))


def _invalid_utf8(table: pa.Table, names: Sequence[str]) -> list[int]:
    """Return the rows in which one of these columns holds a text that is not UTF-8."""
    rows = []
    for name in names:
        if name in table.schema.names and is_text(table[name].type):
            texts = whole_texts(table[name])
            data, valid = texts.data.data, texts.valid
            for row, (start, stop) in enumerate(pairwise(texts.starts.tolist())):
                try:
                    str(data[start:stop], "utf-8")
                except UnicodeDecodeError:
                    if valid is None or valid[row]:
                        rows.append(row)
    return rows
