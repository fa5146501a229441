"""Feeds one part to one sink, in order, and keeps the part's counts and bad rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from itertools import chain
from typing import Any, NamedTuple

from ...corpus import Problem
from ...errors import InputError
from ...pipeline.counts import Counts
from ...pipeline.rows import NO_ORIGIN, Rows
from ..executors.threads import result_of
from .chain import OperatorChain
from .meter import Advance
from .sink import Part, Sink
from .source import LoadedBlock, Locate, Source


class SinkShare(NamedTuple):
    """The processed rows, counts and bad rows of one block that are bound for one sink."""

    values: list[Any]  # `Rows` for the ordered operators or, if there are none, for the sink
    counts: Counts
    bad_rows: Sequence[Problem]


class PartFeeder:
    """Begins a part at a sink, and passes each block's rows through `ordered` and into it."""

    def __init__(
        self, source: Source, sink: Sink[Any], part: Part, ordered: OperatorChain | None
    ) -> None:
        """Begin the part at the sink. `ordered` has any operators that need rows in order."""
        self._source, self._sink, self._part, self._ordered = source, sink, part, ordered
        self._first_row = 0  # the rows of the part before its latest block
        self._locate_in_block: Locate | None = None
        self._news = Advance(0)
        sink.begin(part)

    def add(self, size: int | None, loaded: LoadedBlock, share: SinkShare) -> Iterator[Any]:
        """Pass a block's rows on to the sink, count them, and yield the sink's results.

        With no `size`, it is a later slice of the same block. A bad row raises `InputError`, unless
        the source skips such rows.
        """
        part = self._part
        if size is not None:
            self._first_row, self._locate_in_block = part.rows_read.total(), loaded.locate
            part.size, part.blocks = part.size + size, part.blocks + 1
            part.rows_read.update(loaded.rows_read)
        self._note_items(share.counts, self._first_row)
        self._note(share.counts, [loaded.bad_rows, share.bad_rows], loaded.damage)
        values = [v.shifted(self._first_row) if isinstance(v, Rows) else v for v in share.values]
        if self._ordered:
            values = [value for rows in values for value in self._ordered.feed(rows)]
            self._note_ordered()
        yield from self._sink.add(part, values)

    def end(self, last: bool, checked: Future[None]) -> Iterator[Any]:
        """Pass on the rows that were held back, end the part, and yield the sink's results."""
        part = self._part
        if self._ordered:
            values = [*self._ordered.flush()]
            self._note_ordered()
            yield from self._sink.add(part, values)
        part.last, part.checked = last, checked
        if not self._sink.awaits_check:
            result_of(checked)
        yield from self._sink.end(part)

    def take_news(self) -> Advance:
        """Return the counts and the number of bad rows since the last call."""
        news, self._news = self._news, Advance(0)
        return news

    def _note_ordered(self) -> None:
        """Add the ordered operators' latest counts and bad rows to the part."""
        assert self._ordered
        counts, bad_rows = self._ordered.take(self._locate)
        self._note_items(counts, 0)
        self._note(counts, [[*bad_rows]])

    def _note_items(self, counts: Counts, first_row: int) -> None:
        """Move the found items of benchmarks to the part, adding `first_row` to their origins."""
        self._part.found_items += (each.shifted(first_row) for each in counts.found_items)
        counts.found_items = []

    def _locate(self, origin: int, cause: str) -> Problem:
        """Name a row by its origin in the part. Only the latest block still knows its places."""
        assert self._locate_in_block
        return self._locate_in_block(max(NO_ORIGIN, origin - self._first_row), cause)

    def _note(
        self, counts: Counts, bad_rows: list[Sequence[Problem]], damage: Sequence[Problem] = ()
    ) -> None:
        """Add counts and problems to the part. Raise `InputError` if a problem is not skipped."""
        part, source, news = self._part, self._source, self._news
        if count := sum(map(len, bad_rows)) + len(damage):
            if not source.skips:
                source.check(part.unit)  # a file that is being rewritten is no bad file
                first = min(chain(*bad_rows, damage), key=lambda problem: problem.url)
                raise InputError(". ".join(filter(None, (str(first), source.remedy))))
            for problems in bad_rows:
                part.bad_rows.extend(problems)
            part.damage += damage
            news = news._replace(
                skipped=news.skipped + count,
                first_skipped=news.first_skipped or str(next(chain(*bad_rows, damage))),
            )
        part.counts += counts
        self._news = news._replace(counts=news.counts + counts)
