"""Reading and writing the files of a tokenizer, with errors that name the file."""

import gc
import gzip
import io
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...errors import TokenizerError, TokenizerFileError
from ...storage.atomic import replacing
from . import json_text

StrPath = str | os.PathLike[str]

# The largest published files have about a sixth of this.
MAX_BYTES = 256 * 2**20
_BLOCK_BYTES = 2**24
_GZIP_MAGIC = b"\x1f\x8b"


def _shown(path: StrPath) -> str:
    """Return a path for a message. If it is a URL, that is without its password and query."""
    from ...storage.redacting import clean

    return clean(os.fspath(path))


@contextmanager
def blamed_on(culprit: StrPath) -> Iterator[None]:
    """Start the message of a `TokenizerError` in the block with `culprit`: a file, or its part."""
    try:
        yield
    except TokenizerError as error:
        raise type(error)(f"{_shown(culprit)}: {error}") from None


@contextmanager
def collector_paused() -> Iterator[None]:
    """Turn off the garbage collector inside the block.

    Parsing a tokenizer makes a list per merge, and searching those for cycles would double its
    time.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _read_bounded(stream: io.BufferedIOBase) -> bytes:
    """Return all of a stream, or raise `TokenizerError` if it exceeds `MAX_BYTES`.

    It reads in blocks, because one `read` up to the limit would allocate all of it.
    """
    blocks = []
    size = 0
    while block := stream.read(_BLOCK_BYTES):
        blocks.append(block)
        size += len(block)
        if size > MAX_BYTES:
            raise TokenizerError(
                f"it holds more than {MAX_BYTES >> 20} MiB, the limit for a tokenizer; "
                "check that this is the right file"
            )
    return b"".join(blocks)


def unzipped(data: bytes) -> bytes:
    """Decompress `data` if it is gzip, and else return it unchanged.

    Raises `TokenizerError` if the gzip data is damaged, or holds more than `MAX_BYTES`.
    """
    if not data.startswith(_GZIP_MAGIC):
        return data
    try:
        return _read_bounded(gzip.GzipFile(fileobj=io.BytesIO(data)))
    except (OSError, EOFError, zlib.error) as error:
        raise TokenizerError(f"the gzip data is damaged ({error}); fetch it again") from None


def read_bytes(path: StrPath) -> bytes:
    """Return the content of a local file, decompressed if it is gzip.

    Raises `TokenizerError` if it cannot be read, is damaged or exceeds `MAX_BYTES`.
    """
    try:
        with open(path, "rb") as stream:
            return unzipped(_read_bounded(stream))
    except OSError as error:
        raise TokenizerFileError(f"cannot read it ({error.strerror}); check the path") from None


def decode_text(data: bytes) -> str:
    """Decode a tokenizer file as UTF-8. A git-lfs pointer or binary data is a `TokenizerError`."""
    if data.startswith(b"version https://git-lfs"):
        raise TokenizerError("this is a git-lfs pointer; run `git lfs pull` to get the real file")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise TokenizerError(
            f"this is not UTF-8 text (see byte {error.start}); save it as UTF-8 or, if it is a "
            "SentencePiece model, use the tokenizer.json that comes with it"
        ) from None


def parse_json(text: str) -> Any:
    """Parse a tokenizer's JSON, or raise `TokenizerError` with the likely cause and remedy."""
    try:
        return json_text.loads(text)
    except json.JSONDecodeError as error:
        if not text.strip():
            raise TokenizerError("it is empty; download or save it again") from None
        if text.lstrip()[0] == "{" and (
            error.pos == len(text) or text.rstrip()[-1] != "}" or "Unterminated" in error.msg
        ):
            remedy = "it seems to be cut off, so download or save it again"
        else:
            remedy = "fix that place, or check that this is the right file"
        raise TokenizerError(f"this is not valid JSON ({error}); {remedy}") from None
    except ValueError as error:
        raise TokenizerError(f"this is not valid JSON: {error}") from None
    except RecursionError:
        raise TokenizerError("it is nested too deeply to be a tokenizer") from None


def write_text(path: StrPath, text: str) -> None:
    """Write a text file atomically, or raise `TokenizerFileError`. A .gz name is compressed."""
    data = text.encode()
    if os.fspath(path).lower().endswith(".gz"):
        data = gzip.compress(data, mtime=0)
    try:
        with replacing(path) as stream:
            stream.write(data)
    except OSError as error:
        raise TokenizerFileError(
            f"{_shown(path)}: cannot write it ({error.strerror}); choose another path"
        ) from None
