"""Memory that a stream is read into, in the form that the kernel scans."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from .. import kernel, resources
from .interface import DOCUMENT_LIMIT, LONG_DOCUMENT, InputFile
from .streams import HEAD_BYTES, Stream, decoded_size

if kernel.AVAILABLE:
    from ..kernel import _native

# Bytes that a zero and other slack follow, `SLACK` in all, so that whole vectors can be read.
Padded = NDArray[np.uint8]
SLACK = _native.read.SLACK if kernel.AVAILABLE else 1


class Buffer:
    """Bytes that grow at their end. Growing spoils the views that were taken before."""

    def __init__(self, file: InputFile, size: int) -> None:
        """Make room for about `size` bytes, unless the file is likely to have fewer."""
        self._array = _allocate(min(size, 2 * decoded_size(file)) + min(size, HEAD_BYTES))
        self.size = 0

    def append(self, data: bytes | memoryview) -> None:
        self._room(len(data))[: len(data)] = data
        self.size += len(data)

    def read(self, stream: Stream, size: int) -> bool:
        """Add that many bytes, or return False at the end of the stream."""
        stop = self.size + size
        while self.size < stop:
            if not (count := stream.readinto(self._room(1)[: stop - self.size])):
                return False
            self.size += count
        return True

    def view(self, start: int = 0) -> memoryview:
        return self._array.data[start : self.size]

    def padded(self, start: int = 0) -> Padded:
        self._array[self.size] = 0
        return self._array[start : self.size + SLACK]

    def _room(self, size: int) -> memoryview:
        if (needed := self.size + size) > len(self._array) - SLACK:
            # Unwritten pages take no memory, so a long document need move only once. They do count
            # against `ulimit -v`.
            most = max(needed, DOCUMENT_LIMIT + LONG_DOCUMENT)
            at_once = needed > LONG_DOCUMENT and not resources.limits_addresses()
            larger = _allocate(most if at_once else min(2 * needed, most))
            if kernel.AVAILABLE:
                _native.read.move(self._array, larger, self.size)  # never holds the bytes twice
            else:
                larger[: self.size] = self._array[: self.size]
            self._array = larger
        return self._array.data[self.size : -SLACK]


def _allocate(size: int) -> Padded:
    if kernel.AVAILABLE:
        return _native.read.allocate(size + SLACK)
    return np.empty(size + SLACK, np.uint8)


def unpadded(data: Padded) -> bytes:
    return data[:-SLACK].tobytes()
