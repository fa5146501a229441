"""Word counts on disk. Spilled counts and checkpoints are made of the same frames.

A frame is a payload's size (8 bytes) and CRC-32 (4 bytes), then the payload. Each CRC goes on from
the one before, so a frame that is lost or moved shows too. An empty frame ends the file. A block
of words is their number (8 bytes), counts (8 each), lengths (4 each) and bytes. All numbers are
little-endian.
"""

from __future__ import annotations

import os
import struct
import tempfile
import threading
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO

import numpy as np
import xxhash

from ...errors import InputError
from ...jobs.executors.threads import stop_if_dropped
from .words import Words, starts_of

BLOCK_BYTES = 1 << 19
_FRAME = struct.Struct("<QI")
_SIZE = struct.Struct("<Q")

_Checksum = Callable[[bytes, int], int]  # takes a payload and the checksum of the frame before


class DamageError(Exception):
    """A file of frames is truncated or corrupt. The message says how."""


class FrameWriter:
    """Writes payloads to a file as frames, each with its size and a running checksum."""

    def __init__(self, file: IO[bytes], checksum: _Checksum = zlib.crc32) -> None:
        self._file, self._checksum = file, checksum
        self._crc = 0

    def write(self, payload: bytes) -> None:
        """Write one frame: the payload's size, the running checksum, and the payload."""
        self._crc = self._checksum(payload, self._crc)
        self._file.write(_FRAME.pack(len(payload), self._crc))
        self._file.write(payload)

    def write_words(self, words: Words) -> None:
        """Write a block of words with their counts as one frame."""
        columns = words.counts.astype("<u8", copy=False), words.lengths.astype("<u4"), words.symbols
        self.write(b"".join([_SIZE.pack(words.size), *(column.data for column in columns)]))

    def finish(self) -> None:
        """Write the empty frame that ends the file, and flush it."""
        self.write(b"")
        self._file.flush()


def read_frames(file: IO[bytes], at: int, checksum: _Checksum = zlib.crc32) -> Iterator[bytes]:
    """Yield the payloads of the frames from byte `at` on. A bad one is a `DamageError`.

    It seeks before each frame, so other readers may use the file in between.
    """
    end = file.seek(0, os.SEEK_END)
    crc = 0
    while True:
        if end - at < _FRAME.size:
            raise DamageError("it is cut off")
        file.seek(at)
        size, expected = _FRAME.unpack(file.read(_FRAME.size))
        at += _FRAME.size + size
        if at > end:
            raise DamageError("it is cut off")
        payload = file.read(size)
        crc = checksum(payload, crc)
        if crc != expected:
            raise DamageError("a checksum does not match")
        if not payload:
            if at < end:
                raise DamageError("there are bytes after its end")
            return
        yield payload


def parse_words(payload: bytes) -> Words:
    """Parse a frame's payload as a block of words, or raise `DamageError`."""
    try:
        (size,) = _SIZE.unpack_from(payload)
        counts = np.frombuffer(payload, "<u8", size, _SIZE.size)
        lengths = np.frombuffer(payload, "<u4", size, _SIZE.size + counts.nbytes)
        symbols = np.frombuffer(payload, np.uint8, -1, _SIZE.size + counts.nbytes + lengths.nbytes)
    except (struct.error, ValueError, OverflowError):
        raise DamageError("a block of words is malformed") from None
    starts = starts_of(lengths)
    if not size or starts[-1] != len(symbols) or not lengths.all() or not counts.all():
        raise DamageError("a block of words is malformed")
    return Words(symbols, starts, counts.astype(np.uint64))


class SortedRun:
    """A sorted run of word counts: distinct words in byte order, which iterate in blocks.

    They are kept in a temporary file that has no name, and so never lingers.
    """

    def __init__(self) -> None:
        """Start an empty run, which stays in memory until it outgrows one block."""
        self.words = 0
        self.bytes = 0
        self._file = tempfile.SpooledTemporaryFile(BLOCK_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._writer = FrameWriter(self._file, _quick_checksum)
        self._lock = threading.Lock()

    @classmethod
    def of(cls, blocks: Iterable[Words]) -> SortedRun:
        """Return a finished run of these blocks, which must be in byte order."""
        run = cls()
        for block in blocks:
            run.append(block)
        run.finish()
        return run

    def append(self, words: Words) -> None:
        """Write words that sort after all the earlier ones. A failed write is an `InputError`."""
        stop_if_dropped()
        try:
            for block in _even_blocks(words):
                self._writer.write_words(block)
        except OSError as error:
            raise _no_room(error) from None
        self.words += words.size
        self.bytes += len(words.symbols)

    def finish(self) -> None:
        """End the writing, so that the run can be read."""
        try:
            self._writer.finish()
        except OSError as error:
            raise _no_room(error) from None

    def __iter__(self) -> Iterator[Words]:
        """Yield the words of a finished run in blocks. Several threads may do so at once."""
        frames = read_frames(self._file, 0, _quick_checksum)
        while True:
            with self._lock:  # trainers that have been merged share their runs
                payload = next(frames, None)
            if payload is None:
                return
            yield parse_words(payload)


def _quick_checksum(payload: bytes, before: int) -> int:
    """Return a 32-bit xxHash of a payload, seeded with the previous frame's checksum.

    It is quicker than the CRC, and serves for temporary files, which no other process reads.
    """
    return xxhash.xxh3_64_intdigest(payload, before) & 0xFFFFFFFF


def _even_blocks(words: Words) -> Iterator[Words]:
    """Cut words into blocks of about `BLOCK_BYTES`, so that reading takes little memory."""
    ends = words.starts + np.arange(words.size + 1) * 12
    start = 0
    while start < words.size:
        stop = min(words.size, int(np.searchsorted(ends, ends[start] + BLOCK_BYTES)))
        yield words.part(start, stop)
        start = stop


def _no_room(error: OSError) -> InputError:
    """Return the `InputError` to raise for a failed write of counts to the temporary folder."""
    return InputError(
        f"cannot write word counts in {tempfile.gettempdir()} ({error.strerror}); "
        "free some space there, or set TMPDIR to another folder"
    )
