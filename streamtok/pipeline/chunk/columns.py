"""Cuts texts into chunks that each fit a number of tokens."""

from __future__ import annotations

import json
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
import pyarrow as pa

from ...adapters.text_arrays import whole_texts
from ...engine.interface import Request, Texts
from ...errors import InputError, RowError, TokenizerError
from ...processors.base import layout_of
from ...processors.layout import Special
from ..encode.settings import whole_number
from ..pickling import Picklable
from .cut_points import CutPoints, best_start

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ...adapters.arrays import Column, Columns
    from ...engine.kernel import KernelEngine
    from ...tokenizer import Tokenizer

# Raise this when the same options give other chunks, to void users' cached maps.
CHUNK_SEMANTICS = 2
CHUNK_TYPES = {"text": pa.string(), "start": pa.int32(), "end": pa.int32(), "length": pa.int32()}


class Chunk(NamedTuple):
    """A chunk's start and end in the characters of its text, and its number of tokens."""

    start: int
    end: int
    tokens: int  # without the special ones


class ColumnChunker(Picklable):
    """Cuts a column of texts into chunks of at most `max_tokens` tokens.

    The tokens of the whole text tell how far a chunk may reach. A piece can have other tokens
    than it had in the whole, so each is then encoded alone, and cut shorter if it must be.
    """

    def __init__(self, tokenizer: Tokenizer, max_tokens: int, overlap: int) -> None:
        """Check the sizes and prepare the tokenizer. Raises `InputError` if they do not suit."""
        options = [
            whole_number("max_tokens", max_tokens, least=1),
            whole_number("overlap", overlap),
            bool(tokenizer.encode_special_tokens),
        ]
        self._load(tokenizer, json.dumps(options))

    def _prepare(self, tokenizer: Tokenizer, options: str) -> None:
        """Set up the engine and a chunk's room for text, from the options as a JSON list.

        Raises `InputError` for a tokenizer with dropout, or if the special tokens and the overlap
        leave no room.
        """
        self.max_tokens, self.overlap, split_special = json.loads(options)
        if tokenizer.model._is_random:
            raise InputError("with dropout a text has no fixed length: turn the tokenizer's off")
        self._engine = tokenizer._engine()
        # One request for texts and their pieces, which so share a memo.
        self._request = Request("char", split_special_tokens=split_special, exact_offsets=True)
        items = layout_of(tokenizer.post_processor, False, True).items
        self._specials = sum(isinstance(item, Special) for item in items)
        self._copies = len(items) - self._specials  # a template may hold the text several times
        self._room: int = (self.max_tokens - self._specials) // max(self._copies, 1)
        if self._room <= self.overlap:
            raise InputError(
                f"max_tokens={self.max_tokens} leaves no room for new text beside "
                f"{self._specials} special tokens and overlap={self.overlap}: raise max_tokens, "
                "or lower overlap"
            )

    def columns(self, column: Column) -> tuple[Columns, NDArray[np.int32]]:
        """Return the chunks' columns, and the row that each came from, or raise `RowError`.

        A null text gets one null chunk.
        """
        texts = whole_texts(column)
        tokens = self._engine.encode(texts, self._request)
        assert tokens.offsets is not None
        starts, ends = (cast("Sequence[int]", tokens.offsets[:, side].data) for side in (0, 1))
        data = texts.data.data
        sources: list[int] = []
        rows: list[tuple[Any, ...]] = []
        bounds = zip(pairwise(texts.starts.tolist()), pairwise(tokens.starts.tolist()), strict=True)
        for row, ((begin, stop), (first, last)) in enumerate(bounds):
            if texts.valid is not None and not texts.valid[row]:
                rows.append((None,) * 4)
            else:
                text = str(data[begin:stop], "utf-8")
                try:
                    for start, end, count in self._cut(text, starts[first:last], ends[first:last]):
                        length = self._specials + self._copies * count
                        rows.append((text[start:end], start, end, length))
                except (InputError, TokenizerError) as error:
                    raise RowError(row, str(error)) from None
            sources += [row] * (len(rows) - len(sources))
        columns = {
            name: pa.array([row[place] for row in rows], kind)
            for place, (name, kind) in enumerate(CHUNK_TYPES.items())
        }
        return columns, np.array(sources, np.int32)

    def _cut(self, text: str, starts: Sequence[int], ends: Sequence[int]) -> Iterator[Chunk]:
        """Yield the chunks of a text, whose tokens have the offsets `starts` and `ends`.

        Raises `InputError` if one character alone has too many tokens.
        """
        if len(starts) <= self._room:
            yield Chunk(0, len(text), len(starts))
            return
        points = CutPoints(text, self._fits)
        start = done = 0
        while done < len(text):
            beyond = bisect_right(ends, start) + self._room
            limit = starts[beyond] if beyond < len(starts) else len(text)
            if points.fences and (fence_end := points.next_fence_end(done, limit)):
                start, limit = done, fence_end  # a whole fence is worth more than the overlap
            if chunk := self._fitting(points, start, done, max(limit, done + 1)):
                yield chunk
                start = done = chunk.end
                if self.overlap and done < len(text):
                    earliest = starts[max(bisect_left(starts, done) - self.overlap, 0)]
                    start = self._overlapping(text, max(earliest, chunk.start + 1), done)
            elif start < done:
                start = done  # the overlap left no room
            else:
                raise InputError(
                    f"character {start} alone needs more than max_tokens={self.max_tokens}: "
                    "raise that"
                )

    def _fitting(self, points: CutPoints, start: int, done: int, limit: int) -> Chunk | None:
        """Return a chunk from `start` that fits and ends in (`done`, `limit`], or else None.

        `done` is the end of the previous chunk, and all three count characters.
        """
        text = points.text
        while limit > done:
            end = limit if limit >= len(text) else points.best_end(done, limit)
            if (count := self._count(text[start:end])) <= self._room:
                return Chunk(start, end, count)
            excess = start + self._offsets(text[start:end]).item(self._room, 0)
            limit = min(max(excess, done + 1), end - 1)
        return None

    def _overlapping(self, text: str, earliest: int, end: int) -> int:
        """Return where the next chunk starts, to repeat at most `overlap` tokens before `end`.

        That is no earlier than `earliest`, and is `end` if nothing can be repeated.
        """
        start = best_start(text, earliest, end)
        while start < end and self._count(text[start:end]) > self.overlap:
            start = best_start(text, start + 1, end)
        return start

    def _fits(self, text: str) -> bool:
        """Whether a text, encoded alone, has few enough tokens for one chunk."""
        return self._count(text) <= self._room

    def _count(self, text: str) -> int:
        """Return the number of tokens in a text. The kernel can tell it without making arrays."""
        if self._engine.name == "kernel":
            return len(cast("KernelEngine", self._engine).encode_text(text, self._request))
        return len(self._offsets(text))

    def _offsets(self, text: str) -> NDArray[np.int32]:
        """Encode a text alone, and return each token's start and end in characters."""
        data = np.frombuffer(text.encode(), np.uint8)
        texts = Texts(data, np.array((0, len(data)), np.int64))
        offsets = self._engine.encode(texts, self._request).offsets
        assert offsets is not None
        return offsets
