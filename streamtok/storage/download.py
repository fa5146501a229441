"""Reads a remote file by range requests (pieces), which are prefetched and made only once."""

from __future__ import annotations

import io
import threading
from collections import OrderedDict
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

from ..errors import RESUME, StreamtokError
from .failures import DROPPED, ChangedError, retried, storage_errors
from .remote import Identity
from .stores import remote_file

_PIECE_BYTES = 2 << 20
_AHEAD_BYTES = 16 << 20
_HELD_BYTES = 64 << 20
_REQUESTS = 8
_SMALLEST_BYTES = 1 << 16
# Nothing is prefetched until this much has been read in order: a reader that stops sooner was only
# peeking at the file.
_LOOK_BYTES = 2 << 20
_SEEN_BYTES = 32 << 20


class _FileEnds:
    """A bounded cache of the bytes that were fetched near the start or end of remote files.

    Planning reads headers and footers. Forked workers inherit the cache, and need the same bytes.
    """

    def __init__(self) -> None:
        """Start with an empty cache."""
        self.clear()

    def clear(self) -> None:
        """Empty the cache."""
        self._files: dict[object, list[tuple[int, bytes]]] = {}
        self._size = 0

    def add(self, file: object, start: int, data: bytes) -> None:
        """Keep the bytes of `file` that begin at offset `start`, if the cache has room."""
        if self._size + len(data) <= _SEEN_BYTES:
            self._size += len(data)
            self._files.setdefault(file, []).append((start, data))

    def of(self, file: object) -> list[tuple[int, bytes]]:
        """Return the cached ranges of a file, each as its offset and its bytes."""
        return list(self._files.get(file, ()))


seen = _FileEnds()
# The downloads that have failed, and whose `with` block has not yet raised the failure.
_failed: WeakSet[Download] = WeakSet()


def raise_failure_of(url: str) -> None:
    """Raise the storage failure of an open download of `url`, if there is one.

    The library that read the download may have turned the failure into another error, or an early
    end.
    """
    for download in list(_failed):
        if download._url == url and download.failure:
            _failed.discard(download)
            raise download.failure


@dataclass
class _RangeRequest:
    """One range request: its end offset, its future bytes, and how many are still unread."""

    stop: int
    data: Future[bytes]
    unread: int


