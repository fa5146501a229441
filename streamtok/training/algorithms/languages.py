"""For parity-aware BPE: each language's pair counts, and which language chooses the next merge."""

from __future__ import annotations

from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from heapq import heapify, heappop, heappush, heapreplace
from itertools import pairwise

import numpy as np

from ..counting.words import Words
from .merger import GAP, Pair

# UTF-8 has no byte above 0xF4, so 0xFF is free to end a key.
_MIRROR = bytes(max(0, 0xFE - byte) for byte in range(256))


def descending(token: str) -> bytes:
    """Return a key by which the token that is last in code point order sorts first."""
    return token.encode().translate(_MIRROR) + b"\xff"


class Language:
    """One language's words and pair counts, in a linked list in which any pair can be merged.

    `length` is the number of tokens in its text.

    A token stays at the place of its first character, so the step to the next is its length.
    Pairs that would be longer than `longest` are not counted.
    """

    def __init__(self, blocks: Iterable[Words], longest: int) -> None:
        """Link the words, whose symbols are ids, into one list, and count their pairs."""
        self.length = 0
        self.counts: defaultdict[Pair, int] = defaultdict(int)
        self._longest = longest
        # Where a pair starts, or once did.
        self._places: defaultdict[Pair, array[int]] = defaultdict(partial(array, "I"))
        self._symbols, self._weights = array("I", [GAP]), array("Q", [0])
        for words in blocks:
            self._add(words)
        self._before = array("I", [0]) + array("I", range(len(self._symbols)))
        self._after = self._before[2:]

    def _add(self, words: Words) -> None:
        """Append a block of words to the list, and count their pairs."""
        symbols = np.insert(words.symbols, words.starts[1:], GAP)
        weights = np.repeat(words.counts, words.lengths + 1)
        self.length += int(weights[symbols != GAP].sum())
        places = np.flatnonzero((symbols[:-1] != GAP) & (symbols[1:] != GAP))
        places = places[np.lexsort((symbols[places + 1], symbols[places]))]
        left, right = symbols[places], symbols[places + 1]
        firsts = np.flatnonzero(np.diff(left, prepend=GAP) | np.diff(right, prepend=GAP))
        pairs = zip(left[firsts].tolist(), right[firsts].tolist(), strict=True)
        counts = np.add.reduceat(weights[places], firsts).tolist()
        spans = pairwise([*firsts.tolist(), len(places)])
        in_list = (places + len(self._symbols)).astype(np.uint32)
        for pair, count, (start, stop) in zip(pairs, counts, spans, strict=True):
            self.counts[pair] += count
            self._places[pair].frombytes(in_list[start:stop].tobytes())
        self._symbols.frombytes(symbols.tobytes())
        self._weights.frombytes(weights.tobytes())

    def merge(self, pair: Pair, product: int) -> set[Pair]:
        """Replace each occurrence of `pair` with `product`. Return the pairs whose counts rose."""
        symbols, before, after = self._symbols, self._before, self._after
        counts, places, longest = self.counts, self._places, self._longest
        left, right = pair
        risen = set()
        for at in sorted(places.pop(pair, ())):
            second = after[at]
            if symbols[at] != left or symbols[second] != right:
                continue
            weight, previous, following = self._weights[at], before[at], after[second]
            symbols[at], symbols[second] = product, GAP
            after[at], before[following] = following, at
            self.length -= weight
            if (neighbour := symbols[previous]) != GAP:
                counts[neighbour, left] -= weight
                if following - previous <= longest:
                    risen.add(new := (neighbour, product))
                    counts[new] += weight
                    places[new].append(previous)
            if (neighbour := symbols[following]) != GAP:
                counts[right, neighbour] -= weight
                if after[following] - at <= longest:
                    risen.add(new := (product, neighbour))
                    counts[new] += weight
                    places[new].append(at)
        counts.pop(pair, None)
        return risen


class PairQueue:
    """A priority queue of token pairs, by their counts summed over some languages.

    Ties are broken by `keys`, which has a sort key for each id.
    """

    def __init__(self, languages: Sequence[Language], keys: list[bytes]) -> None:
        """Queue every pair that occurs in any of the languages."""
        self._counts = [language.counts for language in languages]
        self._keys = keys
        self._heap = [self._entry(pair) for pair in set().union(*self._counts)]
        heapify(self._heap)

    def update(self, risen: Iterable[Pair]) -> None:
        """Requeue pairs whose counts rose. A fall is noticed when its pair comes to the top."""
        for pair in risen:
            heappush(self._heap, self._entry(pair))

    def best(self, min_frequency: int) -> Pair | None:
        """Return the most frequent pair, or None if none occurs `min_frequency` times."""
        while self._heap:
            pair = self._heap[0][-1]
            entry = self._entry(pair)
            if entry[0] >= 0:
                heappop(self._heap)
            elif entry != self._heap[0]:
                heapreplace(self._heap, entry)
            else:
                return pair if -entry[0] >= min_frequency else None
        return None

    def _entry(self, pair: Pair) -> tuple[int, bytes, bytes, Pair]:
        """Return a pair's heap entry: its current count negated, its ids' sort keys, and itself."""
        count = 0
        for counts in self._counts:
            count += counts.get(pair, 0)
        return -count, self._keys[pair[0]], self._keys[pair[1]], pair


def turns(
    active: list[int], need: Callable[[int], float], window_size: int, most_share: float
) -> Iterator[int]:
    """Yield, for each turn, the `active` language with the greatest `need`, until none is active.

    The caller removes languages from `active` as they run out of pairs.

    One that had more than `most_share` of the last `window_size` turns is passed over. If all are,
    `tokenizers` takes the least needy, but language 0 once that is spent: such a turn merges
    nothing and only moves the window on.
    """
    window: deque[int] = deque()
    taken: Counter[int] = Counter()
    while active:
        ranked = sorted(active, key=need, reverse=True)
        allowed = (number for number in ranked if taken[number] / window_size <= most_share)
        turn = next(allowed, ranked[-1] if 0 in active else 0)
        window.append(turn)
        taken[turn] += 1
        if len(window) > window_size:
            taken[window.popleft()] -= 1
        yield turn
