"""`open_tokens`: the rows of a job's folder, in any order."""

from __future__ import annotations

import operator
import os
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from ...errors import warn
from ...storage.access import Access
from .cache import Cache
from .folder import JobFolder
from .shard import ShardReader
from .tracing import Origin, Tracer

if TYPE_CHECKING:
    from ...tokenizer import Tokenizer


def open_tokens(
    folder: str | os.PathLike[str], *, storage_options: Mapping[str, Any] | None = None
) -> Tokens:
    """Open the output of a finished job, of any format, at a path or URL.

        tokens = open_tokens("out")
        len(tokens), tokens.total    # rows and tokens
        tokens[7]                    # the ids of a row
        tokens.locate(7)             # Origin(file='/data/a.jsonl', row=9)

    `storage_options` go to fsspec.
    """
    return Tokens(JobFolder(folder, Access(storage_options).knowing(folder)), Cache())


class Tokens:
    """Rows and tokens count from 0, through the shards in their order. Ids are new int64 arrays."""

    def __init__(self, folder: JobFolder, cache: Cache) -> None:
        self._folder, self._cache = folder, cache
        self._tracer = Tracer(folder, cache)
        self._warned = False

    def __repr__(self) -> str:
        return f"Tokens({self._folder.url!r}, rows={len(self)}, total={self.total})"

    def __len__(self) -> int:
        return self._folder.rows

    @property
    def total(self) -> int:
        """The number of tokens."""
        return self._folder.tokens

    @property
    def tokenizer(self) -> Tokenizer:
        """The folder's copy of the tokenizer."""
        return self._folder.tokenizer

    def __getitem__(self, row: SupportsIndex) -> NDArray[np.int64]:
        """A null row has no ids."""
        return self.read(*self.span(row))

    def __iter__(self) -> Iterator[NDArray[np.int64]]:
        return map(self.__getitem__, range(len(self)))

    def span(self, row: SupportsIndex) -> tuple[int, int]:
        """The first token of a row, and the one after its last."""
        reader, row = self._find(row, "row", self._folder.first_rows)
        start, stop = reader.row_span(row)
        first = self._folder.first_tokens[reader.number]
        return first + start, first + stop

    def read(self, start: int, stop: int) -> NDArray[np.int64]:
        """The ids from token `start` up to `stop`, across rows and shards."""
        parts = [ids for reader, _, *span in self._pieces(start, stop) for ids in reader.ids(*span)]
        return np.concatenate(parts, dtype=np.int64) if parts else np.empty(0, np.int64)

    def locate(
        self, row: SupportsIndex | None = None, *, token: SupportsIndex | None = None
    ) -> Origin:
        """The input file and row of a row, or of a token. A packed row has its first token's.

        Raises `StreamtokError`, with the reason, where that is not known.
        """
        if row is not None and token is None:
            return self._tracer.of_row(*self._find(row, "row", self._folder.first_rows))
        if token is not None and row is None:
            return self._tracer.of_token(*self._find(token, "token", self._folder.first_tokens))
        raise TypeError("locate takes either a row or a token")

    def documents(self, start: int, stop: int) -> list[tuple[int, int]]:
        """Cut the tokens from `start` up to `stop` wherever a document begins."""
        borders = []
        for reader, first, low, high in self._pieces(start, stop):
            borders.append(first + low)
            if (found := reader.borders(low, high)) is None:
                self._warn_of_borders()
            borders += [first + border for border in found or ()]
        return [span for span in pairwise([*borders, stop]) if span[0] < span[1]]

    def _find(self, index: SupportsIndex, noun: str, firsts: list[int]) -> tuple[ShardReader, int]:
        at, count = operator.index(index), firsts[-1]
        if not -count <= at < count:
            raise IndexError(f"there is no {noun} {at:,}: {self._folder.url} has {count:,}")
        number = bisect_right(firsts, at % count) - 1
        return ShardReader(self._folder, number, self._cache), at % count - firsts[number]

    def _pieces(self, start: int, stop: int) -> Iterator[tuple[ShardReader, int, int, int]]:
        """Yield each shard with these tokens, its first token, and the range of them within it."""
        folder, firsts = self._folder, self._folder.first_tokens
        if not 0 <= start <= stop <= folder.tokens:
            raise IndexError(f"tokens {start:,} to {stop:,}: {folder.url} has {folder.tokens:,}")
        while start < stop:
            number = bisect_right(firsts, start) - 1
            first, end = firsts[number], min(stop, firsts[number + 1])
            yield ShardReader(folder, number, self._cache), first, start - first, end - first
            start = end

    def _warn_of_borders(self) -> None:
        if not self._warned:
            self._warned = True
            warn(
                f"an earlier release wrote {self._folder.url}, with no sure mark between its "
                "documents, so some are taken for one: encode it again to record their borders"
            )
