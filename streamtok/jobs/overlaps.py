"""The report on overlaps: which items of the benchmarks were found, and in which input rows.

Each shard's matches are committed with it in a side file, so they follow it through resuming,
ranks and exchanges. A complete job gathers them into one table.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..adapters import arrays
from ..adapters.arrays import bytes_array
from ..errors import JobError
from ..options import counted
from ..shards.manifest import OVERLAPS, Manifest, Shard
from ..storage.folder import Folder, NewFile

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..pipeline.counts import Counts
    from ..pipeline.decontaminate.benchmark import FoundItems
    from ..pipeline.step import Operator
    from ..shards.store import Store
    from .scan.sink import Part

_VERSION = {"version": "1"}
_TEXT, _NUMBER = pa.large_string(), pa.int64()
_MATCHES = pa.schema(
    {"checksum": _TEXT, "item": _NUMBER, "origin": _NUMBER, "text": _TEXT}, _VERSION
)
_TABLE = pa.schema(
    {
        **{"benchmark": _TEXT, "benchmark_file": _TEXT, "item": _NUMBER},
        **{"file": _TEXT, "row": _NUMBER, "text": _TEXT},
    },
    _VERSION,
)


@dataclass(frozen=True)
class BenchmarkSummary:
    """What was found of one benchmark. `str` gives its line in a summary."""

    name: str
    items: int
    too_short: int  # the items that match only a row which has no other words
    empty: int  # those without any word
    rows: int = 0  # the input rows that have any item
    found_items: tuple[int, ...] = ()  # in order, and numbered through its files

    def __str__(self) -> str:
        """Return a line with the items found, their rows, and the short or empty items."""
        line = f"Found {len(self.found_items):,} of {counted(self.items, 'item')} of {self.name}"
        line += f" in {counted(self.rows, 'row')}" * bool(self.rows)
        line += f"; {self.too_short:,} too short to be found within a text" * bool(self.too_short)
        return line + f"; {self.empty:,} without words" * bool(self.empty)

    def __add__(self, other: BenchmarkSummary) -> BenchmarkSummary:
        """Add what was found of the same benchmark in other rows."""
        found = tuple(sorted({*self.found_items, *other.found_items}))
        return replace(self, rows=self.rows + other.rows, found_items=found)

    def to_json(self) -> dict[str, Any]:
        """Return the members by name."""
        return vars(self) | {"found_items": [*self.found_items]}


def overlap_lines(
    summaries: Sequence[BenchmarkSummary], masked_tokens: int, listing: str = OVERLAPS
) -> list[str]:
    """Return a summary's lines on overlaps. `listing` says where each match is listed."""
    lines = [*map(str, summaries)]
    if masked_tokens:
        lines.append(f"Masked {counted(masked_tokens, 'token')} in overlaps")
    return lines + [f"Each overlap is listed in {listing}"] * any(each.rows for each in summaries)


class RowRange(NamedTuple):
    """The rows of one input that a part has read."""

    url: str
    first: int | None  # None if rows before them were not counted
    rows: int


def _matches_of(found: Sequence[FoundItems]) -> pa.Table:
    """Return what was found in one part as the table of a side file, with each match once."""
    checksums = sorted({each.checksum for each in found})
    numbers = [checksums.index(each.checksum) for each in found]
    benchmarks = np.repeat(numbers, [len(each.items) for each in found])
    items = np.concatenate([each.items for each in found])
    origins = np.concatenate([each.origins for each in found])
    order = np.lexsort((items, origins, benchmarks))
    is_new = np.diff([benchmarks[order], origins[order], items[order]], prepend=-1).any(axis=0)
    order = order[is_new | (origins[order] < 0)]
    columns = [
        _strings(checksums, benchmarks[order]),
        *map(_numbers, (items[order], origins[order])),
    ]
    texts = pa.concat_arrays([each.excerpts for each in found]).take(_numbers(order))
    return pa.Table.from_arrays([*columns, texts], schema=_MATCHES)


def side_file(found: Sequence[FoundItems]) -> bytes:
    """Return the benchmark matches of one shard as the bytes of a parquet file."""
    import pyarrow.parquet as pq

    pq.write_table(_matches_of(found), sink := pa.BufferOutputStream(), compression="zstd")
    return bytes(sink.getvalue())


