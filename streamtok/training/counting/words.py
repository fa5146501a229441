"""Words with their counts, packed into arrays so that no loop in Python has to touch them."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...text.byte_alphabet import BYTE_CHARS

_BYTE_CODES = np.array([ord(char) for char in BYTE_CHARS], np.uint32)


class Words(NamedTuple):
    """A block of words. Word i is `symbols[starts[i]:starts[i + 1]]`, seen `counts[i]` times.

    The symbols are bytes (uint8) while words are counted, and then code points or ids (uint32).
    """

    symbols: NDArray[Any]
    starts: NDArray[np.int64]
    counts: NDArray[np.uint64]

    @classmethod
    def of_bytes(cls, words: list[bytes], counts: Iterable[int]) -> Words:
        """Pack a list of byte strings with their counts."""
        symbols = np.frombuffer(b"".join(words), np.uint8)
        return cls(
            symbols, starts_of([len(word) for word in words]), np.fromiter(counts, np.uint64)
        )

    @classmethod
    def of_strings(cls, words: list[str]) -> Words:
        """Return the words as code points, each seen once."""
        starts = starts_of([len(word) for word in words])
        return cls(_code_points("".join(words)), starts, np.ones(len(words), np.uint64))

    @classmethod
    def cut_from(cls, symbols: NDArray[Any], places: NDArray[Any], lengths: NDArray[Any]) -> Words:
        """Return the slices of `symbols` that start at `places`, of `lengths`, each seen once."""
        starts = starts_of(lengths)
        indices = np.repeat(places - starts[:-1], lengths) + np.arange(starts[-1])
        return cls(symbols[indices], starts, np.ones(len(lengths), np.uint64))

    @classmethod
    def joined(cls, parts: list[Words]) -> Words:
        """Concatenate blocks of words."""
        return cls(
            np.concatenate([part.symbols for part in parts]),
            starts_of(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.counts for part in parts]),
        )

    @property
    def size(self) -> int:
        """The number of words."""
        return len(self.counts)

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The number of symbols in each word."""
        return np.diff(self.starts)

    def word(self, index: int) -> bytes:
        """Return the bytes of one word."""
        return self.symbols[self.starts[index] : self.starts[index + 1]].tobytes()

    def part(self, start: int, stop: int) -> Words:
        """Return the words from index `start` to `stop`."""
        starts = self.starts[start : stop + 1]
        return Words(
            self.symbols[starts[0] : starts[-1]], starts - starts[0], self.counts[start:stop]
        )

    def where(self, kept: NDArray[np.bool_]) -> Words:
        """Return the words for which `kept` is true."""
        lengths = self.lengths
        symbols = self.symbols[np.repeat(kept, lengths)]
        return Words(symbols, starts_of(lengths[kept]), self.counts[kept])

    def without(self, symbol: int) -> Words:
        """Return the words with every occurrence of one symbol deleted."""
        gone = np.flatnonzero(self.symbols == symbol)
        if not len(gone):
            return self
        starts = self.starts - np.searchsorted(gone, self.starts)
        return Words(np.delete(self.symbols, gone), starts, self.counts)

    def characters(self, byte_level: bool) -> Words:
        """Convert words of bytes to code points: as UTF-8, or in ByteLevel's alphabet."""
        if byte_level:
            return self._replace(symbols=_BYTE_CODES.take(self.symbols))
        trailing = np.flatnonzero(self.symbols & 0xC0 == 0x80)
        starts = self.starts - np.searchsorted(trailing, self.starts)
        return Words(_code_points(str(self.symbols.data, "utf-8")), starts, self.counts)

    def utf8(self) -> Words:
        """Convert words of code points to words of UTF-8 bytes."""
        data = np.frombuffer(self._text().encode(), np.uint8)
        leading = np.append(np.flatnonzero(data & 0xC0 != 0x80), len(data))
        return Words(data, leading[self.starts], self.counts)

    def strings(self) -> list[str]:
        """Convert words of code points to a list of strings."""
        text = self._text()
        return [text[start:stop] for start, stop in pairwise(self.starts.tolist())]

    def _text(self) -> str:
        """Return all the code points as one string."""
        return str(self.symbols.astype("<u4", copy=False).data, "utf-32-le")


def starts_of(lengths: NDArray[Any] | list[int]) -> NDArray[np.int64]:
    """Return the offsets at which items of these lengths start, followed by their total."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    starts[1:] = lengths
    return np.cumsum(starts, out=starts)


def _code_points(text: str) -> NDArray[np.uint32]:
    """Return the code points of a text as an array."""
    return np.frombuffer(text.encode("utf-32-le"), "<u4").astype(np.uint32, copy=False)
