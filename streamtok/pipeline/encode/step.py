"""`streamtok.encoder`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...adapters.arrays import Columns
from ...adapters.batch import Batch
from ...adapters.texts import text_column, text_or_words, word_labels
from ...errors import InputError
from ...options import taking
from ...tokenizer.sources import LoadOptions
from ..function import MapFunction
from .columns import ColumnEncoder
from .options import EncodeOptions
from .settings import Use
from .special_tokens import Purpose


@taking(EncodeOptions, LoadOptions)
def encoder(
    tokenizer: Any,
    column: str = "text",
    *,
    pair_column: str | None = None,
    completion_column: str | None = None,
    label_column: str | None = None,
    add_prefix_space: bool | None = None,
    output_prefix: str = "",
    **options: Any,
) -> Encoder:
    """Return a function that tokenizes a column, for `dataset.map` and the like.

        dataset.map(streamtok.encoder("tokenizer.json"), batched=True, num_proc=8)

    The function takes a row, a dict of lists, an Arrow table or record batch, or a pandas or Polars
    frame. A dict gets back the new fields; a table or frame comes back with them added. A null text
    keeps its row and gets null fields. Rows are truncated and padded only when that is asked for,
    whatever settings the tokenizer has.

    Args:
        tokenizer: A tokenizer.json, .model, .tiktoken, vocab.json or vocab.txt, a folder, a Hub
            id, or a streamtok, `tokenizers` or `transformers` tokenizer. Changing the object
            afterwards does not change the function.
        column: The column of text, or of lists of words.
        pair_column: The column of second texts, to encode pairs.
        completion_column: The column of completions. Each is encoded with its prompt in `column`
            as one text, and `labels` has -100 for the prompt. The row ends with the EOS.
        label_column: The column with an integer for each word. `labels` has it at the word's
            first token, and -100 elsewhere.
        add_prefix_space: Whether each word of a list gets a space before it. By default it does
            if the tokenizer would otherwise run the words together, as GPT-2's would.
        output_prefix: Put before the name of each field.
    """
    if completion_column is not None and (pair_column is not None or label_column is not None):
        raise InputError("completion_column goes with neither pair_column nor label_column")
    if not isinstance(output_prefix, str):
        raise InputError(f"output_prefix must be a string, not {output_prefix!r}")
    labelled = completion_column is not None or label_column is not None
    purpose: Purpose = None if completion_column is None else "completion"
    use = Use(purpose, pair_column is not None, labelled)
    columns = ColumnEncoder(tokenizer, use, add_prefix_space, **options)
    return Encoder(columns, column, pair_column, completion_column, label_column, output_prefix)


@dataclass(frozen=True, eq=False, repr=False)
class Encoder(MapFunction):
    """The function that `encoder` returns."""

    _columns: ColumnEncoder
    _column: str = "text"
    _pair_column: str | None = None
    _completion_column: str | None = None
    _label_column: str | None = None
    _output_prefix: str = ""

    def _apply(self, batch: Batch) -> Any:
        columns = self._encode(batch)
        sources = columns.get("overflow_to_sample_mapping")
        if self._output_prefix:
            columns = {self._output_prefix + name: column for name, column in columns.items()}
        return batch.add(columns) if sources is None else batch.expand(columns, sources.to_numpy())

    def _encode(self, batch: Batch) -> Columns:
        encode, pair = self._columns.columns, self._pair_column
        if self._completion_column is not None:
            prompts = text_column(batch, self._column)
            return self._columns.completed(prompts, text_column(batch, self._completion_column))
        if self._label_column is not None:
            labels = word_labels(batch, self._label_column)
            is_batch = not batch.is_row and labels.null_count < len(labels)
            pairs = None if pair is None else text_or_words(batch, pair, must_be_words=True)
            words = text_or_words(batch, self._column, must_be_words=True)
            if is_batch and batch.is_row:
                raise InputError(f"column {self._column!r} holds text, not lists of words")
            return encode(words, pairs, labels)
        is_rowwise = pair is None and self._columns.rows_are_independent
        if is_rowwise and (known := batch.read_ahead(encode, self._column)):
            return known
        texts = text_or_words(batch, self._column)
        return encode(texts, None if pair is None else text_or_words(batch, pair))

    def __repr__(self) -> str:
        return f"encoder(column={self._column!r}, fields={self._columns.options.fields!r})"
