"""Adjusts the offsets of many tokens at once."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..processors.trimming import count_blanks

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..engine.interface import Texts, Tokens
    from ..models import Model


class SpaceCounter:
    """Counts the spaces at each end of tokens' strings, as `trim_offsets` sees them."""

    def __init__(self, model: Model) -> None:
        self._model = model
        # By id, each count plus one. Zero means not yet looked up.
        self._table: NDArray[np.int32] = np.zeros((0, 2), np.int32)

    def count(self, tokens: Tokens) -> NDArray[np.int32]:
        """Return the leading and trailing spaces of each token, in the shape (tokens, 2)."""
        table = self._table
        if (highest := int(tokens.ids.max(initial=0))) >= len(table):
            table = self._table = np.zeros((2 * highest + 1, 2), np.int32)
        counts = table.take(tokens.ids, axis=0)
        if not counts.all():
            new = np.unique(tokens.ids[(counts == 0).any(axis=1)]).tolist()
            table[new] = np.add([count_blanks(self._model.id_to_token(id) or "") for id in new], 1)
            counts = table.take(tokens.ids, axis=0)
        counts -= 1
        for place, spelling in tokens.spellings.items():
            counts[place] = count_blanks(spelling)
        return counts


def trim(
    offsets: NDArray[np.int32],
    spaces: NDArray[np.int32],
    firsts: NDArray[np.int64],
    add_prefix_space: bool,
) -> None:
    """Move character offsets in past the spaces. `firsts` are the tokens that begin a sequence."""
    starts, ends, leading = offsets[:, 0], offsets[:, 1], spaces[:, 0]
    if add_prefix_space:
        spared = np.concatenate([firsts, np.flatnonzero(starts == 0)])
        leading = leading.copy()
        leading[spared[leading[spared] == 1]] = 0
    np.minimum(starts + leading, ends, out=starts, where=leading > 0)
    some = np.flatnonzero(spaces[:, 1] > 0)
    moved = ends[some] - spaces[some, 1]
    ends[some] = np.where(moved < 0, ends[some], np.maximum(moved, starts[some]))


def to_bytes(
    offsets: NDArray[np.int32], texts: Texts, rows: NDArray[np.int64]
) -> NDArray[np.int32]:
    """Turn character offsets into byte offsets. Token i comes from the text `rows[i]`."""
    starts = texts.starts - texts.starts[0]
    data = texts.data[texts.starts[0] : texts.starts[-1]]
    begins = np.append(data & 0xC0 != 0x80, True)
    begins[starts] = True  # a null row may hold any bytes
    positions = np.flatnonzero(begins)
    characters = np.searchsorted(positions, starts)[rows, None] + offsets
    in_bytes: NDArray[np.int64] = positions[characters] - starts[rows, None]
    return in_bytes.astype(np.int32)
