"""A row filter: the columns that it reads, its identity, and its verdict on a table."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...errors import InputError
from .operands import Operand, find_column
from .query import PASSED, condition_query
from .syntax import parse


class RowVerdicts(NamedTuple):
    """The answer of a condition for each row of a table."""

    mask: NDArray[np.bool_]  # true for the rows to keep, and false for a bad row
    bad_rows: dict[int, str]  # the cause for each row that cannot be tested, in row order


class Condition:
    """A test of each row by itself, from SQL or from an expression of `pyarrow.compute`.

    It pickles, and is safe to use from several threads at once and after a fork.
    """

    columns: tuple[str, ...]  # the columns that it reads, and members as in `meta.lang`
    identity: str  # equal for equal conditions, in any process

    def __init__(self, where: str | pc.Expression) -> None:
        """Parse the condition, and find its columns and identity.

        Raises `InputError` if it is malformed, of another type, or names no column.
        """
        self._where = where
        if isinstance(where, str):
            self._tree = parse(where)
            self.columns, self.identity = self._tree.columns(), where
        elif isinstance(where, pc.Expression):
            from .expression import ArrowCondition

            self._expression = ArrowCondition(where)
            self.columns, self.identity = self._expression.columns, self._expression.identity
        else:
            raise InputError(
                f"where must be a string or a pyarrow Expression, not {type(where).__name__}. "
                "A function goes in transform"
            )
        if not self.columns:
            raise InputError(f"where names no column, so it treats all rows alike: {where}")

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as the SQL or expression alone, which is parsed again on loading."""
        return Condition, (self._where,)

    def test(
        self, table: pa.Table, untyped: Collection[str] = (), empty_is_null: Collection[str] = ()
    ) -> RowVerdicts:
        """Test every row, or raise `InputError` if the condition does not fit the table's types.

        `untyped` names those of `columns` whose text may stand for any value, as in JSON and CSV.
        `empty_is_null` names those in which null is written as empty text, as in CSV.
        """
        columns = {name: find_column(table, name) for name in self.columns}
        operands = tuple(
            (name, Operand(values.type, name in untyped, name in empty_is_null))
            for name, values in columns.items()
        )
        if isinstance(self._where, str):
            (outcomes,), bad_rows = condition_query(self._tree, operands).run(columns)
            kept = outcomes == PASSED
        else:
            kept, bad_rows = self._expression.test(columns, operands)
        kept[[*bad_rows]] = False
        return RowVerdicts(kept, dict(sorted(bad_rows.items())))
