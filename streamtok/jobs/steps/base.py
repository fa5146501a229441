"""The contract of a step."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa

from ...options import changed, in_use, values_of

DROPPED = "dropped by "


class Context(NamedTuple):
    """What a step may need to know of the rest of its job."""

    texts: tuple[str, ...]  # the column to encode, and perhaps its pair
    ids_only: str | None  # what stores ids alone, if anything does: the format, or packing
    format_ids_only: str | None = None  # the words for the format, if it stores ids alone
    packed: bool = False
    completes: bool = False  # whether the second text is a completion of the first
    # The rest is known once the step that encodes is prepared, and so only to the others.
    made: tuple[str, ...] = ()  # the columns that it adds, stored or not
    encoded: tuple[str, ...] = ()  # the columns with the text that it encoded
    reads: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()  # those of `reads` that it cannot do without
    structured: bool = False
    padded: bool = False


class Step:
    """Tables of rows in, tables of rows out. A step is a frozen dataclass of its options.

    Tables also have the column `ORIGIN`, which no schema names, and which a step must pass on.
    """

    name: ClassVar[str]  # in the summary
    # Without state, several threads feed it at once, and in any order.
    has_state: ClassVar[bool] = False
    # The words for it in messages, if it keeps no column but the ids.
    ids_only: ClassVar[str | None] = None
    # Whether it runs Python for long, so that processes serve it better than threads.
    holds_gil: ClassVar[bool] = False
    # Input columns or paths that its batches must have, which are not stored for that reason. JSON
    # and CSV give strings, with JSON text for other values. An input that lacks one gives nulls.
    reads: tuple[str, ...] = ()
    # Those of `reads` that are an error if no input has them.
    needs: tuple[str, ...] = ()
    # Whether the column to encode may hold any value, which then comes as those of `reads` do.
    reads_structure: bool = False

    @property
    def most_rows(self) -> int | None:
        """How many rows to feed it at once, if it makes small rows large."""
        return None

    def prepare(self, context: Context) -> Sequence[Step]:
        """Return the steps that do this one's work: none, while its options are the defaults."""
        return [self] if changed(self) else []

    def identity(self) -> dict[str, Any]:
        """What a resumed job must repeat, as JSON."""
        return in_use(values_of(self))

    def chosen(self) -> dict[str, Any]:
        """Return the value that it has settled on for each option whose default depends on more."""
        return {}

    def checks(self) -> Sequence[Step]:
        """For a step after the exchanges: steps that refuse its bad rows while they have a file."""
        return ()

    def schema(self, schema: pa.Schema) -> pa.Schema:
        """Return the columns that it makes of these, or raise `InputError`."""
        return schema

    def start(self) -> Step:
        """Return the step to feed the rows of one shard. One with state returns a new one."""
        return self

    def feed(self, batch: pa.Table) -> Iterable[pa.Table]:
        """A `RowError` names a bad row, which stops the job or is skipped."""
        raise NotImplementedError

    def flush(self) -> Iterable[pa.Table]:
        """Return the rows that it has held back."""
        return ()

    def count(self, batch: pa.Table, results: Sequence[pa.Table]) -> Mapping[str, int]:
        """What to add up in the manifest. No row goes missing uncounted."""
        lost = 0 if self.has_state else batch.num_rows - sum(map(len, results))
        return {DROPPED + self.name: lost} if lost > 0 else {}
