"""`streamtok.packer`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa

from ..columns.pack import Packer
from ..columns.pickling import SEMANTICS
from ..errors import InputError
from .function import MapFunction
from .id_lists import id_column

if TYPE_CHECKING:
    from .batch import Batch


def packer(
    length: int,
    column: str = "input_ids",
    *,
    strategy: Literal["concatenate", "best-fit"] = "concatenate",
) -> PackFunction:
    """Return a function that packs a batch of documents into rows of at most `length` tokens.

        dataset.map(streamtok.packer(2048), batched=True, remove_columns=dataset.column_names)

    The new rows have `input_ids`, and `seq_lengths`: the length of each document, or piece of one,
    in the row. No token is dropped. A map function is not told which batch is the last, so it packs
    each batch alone, and each may end in a short row.

    Args:
        length: The most tokens in a row.
        column: The column of id lists.
        strategy: "concatenate" fills the rows in order, cutting a document wherever a row ends.
            "best-fit" cuts only documents longer than a row, and arranges the rest to waste little.
    """
    Packer(length, strategy)  # refuses bad options now, and not in a worker
    return PackFunction(length, column, strategy, SEMANTICS)


@dataclass(frozen=True)
class PackFunction(MapFunction):
    """The function that `packer` returns."""

    length: int
    column: str = "input_ids"
    strategy: str = "concatenate"
    semantics: int = field(default=1, repr=False)  # part of the `datasets` fingerprint

    def _apply(self, batch: Batch) -> Any:
        ids = id_column(batch, self.column)
        try:
            ids = ids.cast(pa.large_list(pa.int32()))
        except pa.ArrowInvalid as error:
            raise InputError(f"column {self.column!r} must hold 32-bit ids: {error}") from None
        # A shuffled dataset hands over a chunk for each row.
        documents = pa.Table.from_arrays([ids], ["input_ids"]).combine_chunks()
        rows = Packer(self.length, self.strategy)
        packed = pa.concat_tables([rows.feed(documents), rows.flush()])
        return batch.replace({name: packed[name] for name in packed.column_names})