class OverlapReport:
    """Names the items and the rows of matches, part by part, and sums them up."""

    def __init__(self, operators: Iterable[Operator]) -> None:
        """Collect the distinct benchmarks that the operators look for, with no matches yet."""
        indexes = dict.fromkeys(filter(None, (each.overlap_index for each in operators)))
        known = {
            (benchmark.name, benchmark.checksum): (benchmark, counts)
            for index in indexes
            for benchmark, counts in zip(index.benchmarks, index.item_counts(), strict=True)
        }
        self._benchmarks = [(each, counts, set[int]()) for each, counts in known.values()]
        self._rows = Counter[int]()

    def __bool__(self) -> bool:
        """Tell whether any operator looks for a benchmark."""
        return bool(self._benchmarks)

    def add(self, matches: pa.Table, ranges: Sequence[RowRange]) -> pa.Table:
        """Count a part's matches, and return them as a table that names their files and rows.

        `ranges` are the input rows that the part has read.
        """
        import pyarrow.compute as pc

        tables = [pa.Table.from_batches([], _TABLE)]
        for number, (benchmark, _, found) in enumerate(self._benchmarks):
            checksum = _strings([benchmark.checksum], np.zeros(1, np.int64))[0]
            if not len(own := matches.filter(pc.equal(matches["checksum"], checksum))):
                continue
            items, origins = (arrays.int64_values(own[name]) for name in ("item", "origin"))
            found.update(items.tolist())
            self._rows[number] += len({*origins.tolist()} - {-1}) + int(np.sum(origins < 0))
            files = np.searchsorted(benchmark.file_starts, items, "right") - 1
            columns = [
                _strings([benchmark.name], np.zeros_like(items)),
                _strings(benchmark.files, files),
                _numbers(items - benchmark.file_starts[files]),
                *_places(origins, ranges),
            ]
            tables.append(pa.Table.from_arrays([*columns, own["text"]], schema=_TABLE))
        return pa.concat_tables(tables)

    def summaries(self) -> tuple[BenchmarkSummary, ...]:
        """Return what has been found so far of each benchmark."""
        return tuple(
            BenchmarkSummary(benchmark.name, *counts, self._rows[number], tuple(sorted(found)))
            for number, (benchmark, counts, found) in enumerate(self._benchmarks)
        )


class PartMatches(NamedTuple):
    """What a scan that writes nothing has found in one part of an input."""

    found: list[FoundItems]
    rows: int  # that it has read
    has_gap: bool  # whether it has passed over damage

    @classmethod
    def of(cls, part: Part) -> PartMatches:
        """Return the matches of a part that has ended, its rows read, and whether it had damage."""
        return cls(part.found_items, part.rows_read.total(), bool(part.damage))


class CountedOverlaps:
    """Gathers for `count` what a job would put into its table and its summary."""

    def __init__(self, operators: Iterable[Operator]) -> None:
        """Start an empty report on the benchmarks that the operators look for."""
        self._report, self._matches = OverlapReport(operators), list[dict[str, Any]]()

    def add(self, url: str, parts: Sequence[PartMatches], is_whole: bool) -> None:
        """Record the matches in one input's parts, which come in order.

        Their rows get numbers only if `is_whole` says that the parts are all of the input.
        """
        read: dict[str, int | None] = {}
        for found, rows, has_gap in parts:
            own = _next_range(read, url, rows, has_gap or not is_whole)
            if found:
                self._matches += self._report.add(_matches_of(found), [own]).to_pylist()

    def to_json(self, counts: Counts) -> dict[str, Any]:
        """Return the keys that `count` has on overlaps: none, if it looks for no benchmark."""
        if not self._report:
            return {}
        return {
            "masked_tokens": counts.masked_tokens,
            "overlaps": [each.to_json() for each in self._report.summaries()],
            "matches": self._matches,
        }


