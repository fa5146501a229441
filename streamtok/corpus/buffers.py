"""A growing buffer that streams are read into, padded so that the kernel can scan it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from .. import kernel, resources
from .interface import DOCUMENT_LIMIT, LONG_DOCUMENT, InputFile
from .streams import HEAD_BYTES, Stream, decoded_size

if kernel.AVAILABLE:
    from ..kernel import _native

# Bytes followed by `SLACK` more, of which the first is zero, for the kernel's vector loads.
Padded = NDArray[np.uint8]
SLACK = _native.read.SLACK if kernel.AVAILABLE else 1


class Buffer:
    """A byte buffer that grows at its end. Growing invalidates earlier views of it."""

    def __init__(self, file: InputFile, size: int) -> None:
        """Make room for about `size` bytes, unless the file is likely to have fewer."""
        self._array = _allocate(min(size, 2 * decoded_size(file)) + min(size, HEAD_BYTES))
        self.size = 0

    def append(self, data: bytes | memoryview) -> None:
        """Copy bytes to the end of the buffer."""
        self._room(len(data))[: len(data)] = data
        self.size += len(data)

    def read(self, stream: Stream, size: int) -> bool:
        """Append up to `size` bytes from a stream. Return False if it ended before that many."""
        stop = self.size + size
        while self.size < stop:
            if not (count := stream.readinto(self._room(1)[: stop - self.size])):
                return False
            self.size += count
        return True

    def view(self, start: int = 0) -> memoryview:
        """Return the bytes from `start` on, without a copy."""
        return self._array.data[start : self.size]

    def padded(self, start: int = 0) -> Padded:
        """Return the bytes from `start` on with the kernel's padding, without a copy."""
        self._array[self.size] = 0
        return self._array[start : self.size + SLACK]

    def _room(self, size: int) -> memoryview:
        """Return the free space after the bytes, first growing it if it is under `size` bytes."""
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
    """Return uninitialised memory for `size` bytes and the padding."""
    if kernel.AVAILABLE:
        return _native.read.allocate(size + SLACK)
    return np.empty(size + SLACK, np.uint8)


def unpadded(data: Padded) -> bytes:
    """Return a copy of the bytes without their padding."""
    return data[:-SLACK].tobytes()
