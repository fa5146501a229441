"""The bytes that each token adds to a decoded text, for decoders that only join such bytes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..decoders import Decoder, Strip
from .decoding import _MAX_HOLES, _PLACES, _arrange, _Spaced, _token_bytes

REPLACEMENT = "\ufffd".encode()
# A byte that is not ASCII, and the continuation bytes after it.
_BEYOND_ASCII = re.compile(rb"[\x80-\xff][\x80-\xbf]*")


class ByteTable(NamedTuple):
    """The bytes of every id, end to end. The last entry is empty, and stands for all higher ids."""

    data: NDArray[np.uint8]
    starts: NDArray[np.int64]
    sizes: NDArray[np.int64]

    @classmethod
    def of(cls, tokens: list[bytes], known: NDArray[np.bool_]) -> ByteTable:
        """Build the table from each id's bytes. An id that is not `known` gets the size 0."""
        sizes = np.append(np.fromiter(map(len, tokens), np.int64, len(tokens)), 0)
        data = np.frombuffer(b"".join(tokens), np.uint8)
        return cls(data, np.cumsum(sizes) - sizes, sizes * known)


class TokenBytes(NamedTuple):
    """A decoder whose text is its tokens' bytes, end to end, but for two changes.

    Bytes that are not UTF-8 become U+FFFD, and characters may be stripped from the text's start.
    """

    tables: Mapping[tuple[bool, bool], ByteTable]  # by whether a token is first, and is last
    known: NDArray[np.bool_]  # whether each id has a token
    is_byte: NDArray[np.bool_] | None  # for a decoder with ByteFallback

    @classmethod
    def of(cls, strings: Mapping[int, str], decoder: Decoder | None) -> TokenBytes | None:
        """Tabulate each token's decoded bytes; None if the decoder does more than join them.

        It is also None if the ids lie too far apart for a table.
        """
        chain = _arrange(_Spaced() if decoder is None else decoder)
        size = max(strings, default=-1) + 1
        only_strips = all(isinstance(step, Strip) and not step.stop for step in chain.on_rows)
        if chain.on_pieces or not only_strips or size - len(strings) > _MAX_HOLES:
            return None
        known = np.zeros(size + 1, bool)
        known[np.fromiter(strings, np.int64, len(strings))] = True
        tokens = [strings.get(id, "") for id in range(size)]
        minds_first = any(step._minds_first for step in chain.on_tokens)
        minds_last = any(step._minds_last for step in chain.on_tokens)
        same_as = {place: (place[0] and minds_first, place[1] and minds_last) for place in _PLACES}
        found = {place: _token_bytes(chain, tokens, *place) for place in {*same_as.values()}}
        byte_ids = found[False, False][1]
        if any(ids != byte_ids for _, ids in found.values()):
            return None
        tables = {place: ByteTable.of(data, known) for place, (data, _) in found.items()}
        is_byte = np.zeros(size + 1, bool)
        is_byte[byte_ids] = True
        by_place = {place: tables[same_as[place]] for place in _PLACES}
        return cls(by_place, known, is_byte if chain.byte_fallback else None)

    def token_starts(self, ids: NDArray[Any], text: bytes) -> NDArray[np.int64]:
        """Return the byte of `text`, the decoded `ids`, at which each token starts.

        A token that starts within the characters that were stripped gets a negative number.
        """
        sizes = self.tables[False, False].sizes.take(ids, mode="clip")
        outer = self._outer_tables(ids)
        for at, table in outer.items():
            sizes[at] = table.sizes[ids[at]]
        bounds = np.append(0, np.cumsum(sizes))
        if REPLACEMENT in text:
            repaired = self._repaired_sizes(ids, outer, bounds)
            bounds = np.append(0, np.cumsum(repaired, dtype=np.int64))[bounds]
        starts: NDArray[np.int64] = bounds[:-1] - (bounds[-1] - len(text))
        return starts

    def _outer_tables(self, ids: NDArray[Any]) -> dict[int, ByteTable]:
        """Return the tables for the first and the last id that has a token, by their positions."""
        known = self.known.take(ids, mode="clip")
        if not known.any():
            return {}
        first, last = int(known.argmax()), len(ids) - 1 - int(known[::-1].argmax())
        return {at: self.tables[at == first, at == last] for at in (first, last)}

    def _repaired_sizes(
        self, ids: NDArray[Any], outer: Mapping[int, ByteTable], bounds: NDArray[np.int64]
    ) -> NDArray[np.uint8]:
        """Return, for each byte of the tokens, its size in the text once bad UTF-8 is replaced.

        That is 1 for a valid byte, 3 for one that becomes U+FFFD, and 0 for one that shares the
        U+FFFD before it. `outer` is the result of `_outer_tables`.

        `bounds` are where each token's bytes start, and where the last one's end.
        """
        middle, sizes = self.tables[False, False], np.diff(bounds)
        shifts = middle.starts.take(ids, mode="clip") - bounds[:-1]
        joined = middle.data.take(shifts.repeat(sizes) + np.arange(bounds[-1]), mode="clip")
        for at, table in outer.items():
            joined[bounds[at] : bounds[at + 1]] = table.data[table.starts[ids[at]] :][: sizes[at]]
        data, repaired = joined.tobytes(), np.ones(len(joined), np.uint8)
        if self.is_byte is not None:
            # A run of byte tokens that is not UTF-8 as a whole gives one U+FFFD for each.
            kept = np.flatnonzero(self.known.take(ids, mode="clip"))
            edges = np.diff(self.is_byte[ids[kept]], prepend=False, append=False)
            for start, stop in np.append(bounds[kept], bounds[-1])[edges].reshape(-1, 2).tolist():
                if data[start:stop].decode(errors="replace").encode() != data[start:stop]:
                    repaired[start:stop] = len(REPLACEMENT)
            return repaired
        for match in _BEYOND_ASCII.finditer(data):
            characters = match[0].decode(errors="replace")
            # Each character after the first is a stray continuation byte.
            start, stop = match.start(), match.end() - len(characters) + 1
            repaired[stop : match.end()] = len(REPLACEMENT)
            if not match[0].startswith(characters[0].encode()):
                repaired[start], repaired[start + 1 : stop] = len(REPLACEMENT), 0
        return repaired
