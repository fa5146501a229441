"""The symbols that words start as: characters, with the affixes that their places give them."""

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
    """A symbol is a code point, shifted left by two bits that say which affixes it has."""

    prefix: str = ""
    suffix: str = ""

    @classmethod
    def of(cls, owner: Any) -> Affixes:
        """Return those of a model or a trainer, which need not have any."""
        names = ("continuing_subword_prefix", "end_of_word_suffix")
        return cls(*(getattr(owner, name, None) or "" for name in names))

    def symbols(self, words: Words) -> Words:
        """Turn code points into symbols."""
        symbols = words.symbols << 2
        if self.prefix:
            symbols |= _CONTINUES
            symbols[words.starts[:-1]] ^= _CONTINUES
        if self.suffix:
            symbols[words.starts[1:] - 1] |= _ENDS
        return words._replace(symbols=symbols)

    def tally(self, blocks: Iterable[Words]) -> Counter[int]:
        """Count how often each symbol occurs in the text."""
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
        prefix = self.prefix if symbol & _CONTINUES else ""
        return prefix + character_of(symbol) + (self.suffix if symbol & _ENDS else "")

    def join(self, left: str, right: str) -> str:
        return left + right.removeprefix(self.prefix)


def choose_alphabet(symbols: Counter[int], initial: list[str], limit: int | None) -> list[str]:
    """Return the characters to keep. At the limit, a tie goes to the lower code point."""
    counts: Counter[str] = Counter()
    for symbol, count in symbols.items():
        counts[character_of(symbol)] += count
    others = sorted(counts.keys() - initial, key=lambda c: (-counts[c], c))
    return sorted((sorted(set(initial)) + others)[:limit])


def symbol_table(
    symbols: Counter[int], affixes: Affixes, ids: dict[str, int]
) -> NDArray[np.uint32]:
    """Return each symbol's id, or GAP if its character has none. `ids` gains the affixed forms."""
    table = np.full(max(symbols, default=0) + 1, GAP, np.uint32)
    for symbol in sorted(symbols):
        if character_of(symbol) in ids:
            table[symbol] = ids.setdefault(affixes.token(symbol), len(ids))
    return table


def character_of(symbol: int) -> str:
    return chr(symbol >> 2)


def symbol_of(character: str) -> int:
    """The symbol of a character without affixes."""
    return ord(character) << 2
