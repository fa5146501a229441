"""Tests the stored rows of a mix's source against the condition of `--where`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...adapters import arrays
from ...corpus.file_kinds import split_name
from ...corpus.names import find_name
from ...errors import InputError
from ...options import listed
from ...shards.reading.folder import JobFolder

if TYPE_CHECKING:
    from ...pipeline.where.condition import Condition

LENGTH = "length"


def condition_of(where: object) -> Condition:
    """Return the `Condition` for a text of SQL, or for an expression of `pyarrow.compute`."""
    from ...pipeline.where.condition import Condition  # it imports DuckDB

    return Condition(where)


def check_columns(condition: Condition, folders: Sequence[JobFolder]) -> None:
    """Raise `InputError` if the condition reads a column that no source stores."""
    for path in condition.columns:
        if all(path in missing_columns(condition, folder) for folder in folders):
            known = dict.fromkeys([LENGTH, *(n for f in folders for n in _stored_names(f))])
            raise InputError(
                f"where names {path!r}, but no source stores that column. There are: "
                f"{listed(known)}. Encode the sources into parquet or arrow, with --keep {path}"
            )


def missing_columns(condition: Condition, folder: JobFolder) -> list[str]:
    """Return the columns that the condition reads and a source lacks. They are null there."""
    names = [*_stored_names(folder), LENGTH]
    return [path for path in condition.columns if not _column_of(path, names)]


def meeting(
    condition: Condition,
    folder: JobFolder,
    number: int,
    stored_lengths: NDArray[np.int64],
    lengths: NDArray[np.int64],
) -> NDArray[np.bool_]:
    """Return whether each row of the source's shard `number` meets the condition.

    The condition sees `lengths`, those in the mix, as `length`. A stored column of that name must
    equal `stored_lengths`. Raises `InputError` if it does not, or if a row with tokens cannot be
    tested.
    """
    stored = _stored_names(folder)
    read = {name: None for path in condition.columns if (name := _column_of(path, stored))}
    missing, from_csv = missing_columns(condition, folder), _is_from_csv(folder)
    place, row, masks = f"{folder.url}/{folder.shards[number].files[0].name}", 0, []
    for count, columns in _columns(folder, number, [*read]):
        rows = slice(row, row + count)
        if own := find_name(LENGTH, columns):
            _check_length(columns.pop(own), stored_lengths[rows], folder)
        texts = {name for name, column in columns.items() if column.type == pa.string()}
        as_text = [path for path in condition.columns if from_csv and find_name(path, texts)]
        columns[LENGTH] = arrays.integers(lengths[rows], pa.int64())
        columns |= {path: pa.nulls(count) for path in missing}
        table = pa.Table.from_arrays([*columns.values()], [*columns])
        try:
            mask, bad_rows = condition.test(table, [*as_text, *missing], as_text)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        for at, cause in bad_rows.items():
            if lengths[row + at]:
                raise InputError(f"{place}, row {row + at}: where cannot test it, since {cause}")
        masks.append(mask)
        row += count
    return np.concatenate(masks)


def _columns(
    folder: JobFolder, number: int, names: list[str]
) -> Iterator[tuple[int, dict[str, pa.ChunkedArray]]]:
    """Yield the columns `names` of shard `number` in pieces, each after its number of rows.

    Without names, or for a format of bare ids, that is one piece with no columns.
    """
    if not (names and folder.format.read_tables):
        yield folder.shards[number].rows, {}
        return
    with folder.files(number).reading():
        for table in folder.format.read_tables(folder.files(number), names):
            yield table.num_rows, dict(zip(names, table.columns, strict=True))


def _check_length(own: pa.ChunkedArray, lengths: NDArray[np.int64], folder: JobFolder) -> None:
    """Raise `InputError` if a stored column `length` is not the number of tokens."""
    if not pa.types.is_integer(own.type) or (own.fill_null(0).to_numpy() != lengths).any():
        raise InputError(
            f"in where, length is a document's tokens, but {folder.url} has another column of that "
            "name: give the condition when you encode it, or encode it with --drop length"
        )


def _stored_names(folder: JobFolder) -> list[str]:
    """Return the columns of a source that a condition can read."""
    return [] if folder.format.is_stream else [*folder.manifest.schema]


def _column_of(path: str, names: Sequence[str]) -> str | None:
    """Return the column that a name or a path such as `meta.lang` begins with, or None."""
    return find_name(path, names) or find_name(path.partition(".")[0], names)


def _is_from_csv(folder: JobFolder) -> bool:
    """Tell whether a job read CSV, whose numbers it has stored as text."""
    named = folder.manifest.options.get("input_format")
    names = [f"a.{named}"] if named else (input.url for input in folder.manifest.inputs)
    return any(split_name(name)[1] in ("csv", "tsv") for name in names)
