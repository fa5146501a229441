"""Atomic writes of local files: a file appears whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

StrPath = str | os.PathLike[str]

_WRITE_BACK_BYTES = 4 << 20


class Draft:
    """A local file being written under the path `temporary`, until `commit` renames it."""

    def __init__(self, target: str, temporary: str) -> None:
        """Create the file `temporary`, which must not exist, and open it for writing."""
        self._target = target
        self._temporary = temporary
        self._size = self._written_back = 0
        self.stream = open(temporary, "xb")  # noqa: SIM115

    def write(self, data: bytes | memoryview) -> None:
        """Append bytes, and have the system start to write them to disk every few megabytes."""
        self._size += self.stream.write(data)
        waiting = self._size - self._written_back
        if waiting >= _WRITE_BACK_BYTES and hasattr(os, "posix_fadvise"):
            # This starts the write-back without waiting for it, so the closing fsync is short.
            with suppress(OSError):
                descriptor = self.stream.fileno()
                os.posix_fadvise(descriptor, self._written_back, waiting, os.POSIX_FADV_DONTNEED)
            self._written_back = self._size

    def close(self) -> None:
        """Flush the temporary file to disk and close it."""
        self.stream.flush()
        os.fsync(self.stream.fileno())
        self.stream.close()

    def commit(self) -> None:
        """Rename the closed temporary file to the target, replacing any file there."""
        os.replace(self._temporary, self._target)

    def discard(self) -> None:
        """Close and delete the temporary file, ignoring errors."""
        # Whatever stopped the writing may stop this too, and it is the error worth reporting.
        with suppress(OSError):
            self.stream.close()
        with suppress(OSError):
            os.unlink(self._temporary)


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """Open a stream that atomically replaces `path` on exit. A failure leaves the old file."""
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as stream:  # a pipe or a device must not be replaced
            yield stream
        return
    target = os.path.realpath(path)
    temporary = _beside(target)
    draft = Draft(target, temporary)
    try:
        yield draft.stream
        draft.close()
        if os.path.exists(target):
            os.chmod(temporary, os.stat(target).st_mode)
        draft.commit()
    except BaseException:
        draft.discard()
        raise


def create_new(path: str, data: bytes) -> None:
    """Write a file unless it exists. This is atomic on file systems that have hard links."""
    temporary = _beside(path)
    draft = Draft(path, temporary)
    try:
        draft.write(data)
        draft.close()
        try:
            os.link(temporary, path)
        except OSError:
            with suppress(FileExistsError), open(path, "xb") as file:
                file.write(data)
    finally:
        draft.discard()


def _beside(path: str) -> str:
    """Return a random, hidden temporary path in the same folder as `path`."""
    return os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}.partial")
