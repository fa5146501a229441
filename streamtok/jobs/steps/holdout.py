"""Keeps one side of a split that a fixed hash makes."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from ...adapters.text_arrays import as_texts, is_text
from ...corpus.arrays import boolean_array
from ...corpus.schemas import plain_type
from ...errors import InputError
from ...options import counted, in_use, option, values_of
from .base import Context, Step

SIDES = ("train", "validation")
SIDE_OPTION = "holdout_side"
_KEYLESS = "rows without holdout_key"


def _fraction(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text


@dataclass(frozen=True)
class Holdout(Step):
    holdout: float | None = option(
        None,
        "Put this share of the rows in DIR/validation, and the rest in DIR/train.",
        "FRACTION",
        parse=_fraction,
    )
    holdout_key: str | None = option(
        None, "The column whose hash chooses the side. Default: the text.", "C"
    )
    side: str = SIDES[0]

    def __post_init__(self) -> None:
        if self.holdout is None:
            if self.holdout_key is not None:
                raise InputError("holdout_key needs holdout, the share of the rows to hold out")
        elif not isinstance(self.holdout, float) or not 0 < self.holdout < 1:
            raise InputError(f"holdout must be between 0 and 1, as 0.01 is, not {self.holdout!r}")

    def prepare(self, context: Context) -> Sequence[Step]:
        return [] if self.holdout is None else [Side(self, self.holdout, context)]


class Side(Step):
    name: ClassVar = "holdout"

    def __init__(self, asked: Holdout, share: float, context: Context) -> None:
        self._asked, self._bound = asked, np.uint64(int(share * 2**64))
        self._key = context.texts[0] if asked.holdout_key is None else asked.holdout_key
        self._structured = context.structured and self._key == context.texts[0]
        self.reads = self.needs = () if asked.holdout_key is None else (self._key,)

    def identity(self) -> dict[str, Any]:
        return in_use(values_of(self._asked)) | {SIDE_OPTION: self._asked.side}

    def feed(self, batch: pa.Table) -> Iterable[pa.Table]:
        from xxhash import xxh64_intdigest

        keys = self._keys(batch[self._key])
        held = np.fromiter(map(xxh64_intdigest, keys), np.uint64, batch.num_rows) < self._bound
        return [batch.filter(boolean_array(held == (self._asked.side == SIDES[1])))]

    def count(self, batch: pa.Table, results: Sequence[pa.Table]) -> Mapping[str, int]:
        """Rows without a key are counted by the side that gets them."""
        (kept,) = results
        keys = self._keys(kept[self._key]) if self.needs and kept.num_rows else ()
        return {**super().count(batch, results), _KEYLESS: sum(not key for key in keys)}

    def warning(self, counts: Mapping[str, int]) -> str | None:
        if not (rows := counts.get(_KEYLESS)):
            return None
        return (
            f"holdout_key {self._key!r} is missing or empty in {counted(rows, 'row')}, and all "
            f"such rows go to {self._asked.side}: fill it in, or choose another column"
        )

    def _keys(self, column: pa.ChunkedArray) -> Iterator[Any]:
        """The bytes of each, as a CSV file would have them. So a null is empty."""
        kind = plain_type(column.type)
        if self._structured:
            yield from map(_canonical, column.cast(pa.binary() if is_text(kind) else kind))
            return
        if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
            column = column.cast(pa.string())
        elif not is_text(kind):
            raise InputError(
                f"holdout_key {self._key!r} holds {kind}, which formats write in different ways: "
                "choose a column of text or of whole numbers"
            )
        for texts in as_texts(column):
            data = texts.data.data
            for row, (start, stop) in enumerate(pairwise(texts.starts.tolist())):
                yield data[start:stop] if texts.valid is None or texts.valid[row] else b""


def _canonical(scalar: pa.Scalar) -> bytes:
    """Compact JSON with sorted keys and no null members, which Arrow adds to fill a struct."""
    value = scalar.as_py() or b""
    text = value if isinstance(value, bytes) else json.dumps(value, default=str).encode()
    with suppress(ValueError, RecursionError):
        value = json.loads(text, object_hook=lambda o: {k: o[k] for k in o if o[k] is not None})
        return json.dumps(value, sort_keys=True, separators=(",", ":")).encode() if value else b""
    return text
