"""`streamtok.chunker`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...adapters.batch import Batch
from ...adapters.texts import text_column
from ...options import taking
from ...tokenizer.sources import LoadOptions, as_tokenizer
from ..function import MapFunction
from .columns import ColumnChunker


@taking(LoadOptions)
def chunker(
    tokenizer: Any, column: str = "text", *, max_tokens: int = 256, overlap: int = 0, **options: Any
) -> Chunker:
    """Return a function that cuts each text of a batch into chunks, for retrieval.

        dataset.map(streamtok.chunker("tokenizer.json", max_tokens=256, overlap=32), batched=True)

    Each chunk is a row with its `text`, its `start` and `end` in the original's characters, and
    its `length` in tokens. The other columns are repeated. A chunk ends with a paragraph if it can,
    or else with a sentence, a line or a word, and in code with a line. A heading stays with its
    section, and a code fence that fits stays whole. Every character is in a chunk.

    Args:
        tokenizer: As for `encoder`. Its own truncation and padding are not applied.
        column: The column of text.
        max_tokens: The most tokens that a chunk has when encoded, special tokens included.
        overlap: The most tokens that a chunk repeats from the one before.
    """
    return Chunker(ColumnChunker(as_tokenizer(tokenizer, **options), max_tokens, overlap), column)


@dataclass(frozen=True, eq=False, repr=False)
class Chunker(MapFunction):
    """The function that `chunker` returns."""

    _chunks: ColumnChunker
    _column: str = "text"

    def _apply(self, batch: Batch) -> Any:
        return batch.expand_whole(*self._chunks.columns(text_column(batch, self._column)))

    def __repr__(self) -> str:
        sizes = f"max_tokens={self._chunks.max_tokens}, overlap={self._chunks.overlap}"
        return f"chunker(column={self._column!r}, {sizes})"
