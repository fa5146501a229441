"""Reads benchmarks, each of which is any input of a job."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..adapters.text_arrays import is_text, plain_array, whole_texts
from ..corpus import Selection, is_dataset
from ..corpus.finding.configs import ALL
from ..corpus.finding.find import FindOptions
from ..corpus.interface import NOT_UTF8, InputFile
from ..corpus.options import ReadOptions
from ..errors import InputError, RowError
from ..options import listed
from ..pipeline.decontaminate.benchmark import Benchmark
from ..pipeline.decontaminate.index import LEAST_WORDS
from ..pipeline.decontaminate.texts import BETWEEN, strings_in
from ..pipeline.rows import Rows
from ..storage.access import Access
from ..storage.addresses import is_remote
from ..storage.redacting import clean
from .executors.pool import Pool
from .inputs import find_inputs, named_inputs
from .scan.bad_rows import invalid_utf8
from .scan.files import FileSource
from .scan.loop import scan
from .scan.sink import Part, Sink

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A word, or a character of a script that may have no spaces.
_ROUGH_WORD = re.compile(r"[^\W_\u0e00-\U0010ffff]+|[^\W_]")
# The readers' messages name the options of a corpus.
_NAMES_OPTION = re.compile(r" --|column (?!\d)")
_OWN_OPTIONS = (
    "A benchmark's column is set by --decontaminate-column (column= in Python, where text_column= "
    "is that of the rows), and the other options for inputs do not apply to it. Choose its files "
    "with a pattern such as 'DIR/*.jsonl', and convert any that need another option"
)


class _ItemTexts(NamedTuple):
    """Texts from one column of a benchmark, and the number of each one's item."""

    texts: pa.Array
    items: NDArray[np.int64]


def read_benchmarks(inputs: Any, columns: Sequence[str], access: Access) -> list[Benchmark]:
    """Return a `Benchmark` for each one that `inputs` names, read from these columns.

    Raises `InputError` if a file has none of the columns, or no file has one of them.
    """
    named = _named(inputs)
    reader = _BenchmarkReader(columns)
    benchmarks = []
    for name, source in named:
        try:
            with access.knowing(source).applied():
                benchmarks.append(reader.read(name, source))
        except InputError as error:
            note = f". {_OWN_OPTIONS}" * bool(_NAMES_OPTION.search(str(error)))
            raise InputError(f"cannot read the benchmark {name}: {error}{note}") from None
    for name, cause in reader.lacking.items():
        if name not in reader.found:
            raise InputError(f"no benchmark has the column {name!r}: {cause}. {_OWN_OPTIONS}")
    return benchmarks


def _named(inputs: Any) -> list[tuple[str, Any]]:
    """Return each benchmark's name with its inputs. Raise `InputError` if there is none."""
    if isinstance(inputs, Mapping):
        named = [(str(name), named_inputs(each)) for name, each in inputs.items()]
    else:
        each = named_inputs(inputs)
        several = each if isinstance(each, list) else [each]
        named = [(_name_of(one, at), named_inputs(one)) for at, one in enumerate(several, 1)]
    if not named:
        raise InputError("no benchmark is named: pass a file, a folder, a pattern or a URL")
    return named


def _name_of(source: Any, number: int) -> str:
    """Return a benchmark's name in reports: its path less secrets, or else one with `number`."""
    if isinstance(source, str | os.PathLike):
        path = os.fspath(source)
        return clean(path) if is_remote(path) else path
    return f"dataset {number}" if is_dataset(source) else f"number {number}"


