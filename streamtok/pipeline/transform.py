"""`streamtok.transform`: a function of the user's, as a step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from ..adapters import arrays
from ..errors import InputError
from ..options import counted, listed, option
from .counts import Counts
from .rows import NO_ORIGIN, Rows, RowTrace, taken
from .step import Context, Operator, Step, count_unused

# The column by which the function's rows are traced to those that it was given.
ROW = "__row__"


def transform(function: Callable[[pa.Table], Any], *, id: str | None = None) -> Transform:
    """Return a step that passes each batch through a function, as an Arrow table.

        def clean(table):
            at = table.schema.get_field_index("text")
            return table.set_column(at, "text", pc.utf8_trim_whitespace(table["text"]))

        streamtok.Pipeline(streamtok.transform(clean, id="clean-v1"), streamtok.encoder(T))

    The function may change, add, drop and reorder rows and columns, but must always return the same
    columns. It should pass on the column `__row__`, which tells where each row came from.

    Args:
        function: Takes a table and returns one, or anything that `pyarrow.table` takes.
        id: A name for what the function does, to be changed when the function changes. A job needs
            it, to know that the shards of an earlier run are of the same kind.
    """
    return Transform.of(transform=function, transform_id=id).checked()


@dataclass(frozen=True, eq=False, repr=False)
class Transform(Step):
    """The step that `transform` returns."""

    name: ClassVar = "transform"
    reads_any_column: ClassVar = True

    transform: Callable[[pa.Table], Any] | None = option(
        None, "A function that takes a table of rows and returns one.", "F", shapes_output=False
    )
    transform_id: str | None = option(
        None, "A name for what that function does. Change it when the function changes.", "ID"
    )

    def bind(self, context: Context) -> Sequence[Operator]:
        """Return the operator that calls the function.

        Raises `InputError` if it is not callable, or if a job has no `transform_id`.
        """
        if not callable(self.transform):
            raise InputError(f"transform must be a function, not {self.transform!r}")
        if context.is_job and not (self.transform_id and isinstance(self.transform_id, str)):
            raise InputError(
                "transform needs transform_id, a name such as 'clean-v1', by which a resumed job "
                "knows that the function is the same. In a pipeline, write "
                "streamtok.transform(function, id='clean-v1')"
            )
        return [_Transforming(self.transform, context.is_job)]


@dataclass(frozen=True)
class _Transforming(Operator):
    """The operator of `transform`, which passes each batch through the user's function."""

    function: Callable[[pa.Table], Any]
    is_job: bool

    name = Transform.name
    holds_gil = True

    def schema(self, schema: pa.Schema) -> None:
        """Return None, since only the function's result shows its columns."""
        return None

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Return the rows that the function makes, traced to the given ones by `__row__`.

        Raises `InputError` if the rows have a column of that name already.
        """
        if ROW in rows.names:
            raise InputError(f"transform needs the name {ROW!r} for itself: drop that column")
        given = rows.table()
        numbers = arrays.integers(np.arange(given.num_rows, dtype=np.int64), pa.int64())
        table = self._call(given.append_column(ROW, numbers))
        sources = _sources(table, given.num_rows)
        made = Rows.of(table.drop_columns([ROW] * (ROW in table.schema.names))).columns
        traced = sources != NO_ORIGIN
        if not traced.all():
            counts.untraced_rows += int(np.count_nonzero(~traced))
            origins = np.append(rows.origins, NO_ORIGIN)[sources]
            return Rows(made, RowTrace(origins))
        if rows.batch is None:
            return Rows(
                made, Rows({}, rows.trace._replace(origins=rows.origins)).take(sources).trace
            )
        # A map function answers with the columns that are new, so that `remove_columns` works.
        old = Rows.of(given).columns
        new = {
            n: c for n, c in made.items() if n not in old or not _same(c, taken(old[n], sources))
        }
        in_order = np.array_equal(sources, np.arange(given.num_rows))
        rows = rows.with_columns(new) if in_order else rows.take(sources, new)
        return rows.without(old.keys() - made.keys())

    def count_rows(self, before: Rows, after: Rows, counts: Counts) -> None:
        """Count the rows dropped and added by their origins, since the function may do both."""
        origins = after.origins
        lost = int(np.count_nonzero(~np.isin(before.origins, origins)))
        lost = max(0, lost - int((origins == NO_ORIGIN).sum()), len(before) - len(after))
        counts.dropped[self.name] += lost
        counts.added[self.name] += len(after) - len(before) + lost
        if before.trace.pieces:
            counts.packed_rows_change += len(after) - len(before)
        if lost:
            count_unused(before, after, counts)

    def warning(self, counts: Counts) -> str | None:
        """Return a warning if some rows came back without their `__row__`, or else None."""
        if not counts.untraced_rows:
            return None
        return (
            f"transform returned {counted(counts.untraced_rows, 'row')} that locate cannot trace: "
            f"pass on the column {ROW!r} unchanged"
        )

    def _call(self, given: pa.Table) -> pa.Table:
        """Call the function, and return its result as a table without pandas' index.

        Raises `InputError` if the result is no table or repeats a name, and in a job for any error
        of the function's.
        """
        try:
            result = self.function(given)
        except Exception as error:
            if not self.is_job:
                raise
            # From a worker, only the message reaches the user.
            raise InputError(f"transform raised {type(error).__name__}: {error}") from error
        try:
            table = result if isinstance(result, pa.Table) else pa.table(result)
        except (TypeError, ValueError, pa.ArrowException):
            raise InputError(
                f"transform must return a pyarrow Table, not {type(result).__name__}"
            ) from None
        # pandas adds its index after a filter, and only then.
        table = table.drop_columns([n for n in table.schema.names if n.startswith("__index_level")])
        if len(set(names := table.schema.names)) < len(names):
            raise InputError(f"transform returned two columns of one name: {listed(names)}")
        return table


def _sources(result: pa.Table, given: int) -> np.ndarray[Any, np.dtype[np.int64]]:
    """Return for each row of a function's `result` its input row, as `ROW` has it.

    It is `NO_ORIGIN` where that column is missing or names none of the `given` number of rows.
    """
    if ROW not in result.schema.names or result[ROW].type != pa.int64() or not result.num_rows:
        return np.full(result.num_rows, NO_ORIGIN, np.int64)
    numbers = np.from_dlpack(result[ROW].fill_null(NO_ORIGIN).combine_chunks())
    return np.where((numbers >= 0) & (numbers < given), numbers, NO_ORIGIN)


def _same(first: arrays.Column, second: arrays.Column) -> bool:
    """Tell whether two columns have the same type and the same values."""
    return bool(first.type == second.type and pa.chunked_array(first).equals(second))
