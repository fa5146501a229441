"""A file of word counts: a magic string, a version, a frame of JSON, then the frames of a run."""

from __future__ import annotations

import json
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from ...errors import InputError
from ...storage.atomic import replacing
from ...text.stage import Json
from ...text.stage.files import StrPath
from .runs import DamageError, FrameWriter, SortedRun, parse_words, read_frames

VERSION = 1
_MAGIC = b"streamtok counts"
_START = struct.Struct(f"<{len(_MAGIC)}sI")


def write_counts(file: IO[bytes], header: Json, run: SortedRun) -> None:
    """Write a checkpoint, a JSON header and then word counts, to an open file."""
    file.write(_START.pack(_MAGIC, VERSION))
    frames = FrameWriter(file)
    frames.write(json.dumps(header, ensure_ascii=False, sort_keys=True).encode())
    for block in run:
        frames.write_words(block)
    frames.finish()


def read_counts(file: IO[bytes]) -> tuple[Json, SortedRun]:
    """Read and verify a whole checkpoint from an open file. Return its header and counts.

    The counts are a copy, so the file may then be replaced.
    """
    header, frames = _read_header(file)
    return header, SortedRun.of(map(parse_words, frames))


def save_counts(path: StrPath, header: Json, run: SortedRun) -> None:
    """Write a checkpoint to `path` atomically: a crash leaves the old file or the new one."""
    try:
        with replacing(path) as file:
            write_counts(file, header, run)
    except OSError as error:
        raise InputError(
            f"{os.fspath(path)}: cannot write the checkpoint ({error.strerror}); "
            "choose another path"
        ) from None


def load_counts(path: StrPath) -> tuple[Json, SortedRun]:
    """Return the header and word counts of the checkpoint at `path`, or raise `InputError`."""
    with checkpoint_errors(path), open(path, "rb") as file:
        return read_counts(file)


@contextmanager
def checkpoint_errors(path: StrPath) -> Iterator[None]:
    """Turn an unreadable, damaged or foreign checkpoint into an `InputError` that names `path`."""
    name = os.fspath(path)
    try:
        yield
    except OSError as error:
        raise InputError(f"{name}: cannot read it ({error.strerror}); check the path") from None
    except DamageError as error:
        raise InputError(
            f"{name}: the checkpoint is damaged: {error}; use a good copy, or delete it and "
            "count again"
        ) from None
    except _ForeignError as error:
        raise InputError(f"{name}: {error}") from None


class _ForeignError(Exception):
    """The file is not one that this version writes."""


def _read_header(file: IO[bytes]) -> tuple[Json, Iterator[bytes]]:
    """Check a checkpoint's magic string and version. Return its header and remaining frames.

    Raises `_ForeignError` for another kind of file or version, and `DamageError` for damage.
    """
    start = file.read(_START.size)
    if not _MAGIC.startswith(start[: len(_MAGIC)]):
        raise _ForeignError("this is not a streamtok checkpoint, or it is damaged; check the path")
    if len(start) < _START.size:
        raise DamageError("it is cut off")
    _, version = _START.unpack(start)
    if version != VERSION:
        raise _ForeignError(
            f"the checkpoint has version {version}, and this streamtok reads version {VERSION}; "
            "update streamtok"
        )
    frames = read_frames(file, _START.size)
    try:
        header = json.loads(next(frames, b""))
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, dict):
        raise DamageError("its header is not a JSON object")
    return header, frames
