"""Keeps an array that is too large to hold in a temporary file, and maps that into memory."""

from __future__ import annotations

import mmap
from weakref import WeakSet

from .failures import storage_errors

_REMEDY = "Make room there, or set TMPDIR to another folder"
_maps: WeakSet[mmap.mmap] = WeakSet()


class Spill:
    def __init__(self) -> None:
        import tempfile

        self._action = f"keep a huge document's offsets in {tempfile.gettempdir()}"
        with storage_errors(self._action, _REMEDY):
            self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def write(self, data: bytes | memoryview) -> None:
        with storage_errors(self._action, _REMEDY):
            self._file.write(data)

    def mapped(self) -> mmap.mmap | bytearray:
        """Return all that was written. Changes go to the file, so its pages can always be freed."""
        with storage_errors(self._action, _REMEDY), self._file:
            self._file.flush()
            if not self._file.tell():
                return bytearray()
            _maps.add(pages := mmap.mmap(self._file.fileno(), 0))
        return pages


def release_spilled() -> None:
    """Give back the pages of all spills. Whatever reads through a huge array calls this."""
    for pages in list(_maps):
        pages.madvise(mmap.MADV_DONTNEED)