class _BenchmarkReader:
    """Reads benchmarks, and notes which of the columns their files have."""

    def __init__(self, columns: Sequence[str]) -> None:
        """Keep the names of the wanted columns, with none yet `found` or `lacking`."""
        self._columns = columns
        self.found: set[str] = set()
        self.lacking: dict[str, InputError] = {}  # why a file does not have it

    def read(self, name: str, inputs: Any) -> Benchmark:
        """Return the benchmark of all the files that `inputs` names, whatever their split."""
        parts, firsts, count = list[_ItemTexts](), {}, 0
        for file in find_inputs(inputs, FindOptions(split=ALL)).files:
            firsts[file.url] = count
            for source in self._sources(file):
                count = firsts[file.url]
                with closing(scan(source, (), _TextSink(), Pool(1), units=_units(source))) as read:
                    for batches, rows in read:
                        parts += (each._replace(items=each.items + count) for each in batches)
                        count += rows
        texts = pa.chunked_array([each.texts for each in parts], pa.large_binary())
        items = np.concatenate([np.empty(0, np.int64), *(each.items for each in parts)])
        texts, items = _with_elements(texts, items)
        return Benchmark.of(name, firsts, whole_texts(texts), items)

    def _sources(self, file: InputFile) -> list[FileSource]:
        """Return a source for each wanted column of a file, or raise `InputError` if it has none.

        Plain text has just one column. This also updates `found` and `lacking`.
        """
        sources, errors = [], []
        for column in self._columns[: 1 if file.kind == "text" else None]:
            source = FileSource([file], Selection(ReadOptions(column), structured=True))
            source.remedy = ""
            try:
                _ = source.corpus
            except InputError as error:
                errors.append(error)
                self.lacking.setdefault(column, error)
            else:
                sources.append(source)
                self.found.update([column] * (file.kind != "text"))
        if not sources:
            several = f"it has none of {listed(self._columns)}: " * (len(errors) > 1)
            raise InputError(f"{several}{errors[0]}")
        return sources


def _with_elements(
    texts: pa.ChunkedArray, items: NDArray[np.int64]
) -> tuple[pa.ChunkedArray, NDArray[np.int64]]:
    """Return the texts and item numbers, plus each string that a list or chat was joined from.

    A string is not added if it has under `LEAST_WORDS` words, or if more than two items have it, as
    with a system prompt or "none of the above is true".
    """
    between = BETWEEN.encode()
    if not (whole_texts(texts).data == between[0]).any():
        return texts, items
    owners = defaultdict[bytes, set[int]](set)
    for text, item in zip(texts.to_pylist(), items.tolist(), strict=True):
        for element in text.split(between) if between in text else ():
            if len(_ROUGH_WORD.findall(element.decode())) >= LEAST_WORDS:
                owners[element].add(item)
    rare = [(e, item) for e, own in owners.items() if len(own) <= 2 for item in sorted(own)]
    added = pa.array([element for element, _ in rare], pa.large_binary())
    added_items = np.array([item for _, item in rare], np.int64)
    return pa.chunked_array([*texts.chunks, added]), np.append(items, added_items)


def _units(source: FileSource) -> Iterator[Any]:
    """Return the units of one file in its own order, which a scan keeps for an iterator."""
    return iter(sorted(source.units(), key=lambda unit: unit.section.start))


class _TextSink(Sink[tuple[list[_ItemTexts], int]]):
    """Yields each part's texts, with items that count from its start, and its number of rows."""

    def reduce(self, rows: Rows) -> Rows:
        """Return the rows with their one column as bytes of text, and nulls as empty text.

        Raises `InputError` for a column of another type, and `RowError` for text that is not UTF-8.
        """
        ((name, column),) = rows.columns.items()
        if not (is_text(column.type) or pa.types.is_nested(column.type)):
            raise InputError(f"its column {name!r} holds {column.type}, not text")
        texts = plain_array(strings_in(column)).cast(pa.large_binary())
        if texts.null_count:
            texts = texts.fill_null(b"")
        read = rows.with_columns({name: texts})
        try:
            texts.view(pa.large_string()).validate(full=True)
        except pa.ArrowInvalid:
            raise RowError.of(invalid_utf8(read, [name]) or {0: NOT_UTF8}) from None
        return read

    def begin(self, part: Part) -> None:
        """Start an empty list of texts for the part."""
        self._batches: list[_ItemTexts] = []

    def add(self, part: Part, values: list[Rows]) -> Iterable[Any]:
        """Keep each batch's texts, with their origins as item numbers. Return no result yet."""
        self._batches += (
            _ItemTexts(texts, rows.origins) for rows in values for texts in rows.columns.values()
        )
        return ()

    def end(self, part: Part) -> Iterable[tuple[list[_ItemTexts], int]]:
        """Return one result: the part's texts, and the number of rows that it has read."""
        return [(self._batches, part.rows_read.total())]
