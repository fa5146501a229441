"""Tokenized documents laid end to end, with every column that has a value for each token."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...adapters import arrays
from ...adapters.id_rows import flat_values
from ...errors import InputError, RowError
from .loss_masks import LOSS_COLUMNS, learned_tokens

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Documents(NamedTuple):
    """Tokenized documents in flat columns. Document i spans `starts[i]` to `starts[i + 1]`.

    A document may be empty.
    """

    values: dict[str, pa.Array]  # `input_ids` first
    starts: NDArray[np.int64]
    origins: NDArray[np.int64] | None = None  # a number for each document
    continues: bool = False  # whether the first document has lost its start to `split`

    @classmethod
    def of(
        cls, columns: Mapping[str, pa.Array], origins: NDArray[np.int64] | None = None
    ) -> Documents:
        """Return the documents of these list columns, one for each row, with flat values.

        Raises `RowError` where a column's row is not as long as that of `input_ids`.
        """
        ids, starts = flat_values(columns["input_ids"])
        values = {"input_ids": ids}
        for name, column in columns.items():
            if name != "input_ids":
                values[name] = _per_token(column, name, starts)
        return cls(values, starts, origins)

    @classmethod
    def joined(cls, parts: Sequence[Documents]) -> Documents:
        """Concatenate one or more sets of documents, in order."""
        first = parts[0]
        if len(parts) == 1:
            return first
        values = {n: pa.concat_arrays([part.values[n] for part in parts]) for n in first.values}
        starts = starts_of(np.concatenate([part.lengths for part in parts]))
        origins = [part.origins for part in parts if part.origins is not None]
        return cls(values, starts, np.concatenate(origins) if origins else None, first.continues)

    @property
    def tokens(self) -> int:
        """The number of tokens in all the documents."""
        return self.starts.item(-1)

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The number of tokens in each document."""
        return self.starts[1:] - self.starts[:-1]

    def split(self, count: int) -> tuple[Documents, Documents]:
        """Return the first `count` tokens, and the rest. A document may be cut in two."""
        begun = int(self.starts.searchsorted(count))
        is_cut = bool(self.starts[begun] > count)
        ended = begun - is_cut
        head = Documents(
            {name: values[:count] for name, values in self.values.items()},
            np.append(self.starts[:begun], count),
            None if self.origins is None else self.origins[:begun],
            self.continues,
        )
        return head, Documents(
            {name: values[count:] for name, values in self.values.items()},
            np.maximum(self.starts[ended:] - count, 0),
            None if self.origins is None else self.origins[ended:],
            is_cut,
        )

    def truncated(self, lengths: NDArray[np.int64]) -> Documents:
        """Return the documents cut to their first tokens, as many of each as `lengths` gives."""
        values = self.values_at(ranges(self.starts[:-1], lengths))
        return self._replace(values=values, starts=starts_of(lengths))

    def unpadded(self, attention_mask: pa.Array) -> Documents:
        """Return the documents without the tokens at which the attention mask is zero.

        A mask that holds no numbers is ignored. Raises `RowError` if one with a zero has another
        length than the ids.
        """
        mask = flat_values(attention_mask)[0]
        if not _is_numeric(mask.type) or as_numbers(mask, "attention_mask").all():
            return self
        _per_token(attention_mask, "attention_mask", self.starts)
        kept = np.flatnonzero(as_numbers(mask, "attention_mask"))
        return self._replace(values=self.values_at(kept), starts=kept.searchsorted(self.starts))

    def values_at(self, places: NDArray[np.int64]) -> dict[str, pa.Array]:
        """Return each column's values for the tokens at these places."""
        return {name: _picked(values, places) for name, values in self.values.items()}

    def learned(self) -> NDArray[np.bool_] | None:
        """Return which tokens are learned, or None if there are no labels and no loss mask."""
        names = [name for name in self.values if name in LOSS_COLUMNS]
        return learned_tokens({n: as_numbers(self.values[n], n) for n in names}) if names else None


def starts_of(lengths: NDArray[Any]) -> NDArray[np.int64]:
    """Return where each of these lengths starts when they lie end to end, and their sum."""
    return np.append(0, np.cumsum(lengths, dtype=np.int64))


def ranges(starts: NDArray[np.int64], sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return `range(start, start + size)` for each start and size, end to end."""
    numbers = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    numbers += np.arange(len(numbers))
    return numbers


def as_numbers(values: pa.Array, name: str) -> NDArray[Any]:
    """Return the flat values of the labels or mask `name` in NumPy, with booleans as int8.

    Raises `InputError` for a null, or for values that are no numbers.
    """
    if len(values) == 0:
        return np.empty(0, np.int32)
    if values.null_count:
        raise InputError(f"column {name!r} has a null among its values: give each token a number")
    if not _is_numeric(values.type):
        raise InputError(f"column {name!r} must hold a number for each token, not {values.type}")
    return np.from_dlpack(values.cast(pa.int8()) if pa.types.is_boolean(values.type) else values)


def _is_numeric(kind: pa.DataType) -> bool:
    """Tell whether an Arrow type is an integer, a float or a boolean."""
    types = pa.types
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind))


def _picked(values: pa.Array, places: NDArray[np.int64]) -> pa.Array:
    """Return the values at these places. Arrow's `take` would first import `pyarrow.compute`."""
    if len(places) == 0:
        return values[:0]
    if pa.types.is_integer(values.type) and not values.null_count:
        return arrays.integers(np.from_dlpack(values)[places], values.type)
    return values.take(arrays.integers(places, pa.int64()))


def _per_token(column: pa.Array, name: str, starts: NDArray[np.int64]) -> pa.Array:
    """Return the flat values of a list column, checking that it has one for each token.

    Raises `RowError` if its rows do not begin at `starts`.
    """
    values, own = flat_values(column)
    for row in np.flatnonzero(own[1:] != starts[1:])[:1]:
        raise RowError(
            int(row),
            f"it has {starts[row + 1] - starts[row]} ids but {own[row + 1] - own[row]} values in "
            f"{name!r}: only a column with a value for each token can be packed, so correct it "
            "or remove it first",
        )
    return values
