"""The initial symbols of BPE training: characters, with the affixes of their place in a word."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..counting.words import Words
from .merger import GAP

_CONTINUES, _ENDS = 2, 1
_WINDOW = 1 << 20  # symbols weighed at a time, since one word may be as long as a file


class Affixes(NamedTuple):
    """A model's prefix for tokens that continue a word, and its suffix for those that end one.

    In training, a symbol is a code point shifted left by two bits, which say which affixes it has.
    """

    prefix: str = ""
    suffix: str = ""

    @classmethod
    def of(cls, owner: Any) -> Affixes:
        """Return the affixes of a model or trainer. Any that it lacks is the empty string."""
        names = ("continuing_subword_prefix", "end_of_word_suffix")
        return cls(*(getattr(owner, name, None) or "" for name in names))

    def symbols(self, words: Words) -> Words:
        """Return words of code points as symbols: shifted, with a bit for each affix they get."""
        symbols = words.symbols << 2
        if self.prefix:
            symbols |= _CONTINUES
            symbols[words.starts[:-1]] ^= _CONTINUES
        if self.suffix:
            symbols[words.starts[1:] - 1] |= _ENDS
        return words._replace(symbols=symbols)

    def tally(self, blocks: Iterable[Words]) -> Counter[int]:
        """Return how often each symbol occurs in the words, weighted by their counts."""
        totals: Counter[int] = Counter()
        for words in map(self.symbols, blocks):
            counts = words.counts.astype(np.float64)
            for start in range(0, len(words.symbols), _WINDOW):
                weights = np.repeat(counts, np.diff(words.starts.clip(start, start + _WINDOW)))
                sums = np.bincount(words.symbols[start : start + _WINDOW], weights)
                seen = np.flatnonzero(sums)
                totals.update(dict(zip(seen.tolist(), map(int, sums[seen]), strict=True)))
        return totals

    def token(self, symbol: int) -> str:
        """Return a symbol as a token string, with its affixes."""
        prefix = self.prefix if symbol & _CONTINUES else ""
        return prefix + character_of(symbol) + (self.suffix if symbol & _ENDS else "")

    def join(self, left: str, right: str) -> str:
        """Return the token that merging two tokens gives: the right one loses its prefix."""
        return left + right.removeprefix(self.prefix)


def choose_alphabet(symbols: Counter[int], initial: list[str], limit: int | None) -> list[str]:
    """Return up to `limit` characters, sorted: the `initial` ones, then the most frequent.

    At the limit, a tie goes to the lower code point.
    `symbols` has each symbol's count. With no `limit`, every character stays.
    """
    counts: Counter[str] = Counter()
    for symbol, count in symbols.items():
        counts[character_of(symbol)] += count
    others = sorted(counts.keys() - initial, key=lambda c: (-counts[c], c))
    return sorted((sorted(set(initial)) + others)[:limit])


def symbol_table(
    symbols: Counter[int], affixes: Affixes, ids: dict[str, int]
) -> NDArray[np.uint32]:
    """Return an array from symbol to token id, adding the tokens with affixes to `ids`.

    A symbol whose character is not in `ids` maps to GAP.
    """
    table = np.full(max(symbols, default=0) + 1, GAP, np.uint32)
    for symbol in sorted(symbols):
        if character_of(symbol) in ids:
            table[symbol] = ids.setdefault(affixes.token(symbol), len(ids))
    return table


def character_of(symbol: int) -> str:
    """Return a symbol's character, without affixes."""
    return chr(symbol >> 2)


def symbol_of(character: str) -> int:
    """Return the symbol that stands for a character with no prefix and no suffix."""
    return ord(character) << 2