class Download(io.RawIOBase):
    """A remote file opened for reading, seekable and with prefetching.

    With `stream`, the read-ahead grows with the amount that has been read in order.

    Arrow and decompressors may turn a storage failure into an error of their own, or into an early
    end. So `failure` keeps it, and leaving `with` raises it again.
    """

    def __init__(self, url: str, size: int, version: str, *, stream: bool) -> None:
        """Set up the client and threads for a file of this size and version. Fetch nothing."""
        self.failure: StreamtokError | None = None
        self._url, self._size, self._stream = url, size, stream
        self._key = (url, size, version)
        # Whether to cache the file's ends. A table's footer is read again for each section.
        self._remembers = not stream
        self._position = 0
        self._run = (0, 0)  # start and stop of the latest sequential reading
        self._planned: OrderedDict[int, int] = OrderedDict()  # starts and stops, not yet requested
        self._planned_to = self._expected_to = 0
        self._pieces: dict[int, _RangeRequest] = {}  # by start, least recently used first
        self._latest = (0, b"")
        self._dropped = threading.Event()
        self._context = copy_context()
        self._context.run(DROPPED.set, self._dropped)
        with storage_errors(f"read {url}", RESUME):
            self._file = remote_file(url, Identity(size, version))
            parallel = retried(lambda: self._file.parallel)
        # One request at a time is fast only if each is large, and the Hub limits their number.
        self._piece_size = _PIECE_BYTES if parallel else _AHEAD_BYTES
        self._ahead = max(_AHEAD_BYTES, 2 * self._piece_size)
        self._threads = ThreadPoolExecutor(_REQUESTS if parallel else 1)

    def announce(self, ranges: Iterable[tuple[int, int]]) -> None:
        """Prefetch these (start, stop) byte ranges, in this order, and nothing else."""
        self._stream = self._remembers = False
        joined: list[list[int]] = []
        for start, stop in ranges:
            if joined and joined[-1][1] == start:
                joined[-1][1] = stop
            else:
                joined.append([start, stop])
        for start, stop in joined:
            self._plan(start, stop)
        self._request_ahead()

    def expect(self, start: int, stop: int) -> None:
        """Prefetch a byte range of a stream. Reading on past it starts with small requests."""
        self._remembers = stop <= _LOOK_BYTES
        self._expected_to = self._planned_to = stop
        self._plan(start, stop)
        self._request_ahead()

    def readable(self) -> bool:
        """Return True: a download can be read."""
        return True

    def seekable(self) -> bool:
        """Return True: any offset can be fetched."""
        return True

    def tell(self) -> int:
        """Return the offset of the next byte to be read."""
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Move the position, but not before 0, and return it. This makes no request."""
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        """Read into `buffer`, at most to the end of one fetched range, and return the count."""
        data = self._next(len(buffer))
        memoryview(buffer).cast("B")[: len(data)] = data
        return len(data)

    def read(self, size: int | None = -1) -> bytes:
        """Return `size` bytes, or fewer only at the end of the file.

        Other raw files may return fewer at any time, which Arrow does not expect.
        """
        left = self._size if size is None or size < 0 else size
        parts = []
        while data := self._next(left):
            parts.append(data)
            left -= len(data)
        return b"".join(parts)

    def readall(self) -> bytes:
        """Return all the bytes from the current position to the end of the file."""
        return self.read()

    def close(self) -> None:
        """Cancel the pending requests and free their bytes, without waiting for running ones."""
        if not self.closed and hasattr(self, "_threads"):
            self._dropped.set()
            for piece in self._pieces.values():
                piece.data.cancel()
            self._pieces.clear()
            self._latest = (0, b"")
            with suppress(RuntimeError):  # the interpreter is ending
                self._threads.submit(self._file.close)
            self._threads.shutdown(wait=False)
        super().close()

    def __exit__(self, *raised: Any) -> None:
        """Close the file, and raise any storage failure that reading it met.

        A `KeyboardInterrupt` or `GeneratorExit` is not replaced.
        """
        self.close()
        _failed.discard(self)
        if self.failure and not isinstance(raised[1], KeyboardInterrupt | GeneratorExit):
            raise self.failure

    def _next(self, wanted: int) -> memoryview:
        """Read up to `wanted` bytes at the current position, to the end of one fetched range.

        A storage failure is kept in `failure`, and raised by this and every later call.
        """
        at = self._position
        wanted = min(wanted, self._size - at)
        if self.failure:
            raise self.failure
        if wanted <= 0:
            return memoryview(b"")
        start, data = self._latest
        if not start <= at < start + len(data):
            try:
                start, data = self._latest = self._wait_for(at, wanted)
            except StreamtokError as error:
                self.failure = error
                _failed.add(self)
                raise
        part = memoryview(data)[at - start : at - start + wanted]
        self._position += len(part)
        self._run = (self._run[0] if self._run[1] == at else at, self._position)
        if piece := self._pieces.get(start):
            piece.unread -= len(part)
            if piece.unread <= 0:
                del self._pieces[start]
                self._request_ahead()
        return part

    def _wait_for(self, at: int, wanted: int) -> tuple[int, bytes]:
        """Return the offset and bytes of the piece that holds byte `at`, fetching it if need be.

        A new request asks for `wanted` bytes, or more to read ahead. It waits for the bytes to
        arrive.
        """
        for start, data in seen.of(self._key):
            if start <= at < start + len(data):
                return start, data
        if self._stream and at >= self._expected_to:
            self._plan_stream(at, wanted)
        requested = (start for start, piece in self._pieces.items() if start <= at < piece.stop)
        if (found := next(requested, None)) is None:
            planned = (start for start, stop in self._planned.items() if start <= at < stop)
            if (found := next(planned, None)) is None:
                self._plan(found := at, at + max(wanted, _SMALLEST_BYTES), apart=True)
            self._request(found)
        piece = self._pieces[found] = self._pieces.pop(found)
        self._request_ahead()
        data = piece.data.result()
        at_an_end = found < _LOOK_BYTES or self._size - found <= _LOOK_BYTES
        if at_an_end and self._remembers and self._key[2]:
            seen.add(self._key, found, data)
        return found, data

    def _plan_stream(self, at: int, wanted: int) -> None:
        """Plan the read-ahead for a read at offset `at`. It grows while reading is sequential.

        A seek away from the requested pieces drops them and starts afresh.
        """
        run = at - max(self._run[0], self._expected_to) if self._run[1] == at else 0
        if not run and not any(start <= at < each.stop for start, each in self._pieces.items()):
            self._planned.clear()
            self._pieces.clear()
            self._planned_to = at
        ahead = 2 * run if run >= _LOOK_BYTES else 0
        start, stop = max(at, self._planned_to), at + max(wanted, _SMALLEST_BYTES, run) + ahead
        stop = min(stop, at + max(wanted, self._ahead))
        if start == at or stop - start >= min(self._piece_size, max(run, _PIECE_BYTES)):
            self._plan(start, stop)
            self._planned_to = stop

    def _plan(self, start: int, stop: int, apart: bool = False) -> None:
        """Queue a byte range as pieces to be requested, leaving out a start that is cached.

        With `apart`, the range is cut short where another planned or requested piece begins.
        """
        stop = min(stop, self._size)
        if apart:
            stop = min([stop, *(at for at in (*self._pieces, *self._planned) if at > start)])
        for first, data in sorted(seen.of(self._key)):
            if first <= start < first + len(data):
                start = first + len(data)
        for at in range(start, stop, self._piece_size):
            self._planned[at] = min(at + self._piece_size, stop)

    def _request_ahead(self) -> None:
        """Evict old pieces above the memory bound, and request planned ones to read ahead."""
        held = sum(piece.stop - start for start, piece in self._pieces.items())
        while held > _HELD_BYTES:
            start = next(iter(self._pieces))
            held -= self._pieces.pop(start).stop - start
        while self._planned and held < self._ahead and len(self._pieces) < 8 * _REQUESTS:
            start = next(iter(self._planned))
            held += self._request(start).stop - start

    def _request(self, start: int) -> _RangeRequest:
        """Start fetching the planned piece at offset `start` in a thread, and return it."""
        stop = self._planned.pop(start)
        data = self._threads.submit(self._context.copy().run, self._fetch, start, stop)
        piece = self._pieces[start] = _RangeRequest(stop, data, stop - start)
        return piece

    def _fetch(self, start: int, stop: int) -> bytes:
        """Return all the bytes of a range, with retries. A file that ends early is an error."""
        data = b""

        def fetch_the_rest() -> None:
            """Fetch what `data` still lacks of the range, or raise if the file ends early."""
            nonlocal data
            # A server may send less of a range than it is asked for.
            while len(data) < stop - start:
                if not (more := self._file.fetch(start + len(data), stop)):
                    if Identity(*self._key[1:]).differs(Identity.of(self._file.info())):
                        raise ChangedError.of(self._url)
                    raise ConnectionError(f"it ends at byte {start + len(data)} of {self._size}")
                data += more

        with storage_errors(f"read {self._url}", RESUME):
            retried(fetch_the_rest)
        return data
