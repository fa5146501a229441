"""Runs a step whose columns only its results can tell, such as a function of the user's."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..adapters.arrays import Column, Columns
from ..adapters.text_arrays import is_text, plain_array
from ..corpus.names import find_name
from ..corpus.schemas import plain_type
from ..errors import InputError, RowError
from ..pipeline.counts import Counts
from ..pipeline.rows import NO_ORIGIN, SOURCE_FILE, AsRead, Rows, taken
from ..pipeline.step import Operator, Reads, StatefulOperator
from .columns import conformed
from .scan.bad_rows import invalid_utf8
from .scan.sink import Part, Sink


class FirstResult(NamedTuple):
    """What an operator made of a batch while a job was planned."""

    given: tuple[str, ...]  # the batch's columns
    made: Rows
    counts: Counts


@dataclass
class OpaqueOperator(Operator):
    """Wraps an operator whose columns are unknown in advance, and holds it to the same ones.

    A job learns those columns from the first rows that it returns. They are kept in
    `first_results`, so that it sees no row twice. The operator sees the rows as they would be
    stored.
    """

    inner: Operator
    carried: pa.Schema  # the inputs' columns that still need their type
    hidden: frozenset[str]  # those that were read only for earlier steps
    doubtful: frozenset[str]  # those read for later steps, which it may be meant to make
    texts: tuple[str, ...]  # those that may not be UTF-8
    later: Reads  # what the operators after it read
    of_chats: frozenset[str]  # those that a later chat step reads beside the messages
    before: pa.Schema  # the columns that would be stored without it
    stores_new: bool  # whether the columns that it adds are stored
    first_results: dict[bytes, FirstResult]  # by the digest of the batch
    learned: pa.Schema | None = None  # None while that is being learned

    def __post_init__(self) -> None:
        """Copy the inner operator's name and limits. Raise `InputError` if it has state."""
        inner = self.inner
        self.name, self.holds_gil, self.most_rows = inner.name, inner.holds_gil, inner.most_rows
        if isinstance(inner, StatefulOperator):
            raise InputError(f"the step {self.name} has state, so it must tell its columns")

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Return the inner operator's rows, with the withheld columns put back.

        A batch that it saw during planning gets the result from then. Raises `InputError` if the
        result lacks a column that later steps read, or differs from the learned ones.
        """
        given, withheld = self._presented(rows)
        is_learning = self.learned is None
        key = _digest(given) if is_learning or self.first_results else b""
        if (known := self.first_results.get(key)) is None:
            own = Counts()
            known = FirstResult(tuple(given.columns), self.inner.apply(given, own), own)
            if is_learning:
                self.first_results[key] = known
        counts += known.counts
        made = known.made
        if len(made):
            self._check(known, withheld.keys())
        passed = self._passed_on(withheld, given, made)
        absent = self.doubtful - made.columns.keys() - given.columns.keys() - passed.keys()
        made = made.with_columns(passed | {name: pa.nulls(len(made)) for name in absent})
        # Where a later step reads a column of JSON or CSV that is not carried.
        untyped = (given.as_read or AsRead({})).untyped
        texts = frozenset(n for n in untyped if n in made.columns and is_text(made.columns[n].type))
        return Rows(made.columns, made.trace, AsRead({}, texts))

    def _passed_on(self, withheld: Columns, given: Rows, made: Rows) -> Columns:
        """Return the withheld columns that `made` lacks, with a value for each of its rows.

        Raises `InputError` if there are any, and a row has lost its origin.
        """
        if not (names := [name for name in withheld if name not in made.columns]):
            return {}
        if (made.origins == NO_ORIGIN).any():
            raise InputError(
                f"a step after {self.name} reads {names[0]!r}: name that in keep, or pass on the "
                "column '__row__' unchanged"
            )
        order = np.argsort(given.origins)
        sources = order[np.searchsorted(given.origins, made.origins, sorter=order)]
        return {name: taken(withheld[name], sources) for name in names}

    def count_rows(self, before: Rows, after: Rows, counts: Counts) -> None:
        """Let the inner operator count the rows that it has dropped or added."""
        self.inner.count_rows(before, after, counts)

    def schema(self, schema: pa.Schema) -> pa.Schema | None:
        """Return the learned columns, or None if they are not yet known."""
        return self.learned

    def learn(self) -> pa.Schema:
        """Set `learned` to the columns to store, by the first result with rows, and return it."""
        self.learned = self.before
        if result := self._first_result():
            columns = result.made.columns
            kinds = {name: plain_type(columns[name].type) for name in self._stored(result)}
            kinds = {name: pa.string() if k == pa.null() else k for name, k in kinds.items()}
            self.learned = pa.schema(kinds, self.before.metadata)
        return self.learned

    def unmade(self) -> tuple[str, ...]:
        """Return the `doubtful` columns that later steps require and the first result lacks.

        Some input must then have them. It is empty if planning gave no rows.
        """
        result = self._first_result()
        needed = [name for name in self.later.required if name in self.doubtful]
        return tuple(name for name in needed if result and name not in result.made.columns)

    def _first_result(self) -> FirstResult | None:
        """Return the first result from planning that has rows, or None."""
        return next((each for each in self.first_results.values() if len(each.made)), None)

    def _presented(self, rows: Rows) -> tuple[Rows, Columns]:
        """Return the rows to show the inner operator, and the columns to withhold from it.

        The rows have the texts, the carried columns in their types, and those of earlier steps.

        The second result has the columns to withhold: those that a later step reads from the text
        of JSON or CSV, in which a number or `false` would look like any string.
        """
        as_read, later = rows.as_read or AsRead({}), self.later
        read = {*later.required, *later.optional}
        # A chat step takes the JSON text of its columns, which a struct would change.
        raw = read & as_read.stored.keys() if later.structured else ()
        typed = [c for c in self.carried if c.name not in (*self.texts, *raw, SOURCE_FILE)]
        uncertain = self.doubtful | (self.of_chats & rows.columns.keys() - {*self.carried.names})
        empty = {name for name in uncertain if rows.columns[name].null_count == len(rows)}
        columns = {n: c for n, c in rows.columns.items() if n not in self.hidden | empty}
        # A later step must get a column that this input has, even if only other inputs carry it.
        unstored = [n for n in read if n in as_read.stored and as_read.stored[n].type == pa.null()]
        columns |= conformed(Rows(rows.columns, rows.trace, as_read.without(unstored)), typed)
        try:
            columns |= {name: _as_strings(columns[name]) for name in self.texts if name in columns}
        except pa.ArrowInvalid:
            raise RowError.of(invalid_utf8(rows, self.texts)) from None
        first = [name for name in self.texts if name not in self.carried.names]
        order = [name for name in (*first, *self.carried.names, *columns) if name in columns]
        untyped = as_read.untyped.difference(column.name for column in typed)
        as_text = untyped.intersection(read, order) - {*self.texts} - self.of_chats
        shown = {name: columns[name] for name in order if name not in as_text}
        return Rows(shown, rows.trace, AsRead({}, untyped)), {n: columns[n] for n in as_text}

    def _stored(self, result: FirstResult) -> list[str]:
        """Return the names of a result's columns that are to be stored.

        They are those of `before` and, with `stores_new`, the new ones that no later step reads as
        text.
        """
        passing = {*result.given, *self.later.texts}
        return [
            name
            for name in result.made.columns
            if name in self.before.names or (self.stores_new and name not in passing)
        ]

    def _check(self, result: FirstResult, withheld: Collection[str]) -> None:
        """Raise `InputError` if a result lacks a column that later steps read, or breaks `learned`.

        It breaks that with a new column to store, or with text in place of another type or the
        reverse. The `withheld` columns need not be there.
        """
        made = result.made
        for at, name in enumerate(self.later.texts):
            takes_any = self.later.structured and at == 0
            if name not in made.columns or not (takes_any or is_text(made.columns[name].type)):
                raise InputError(f"{self.name} must return a column {name!r} of text to encode")
        for name in {*self.later.required} - (self.doubtful - {*result.given}) - {*withheld}:
            if not any(find_name(each, made.columns) for each in (name, name.partition(".")[0])):
                raise InputError(
                    f"{self.name} must return the column {name!r}, which a later step reads"
                )
        if self.learned is None:
            return
        for name in self._stored(result):
            kind = made.columns[name].type
            known = self.learned.field(name).type if name in self.learned.names else None
            if known is None or (kind != pa.null() and is_text(kind) != is_text(known)):
                raise InputError(
                    f"{self.name} returned a column {name!r} of {kind}, but for the first rows "
                    f"{f'one of {known}' if known else 'none'}: return the same columns and types "
                    "for all rows"
                )


class FirstRows(Sink[bool]):
    """Yields True whenever rows arrive. Reading no further, a job plans its opaque operators."""

    is_frugal = True

    def add(self, part: Part, values: list[Any]) -> Iterable[bool]:
        """Return one True if any batch has arrived, and otherwise nothing."""
        return [True] if values else []


def _digest(rows: Rows) -> bytes:
    """Hash the columns and origins of a batch."""
    from xxhash import xxh128

    digest = xxh128(rows.origins.tobytes())
    for batch in rows.table().to_batches():
        digest.update(batch.serialize())
    return digest.digest()


def _as_strings(column: Column) -> Column:
    """Return a column of text as strings, and any other as it is.

    Raises `ArrowInvalid` if the text is not UTF-8.
    """
    if not is_text(column.type):
        return column
    return plain_array(column).cast(pa.binary()).cast(pa.string())
