"""`streamtok.encoder`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..columns.encode import ColumnEncoder
from ..columns.options import EncodeOptions
from ..options.declaring import taking
from ..tokenizer.sources import LoadOptions
from .batch import Batch
from .function import MapFunction
from .texts import text_column


@taking(EncodeOptions, LoadOptions)
def encoder(
    tokenizer: Any, column: str = "text", *, pair_column: str | None = None, **options: Any
) -> Encoder:
    """Return a function that tokenizes a column, for `dataset.map` and the like.

        dataset.map(streamtok.encoder("tokenizer.json"), batched=True, num_proc=8)

    The function takes a row, a dict of lists, an Arrow table or record batch, or a pandas or Polars
    frame. A dict gets back the new fields; a table or frame comes back with them added. A null text
    keeps its row and gets null fields. Unless `truncation` and `padding` are given, the tokenizer's
    own settings for them apply, but not those of a folder or Hub id that has a config.

    Args:
        tokenizer: A tokenizer.json, .model, .tiktoken, vocab.json or vocab.txt, a folder, a Hub
            id, or a streamtok, `tokenizers` or `transformers` tokenizer. Changing the object
            afterwards does not change the function.
        column: The column of text.
        pair_column: The column of second texts, to encode pairs.
    """
    return Encoder(ColumnEncoder(tokenizer, **options), column, pair_column)


@dataclass(frozen=True, eq=False, repr=False)
class Encoder(MapFunction):
    """The function that `encoder` returns."""

    _columns: ColumnEncoder
    _column: str = "text"
    _pair_column: str | None = None

    def _apply(self, batch: Batch) -> Any:
        is_rowwise = self._pair_column is None and self._columns.rows_are_independent
        if is_rowwise and (known := batch.read_ahead(self._columns.columns, self._column)):
            return batch.add(known)
        texts = text_column(batch, self._column)
        pairs = None if self._pair_column is None else text_column(batch, self._pair_column)
        columns = self._columns.columns(texts, pairs)
        if "overflow_to_sample_mapping" in columns:
            return batch.expand(columns, columns["overflow_to_sample_mapping"].to_numpy())
        return batch.add(columns)

    def __repr__(self) -> str:
        return f"encoder(column={self._column!r}, fields={self._columns.options.fields!r})"
