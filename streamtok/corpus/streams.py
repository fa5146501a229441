"""Opens inputs as streams of decompressed bytes, and wraps such streams."""

from __future__ import annotations

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .decompression import decompressor
from .interface import BadFileError, InputFile
from .opening import open_bytes

HEAD_BYTES = 1 << 16

_USUAL_COMPRESSION = 3
# A decompressor that makes its own buffers is fastest where they stay in the cache.
_PIECE_BYTES = 1 << 18

Stream = io.BufferedReader


@contextmanager
def open_stream(file: InputFile, start: int = 0, stop: int | None = None) -> Iterator[Stream]:
    """Open an input as a stream of decompressed bytes.

    `start` and `stop` are as for `open_bytes`. Damaged data raises a bare `OSError`.
    """
    with open_bytes(file, start, stop) as stream:
        faults: tuple[type[Exception], ...] = ()
        if file.codec and file.size:
            content, faults = decompressor(stream, file.codec)
            stream = _InPieces(content)
        try:
            # A buffer over a remote file too, whose own `readline` takes no limit.
            yield stream if isinstance(stream, io.BufferedReader) else buffered(stream)
        except faults as error:
            raise OSError(str(error)) from None


def buffered(stream: Any) -> Stream:
    """Wrap a raw stream in a buffered reader."""
    return io.BufferedReader(stream, HEAD_BYTES)


class Filter(io.RawIOBase):
    """Base class of read-only streams whose bytes come from `next_piece`."""

    _piece = memoryview(b"")

    def next_piece(self, wanted: int) -> bytes:
        """Return about `wanted` more bytes, or none at the end of the stream."""
        raise NotImplementedError

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        """Copy bytes of at most one piece to `buffer`, and return how many: 0 at the end."""
        piece = self._piece or memoryview(self.next_piece(min(len(buffer), _PIECE_BYTES)))
        size = min(len(piece), len(buffer))
        buffer[:size], self._piece = piece[:size], piece[size:]
        return size


class _InPieces(Filter):
    """A stream of the bytes `head`, followed by those of any object that has `read`."""

    def __init__(self, stream: Any, head: bytes = b"") -> None:
        self._stream = stream
        self._piece = memoryview(head)

    def next_piece(self, wanted: int) -> bytes:
        """Return up to `wanted` bytes of the wrapped stream."""
        return bytes(self._stream.read(wanted))


class _PlainText(Filter):
    """A stream that drops another's byte-order mark, and turns its CRLF into LF."""

    def __init__(self, stream: Stream) -> None:
        """Read the stream's first bytes, and drop them if they are a byte-order mark."""
        self._stream = stream
        self._held = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)

    def next_piece(self, wanted: int) -> bytes:
        """Return about `wanted` bytes with LF for CRLF. A final CR waits for the next piece."""
        more = self._stream.read(max(wanted, 2))
        piece, self._held = self._held + more, b""
        if len(more) > 1 and piece.endswith(b"\r"):
            piece, self._held = piece[:-1], b"\r"
        return piece.replace(b"\r\n", b"\n") if b"\r" in piece else piece


def rewound(head: bytes, stream: Stream) -> Stream:
    """Return a stream that gives the bytes `head` again, and then the rest of `stream`."""
    return buffered(_InPieces(stream, head))


def as_plain_text(stream: Stream) -> Stream:
    """Return the stream without a byte-order mark, and with LF for CRLF."""
    return buffered(_PlainText(stream))


def read_head(stream: Stream) -> bytes:
    """Read a stream's first 64 KiB, or raise `BadFileError` if they show UTF-16 or UTF-32.

    Most lines of UTF-16 would pass for UTF-8.
    """
    head = stream.read(HEAD_BYTES)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise BadFileError("it is in UTF-16 or UTF-32: save it as UTF-8")
    return head


def decoded_size(file: InputFile) -> int:
    """Estimate the bytes of an input once it is decompressed."""
    return file.size * (_USUAL_COMPRESSION if file.codec else 1)
