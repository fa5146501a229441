"""`streamtok.encoder`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from ..columns.encode import ColumnEncoder
from .batch import Batch
from .function import MapFunction
from .texts import text_column


def encoder(
    tokenizer: Any,
    column: str = "text",
    *,
    pair_column: str | None = None,
    fields: str | Iterable[str] | None = None,
    offset_unit: Literal["char", "byte"] = "char",
    add_special_tokens: bool = True,
    truncation: bool | str | None = None,
    padding: bool | str | None = None,
    max_length: int | None = None,
    stride: int = 0,
    bos: str | int | None = None,
    eos: str | int | None = None,
    split_special_tokens: bool = False,
    exact_offsets: bool = False,
) -> Encoder:
    """Return a function that tokenizes a column, for `dataset.map` and the like.

        dataset.map(streamtok.encoder("tokenizer.json"), batched=True, num_proc=8)

    The function takes a row, a dict of lists, an Arrow table or record batch, or a pandas or Polars
    frame. A dict gets back the new fields; a table or frame comes back with them added. A null text
    keeps its row and gets null fields.

    Args:
        tokenizer: A .json or .json.gz file, a folder, a hub id, or a streamtok, `tokenizers` or
            `transformers` tokenizer. Changing the object afterwards does not change the function.
        column: The column of text.
        pair_column: The column of second texts, to encode pairs.
        fields: Any of input_ids, offset_mapping, attention_mask, token_type_ids,
            special_tokens_mask, word_ids, tokens, length and overflow_to_sample_mapping. The last
            turns what truncation cuts off into extra rows. By default the first two, and the
            third when padding.
        offset_unit: Whether offsets count characters or bytes of UTF-8.
        add_special_tokens: Whether to add the tokens of the tokenizer's template.
        truncation: None follows the tokenizer and False cuts nothing. Or True, "longest_first",
            "only_first" or "only_second", as in `transformers`.
        padding: None follows the tokenizer and False pads nothing. Or True, "longest" or
            "max_length", as in `transformers`.
        max_length: The length to cut or pad to, special tokens included.
        stride: How many tokens each overflow row repeats from the one before.
        bos: A token or id to begin each row with, unless the template puts it there.
        eos: A token or id to end each row with, unless the template puts it there.
        split_special_tokens: Treat special tokens that stand in the text as plain text.
        exact_offsets: Give true spans where those of `tokenizers` drift. Ids stay the same.
    """
    columns = ColumnEncoder(
        tokenizer,
        fields=fields,
        offset_unit=offset_unit,
        add_special_tokens=add_special_tokens,
        truncation=truncation,
        padding=padding,
        max_length=max_length,
        stride=stride,
        bos=bos,
        eos=eos,
        split_special_tokens=split_special_tokens,
        exact_offsets=exact_offsets,
    )
    return Encoder(columns, column, pair_column)


@dataclass(frozen=True, eq=False, repr=False)
class Encoder(MapFunction):
    """The function that `encoder` returns."""

    _columns: ColumnEncoder
    _column: str
    _pair_column: str | None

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
