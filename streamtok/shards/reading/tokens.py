"""`open_tokens`: the rows of a job's folder, in any order."""

from __future__ import annotations

import operator
import os
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property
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
    from .decoding import DocumentDecoder
    from .search.hits import Hit

CONTEXT = 60  # the characters that a hit has on each side, by default


def open_tokens(
    folder: str | os.PathLike[str], *, storage_options: Mapping[str, Any] | None = None
) -> Tokens:
    """Open the output of a finished job, of any format, at a path or URL.

        tokens = open_tokens("out")
        len(tokens), tokens.total    # rows and tokens
        tokens[7]                    # the ids of a row
        tokens.locate(7)             # Origin(file='/data/a.jsonl', row=9)
        tokens.find("some text")     # each place where a document holds it

    `storage_options` go to fsspec.
    """
    return Tokens(JobFolder(folder, Access(storage_options).knowing(folder)), Cache())


class Tokens:
    """The rows of a job's folder, as a sequence of new int64 arrays of ids.

    Rows and tokens count from 0, through the shards in their order.
    """

    def __init__(self, folder: JobFolder, cache: Cache) -> None:
        """Read an opened folder through `cache`. Users get one from `open_tokens`."""
        self._folder, self._cache = folder, cache
        self._tracer = Tracer(folder, cache)
        self._warned = False

    def __repr__(self) -> str:
        return f"Tokens({self._folder.url!r}, rows={len(self)}, total={self.total})"

    def __reduce__(self) -> tuple[type[Tokens], tuple[JobFolder, Cache]]:
        """Pickle as the folder and an empty cache."""
        return Tokens, (self._folder, self._cache)

    def __len__(self) -> int:
        """Return the number of rows."""
        return self._folder.rows

    @property
    def total(self) -> int:
        """The number of tokens."""
        return self._folder.tokens

    @property
    def tokenizer(self) -> Tokenizer:
        """The folder's copy of the tokenizer."""
        return self._folder.tokenizer

    @property
    def has_labels(self) -> bool:
        """Whether the shards store labels or a loss mask."""
        return bool(self._folder.loss_columns)

    def __getitem__(self, row: SupportsIndex) -> NDArray[np.int64]:
        """Return the ids of a row. A null row has none."""
        return self.read(*self.span(row))

    def __iter__(self) -> Iterator[NDArray[np.int64]]:
        """Yield the ids of each row, in order."""
        return map(self.__getitem__, range(len(self)))

    def span(self, row: SupportsIndex) -> tuple[int, int]:
        """Return the first token of a row, and the one after its last."""
        reader, row = self._in_shard(row, "row", self._folder.first_rows)
        start, stop = reader.row_span(row)
        first = self._folder.first_tokens[reader.number]
        return first + start, first + stop

    def read(self, start: int, stop: int) -> NDArray[np.int64]:
        """Return the ids from token `start` up to `stop`, across rows and shards."""
        parts = [ids for reader, _, *span in self._pieces(start, stop) for ids in reader.ids(*span)]
        return np.concatenate(parts, dtype=np.int64) if parts else np.empty(0, np.int64)

    def labels(self, row: SupportsIndex) -> NDArray[np.int64]:
        """Return the labels of a row: -100 for a token that is not learned. They are not shifted.

        A loss mask becomes labels. A folder that has neither is learned whole, and gives its ids.
        """
        return self.read_labels(*self.span(row))

    def read_labels(self, start: int, stop: int) -> NDArray[np.int64]:
        """Return the labels from token `start` up to `stop`, across rows and shards."""
        self._folder.check_masks()
        return self._labels_for(self.read(start, stop), start)

    def find(
        self, text: str, *, context: int = CONTEXT, workers: int | None = None
    ) -> Iterator[Hit]:
        """Yield each place where a decoded document holds `text`, however it was cut into tokens.

        A hit has the `file` and `row` of its document, its first `token`, the `stop` after its
        last, and `context` characters `before` and `after` it. The text must be as the tokenizer
        decodes it: in lower case, if it folds case. `workers` threads scan; by default, all cores.
        """
        from .search.scanning import TextSearch

        search = TextSearch(self._folder, self._decoder, text, context, workers)
        return search.hits(self._tracer.of_token, self._warn_of_borders)

    def locate(
        self, row: SupportsIndex | None = None, *, token: SupportsIndex | None = None
    ) -> Origin:
        """Return the input file and row of a row or a token. A packed row has its first token's.

        Raises `StreamtokError`, with the reason, where that is not known.
        """
        if row is not None and token is None:
            return self._tracer.of_row(*self._in_shard(row, "row", self._folder.first_rows))
        if token is not None and row is None:
            return self._tracer.of_token(*self._in_shard(token, "token", self._folder.first_tokens))
        raise TypeError("locate takes either a row or a token")

    def documents(self, start: int, stop: int) -> list[tuple[int, int]]:
        """Return the range from token `start` up to `stop`, cut wherever a document begins."""
        return [*pairwise(self._bounds(start, stop))]

    def _bounds(self, start: int, stop: int) -> list[int]:
        """Return `start`, each later token before `stop` that begins a document, and `stop`.

        If a shard does not show its documents, only its start counts, and there is a warning.
        """
        borders = []
        for reader, first, low, high in self._pieces(start, stop):
            borders.append(first + low)
            if (found := reader.borders(low, high)) is None:
                self._warn_of_borders()
            borders += [first + border for border in found or ()]
        return [*dict.fromkeys(borders), stop]

    @cached_property
    def _decoder(self) -> DocumentDecoder:
        """The decoder of the folder's tokenizer, made on first use."""
        from .decoding import DocumentDecoder

        return DocumentDecoder(self.tokenizer)

    def _labels_for(self, ids: NDArray[np.int64], start: int) -> NDArray[np.int64]:
        """Return a new array with the labels of these ids, which lie from token `start` on."""
        if not (len(ids) and self._folder.loss_columns):
            return ids.copy()
        parts = []
        for reader, first, low, high in self._pieces(start, start + len(ids)):
            parts += reader.labels(ids[first + low - start : first + high - start], low)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _in_shard(
        self, index: SupportsIndex, noun: str, firsts: list[int]
    ) -> tuple[ShardReader, int]:
        """Return a reader of the shard with row or token `index`, and its number in that shard.

        `firsts` has each shard's first one, and then the total. A negative index counts from the
        end, and one out of range raises an `IndexError` that calls it a `noun`.
        """
        at, count = operator.index(index), firsts[-1]
        if not -count <= at < count:
            raise IndexError(f"there is no {noun} {at:,}: {self._folder.url} has {count:,}")
        number = bisect_right(firsts, at % count) - 1
        return ShardReader(self._folder, number, self._cache), at % count - firsts[number]

    def _pieces(self, start: int, stop: int) -> Iterator[tuple[ShardReader, int, int, int]]:
        """Yield each shard that has tokens from `start` to `stop`, or raise `IndexError`.

        Each comes as its reader, its first token, and the start and stop of those tokens within it.
        """
        folder, firsts = self._folder, self._folder.first_tokens
        if not 0 <= start <= stop <= folder.tokens:
            raise IndexError(f"tokens {start:,} to {stop:,}: {folder.url} has {folder.tokens:,}")
        while start < stop:
            number = bisect_right(firsts, start) - 1
            first, end = firsts[number], min(stop, firsts[number + 1])
            yield ShardReader(folder, number, self._cache), first, start - first, end - first
            start = end

    def _warn_of_borders(self) -> None:
        """Warn, once, that an old folder does not show where its documents begin."""
        if not self._warned:
            self._warned = True
            warn(
                f"an earlier release wrote {self._folder.url}, with no sure mark between its "
                "documents, so some are taken for one: encode it again to record their borders"
            )
