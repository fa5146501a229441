"""`streamtok.decoder`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from ..adapters import arrays
from ..adapters.id_lists import id_column
from ..adapters.id_rows import IdRows
from ..options import taking
from ..tokenizer.sources import LoadOptions, as_tokenizer
from .function import MapFunction
from .pickling import Picklable

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..adapters.batch import Batch
    from ..tokenizer import Tokenizer


@taking(LoadOptions)
def decoder(
    tokenizer: Any,
    column: str = "input_ids",
    *,
    output_column: str = "text",
    skip_special_tokens: bool = True,
    **options: Any,
) -> Decoder:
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
    return Decoder(as_tokenizer(tokenizer, **options), column, output_column, skip_special_tokens)


_DEFAULTS = {"column": "input_ids", "output_column": "text", "skip_special_tokens": True}


class Decoder(MapFunction, Picklable):
    """The function that `decoder` returns."""

    def __init__(self, tokenizer: Tokenizer, column: str, output_column: str, skip: bool) -> None:
        options = zip(_DEFAULTS, (column, output_column, bool(skip)), strict=True)
        changed = {name: value for name, value in options if value != _DEFAULTS[name]}
        self._load(tokenizer, json.dumps(changed))

    def _prepare(self, tokenizer: Tokenizer, options: str) -> None:
        values = (_DEFAULTS | json.loads(options)).values()
        self._column, self._output_column, self._skip_special_tokens = values
        self._decoder = tokenizer._batch_decoder()

    def _apply(self, batch: Batch) -> Any:
        column = id_column(batch, self._column)
        values, lengths = IdRows.of(column)
        ids: NDArray[Any] = (
            values if values.dtype == np.int32 else values.astype(np.int64, copy=False)
        )
        starts = np.concatenate([[0], np.cumsum(lengths)])
        texts = self._decoder.decode(ids, starts, self._skip_special_tokens)
        decoded = arrays.strings(texts.data, texts.starts, arrays.validity(column))
        return batch.add({self._output_column: decoded})

    def __repr__(self) -> str:
        return f"decoder(column={self._column!r}, output_column={self._output_column!r})"
