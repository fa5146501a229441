"""`Tokenizer.encode_batch` at the speed of columns: each `Encoding` is a view of one row."""

from __future__ import annotations

from functools import cached_property
from itertools import chain, pairwise, repeat
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from ...columns.encode import ColumnEncoder
from ...columns.settings import Settings
from ...encoding import Encoding
from ...errors import StreamtokError

if TYPE_CHECKING:
    from ...encoding import Deferred
    from ...encoding.table import Span, Table
    from ...tokenizer import Tokenizer
    from ...tokenizer.snapshot import Snapshot

# Setting up columns costs about as much as encoding this many short rows one at a time.
_FEWEST_ROWS = 8
# The fields of a group are made together: the first at once, the others when they are asked for.
_GROUPS = (
    ("input_ids", "attention_mask", "token_type_ids", "special_tokens_mask"),
    ("offset_mapping",),
    ("word_ids",),
)

# The attribute of an `Encoding` for each field of a `transformers` tokenizer's answer.
ATTRIBUTES = {
    "input_ids": "ids",
    "token_type_ids": "type_ids",
    "attention_mask": "attention_mask",
    "special_tokens_mask": "special_tokens_mask",
    "offset_mapping": "offsets",
}

_encoders: WeakKeyDictionary[Snapshot, dict[tuple[bool, bool], dict[str, ColumnEncoder]]]
_encoders = WeakKeyDictionary()


def encode_together(
    tokenizer: Tokenizer, items: list[Any], is_pretokenized: bool, add_special_tokens: bool
) -> list[Encoding] | None:
    """Return None for what is better done a row at a time, which also words every error."""
    snapshot = tokenizer._current()
    cut = snapshot.spec.truncation
    if len(items) < _FEWEST_ROWS or (cut and cut.stride) or not snapshot.compiled.can_read_twice:
        return None
    sides = _sides(items, is_pretokenized)
    if sides is None:
        return None
    kind = pa.large_list(pa.large_string()) if is_pretokenized else pa.large_string()
    switches = bool(add_special_tokens), bool(tokenizer.encode_special_tokens)
    try:
        encoders = _encoders.setdefault(snapshot, {})
        if switches not in encoders:
            encoders[switches] = _new_encoders(tokenizer, snapshot, *switches)
        texts = [pa.array(side, kind) for side in sides]
        batch = _Batch(snapshot, switches, encoders[switches], texts)
    except (StreamtokError, UnicodeError):
        return None
    return list(map(_Row, repeat(batch), range(len(items))))


def rows_of(encodings: list[Encoding], field: str) -> list[Any]:
    """Return one field for all that a call of `encode_batch` gave."""
    if field == "length":
        return list(map(len, encodings))
    if isinstance(encodings[0], _Row) and field in _GROUPS[0]:
        batch = encodings[0]._batch
        values, bounds = batch[field].data, pairwise(batch.starts)
        if field != "input_ids" and len(values) and not np.ptp(batch[field]):
            same = [values[0]]  # a mask, where nothing is padded
            return [same * (stop - start) for start, stop in bounds]
        return [values[start:stop].tolist() for start, stop in bounds]
    return [getattr(encoding, ATTRIBUTES[field]) for encoding in encodings]


def _sides(items: list[Any], is_pretokenized: bool) -> list[Any] | None:
    """Return the texts, or the first and the second ones, if all items have one plain form."""

    def are_texts(values: Any) -> bool:
        if is_pretokenized:
            if not set(map(type, values)) <= {list, tuple}:
                return False
            values = chain.from_iterable(values)
        return set(map(type, values)) <= {str}

    if are_texts(items):
        return [items]
    if not set(map(type, items)) <= {list, tuple} or set(map(len, items)) != {2}:
        return None
    sides = list(zip(*items, strict=True))
    return sides if all(map(are_texts, sides)) else None


def _new_encoders(
    tokenizer: Tokenizer, snapshot: Snapshot, add_special_tokens: bool, split_special_tokens: bool
) -> dict[str, ColumnEncoder]:
    settings = Settings(
        add_special_tokens=add_special_tokens,
        truncation=snapshot.spec.truncation,
        padding=snapshot.spec.padding,
        split_special_tokens=split_special_tokens,
    )
    encoders: dict[str, ColumnEncoder] = {}
    for fields in _GROUPS:
        encoder = ColumnEncoder.settled(tokenizer, settings._replace(fields=fields))
        encoders |= dict.fromkeys(fields, encoder)
    return encoders


class _Batch(dict[str, Any]):
    """The values of each field, end to end. Row i has those from `starts[i]` to `starts[i + 1]`."""

    def __init__(
        self,
        snapshot: Snapshot,
        switches: tuple[bool, bool],
        encoders: dict[str, ColumnEncoder],
        texts: list[pa.Array],
    ) -> None:
        self._snapshot, self._switches = snapshot, switches
        self._encoders, self._texts = encoders, texts
        self.__missing__("input_ids")

    def __missing__(self, field: str) -> Any:
        for name, column in self._encoders[field].columns(*self._texts).items():
            if not isinstance(column, pa.Array):
                raise StreamtokError("a batch has too many tokens for this: pass fewer texts")
            values = column.values
            if name == "input_ids":
                self.starts: list[int] = np.from_dlpack(column.offsets).tolist()
            if name == "offset_mapping":
                self[name] = np.from_dlpack(values.values).reshape(-1, 2)
            else:
                self[name] = np.from_dlpack(values.fill_null(-1) if values.null_count else values)
        return self[field]

    def alone(self, row: int) -> Encoding:
        """Encode a row again, for all that the columns do not hold."""
        texts = (side[row].as_py() for side in self._texts)
        encoding = self._snapshot.encode(
            tuple(text if isinstance(text, str) else tuple(text) for text in texts), *self._switches
        )
        padding = self._snapshot.spec.padding
        if padding is None:
            return encoding
        return encoding._padded(padding, padding.target(self.starts[row + 1] - self.starts[row]))


def _field(name: str) -> Any:
    def values(row: _Row) -> Any:
        return row._values(name).tolist()

    return property(values)


class _Row(Encoding):
    def __init__(self, batch: _Batch, row: int) -> None:
        self._batch, self._row = batch, row

    def _values(self, field: str) -> Any:
        starts = self._batch.starts
        return self._batch[field][starts[self._row] : starts[self._row + 1]]

    ids = _ids = _field("input_ids")
    type_ids = _field("token_type_ids")
    attention_mask = _field("attention_mask")
    special_tokens_mask = _field("special_tokens_mask")

    @property
    def offsets(self) -> list[Span]:
        starts, ends = self._values("offset_mapping").T.tolist()
        return list(zip(starts, ends, strict=True))

    @property
    def word_ids(self) -> list[int | None]:
        words = self._values("word_ids").tolist()
        return [None if word < 0 else word for word in words]

    @cached_property
    def _source(self) -> Table | Deferred:  # type: ignore[override]
        return self._batch.alone(self._row)._source

    def _set(self, table: Table) -> None:
        """Once changed, it is no longer a row of the batch."""
        self.__class__ = Encoding  # type: ignore[assignment]
        vars(self).clear()
        self._set(table)

    def __len__(self) -> int:
        return self._batch.starts[self._row + 1] - self._batch.starts[self._row]

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoding, (), self.__getstate__()
