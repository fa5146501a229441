"""Drops the rows that do not meet a condition, before they are encoded."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pyarrow as pa

from ...errors import InputError
from ...options.declaring import option
from .base import Context, Step
from .chain import UnplacedError


@dataclass(frozen=True)
class Where(Step):
    where: Any = option(
        None, "Keep the rows that meet a condition, as in \"score >= 3 and lang = 'en'\".", "SQL"
    )

    def prepare(self, context: Context) -> Sequence[Step]:
        return [] if self.where is None else [_Filter(self.where, context)]


class _Filter(Step):
    name: ClassVar = "where"

    def __init__(self, where: Any, context: Context) -> None:
        import pyarrow.compute as pc

        self._prose = () if context.structured else context.texts
        self._condition: Any
        if isinstance(where, str):
            from ..conditions.parsing import parse

            self._condition, self._identity = parse(where), where
        elif isinstance(where, pc.Expression):
            from ..conditions.expression import Expression

            self._condition = Expression(where)
            self._identity = self._condition.identity
        else:
            raise InputError(
                f"where must be a string or a pyarrow Expression, not {type(where).__name__}. "
                "A function goes in transform"
            )
        self.reads = self.needs = self._condition.columns()
        if not self.reads:
            raise InputError(f"where names no column, so it treats all rows alike: {where}")

    def identity(self) -> dict[str, Any]:
        return {"where": self._identity}

    def feed(self, batch: pa.Table) -> Iterable[pa.Table]:
        from ..conditions.values import BadValueError

        try:
            kept = self._condition.test(batch, self._prose)
        except BadValueError as error:
            raise UnplacedError(0, f"where cannot test it, since {error}") from None
        except pa.ArrowException as error:
            raise InputError(f"where does not fit the columns ({error})") from None
        return [batch if kept.true_count == batch.num_rows else batch.filter(kept)]
