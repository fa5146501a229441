"""`streamtok.where`: a condition on rows, as a step."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from ...errors import RowError
from ...options import option
from ..counts import Counts
from ..rows import Rows
from ..step import Context, Operator, Reads, Step

if TYPE_CHECKING:
    import pyarrow.compute as pc


def where(condition: str | pc.Expression) -> Where:
    """Return a step that keeps the rows for which a condition is true.

        dataset.map(streamtok.where("score >= 3 and lang = 'en'"), batched=True)

    It may read the input's columns, members such as `meta.lang`, and the columns that earlier steps
    make. A row for which the condition is null is dropped.

    Args:
        condition: SQL, as DuckDB reads it, or an expression of `pyarrow.compute`.
    """
    return Where.of(where=condition).checked()


@dataclass(frozen=True, eq=False, repr=False)
class Where(Step):
    """The step that `where` returns."""

    name: ClassVar = "where"

    where: Any = option(
        None, "Keep the rows that meet a condition, as in \"score >= 3 and lang = 'en'\".", "SQL"
    )

    def bind(self, context: Context) -> Sequence[Operator]:
        """Return the operator that filters rows. Raises `InputError` for a faulty condition."""
        return [_RowFilter(self.where)]

    def identity(self, operators: Sequence[Any]) -> dict[str, Any]:
        """Return the condition as a string that is the same in any process."""
        return {"where": operators[0].condition.identity}

    def __repr__(self) -> str:
        return f"where({self.where!r})"


class _RowFilter(Operator):
    """The operator that keeps the rows for which a condition is true."""

    name = Where.name

    def __init__(self, where: Any) -> None:
        """Parse the condition, and require the columns that it names."""
        from .condition import Condition  # it imports DuckDB

        self.condition = Condition(where)
        self.reads = Reads(required=self.condition.columns)

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Return the rows that pass. Raises `RowError` for those that cannot be tested."""
        as_read = rows.as_read
        kept, bad_rows = self.condition.test(
            rows.table(self._names_in(rows.names)),
            untyped=as_read.untyped if as_read else (),
            empty_is_null=as_read.empty_is_null if as_read else (),
        )
        if bad_rows:
            raise RowError.of(
                {r: f"where cannot test it, since {why}" for r, why in bad_rows.items()}
            )
        return rows.filter(kept)

    def _names_in(self, present: Collection[str]) -> Collection[str]:
        """Return the columns among those `present` that the condition may name in any case.

        If it names one that is missing, return them all, so that the error can list them.
        """
        paths = [f"{path.casefold()}." for path in self.condition.columns]
        found = [[n for n in present if path.startswith(f"{n.casefold()}.")] for path in paths]
        return {name: None for names in found for name in names} if all(found) else present
