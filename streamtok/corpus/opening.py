"""Opens an input's stored bytes, and tells its own faults from those of its storage."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from ..errors import RESUME, JobError
from ..storage.addresses import is_remote, locate
from ..storage.folder import storage_errors
from ..storage.listing import tree_of
from .interface import BadFileError, InputFile


@contextmanager
def open_bytes(file: InputFile, start: int = 0, stop: int | None = None) -> Iterator[Any]:
    """Open a file at `start`, to be read in order, most likely up to `stop` and a little more."""
    with _open_remote(file) if is_remote(file.url) else open(file.url, "rb") as stream:
        if start:
            stream.seek(start)
        yield stream


def open_for_arrow(file: InputFile) -> Any:
    return _open_remote(file) if is_remote(file.url) else pa.OSFile(os.fsencode(file.url))


def announce(source: Any, ranges: Iterable[tuple[int, int]]) -> None:
    """Tell a file from `open_for_arrow` which (start, stop) ranges will be read, in that order.

    A remote file then fetches them ahead, and nothing around them.
    """
    if hasattr(source, "announce"):
        source.announce(ranges)


def check_unchanged(file: InputFile) -> None:
    """Raise `JobError` unless the file is still the one that was listed."""
    if file.dataset is not None:
        return
    with storage_errors(f"read {file.url}", RESUME):
        tree, path = tree_of(file.url)
        now = tree.entry(path)
    if now is None or (now.size, now.version) != (file.size, file.version):
        raise JobError(
            f"{file.url} has {'changed' if now else 'gone'} since the job listed it: "
            "once nothing writes to it, run the same command again"
        )


def _open_remote(file: InputFile) -> Any:
    fs, path = locate(file.url)
    return fs.open(path, "rb")


@contextmanager
def reading(file: InputFile) -> Iterator[None]:
    """Tell a file's own faults, which can be skipped, from those of its storage, which may pass."""
    with storage_errors(f"read {file.url}", RESUME):
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            # Arrow reports corrupt compressed data as a bare OSError, without a number.
            damaged = not isinstance(error, OSError) or (type(error) is OSError and not error.errno)
            if not damaged or isinstance(error, MemoryError):
                raise
            form = f"{file.kind}{f' in {file.codec}' if file.codec else ''}"
            cause = str(error).strip().rstrip(".")
            raise BadFileError(f"it is damaged, or not {form} ({cause}): replace it") from None
