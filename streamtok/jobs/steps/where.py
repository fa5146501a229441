"""Drops the rows that do not meet a condition, before they are encoded."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pyarrow as pa

from ...corpus.marks import FROM_CSV, FROM_JSON
from ...corpus.names import find_name
from ...errors import RowError
from ...options import option
from .base import Context, Step


@dataclass(frozen=True)
class Where(Step):
    where: Any = option(
        None, "Keep the rows that meet a condition, as in \"score >= 3 and lang = 'en'\".", "SQL"
    )

    def prepare(self, context: Context) -> Sequence[Step]:
        return [] if self.where is None else [_Filter(self.where, context)]


class _Filter(Step):
    """`Where`, with its condition parsed."""

    name: ClassVar = "where"

    def __init__(self, where: Any, context: Context) -> None:
        from ...pipeline.where import Condition

        self._condition = Condition(where)
        self.reads = self.needs = self._condition.columns
        # The text to encode is a string in every format, unless it is a chat.
        texts = () if context.structured else context.texts
        self._others = [name for name in self.reads if not find_name(name, texts)]

    def identity(self) -> dict[str, Any]:
        return {"where": self._condition.identity}

    def feed(self, batch: pa.Table) -> Iterable[pa.Table]:
        names = batch.schema.names
        kept, bad_rows = self._condition.test(
            batch,
            untyped=self._others if FROM_JSON in names or FROM_CSV in names else (),
            empty_is_null=self.reads if FROM_CSV in names else (),
        )
        if bad_rows:
            causes = {row: f"where cannot test it, since {why}" for row, why in bad_rows.items()}
            raise RowError.of(causes)
        return [batch if kept.true_count == batch.num_rows else batch.filter(kept)]
