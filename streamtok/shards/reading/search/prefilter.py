"""Rules out nearly all places in an array of ids as places of a text, without decoding them.

Wherever the text lies across several tokens, each border between two of them *fits*: there is a
place in the text at which the first may end and the second may begin. Two tables by id hold those
places as bits. If no fewer than n tokens can spell the text, n - 1 borders in a row must fit, so
only every (n - 1)th border is looked at, and the neighbours of the few that fit.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....engine.token_bytes import REPLACEMENT, ByteTable, TokenBytes

_MOST_BYTES = 64  # of the text, with a bit for each
_BORDERS_AT_ONCE = 1 << 15  # so that the arrays of one round stay in the processor's cache


class _Alignments(NamedTuple):
    """Bit masks of the byte offsets in the sought text at which each token may begin, or end."""

    bits: NDArray[np.uint64]  # by id. Bit i is for the token's first, or last, byte at byte i
    by_size: list[int]  # item k: the places at which some token matches for more than k bytes


class Prefilter:
    """Finds the tokens at which a text may lie. It never misses one."""

    def __init__(self, tokens: TokenBytes, text: bytes) -> None:
        """Build the tables of where in `text`, of up to 64 bytes, each token may begin and end."""
        tables = tokens.tables
        # A document's first token has none before it, and its last has none after it.
        ends = [
            _align(table, text, True)
            for table in _distinct(tables[False, False], tables[True, False])
        ]
        begins = [
            _align(table, text, False)
            for table in _distinct(tables[False, False], tables[False, True])
        ]
        # In both of these, bit i is for the border after byte i.
        self._ends = np.bitwise_or.reduce([each.bits for each in ends])
        self._begins = np.bitwise_or.reduce([each.bits for each in begins]) >> np.uint64(1)
        self._run = max(1, _fewest_tokens(len(text), ends, begins) - 1)
        self._holds = np.zeros(len(tokens.known), bool)  # the tokens with the whole text in them
        for table in _distinct(*tables.values()):
            self._holds[_holders(table, text)] = True

    @classmethod
    def of(cls, tokens: TokenBytes | None, text: bytes) -> Prefilter | None:
        """Return a prefilter for a UTF-8 text, or None if the ids cannot tell where it may lie.

        That is so if the `tokens`' bytes are unknown, or if the text has nothing but U+FFFD.
        """
        # U+FFFD may stand for any bytes. Where the text is, each part of it is too.
        part = max(text.split(REPLACEMENT), key=len)[:_MOST_BYTES]
        return cls(tokens, part) if tokens and part else None

    def candidates(self, ids: NDArray[Any]) -> NDArray[np.intp]:
        """Return sorted positions in `ids` at which the text may lie, and miss no occurrence."""
        step = _BORDERS_AT_ONCE * self._run
        found, whole = [np.empty(0, np.intp)], self._holds.any()
        inside = []
        for start in range(0, len(ids), step):
            piece = ids[start : start + step + 1]
            fits = self._fit(piece[: -1 : self._run], piece[1 :: self._run])
            found.append(np.flatnonzero(fits) * self._run + start)
            if whole:
                inside.append(np.flatnonzero(self._holds.take(piece[:step], mode="clip")) + start)
        borders = np.concatenate(found)
        if self._run > 1:
            around = self._fitting_beside(ids, borders, -1) + self._fitting_beside(ids, borders, 1)
            borders = borders[around + 1 >= self._run]
        return np.sort(np.concatenate([borders, *inside]), kind="stable") if inside else borders

    def _fit(self, before: NDArray[Any], after: NDArray[Any]) -> NDArray[np.bool_]:
        """Return for each pair of neighbouring ids whether the text may run across their border."""
        bits = self._ends.take(before, mode="clip")
        bits &= self._begins.take(after, mode="clip")
        fits: NDArray[np.bool_] = bits != 0
        return fits

    def _fitting_beside(
        self, ids: NDArray[Any], borders: NDArray[np.intp], direction: int
    ) -> NDArray[np.intp]:
        """Count the consecutive borders beside each of `borders` that the text may run across.

        `direction` is -1 or 1, and the count stops once it is enough for the text. A border is
        named by the position of the token before it.
        """
        counts, going = np.zeros(len(borders), np.intp), np.arange(len(borders))
        for distance in range(1, self._run):
            at = (borders[going] + direction * distance).clip(0, len(ids) - 2)
            going = going[self._fit(ids[at], ids[at + 1])]
            if not len(going):
                break
            counts[going] = distance
        return counts


def _distinct(*tables: ByteTable) -> Iterable[ByteTable]:
    """Return these byte tables without repeats of one object. Most decoders have only one."""
    return {id(table): table for table in tables}.values()


def _align(table: ByteTable, text: bytes, backwards: bool) -> _Alignments:
    """Return for each token a bit mask of the offsets in `text` at which its first byte may lie.

    With `backwards`, they are those of its last byte. `table` has the tokens' bytes, which must
    agree with the text where they overlap it. A token may reach beyond the text, and one without
    bytes matches everywhere. The result also has those masks merged by length of match.
    """
    everywhere = (1 << len(text)) - 1
    differing = [everywhere] * 256  # by byte value: the places that have another
    for place, byte in enumerate(text):
        differing[byte] ^= 1 << place
    mismatches = np.array(differing, np.uint64)
    bits, by_size = np.full(len(table.sizes), everywhere, np.uint64), []
    ids = np.flatnonzero(table.sizes)
    for done in range(len(text)):
        shift = np.uint64(done)
        if backwards:
            ruled_out = (mismatches << shift)[
                table.data[table.starts[ids] + table.sizes[ids] - 1 - done]
            ]
        else:
            ruled_out = (mismatches >> shift)[table.data[table.starts[ids] + done]]
        bits[ids] = left = bits[ids] & ~ruled_out
        by_size.append(int(np.bitwise_or.reduce(left)))
        ids = ids[(left != 0) & (table.sizes[ids] > done + 1)]
        if not len(ids):
            break
    return _Alignments(bits, by_size)


def _fewest_tokens(size: int, ends: list[_Alignments], begins: list[_Alignments]) -> int:
    """Return a lower bound on the number of tokens across which a text of `size` bytes can lie.

    `ends` and `begins` are the results of `_align` for the text, backwards and forwards.
    """
    firsts = (k + 1 for each in ends for k, places in enumerate(each.by_size) if places >> k & 1)
    reaches = [
        place + max(sum(places >> place & 1 for places in each.by_size) for each in begins)
        for place in range(size)
    ]
    covered, count = max(firsts, default=1), 1
    while covered < size:
        covered, count = max(covered + 1, *reaches[: covered + 1]), count + 1
    return count


def _holders(table: ByteTable, text: bytes) -> NDArray[np.intp]:
    """Return the ids of the tokens that have the whole text within them."""
    places = np.flatnonzero(table.data[: max(0, len(table.data) - len(text) + 1)] == text[0])
    for offset, byte in enumerate(text[1:], 1):
        places = places[table.data[places + offset] == byte]
    ids = table.starts.searchsorted(places, "right") - 1
    holders: NDArray[np.intp] = ids[places + len(text) <= table.starts[ids] + table.sizes[ids]]
    return holders
