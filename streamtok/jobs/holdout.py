"""Divides a job's rows between `train` and `validation`, by a fixed hash."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ..adapters.text_arrays import is_text, whole_texts
from ..corpus.schemas import plain_type
from ..errors import InputError
from ..options import counted, option
from ..pipeline.counts import Counts
from ..pipeline.rows import Rows

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..adapters.arrays import Column

SIDES = ("train", "validation")
SIDE_OPTION = "holdout_side"
HOLDOUT = "holdout"  # each side counts the other's rows as dropped by this


def _fraction(text: str) -> float | str:
    """Parse a number, or leave the text for the error message."""
    with suppress(ValueError):
        return float(text)
    return text


@dataclass(frozen=True)
class HoldoutOptions:
    holdout: float | None = option(
        None,
        "Put this share of the rows in DIR/validation, and the rest in DIR/train.",
        "FRACTION",
        parse=_fraction,
    )
    holdout_key: str | None = option(
        None, "The column whose hash chooses the side. Default: the text.", "C"
    )

    def __post_init__(self) -> None:
        if self.holdout is None:
            if self.holdout_key is not None:
                raise InputError("holdout_key needs holdout, the share of the rows to hold out")
        elif not isinstance(self.holdout, float) or not 0 < self.holdout < 1:
            raise InputError(f"holdout must be between 0 and 1, as 0.01 is, not {self.holdout!r}")


@dataclass(frozen=True)
class Holdout:
    """Called with a batch, returns the rows and counts of each side, as a `Fork` takes them."""

    share: float
    key: str
    is_text_column: bool  # if so, an empty key is no mistake
    structured: bool  # whether the key is a conversation

    def __call__(self, rows: Rows) -> dict[str, tuple[Rows, Counts]]:
        hashes, sizes = self._hashes(rows.columns[self.key])
        held = hashes < np.uint64(int(self.share * 2**64))
        sides = {}
        for side, kept in zip(SIDES, (~held, held), strict=True):
            counts = Counts()
            counts.dropped[HOLDOUT] = len(rows) - int(np.count_nonzero(kept))
            if not self.is_text_column:
                counts.keyless_rows = int(np.count_nonzero(kept & (sizes == 0)))
            sides[side] = rows.filter(kept), counts
        return sides

    def warning(self, counts: Counts) -> str | None:
        """Return a warning if rows have no key, since they all go to one side."""
        if not counts.keyless_rows:
            return None
        from xxhash import xxh64_intdigest

        side = SIDES[xxh64_intdigest(b"") < int(self.share * 2**64)]
        return (
            f"holdout_key {self.key!r} is missing or empty in {counted(counts.keyless_rows, 'row')}"
            f", and all such rows go to {side}: fill it in, or choose another column"
        )

    def _hashes(self, column: Column) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        """Return the XXH64 and the size of each key, as a CSV file has it. So a null is empty."""
        from xxhash import xxh64_intdigest

        keys = [*self._keys(column)]
        hashes = np.fromiter(map(xxh64_intdigest, keys), np.uint64, len(keys))
        return hashes, np.fromiter(map(len, keys), np.int64, len(keys))

    def _keys(self, column: Column) -> Iterator[Any]:
        kind = plain_type(column.type)
        if self.structured:
            yield from map(_canonical, column.cast(pa.binary() if is_text(kind) else kind))
            return
        if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
            column = column.cast(pa.string())
        elif not is_text(kind):
            raise InputError(
                f"holdout_key {self.key!r} holds {kind}, which formats write in different ways: "
                "choose a column of text or of whole numbers"
            )
        texts = whole_texts(column)
        data = texts.data.data
        for row, (start, stop) in enumerate(pairwise(texts.starts.tolist())):
            yield data[start:stop] if texts.valid is None or texts.valid[row] else b""


def _canonical(scalar: pa.Scalar) -> bytes:
    """Return a value as compact JSON with sorted keys, less the nulls that fill a struct."""
    value = scalar.as_py() or b""
    text = value if isinstance(value, bytes) else json.dumps(value, default=str).encode()
    with suppress(ValueError, RecursionError):
        value = json.loads(text, object_hook=lambda o: {k: o[k] for k in o if o[k] is not None})
        return json.dumps(value, sort_keys=True, separators=(",", ":")).encode() if value else b""
    return text
