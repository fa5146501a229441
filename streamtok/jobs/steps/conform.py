"""Gives the rows of every input the one schema of the shards."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import pyarrow as pa

from ...corpus.schemas import conform
from ...shards.origins import ORIGIN
from .base import Step


@dataclass(frozen=True)
class Conform(Step):
    """It comes after encoding, which names the row of a text that is not UTF-8."""

    name: ClassVar = "read"

    stored: pa.Schema

    def feed(self, batch: pa.Table) -> Iterable[pa.Table]:
        table = pa.Table.from_arrays(conform(batch, self.stored), schema=self.stored)
        return [table.append_column(ORIGIN, batch[ORIGIN])]
