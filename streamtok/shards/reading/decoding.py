"""Decodes documents, and relates places in their text to their tokens."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from functools import cache, cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...engine.token_bytes import TokenBytes

if TYPE_CHECKING:
    from ...tokenizer import Tokenizer

LONGEST_CHARACTER = 4  # in bytes, and so in tokens


class DocumentDecoder:
    """A tokenizer's decoder, with special tokens kept. Text is UTF-8, and offsets count bytes."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    @cached_property
    def token_bytes(self) -> TokenBytes | None:
        """The bytes of each token, or None if the decoder does more than join them."""
        current = self._tokenizer._current()
        return TokenBytes.of(current.compiled.all_strings, current.spec.decoder)

    def texts(self, documents: list[NDArray[Any]]) -> list[bytes]:
        """Return the UTF-8 text of each of one or more documents, given as arrays of ids."""
        ids = np.concatenate(documents, dtype=np.int32, casting="unsafe")
        starts = np.cumsum([0, *map(len, documents)], dtype=np.int64)
        texts = self._tokenizer._batch_decoder().decode(ids, starts, False)
        return [texts.data[start:stop].tobytes() for start, stop in pairwise(texts.starts.tolist())]

    def tokens_at(self, ids: NDArray[Any], text: bytes, offsets: NDArray[Any]) -> NDArray[Any]:
        """Return the index in `ids` of the token at each byte offset of `text`, their decoding."""
        if self.token_bytes:
            return self.token_bytes.token_starts(ids, text).searchsorted(offsets, "right") - 1
        start_of, tokens = self._starts_by_decoding(ids), range(len(ids))
        found = (bisect_right(tokens, offset, key=start_of) - 1 for offset in offsets.flat)
        return np.fromiter(found, np.int64).reshape(offsets.shape)

    def split(self, ids: NDArray[Any], cuts: list[int]) -> list[str]:
        """Decode `ids`, and cut the text before the tokens at these positions.

        A character that a cut would part goes with the token in which it begins.
        """
        (text,) = self.texts([ids])
        if self.token_bytes:
            offsets = self.token_bytes.token_starts(ids, text)[cuts].clip(0).tolist()
        else:
            offsets = [*map(self._starts_by_decoding(ids), cuts)]
        pieces, start = [], 0
        for stop in (*offsets, len(text)):
            while stop < len(text) and (stop < start or text[stop] & 0xC0 == 0x80):
                stop += 1
            pieces.append(text[start:stop].decode())
            start = stop
        return pieces

    def _starts_by_decoding(self, ids: NDArray[Any]) -> Callable[[int], int]:
        """Return a function that gives the offset of a token, by decoding the ids before it."""

        @cache
        def size(count: int) -> int:
            """Return the number of bytes that the first `count` ids decode to."""
            return len(self.texts([ids[:count]])[0])

        # The text is too long while it ends within a character, for which it has U+FFFD.
        return lambda token: min(map(size, range(token, token + LONGEST_CHARACTER)))
