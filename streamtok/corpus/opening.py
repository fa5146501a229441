"""Opens an input's stored bytes, and tells damaged content from a failure of storage."""

from __future__ import annotations

import io
import os
import posixpath
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from ..errors import RESUME, StreamtokError
from ..storage.addresses import is_remote
from ..storage.download import Download, raise_failure_of
from ..storage.failures import ChangedError, storage_errors
from ..storage.listing import Entry, tree_of
from ..storage.remote import Identity
from .file_kinds import HEAD_BYTES, TABLES, misnamed
from .interface import BadFileError, InputFile

_BUFFER_BYTES = 1 << 13
_OVERRUN_BYTES = 1 << 17


@contextmanager
def open_bytes(file: InputFile, start: int = 0, stop: int | None = None) -> Iterator[Any]:
    """Open a file's stored bytes at offset `start`, to be read in order.

    `stop` is where reading is likely to end, which limits what is downloaded ahead. Raises
    `BadFileError` if the file's first bytes show another format than its name.
    """
    with _open(file, start, stop) as stream:
        if start:
            stream.seek(start)
        elif fault := misnamed(stream.peek(HEAD_BYTES), file.kind, file.codec):
            raise BadFileError(fault)
        yield stream


@contextmanager
def _open(file: InputFile, start: int, stop: int | None) -> Iterator[io.BufferedReader]:
    """Open a local or remote file at its start. Given `stop`, a remote one prefetches the range."""
    if not is_remote(file.url):
        with open(file.url, "rb") as stream:
            yield stream
        return
    with Download(file.url, file.size, file.version, stream=True) as download:
        if stop is not None:
            download.expect(start, stop + min(_OVERRUN_BYTES, (stop - start) // 16))
        yield io.BufferedReader(download, _BUFFER_BYTES)


def open_for_arrow(file: InputFile) -> Any:
    """Open a parquet or Arrow file for random access. Use the result in `with`."""
    if not is_remote(file.url):
        return pa.OSFile(os.fsencode(file.url))
    return Download(file.url, file.size, file.version, stream=file.kind != "parquet")


def announce(source: Any, ranges: Iterable[tuple[int, int]]) -> None:
    """Tell a file from `open_for_arrow` which (start, stop) ranges will be read, in that order.

    A remote file then fetches them ahead, and nothing around them.
    """
    if isinstance(source, Download):
        source.announce(ranges)


def check_unchanged(file: InputFile) -> None:
    """Raise `ChangedError` if a file is gone, or its size or version is not the listed one.

    A `Dataset` is not checked.
    """
    if file.dataset is not None:
        return
    listed = Identity(file.size, file.version)

    def differs(entry: Entry) -> bool:
        """Whether an entry's size or version conflicts with the listed one."""
        return listed.differs(Identity(entry.size, entry.version))

    with storage_errors(f"read {file.url}", RESUME):
        tree, path = tree_of(file.url)
        now = tree.entry(path)
        if now and differs(now) and tree.remote and now.size == file.size and "://" not in path:
            # Some stores tell other facts in a listing than for one file.
            folder, name = posixpath.split(path)
            now = next(iter(tree.entries(folder, name.__eq__)), now)
    if now is None and listed != (0, ""):  # a broken link was listed so
        raise ChangedError.of(file.url, "is gone")
    if now and differs(now):
        raise ChangedError.of(file.url)


@contextmanager
def reading(file: InputFile) -> Iterator[None]:
    """Translate the errors raised while a file is read, inside the `with` block.

    Damaged content becomes `BadFileError`, which a job may skip. A failure of storage, or a file
    that has changed, stays an error that stops the job.
    """
    with storage_errors(f"read {file.url}", RESUME):
        try:
            yield
        except Exception as error:
            raise_failure_of(file.url)
            if not isinstance(error, BadFileError) and not _is_damage(error):
                raise
            check_unchanged(file)
            if isinstance(error, BadFileError):
                raise
            raise BadFileError(_damage(file, error)) from None


def _is_damage(error: Exception) -> bool:
    """Whether a library's error comes from a file's content, and not from storage or memory."""
    if isinstance(error, MemoryError | StreamtokError):
        return False
    if isinstance(error, OSError):
        # Corrupt compressed data gives an OSError without a number. Arrow may quote the system's.
        bare = type(error) is OSError or type(error).__name__ == "BadGzipFile"
        return bare and not error.errno and "[errno " not in str(error).lower()
    return isinstance(error, pa.ArrowException | UnicodeDecodeError | EOFError | zlib.error)


def _damage(file: InputFile, error: Exception) -> str:
    """Return the cause and remedy for a file whose content raised `error`.

    It reads the first bytes of a Parquet or Arrow file, to see whether it is misnamed.
    """
    if file.kind in TABLES and file.size:
        tree, path = tree_of(file.url)
        if fault := misnamed(tree.read(path, 0, min(file.size, HEAD_BYTES)), file.kind, None):
            return fault
    form = f"{file.kind}{f' in {file.codec}' if file.codec else ''}"
    cause = str(error).strip().rstrip(".")
    return (
        f"it is damaged, or not {form} ({cause}): replace it, or name its kind with --input-format"
    )
