"""Reads the first bytes of files, where their names do not tell enough."""

from __future__ import annotations

import codecs
import re
from dataclasses import replace

from ...errors import InputError
from ...storage.failures import storage_errors
from ...storage.listing import tree_of
from ...storage.remote import concurrently
from ..file_kinds import HEAD_BYTES, TABLES, form_of, is_binary, split_name
from ..interface import BadFileError, InputFile
from ..opening import reading
from ..streams import open_stream
from .walking import Listed, is_web

REMEDY = "Check the address and your access to it"

_PEEK_BYTES = 4096
_LFS_POINTER = re.compile(rb"(\xef\xbb\xbf)?version https://git-lfs\.github\.com/spec/v1\r?\n")
_LFS_POINTER_BYTES = range(100, 200)
_HTML = re.compile(rb"\s*<(!doctype html|html|head|pre)", re.IGNORECASE)


def stored_head(url: str, size: int | None, most: int = _PEEK_BYTES) -> bytes:
    """Return up to `most` of the first bytes of a file of `size` bytes, without decompressing.

    A file of size 0 is not opened, since it may be a pipe or a broken link.
    """
    if size == 0:
        return b""
    with storage_errors(f"read {url}", REMEDY):
        tree, path = tree_of(url)
        return tree.read(path, 0, min(size or most, most))


def decoded_head(file: InputFile) -> bytes | None:
    """Return a file's first bytes after decompression, or None if it is damaged."""
    try:
        with reading(file), open_stream(file, 0, _PEEK_BYTES) as stream:
            return stream.read(_PEEK_BYTES)
    except BadFileError:
        return None


def check_contents(files: list[InputFile], codec_is_unsure: bool, remote: bool) -> list[InputFile]:
    """Return the files with their codecs corrected, or raise `InputError` for a Git LFS pointer.

    If `codec_is_unsure`, a file whose name shows a compression but whose first bytes do not loses
    its codec. Only such names, and files of a pointer's size, are opened: concurrently, if
    `remote`.
    """

    def check(file: InputFile) -> InputFile:
        """Refuse the file if it is an LFS pointer, or return it with its codec corrected."""
        head = stored_head(file.url, file.size, 4 * HEAD_BYTES)
        if _LFS_POINTER.match(head):
            raise InputError(
                f"{file.url} is a Git LFS pointer, not the file itself: run `git lfs pull`"
            )
        return replace(file, codec=None) if codec_is_unsure and not is_binary(head) else file

    doubtful = [
        file
        for file in files
        if file.size in _LFS_POINTER_BYTES or (codec_is_unsure and file.codec and file.size)
    ]
    checked = {file.url: file for file in concurrently(check, doubtful, remote)}
    return [checked.get(file.url, file) for file in files] if checked else files


def refuse_index_page(file: Listed) -> None:
    """Raise `InputError` if a web URL gives HTML, but has no suffix of data or of HTML.

    It is likely to be a folder that was named without its slash, and so gives its page of links.
    """
    may_be_folder = not (file.kind or file.codec or file.suffix.startswith("htm"))
    if may_be_folder and is_web(file.url) and _HTML.match(stored_head(file.url, file.entry.size)):
        raise InputError(
            f"{file.url} is a web page. If it lists a folder, end the URL with a slash; "
            "if it is a document, download it first"
        )


def likely_format(file: Listed) -> str | None:
    """Return the `input_format` that a file's first bytes suggest, or None if none can read it."""
    size = file.entry.size
    head: bytes | None = stored_head(file.url, size)
    form = form_of(head or b"")
    if form in TABLES:
        return form
    if size and form and (codec := split_name(f"name.{form}")[2]):
        head = decoded_head(InputFile(file.url, "text", codec, size, file.entry.version, ""))
    if head is None or b"\0" in head or form == "zip":
        return None
    if re.match(rb'\s*(\[\s*)?\{\s*"', head.removeprefix(codecs.BOM_UTF8)):
        kind = "jsonl"
    else:
        kind = next((each for each in ("csv", "tsv") if f".{each}" in file.name.lower()), "txt")
    return f"{kind}.{form}" if form else kind
