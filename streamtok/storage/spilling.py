"""Keeps an array that is too large to hold in a temporary file, and maps that into memory."""

from __future__ import annotations

import mmap
import sys
from weakref import WeakSet

from .failures import storage_errors

_REMEDY = "Make room there, or set TMPDIR to another folder"
_maps: WeakSet[mmap.mmap] = WeakSet()


class Spill:
    """A temporary file that takes an array too large for memory, and then maps it."""

    def __init__(self) -> None:
        """Create the temporary file, or raise `JobError`."""
        import tempfile

        self._action = f"keep a huge document's offsets in {tempfile.gettempdir()}"
        with storage_errors(self._action, _REMEDY):
            self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def write(self, data: bytes | memoryview) -> None:
        """Append bytes to the file, or raise `JobError`, as when the disk is full."""
        with storage_errors(self._action, _REMEDY):
            self._file.write(data)

    def mapped(self) -> mmap.mmap | bytearray:
        """Close the file, and return a memory map of it, or an empty `bytearray` if it is empty.

        Changes to the map go to the file, so its pages can always be freed.
        """
        with storage_errors(self._action, _REMEDY), self._file:
            self._file.flush()
            if not self._file.tell():
                return bytearray()
            _maps.add(pages := mmap.mmap(self._file.fileno(), 0))
        return pages


def release_spilled() -> None:
    """Free the resident pages of every mapped spill. They are read again when needed.

    Code that reads through a huge array calls this as it goes.
    """
    if sys.platform != "win32":  # which has no such call
        for pages in list(_maps):
            pages.madvise(mmap.MADV_DONTNEED)
