"""`streamtok.chunker`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from ...adapters.lookup import text_column
from ...adapters.text_arrays import whole_texts
from ...errors import InputError
from ...options import build, taking
from ...tokenizer.sources import LoadOptions
from ..counts import Counts
from ..pickling import StepTokenizer
from ..rows import Rows
from ..step import Context, Operator, Reads, Step, with_fields
from .columns import CHUNK_SEMANTICS, CHUNK_TYPES, ColumnChunker

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ...keywords import ChunkerKeywords


@taking(LoadOptions)
def chunker(
    tokenizer: Any,
    column: str = "text",
    *,
    max_tokens: int = 256,
    overlap: int = 0,
    **options: Unpack[ChunkerKeywords],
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
    loaded = StepTokenizer(tokenizer, build(LoadOptions, options))
    return Chunker(loaded, column, max_tokens, overlap, CHUNK_SEMANTICS).checked()


@dataclass(frozen=True, eq=False, repr=False)
class Chunker(Step):
    """The step that `chunker` returns."""

    name: ClassVar = "chunk"

    tokenizer: StepTokenizer
    column: str
    max_tokens: int
    overlap: int
    semantics: int

    def bind(self, context: Context) -> Sequence[Operator]:
        """Return the chunking operator. Raises `InputError` if the rows are already encoded."""
        if context.made is not None and "input_ids" in context.made.names:
            raise InputError(
                "each chunk would get the ids of its whole document: put the chunker before the "
                "encoder"
            )
        # A job's text is counted once, by the last step that tokenizes it.
        is_last = not any(hasattr(step, "tokenizer") for step in context.later)
        return [_Chunking(self, counts_text=context.is_job and is_last)]

    def identity(self, operators: Sequence[Operator]) -> dict[str, Any]:
        """Return the settings that decide the chunks: size, overlap and the rules' version."""
        sizes = {"chunk_tokens": int(self.max_tokens), "chunk_overlap": int(self.overlap)}
        return sizes | {"chunk_rules": self.semantics}

    def __repr__(self) -> str:
        sizes = f"max_tokens={self.max_tokens}, overlap={self.overlap}"
        return f"chunker(column={self.column!r}, {sizes})"


class _Chunking(Operator):
    """The operator that replaces each row by a row for each chunk of its text."""

    name = Chunker.name
    holds_gil = True

    def __init__(self, step: Chunker, counts_text: bool) -> None:
        """Build the step's `ColumnChunker`. With `counts_text`, the input's bytes are counted."""
        self.tokenizer, self.reads = step.tokenizer, Reads((step.column,))
        self._chunks = ColumnChunker(step.tokenizer.tokenizer, step.max_tokens, step.overlap)
        self._counts_text = counts_text

    def schema(self, schema: pa.Schema) -> pa.Schema:
        """Return the schema with the chunks' columns: `text`, `start`, `end` and `length`."""
        return with_fields(schema, pa.schema(CHUNK_TYPES))

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Return a row for each chunk, with the other columns of its source row repeated."""
        texts = text_column(rows, self.reads.texts[0])
        columns, sources = self._chunks.columns(texts)
        if self._counts_text:
            counts.text_bytes += int(np.ptp(whole_texts(texts).starts))
        return rows.take(sources, columns)
