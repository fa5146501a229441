"""Decompresses a file that may hold several compressed streams, one after another."""

from __future__ import annotations

import sys
import zlib
from collections.abc import Callable
from typing import Any

import pyarrow as pa

_INPUT_BYTES = 1 << 16
_ZSTD_WINDOW_LOG = 31  # as `zstd --long=31` writes
_XZ_PADDING_UNIT = 4


def decompressor(raw: Any, codec: str) -> tuple[Any, tuple[Any, ...]]:
    """Return a reader that decompresses all of `raw`, and the errors it raises for damage."""
    if codec == "xz":
        import lzma

        return _JoinedStreams(raw, lzma.LZMADecompressor, _XZ_PADDING_UNIT), (lzma.LZMAError,)
    if codec == "bz2":
        import bz2

        return _JoinedStreams(raw, bz2.BZ2Decompressor, 1), ()
    if codec == "zstd":
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        options: Any = {zstd.DecompressionParameter.window_log_max: _ZSTD_WINDOW_LOG}
        return zstd.ZstdFile(raw, options=options), (zstd.ZstdError, EOFError)
    if codec == "gzip":
        try:
            from isal import igzip, isal_zlib
        except ImportError:  # it has no wheel for this platform
            import gzip

            return gzip.open(raw), (gzip.BadGzipFile, zlib.error, EOFError)
        return igzip.open(_SmallReads(raw)), (igzip.BadGzipFile, isal_zlib.IsalError, EOFError)
    return pa.CompressedInputStream(raw, codec), ()


class _SmallReads:
    """Wraps a file to limit each read, so that a survey of its first rows downloads little more."""

    def __init__(self, raw: Any) -> None:
        self._raw = raw

    def read(self, size: int) -> Any:
        """Return up to `size` bytes, but no more than 64 KiB."""
        return self._raw.read(min(size, _INPUT_BYTES))

    def readinto(self, buffer: Any) -> Any:
        """Read no more than 64 KiB into `buffer`, and return the number of bytes."""
        return self._raw.readinto(memoryview(buffer)[:_INPUT_BYTES])


class _JoinedStreams:
    """Reads xz or bzip2 streams to the end of the file, with any zeros that pad them.

    Python's own file classes take a later stream that is padded or damaged for the file's end, and
    Arrow's reader of bzip2 fails on an empty stream.
    """

    def __init__(self, raw: Any, new_decompressor: Callable[[], Any], padding_unit: int) -> None:
        """Start the first stream's decompressor. Padding must be a multiple of `padding_unit`."""
        self._raw = raw
        self._new_decompressor = new_decompressor
        self._padding_unit = padding_unit
        self._decompressor = new_decompressor()

    def read(self, size: int) -> bytes:
        """Return up to `size` bytes, and none only at the end. Damage raises an error."""
        while self._decompressor is not None:
            data = b""
            if self._decompressor.eof:
                if not (data := self._after_padding(self._decompressor.unused_data)):
                    self._decompressor = None
                    break
                self._decompressor = self._new_decompressor()
            elif self._decompressor.needs_input and not (data := self._raw.read(_INPUT_BYTES)):
                raise OSError("the file ends within a compressed stream")
            if content := self._decompressor.decompress(data, size):
                return bytes(content)
        return b""

    def _after_padding(self, data: bytes) -> bytes:
        """Skip the zeros after a stream, and return the next one's first bytes, if any.

        `data` has been read already. Raises `OSError` if the padding's length is not allowed.
        """
        zeros = 0
        while True:
            rest = data.lstrip(b"\0")
            zeros += len(data) - len(rest)
            if rest or not (data := self._raw.read(_INPUT_BYTES)):
                break
        if zeros % self._padding_unit:
            raise OSError(
                f"the padding after a stream is no multiple of {self._padding_unit} bytes"
            )
        return rest
