"""Recognises a source tree, and tells its text files from the rest."""

from __future__ import annotations

import codecs
import re

from ...errors import InputError, warn
from ...options import counted
from ...storage.remote import concurrently
from ..file_kinds import TABLES, holds_rows, is_binary
from ..names import listed_files
from .peeking import stored_head
from .strays import MARKER, PICTURES, SCRIPTS, Found, is_description, is_inert, is_never_data
from .walking import Listed, Listing

# These are taken for text without a look inside.
_CODE = SCRIPTS | {"md", "rst", "html", "css", "js", "jsx", "tsx", "c", "h", "cc", "cpp", "hpp"}
_CODE |= {"rs", "go", "java", "kt", "cs", "rb", "php", "swift", "scala", "sql", "tex"}
_BINARY = PICTURES | {"pdf"}
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x1a\x1c-\x1f]")


def source_trees(listings: list[Listing], whole_files: bool, as_txt: bool) -> list[bool]:
    """Return for each input whether it is a source tree, in which every file is a document.

    READMEs and JSON files are then text too. The inputs are judged together, since a shell expands
    `repo/*` into many. None is a tree unless `whole_files` is set, or `as_txt`, which says that
    `input_format` is plain text. Raises `InputError` if it is unclear.
    """
    if as_txt:
        files = (file for listing in listings for file in listing.files)
        is_tree = whole_files or any(file.suffix in _CODE and _is_source(file) for file in files)
        return [is_tree] * len(listings)
    if not whole_files:
        return [False] * len(listings)
    sources = [[*filter(_is_source, listing.files)] for listing in listings]
    if not any(sources):
        visible = (file for listing in listings for file in listing.files if not file.aside)
        return [not any(file.kind for file in visible)] * len(listings)
    return [_is_tree(listing, own) for listing, own in zip(listings, sources, strict=True)]


def _is_source(file: Listed) -> bool:
    """Whether a file suggests a source tree: it is visible, of no known kind, and no metadata.

    Empty files and pictures do not count.
    """
    if file.kind or file.aside or is_inert(file):
        return False
    return not (is_description(file.name) or is_never_data(file.name))


def _is_tree(listing: Listing, sources: list[Listed]) -> bool:
    """Whether an input is a source tree and not a dataset. Raises `InputError` if it is unclear.

    It is a tree if it has no dataset file, such as Parquet or JSON Lines, or fewer of them than
    `sources`, its files that pass `_is_source`: they are then its test data. Otherwise it is a
    dataset if it has no sources, and unclear if it has some.
    """
    datasets = [file.url for file in listing.files if file.kind and holds_rows(file.name)]
    if len(datasets) < max(len(sources), 1):
        return True
    if sources:
        raise InputError(
            f"--whole-files would take {listed_files(datasets)} for documents, as it does "
            f"{listed_files(file.url for file in sources)}. To do so, add --input-format txt; to "
            "read rows from the former, leave the latter out with --exclude PATTERN"
        )
    return False


def text_files(listings: list[Listing], as_txt: bool, remote: bool) -> list[Found]:
    """Return the text files of source trees, warning of hidden and binary ones left out.

    With `as_txt`, no file is tested for being binary.
    """
    found, hidden, binary = [], [], list[str]()
    for listing in listings:
        files = []
        for file in listing.files:
            if (file.suffix in _CODE and file.name[0] != ".") or not MARKER.fullmatch(file.name):
                if file.aside == "hidden":
                    hidden.append(file.url)
                else:
                    files.append(file)
        if not as_txt:
            unsure = [file for file in files if file.suffix not in _CODE]
            verdicts = zip(unsure, concurrently(_is_text, unsure, remote), strict=True)
            others = {file.url: None for file, is_text in verdicts if not is_text}
            binary += others
            files = [file for file in files if file.url not in others]
        found.append(Found(listing, files))
    named = {file.url for each in found for file in each.data} if hidden else set()
    if hidden := [url for url in hidden if url not in named]:
        warn(
            f"left out {counted(len(hidden), 'hidden file')}, since such files may hold secrets: "
            f"{listed_files(hidden)}. To read one, name it or its folder as a further input"
        )
    if binary:
        warn(f"left out {counted(len(binary), 'binary file')}: {listed_files(binary)}")
    return found


def _is_text(file: Listed) -> bool:
    """Whether a file looks like text, by its name or its first bytes.

    Text in another encoding counts, so that its reader can refuse it with that cause.
    """
    if file.kind:
        return file.kind not in TABLES
    if file.suffix in _BINARY or file.codec:
        return False
    head = stored_head(file.url, file.entry.size)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return True
    if b"\0" in head or is_binary(head):
        return False
    return not (_CONTROL.search(head) and "\ufffd" in head.decode(errors="replace")[:-1])
