"""Scans the shards of a folder for a text, in threads, and yields the hits in order."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....errors import InputError, StreamtokError, warn
from ....options import check_number
from ....resources import count_workers
from ..cache import Cache
from ..decoding import LONGEST_CHARACTER, DocumentDecoder
from ..folder import JobFolder
from ..shard import ShardReader
from ..tracing import Origin
from .hits import Hit
from .prefilter import Prefilter

_TASK_TOKENS = 1 << 22
_TASKS_A_THREAD = 2  # that may be done ahead of the hits that are being read
# Each shard is read once, so it gets a cache that goes with it.
_SHARD_CACHE_BYTES = 256 << 20


class _ScanTask(NamedTuple):
    """The documents of a shard that end after token `start`, and no later than token `stop`."""

    reader: ShardReader
    opening: threading.Lock  # held while the shard's index is read, so that one thread does it
    start: int
    stop: int


class _MatchingDocument(NamedTuple):
    """A document that holds the text. Tokens count from the start of its shard."""

    reader: ShardReader
    text: bytes
    offsets: NDArray[np.int64]  # of each hit in `text`
    tokens: NDArray[np.int64]  # a row for each hit, with its first token and its last


class TextSearch:
    """The search of one folder for one text. `context` is the characters to keep beside a hit."""

    def __init__(
        self,
        folder: JobFolder,
        decoder: DocumentDecoder,
        text: str,
        context: int,
        workers: int | None,
    ) -> None:
        """Build the prefilter, or raise `InputError` for a bad text, context or worker count."""
        if not isinstance(text, str) or not text:
            raise InputError(f"give the text to find, as a string that is not empty, not {text!r}")
        try:
            self._sought = text.encode()
        except UnicodeEncodeError:
            raise InputError(f"the text to find is not valid Unicode: {text!a}") from None
        check_number("context", context, "a number of characters from 0")
        self._folder, self._decoder, self._text, self._context = folder, decoder, text, context
        self._workers = count_workers(workers)
        self._prefilter = Prefilter.of(decoder.token_bytes, self._sought)
        self._warned = False

    def hits(
        self, locate: Callable[[ShardReader, int], Origin], lacks_borders: Callable[[], None]
    ) -> Iterator[Hit]:
        """Yield every hit, in the order of the tokens.

        `locate` returns the origin of a shard's token. `lacks_borders` is called for a hit in a
        shard whose documents are not known.
        """
        folder, size, context = self._folder, len(self._sought), self._context
        reach = context * LONGEST_CHARACTER
        for reader, text, offsets, tokens in self._matches():
            if not reader.knows_documents():
                lacks_borders()
            first = folder.first_tokens[reader.number]
            file, row = self._origin(locate, reader, int(tokens[0, 0]))
            for at, (token, last) in zip(map(int, offsets), tokens + first, strict=True):
                before = text[max(0, at - reach) : at].decode(errors="ignore")[-context:]
                after = text[at + size : at + size + reach].decode(errors="ignore")[:context]
                span = int(token), int(last) + 1
                yield Hit(file, row, *span, before, self._text, after, folder.url, folder.digest)

    def _origin(
        self, locate: Callable[[ShardReader, int], Origin], reader: ShardReader, token: int
    ) -> tuple[str | None, int | None]:
        """Return the input file and row of a shard's token, or (None, None) if `locate` fails.

        The first failure gives a warning.
        """
        try:
            return locate(reader, token)
        except StreamtokError as error:
            if not self._warned:
                self._warned = True
                warn(f"some hits have no file and row. Of the first, {error}")
            return None, None

    def _matches(self) -> Iterator[_MatchingDocument]:
        """Yield the documents that hold the text, in order, scanning ahead in threads.

        Threads help because NumPy and the kernel free the GIL.
        """
        if self._workers == 1:
            yield from (match for task in self._tasks() for match in self._scan(task))
            return
        threads, running = (
            ThreadPoolExecutor(self._workers),
            deque[Future[list[_MatchingDocument]]](),
        )
        try:
            for task in self._tasks():
                running.append(threads.submit(self._scan, task))
                if len(running) > _TASKS_A_THREAD * self._workers:
                    yield from running.popleft().result()
            while running:
                yield from running.popleft().result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _tasks(self) -> Iterator[_ScanTask]:
        """Divide the folder's shards into tasks, in order."""
        for number, shard in enumerate(self._folder.shards):
            reader = ShardReader(self._folder, number, Cache(_SHARD_CACHE_BYTES))
            opening = threading.Lock()
            for start in range(0, shard.tokens, _TASK_TOKENS):
                yield _ScanTask(reader, opening, start, min(start + _TASK_TOKENS, shard.tokens))

    def _scan(self, task: _ScanTask) -> list[_MatchingDocument]:
        """Decode those documents of a task that may hold the text, and return those that do."""
        reader = task.reader
        with task.opening:
            reader.open()
        start, stop = (
            token if token in (0, reader.shard.tokens) else reader.document_at(token)[0]
            for token in (task.start, task.stop)
        )
        if start == stop:
            return []
        pieces = reader.ids(start, stop)
        ids = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        if not (spans := [*self._suspects(reader, ids, start)]):
            return []
        documents = [ids[low - start : high - start] for low, high in spans]
        matches = []
        texts = self._decoder.texts(documents)
        for (first, _), document, text in zip(spans, documents, texts, strict=True):
            if self._sought in text:
                offsets = np.fromiter(_occurrences(text, self._sought), np.int64)
                ends = offsets[:, None] + [0, len(self._sought) - 1]
                tokens = self._decoder.tokens_at(document, text, ends)
                matches.append(_MatchingDocument(reader, text, offsets, tokens + first))
        return matches

    def _suspects(
        self, reader: ShardReader, ids: NDArray[Any], start: int
    ) -> Iterator[tuple[int, int]]:
        """Yield the (start, stop) tokens in the shard of each document that may hold the text.

        `ids` are the whole documents to look at, and begin at token `start`. Without a prefilter,
        all are yielded.
        """
        if self._prefilter is None:
            stop = start + len(ids)
            yield from pairwise([start, *(reader.borders(start, stop) or ()), stop])
            return
        candidates, at = self._prefilter.candidates(ids) + start, 0
        while at < len(candidates):
            yield (span := reader.document_at(int(candidates[at])))
            at = int(candidates.searchsorted(span[1]))


def _occurrences(text: bytes, sought: bytes) -> Iterator[int]:
    """Yield the offset of each occurrence, also of those that overlap."""
    at = text.find(sought)
    while at >= 0:
        yield at
        at = text.find(sought, at + 1)
