"""Finds the text that is given to `train`, `prune` or `compare`: files, or a stream of batches."""

from __future__ import annotations

import os
import re
import reprlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import pyarrow as pa

from ...corpus import Selection, is_dataset
from ...corpus.finding.find import FindOptions
from ...corpus.interface import InputFile
from ...corpus.options import ReadOptions
from ...errors import InputError, warn
from ...jobs.bound_steps import reads_of
from ...jobs.inputs import find_inputs, named_inputs
from ...jobs.scan.files import FileSource
from ...jobs.scan.meter import Meter
from ...jobs.scan.source import Source
from ...options import build, in_use
from ...pipeline.rows import SOURCE_FILE
from ...pipeline.step import Context, Operator
from ...pipeline.where.step import Where
from ...storage.access import Access
from .queries import continuing_counts
from .sharing import CountOptions
from .stream import filled, filtered

READ_OPTIONS = (FindOptions, ReadOptions, Where)

_STREAM_BATCH_ROWS = 256


class TrainingText(NamedTuple):
    """The text of `train`, `prune` or `compare`: files that have been found, or else a stream."""

    files: list[InputFile]
    stream: Iterable[Any] | None  # of the rows that meet the condition
    read: ReadOptions
    access: Access
    operators: Sequence[Operator] = ()  # for the rows of files
    condition: Any = None  # as JSON, if there is one

    @classmethod
    def of(cls, source: Any, options: Mapping[str, Any]) -> TrainingText:
        """Return the text that `source` stands for: its files, listed, or its filtered stream."""
        read, access = build(ReadOptions, options), build(Access, options)
        source, is_stream = classify(source, read.column)
        where = next(iter(Where.for_flags(options)), None)
        if is_stream:
            if choosing := in_use(vars(build(FindOptions, options))):
                raise InputError(f"{next(iter(choosing))} chooses files: leave it out for a stream")
            source = source if where is None else filtered(source, where.checked(), read.column)
            source = source if read.template is None else filled(source, read.template)
            return cls([], source, read, access)
        operators = where.bind(Context(is_job=True)) if where else ()
        source = named_inputs(source)
        access = continuing_counts(access.knowing(source), build(CountOptions, options))
        with access.applied():
            found = find_inputs(source, build(FindOptions, options), None, read.whole_files)
        return cls(found.files, None, read, access, operators, where and where.identity(operators))

    def file_source(self, reads: Sequence[str] = (), needs: Sequence[str] = ()) -> FileSource:
        """Return the files as the source of a scan, which reads the text and the columns `reads`.

        Each column in `needs` must be in some file. The columns that `where` tests join both.
        """
        tested = reads_of(self.operators).required
        needs = tuple(name for name in (*needs, *tested) if name != SOURCE_FILE)
        reads = tuple(dict.fromkeys((*reads, *tested)))
        return FileSource(self.files, Selection(self.read, reads=reads, needs=needs))


def meter_for(progress: Callable[[int, int | None], None]) -> Meter:
    """Return a meter that calls `progress` with the bytes done, and the total or None."""
    return Meter(lambda meter: progress(meter.done, meter.total))


def warn_of_skipped(source: Source, meter: Meter) -> None:
    """Warn of the files and rows that a scan has left out, if there are any."""
    files = source.corpus.bad_files if isinstance(source, FileSource) else []
    if count := len(files) + meter.skipped:
        first = files[0] if files else meter.first_skipped
        warn(f"left out {count:,} rows or files, such as {first}")


def classify(source: Any, column: str) -> tuple[Any, bool]:
    """Tell a stream from files: return (batches, True), or (what `find_inputs` takes, False).

    Raises `InputError` for a source that is neither, such as a list of texts or a `DatasetDict`.
    """
    names = {kind.__name__ for kind in type(source).__mro__}
    if names & {"DatasetDict", "IterableDatasetDict"}:
        raise InputError(f"train on one split of the dataset: it has {', '.join(map(str, source))}")
    if "IterableDataset" in names and hasattr(source, "iter"):
        return source.iter(_STREAM_BATCH_ROWS), True
    if is_dataset(source) or isinstance(source, str | os.PathLike):
        return source, False
    if isinstance(source, Mapping) or names & {"Table", "RecordBatch", "DataFrame"}:
        return [source], True
    if isinstance(source, pa.Array | pa.ChunkedArray):
        return [{column: source}], True
    if names & {"Column", "IterableColumn"}:  # of a dataset
        return source, True
    if not isinstance(source, Iterable):
        raise InputError(
            f"cannot train on {type(source).__name__}: pass files, a dataset or batches"
        )
    rest = iter(source)
    first = list(islice(rest, 1))
    # Strings in a list are names. From an iterator they are rows, unless it yields files' names.
    names_files = any(
        isinstance(item, os.PathLike)
        or (isinstance(item, str) and (isinstance(source, Collection) or os.path.isfile(item)))
        for item in first
    )
    if names_files and _is_prose(first[0]):
        raise InputError(
            f"there is no file or folder {reprlib.repr(first[0])}. Strings in a list name files: "
            f"to train on the strings themselves, pass {{{column!r}: strings}}"
        )
    return chain(first, rest), not names_files


def _is_prose(item: Any) -> bool:
    """Whether an item is a string with spaces, and no sign of being a path, pattern or URL."""
    if not isinstance(item, str) or " " not in item or os.path.exists(item):
        return False
    return not re.search(r"[/\\*]|\.\w+$", item)
