"""Finds the files that would be read twice: through links, or as a copy in another form."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Hashable, Iterable
from contextlib import suppress
from functools import cache
from itertools import combinations
from typing import TypeVar

from ...errors import InputError, warn
from ..file_kinds import split_name
from ..interface import InputFile
from ..names import listed_files
from .peeking import decoded_head
from .strays import Found
from .walking import Listed

T = TypeVar("T")


def without_links(files: list[Listed]) -> list[Listed]:
    """Return the files with one name for each local file that links lead to, warning of repeats.

    The file's real path is kept if it is among them, or else the first.
    """
    repeats: dict[str, str] = {}
    local = [file for file in files if "://" not in file.url]
    if not _may_repeat(local):
        return files
    inodes = cache(_inodes)
    places = (file.real.rpartition("/") for file in local)
    for names in _groups(local, [inodes(folder).get(name) for folder, _, name in places]):
        first: dict[tuple[int, int] | str, str] = {}
        for file in sorted(names, key=lambda file: file.real != file.url):
            if (kept := first.setdefault(_identity(file), file.url)) != file.url:
                repeats[file.url] = kept
    if not repeats:
        return files
    pairs = (f"{url} is {kept}" for url, kept in repeats.items())
    warn(f"links lead twice to the same file, which is read once: {listed_files(pairs)}")
    return [file for file in files if file.url not in repeats]


def _may_repeat(files: list[Listed]) -> bool:
    """Whether any two files share a size and a modification time, as links to one file do."""
    return len({(file.entry.size, file.entry.version) for file in files}) < len(files)


def _inodes(folder: str) -> dict[str, int]:
    """Return the inode of each name in a folder, or nothing if it cannot be listed.

    It takes one scan, without a `stat` for each file.
    """
    with suppress(OSError), os.scandir(folder or "/") as entries:
        return {entry.name: entry.inode() for entry in entries}
    return {}


def _identity(file: Listed) -> tuple[int, int] | str:
    """Return a file's device and inode, or its real path where the system has none."""
    with suppress(OSError):
        if (facts := os.stat(file.url)).st_ino:
            return facts.st_dev, facts.st_ino
    return file.real


def refuse_copies(files: list[InputFile], found: list[Found]) -> None:
    """Raise `InputError` for two files that may be one data set, such as a.jsonl and a.parquet.

    Both are read if the user singled one out, unless they decompress to the same first bytes.
    """
    if len({(file.kind, file.codec) for file in files}) < 2:
        return
    named = _singled_out(found)
    for group in _groups(files, [_without_form(file) for file in files]):
        for one, other in combinations(group, 2):
            pair = f"{one.url!r} and {other.url!r}"
            is_archive = one.kind == other.kind and one.codec != other.codec
            if is_archive and (head := decoded_head(one)) and head == decoded_head(other):
                raise InputError(
                    f"{pair} start with the same text, which would be read twice: leave one out "
                    "with --exclude PATTERN"
                )
            if named.isdisjoint((one.url, other.url)):
                raise InputError(
                    f"{pair} may hold the same rows: leave one out with --exclude PATTERN or, if "
                    "they differ, name it as a further input"
                )


def _singled_out(found: list[Found]) -> set[str]:
    """Return the URLs of data files that were named, or matched by a pattern for one suffix."""
    return {
        file.url
        for each in found
        if each.listing.how == "named"
        or (each.listing.how == "pattern" and len({file.suffix for file in each.data}) == 1)
        for file in each.data
    }


def _without_form(file: InputFile) -> str:
    """Return a file's URL without the suffixes of its codec and, if it holds rows, of its kind."""
    stem, kind, codec = split_name(file.url)
    if kind and file.kind != "text":
        return stem
    return file.url.rpartition(".")[0] if codec else file.url


def _groups(files: list[T], keys: list[Hashable]) -> Iterable[list[T]]:
    """Return the groups of two or more files that have the same key. `keys` has one for each."""
    if len(set(keys)) == len(keys):
        return []
    counts = Counter(keys)
    groups: dict[Hashable, list[T]] = {}
    for file, key in zip(files, keys, strict=True):
        if counts[key] > 1:
            groups.setdefault(key, []).append(file)
    return groups.values()
