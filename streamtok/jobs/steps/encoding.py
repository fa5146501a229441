"""The step that adds the columns of tokens, once it is prepared."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from ...adapters.id_rows import IdRows
from ...adapters.text_arrays import as_texts
from ...corpus.columns import ORIGIN_FIELDS
from ...errors import InputError
from ...options import in_use
from ...pipeline.encode.columns import ColumnEncoder
from ...pipeline.encode.special_tokens import NONE
from ..coverage import Coverage
from ..tokenizer_record import TokenizerRecord
from .base import Step

OVERFLOW = "overflow_to_sample_mapping"
# Padding makes short rows as large as long ones, so fewer of them are encoded at once.
_PADDED_TOKENS = 1 << 21
_USUAL_PADDING = 2048
_COUNTS = b"counts"  # in the metadata of a table, on their way from `feed` to `count`


class Encoding(Step):
    """`Encode`, with its tokenizer loaded and compiled, which forked workers then share."""

    name: ClassVar = "encode"

    def __init__(
        self,
        encoder: ColumnEncoder,
        source: Any,
        texts: tuple[str, ...],
        fields: tuple[str, ...],
        completes: bool = False,
    ) -> None:
        self.encoder, self._completes = encoder, completes
        self.tokenizer = TokenizerRecord.of(source, encoder)
        self.coverage = Coverage(encoder)
        self.fields = fields
        self.made = tuple(name for name in fields if name not in ORIGIN_FIELDS)
        self.texts = texts
        self._schema = encoder.schema

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"tokenizer": None}  # of no use to a worker, and large

    @property
    def most_rows(self) -> int | None:
        padding = self.encoder.options.padding
        return (_PADDED_TOKENS // (padding.length or _USUAL_PADDING) or 1) if padding else None

    def identity(self) -> dict[str, Any]:
        """Return the settled options, so that two ways to say one thing are the same job."""
        settled = self.encoder.options._replace(fields=self.fields)._asdict()
        if settled.pop("markers_as_text"):
            settled["split_special_tokens"] = "markers"
        if padding := settled["padding"]:
            settled["padding"] = [v for name, v in asdict(padding).items() if name != "pad_token"]
        settled["completion_column"] = self._completes and self.texts[1]
        return in_use(json.loads(json.dumps(settled, default=astuple)))

    def chosen(self) -> dict[str, Any]:
        settings = self.encoder.options
        chosen = {"fields": self.fields, "eos": NONE if settings.eos is None else settings.eos}
        if settings.bos is not None:
            chosen["bos"] = settings.bos
        pad = settings.padding
        if pad and self.encoder.tokenizer.id_to_token(pad.pad_id) == pad.pad_token:
            chosen["pad_token"] = pad.pad_id
        return chosen

    def schema(self, schema: pa.Schema) -> pa.Schema:
        if "input_ids" in schema.names:
            raise InputError(
                "the inputs have a column 'input_ids', which would pass for this job's: "
                "drop it, or add it to the fields to make it anew"
            )
        made = map(self._schema.field, self.made)
        return pa.schema([*schema, *made], schema.metadata)

    def feed(self, batch: pa.Table) -> Iterable[pa.Table]:
        counts: Counter[str] = Counter()
        encode: Any = self.encoder.completed if self._completes else self.encoder.columns
        made = encode(*(batch[name] for name in self.texts), counts=counts)
        if OVERFLOW in made:
            batch = batch.take(made[OVERFLOW])
        columns = dict(zip(batch.column_names, batch.columns, strict=True)) | made
        notes = {_COUNTS: json.dumps(+counts)}
        return [pa.Table.from_arrays(list(columns.values()), list(columns), metadata=notes)]

    def count(self, batch: pa.Table, results: Sequence[pa.Table]) -> Mapping[str, int]:
        rows = [IdRows.of(chunk) for table in results for chunk in table["input_ids"].chunks]
        tokens = sum(len(each.ids) for each in rows)
        texts = (piece for name in self.texts for piece in as_texts(batch[name]))
        size = sum(int(np.ptp(piece.starts)) for piece in texts)
        counts = {
            "tokens": tokens,
            "text_bytes": size,
            "null rows": sum(t["input_ids"].null_count for t in results),
        }
        counts |= json.loads((results[0].schema.metadata or {}).get(_COUNTS, "{}"))
        return counts | self.coverage.count(batch[self.texts[0]], rows)