def counted_lines(result: Mapping[str, Any]) -> list[str]:
    """Return the lines on overlaps for what `count` has returned."""
    summaries = [BenchmarkSummary(**each) for each in result.get("overlaps", ())]
    lines = overlap_lines(summaries, result.get("masked_tokens", 0), "the output of --json")
    is_partial = bool(summaries) and (result["sample"] or 1) < 1
    return lines + ["Only the sample was searched, so more items may be there"] * is_partial


def write_overlaps(
    store: Store, manifest: Manifest, operators: Iterable[Operator]
) -> tuple[BenchmarkSummary, ...]:
    """Write a complete job's table of benchmark matches, and return each benchmark's summary.

    If no operator looks for a benchmark, it writes nothing and returns ().
    """
    if not (report := OverlapReport(operators)):
        return ()
    import pyarrow.parquet as pq

    with NewFile(store.folder, OVERLAPS, store.scratch) as file:
        with pq.ParquetWriter(_Appending(file), _TABLE, compression="zstd") as writer:
            for shard, ranges in _shard_ranges(manifest):
                if shard.matches:
                    writer.write_table(report.add(_read_matches(store.folder, shard), ranges))
        file.close()
        store.check_owner()
        file.commit()
    return report.summaries()


def _read_matches(folder: Folder, shard: Shard) -> pa.Table:
    """Return the table of a shard's side file, or raise `JobError` if it is not as recorded."""
    import pyarrow.parquet as pq

    assert shard.matches
    data = folder.read(name := shard.matches.name) or b""
    if not shard.matches.matches(data):
        raise JobError(
            f"{folder.url}/{name} is missing or damaged: delete it if it is there, and run the "
            "job's command again, with --overwrite if it shuffles or joins"
        )
    return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)


class _Appending:
    """Shows a new file to pyarrow as a file object."""

    closed = False

    def __init__(self, file: NewFile) -> None:
        """Take the file's `write` as this object's own."""
        self.write = file.write


def _shard_ranges(manifest: Manifest) -> Iterator[tuple[Shard, list[RowRange]]]:
    """Yield each shard that was made straight from the inputs, with the rows that it has read."""
    urls: dict[str, list[str]] = {}
    for input in manifest.inputs:
        if input.skipped is None:
            urls.setdefault(input.source, []).append(input.url)
    read: dict[str, int | None] = {}
    for shard in manifest.encoded():
        own = urls[shard.source]
        damaged = {url for url in own if shard.damage and (len(own) == 1 or url in shard.damage)}
        rows = zip(own, shard.input_rows, strict=True)
        yield shard, [_next_range(read, url, count, url in damaged) for url, count in rows]


def _next_range(read: dict[str, int | None], url: str, rows: int, has_gap: bool) -> RowRange:
    """Return the range of an input's next rows. `read` keeps the number of those before them.

    With `has_gap`, a stretch of that input was passed over, so no later row has a known number.
    """
    first = None if has_gap else read.get(url, 0)
    read[url] = None if first is None else first + rows
    return RowRange(url, first, rows)


def _places(origins: NDArray[np.int64], ranges: Sequence[RowRange]) -> list[pa.Array]:
    """Return two arrays: the input's URL and the row number there, for each origin in a part.

    `ranges` are the rows that the part has read. A value is null if it is not known.
    """
    starts = np.cumsum([0, *(each.rows for each in ranges)])
    at = np.searchsorted(starts, np.maximum(origins, 0), "right") - 1
    firsts = np.array([-1 if each.first is None else each.first for each in ranges])[at]
    has_file = (origins >= 0) | (len(ranges) == 1)
    files = _strings([each.url for each in ranges], at, has_file)
    return [files, _numbers(firsts + origins - starts[at], (origins >= 0) & (firsts >= 0))]


def _numbers(values: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> pa.Array:
    """Return the values as an Arrow array of int64, with nulls where `valid` is false."""
    return arrays.integers(values.astype(np.int64), _NUMBER, valid)


def _strings(
    names: Sequence[str], picks: NDArray[Any], valid: NDArray[np.bool_] | None = None
) -> pa.Array:
    """Return an Arrow array of `names[i]` for each `i` in `picks`, null where not `valid`."""
    encoded = bytes_array([name.encode(errors="backslashreplace") for name in names])
    return encoded.cast(_TEXT).take(_numbers(picks, valid))
