"""The options of a job's encoding, and the steps that they call for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from ...columns import arrays
from ...columns.encode import ColumnEncoder
from ...columns.options import EncodeOptions
from ...corpus.columns import ORIGIN_FIELDS
from ...errors import InputError
from ...options.declaring import declared
from ...options.values import as_names
from ...tokenizer.sources import LoadOptions
from .base import Context, Step
from .encoding import OVERFLOW
from .encoding import Encoding as Encoding


@dataclass(frozen=True)
class Encode(LoadOptions, EncodeOptions, Step):
    tokenizer: Any = None

    def prepare(self, context: Context) -> Sequence[Step]:
        asked = as_names(self.fields)
        if context.ids_only:
            if others := [name for name in asked if name not in ("input_ids", "seq_lengths")]:
                raise InputError(
                    f"{context.ids_only} stores ids alone: leave {others[0]!r} out of the fields"
                )
            asked = ("input_ids",)
        options = {member.name: getattr(self, member.name) for member, _ in declared(self)}
        if asked:
            # Ids are always made, since they are what is counted.
            made = [name for name in asked if name not in (*ORIGIN_FIELDS, "input_ids")]
            options["fields"] = ["input_ids", *made]
        encoder = ColumnEncoder(self.tokenizer, keep_documents=True, **options)
        encoding = Encoding(encoder, self.tokenizer, context.texts, asked or encoder.options.fields)
        return [encoding, _NumberOverflow()] if OVERFLOW in asked else [encoding]


class _NumberOverflow(Step):
    """Makes overflowing rows refer to their document's number in the shard, not in its batch."""

    name: ClassVar = "encode"
    has_state: ClassVar = True

    def __init__(self) -> None:
        self._documents = 0

    def identity(self) -> dict[str, Any]:
        return {}

    def start(self) -> Step:
        return _NumberOverflow()

    def feed(self, batch: pa.Table) -> Iterable[pa.Table]:
        numbers = np.add(np.from_dlpack(batch[OVERFLOW].combine_chunks()), self._documents)
        self._documents = int(numbers[-1]) + 1
        column = arrays.integers(numbers, pa.int32())
        return [batch.set_column(batch.column_names.index(OVERFLOW), OVERFLOW, column)]
