"""Divides a job's rows between `train` and `validation`, by a fixed hash."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ..adapters.text_arrays import is_text
from ..corpus.schemas import plain_type
from ..engine.interface import texts_of
from ..errors import InputError
from ..options import counted, option
from ..pipeline.counts import Counts
from ..pipeline.rows import Rows
from .hashing import is_blank, key_texts, xxh64

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..adapters.arrays import Column
    from ..engine.interface import Texts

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
    """The options that set some rows aside for validation."""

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
        """Raise `InputError` unless `holdout` is a float between 0 and 1, or neither is given."""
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
        """Divide rows by the hash of their key, and return each side's rows and counts."""
        keys = self._keys(rows.columns[self.key])
        held = self._is_held(keys)
        sides = {}
        for side, kept in zip(SIDES, (~held, held), strict=True):
            counts = Counts()
            counts.dropped[HOLDOUT] = len(rows) - int(np.count_nonzero(kept))
            if not self.is_text_column:
                counts.keyless_rows = int(np.count_nonzero(kept & is_blank(keys)))
            sides[side] = rows.filter(kept), counts
        return sides

    def warning(self, counts: Counts) -> str | None:
        """Return a warning if rows have no key, since they all go to one side, or else None."""
        if not counts.keyless_rows:
            return None
        side = SIDES[self._is_held(texts_of([b""])).item()]
        return (
            f"holdout_key {self.key!r} is missing or empty in {counted(counts.keyless_rows, 'row')}"
            f", and all such rows go to {side}: fill it in, or choose another column"
        )

    def _is_held(self, keys: Texts) -> NDArray[np.bool_]:
        """Return for each key whether its row goes to validation."""
        return xxh64(keys) < np.uint64(int(self.share * 2**64))

    def _keys(self, column: Column) -> Texts:
        """Return the bytes to hash for each row: its key as text, or a chat as canonical JSON."""
        if not self.structured:
            return key_texts(column, f"holdout_key {self.key!r}")
        kind = plain_type(column.type)
        return texts_of([*map(_canonical, column.cast(pa.binary() if is_text(kind) else kind))])


def _canonical(scalar: pa.Scalar) -> bytes:
    """Return a value as compact JSON with sorted keys, less the null members of its objects.

    A null or empty value gives empty bytes. Text that is not JSON stays as it is.
    """
    value = scalar.as_py() or b""
    text = value if isinstance(value, bytes) else json.dumps(value, default=str).encode()
    with suppress(ValueError, RecursionError):
        value = json.loads(text, object_hook=lambda o: {k: o[k] for k in o if o[k] is not None})
        return json.dumps(value, sort_keys=True, separators=(",", ":")).encode() if value else b""
    return text
