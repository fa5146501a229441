"""`streamtok.decoder`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from ..adapters import arrays
from ..adapters.id_rows import flat_values
from ..adapters.lookup import id_column
from ..options import build, taking
from ..tokenizer.sources import LoadOptions
from .counts import Counts
from .pickling import StepTokenizer
from .rows import Rows
from .step import Context, Operator, Reads, RowFunction, Step, with_fields

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from typing_extensions import Unpack

    from ..keywords import DecoderKeywords


@taking(LoadOptions)
def decoder(
    tokenizer: Any,
    column: str = "input_ids",
    *,
    output_column: str = "text",
    skip_special_tokens: bool = True,
    **options: Unpack[DecoderKeywords],
) -> DecodeStep:
    """Return a function that turns a column of ids back into text, as `Tokenizer.decode` does.

        dataset.map(streamtok.decoder("tokenizer.json"), batched=True)

    It takes the same tokenizers and batches as `encoder`. A null row stays null. Ids that the
    tokenizer lacks are left out, and so are negative ones, such as the -100 of masked labels.

    Args:
        tokenizer: As for `encoder`.
        column: The column of id lists.
        output_column: The column for the text. It replaces a column of the same name.
        skip_special_tokens: Whether to leave special tokens out of the text.
    """
    loaded = StepTokenizer(tokenizer, build(LoadOptions, options))
    return DecodeStep(loaded, column, output_column, bool(skip_special_tokens)).checked()


@dataclass(frozen=True, eq=False, repr=False)
class DecodeStep(Step):
    """The step that `decoder` returns."""

    name: ClassVar = "decode"

    tokenizer: StepTokenizer
    column: str = "input_ids"
    output_column: str = "text"
    skip_special_tokens: bool = True

    def bind(self, context: Context) -> Sequence[Operator]:
        """Return the one operator that decodes the column."""
        return [_Decoding(self)]

    def identity(self, operators: Sequence[Operator]) -> dict[str, Any]:
        """Return the output column and `skip_special_tokens`, which a resumed job must repeat."""
        return {
            "decoded_column": self.output_column,
            "skip_special_tokens": self.skip_special_tokens,
        }

    def __repr__(self) -> str:
        return f"decoder(column={self.column!r}, output_column={self.output_column!r})"


class _Decoding(Operator):
    """The operator of `decoder`, which turns a column of ids into a column of text."""

    name = DecodeStep.name

    def __init__(self, step: DecodeStep) -> None:
        """Declare the column that is read, and build the tokenizer's decoder."""
        self._step, self.tokenizer = step, step.tokenizer
        self.reads = Reads((step.column,), structured=True)
        self.rowwise_reads = frozenset([step.column])
        self._decoder = step.tokenizer.tokenizer._batch_decoder()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as the step alone, from which the decoder is built again."""
        return _Decoding, (self._step,)

    def row_function(self) -> RowFunction:
        """Return a function that decodes one row's list of ids without Arrow."""
        step, decode = self._step, self._decoder.decode_list
        column, output, skips = step.column, step.output_column, step.skip_special_tokens

        def answer(row: dict[str, Any]) -> dict[str, Any] | None:
            """Return the text under its column's name, or None if `apply` must run."""
            text = decode(ids, skips) if type(ids := row.get(column)) is list else None
            return None if text is None else {output: text}

        return answer

    def schema(self, schema: pa.Schema) -> pa.Schema:
        """Return the schema with the output column of strings at its end."""
        return with_fields(schema, pa.schema({self._step.output_column: pa.string()}))

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Return the rows with the text of their ids added. Null ids give a null text."""
        column = id_column(rows, self._step.column)
        values, starts = flat_values(column)
        ids: NDArray[Any] = np.from_dlpack(values) if len(values) else np.empty(0, np.int32)
        ids = ids if ids.dtype == np.int32 else ids.astype(np.int64, copy=False)
        texts = self._decoder.decode(ids, starts, self._step.skip_special_tokens)
        decoded = arrays.strings(texts.data, texts.starts, arrays.validity(column))
        return rows.with_columns({self._step.output_column: decoded})
