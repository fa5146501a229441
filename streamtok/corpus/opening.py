"""Opens an input's stored bytes, and tells its own faults from those of its storage."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from ..errors import RESUME
from ..storage.folder import is_local, locate, storage_errors
from .interface import BadFileError, InputFile


@contextmanager
def open_bytes(file: InputFile, start: int = 0, stop: int | None = None) -> Iterator[Any]:
    """Open a file at `start`, to be read in order, most likely up to `stop` and a little more."""
    fs, path = locate(file.url)
    with open(path, "rb") if is_local(fs) else fs.open(path, "rb") as stream:
        if start:
            stream.seek(start)
        yield stream


def open_for_arrow(file: InputFile) -> Any:
    fs, path = locate(file.url)
    return pa.OSFile(os.fsencode(path)) if is_local(fs) else fs.open(path, "rb")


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
