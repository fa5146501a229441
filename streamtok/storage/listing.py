"""Lists folders and matches patterns, locally without fsspec. No failure passes for absence."""

from __future__ import annotations

import errno
import fnmatch
import os
import posixpath
import re
import stat
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple, TypeVar

from .addresses import Address, is_remote, local_path, split_caches
from .failures import is_missing, retried
from .redacting import WEB, clean
from .remote import Identity, concurrently
from .stores import remote_file

T = TypeVar("T")

_WILD = re.compile(r"[*?[]")


class Entry(NamedTuple):
    path: str
    is_folder: bool
    size: int | None
    version: str
    is_link: bool = False

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class LocalTree:
    remote = False

    def url(self, path: str) -> str:
        return path

    def has_wildcards(self, path: str) -> bool:
        return bool(_WILD.search(path))

    def entry(self, path: str, is_link: bool = False) -> Entry | None:
        try:
            facts = os.stat(path)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                raise
            # A broken link is listed, to be refused or skipped as a bad file.
            return Entry(path, False, 0, "", True) if is_link else None
        version = facts.st_mtime or getattr(facts, "st_birthtime", facts.st_ctime) or ""
        return Entry(path, stat.S_ISDIR(facts.st_mode), facts.st_size, str(version), is_link)

    def entries(self, folder: str, wanted: Callable[[str], object] = bool) -> list[Entry]:
        """What is in a folder under a `wanted` name. A missing folder is empty."""
        prefix = f"{folder.rstrip('/')}/"
        try:
            listing = os.scandir(prefix)
        except (FileNotFoundError, NotADirectoryError):
            return []
        with listing:
            named = (each for each in listing if wanted(each.name))
            found = [self.entry(prefix + each.name, each.is_symlink()) for each in named]
        return [entry for entry in found if entry]

    def read(self, path: str, start: int = 0, stop: int | None = None) -> bytes:
        with open(path, "rb") as file:
            file.seek(start)
            return file.read(None if stop is None else stop - start)

    def real(self, path: str) -> str:
        return os.path.realpath(path)


class RemoteTree:
    remote = True

    def __init__(self, address: Address) -> None:
        self.url = address.url
        self._web = address.scheme in WEB

    def has_wildcards(self, path: str) -> bool:
        return bool(re.search(r"[*[]", path.partition("?")[0]) if self._web else _WILD.search(path))

    def entry(self, path: str) -> Entry | None:
        if self._web and path.endswith("/"):  # a page of links
            return Entry(path.rstrip("/"), True, 0, "")
        info = self._ask(lambda url: remote_file(url).info(), path)
        return None if info is None else _entry(path, info)

    def entries(self, folder: str, wanted: Callable[[str], object] = bool) -> list[Entry]:
        path = f"{folder}/" if self._web else folder
        infos = self._ask(lambda url: remote_file(url).listing(), path) or []
        found = [_entry(self._path_of(info), info) for info in infos]
        found = [entry for entry in found if entry.path != folder and wanted(entry.name)]
        if self._web:
            found = [each for each in found if each.path == f"{folder}/{each.name}"]
            found = [each for each in found if not re.match(r"[?#]|\.\.?$", each.name)]
        # A page of links gives no sizes, and a link on a server gives its own.
        return [each for each in concurrently(self._completed, found, self._web) if each]

    def read(self, path: str, start: int = 0, stop: int | None = None) -> bytes:
        def read(url: str) -> bytes:
            with closing(remote_file(url)) as file:
                if stop is None:
                    return file.read()[start:]
                return file.fetch(start, stop) if start < stop else b""

        if (data := self._ask(read, path)) is None:
            raise FileNotFoundError(errno.ENOENT, f"there is no file {self.url(path)}")
        return data

    def real(self, path: str) -> str:
        return path

    def _path_of(self, info: dict[str, Any]) -> str:
        path: str = info["name"].rstrip("/")
        return clean(path) if self._web else path

    def _completed(self, entry: Entry) -> Entry | None:
        known = entry.is_folder or (entry.size is not None and not entry.is_link)
        return entry if known else self.entry(entry.path)

    def _ask(self, request: Callable[[str], T], path: str) -> T | None:
        """Make a request of the store itself, past any cache. Return None if nothing is there."""
        try:
            return retried(partial(request, split_caches(self.url(path))[1]))
        except OSError as error:
            if is_missing(error):
                return None
            if isinstance(error, FileNotFoundError):
                raise OSError(str(error)) from error
            raise


Tree = LocalTree | RemoteTree


def tree_of(address: str) -> tuple[Tree, str]:
    """Return what lists an address, and the address's path in it."""
    if not is_remote(address):
        return LocalTree(), local_path(address)
    parts = Address(address)
    return RemoteTree(parts), parts.path


def pattern_root(pattern: str) -> str:
    """The folder in which a pattern's first wildcard is."""
    return posixpath.dirname(_WILD.split(pattern)[0])


def matches(tree: Tree, pattern: str) -> list[Entry]:
    """As in a shell, a wildcard matches no hidden name, and `**` follows no link."""
    root = pattern_root(pattern)
    found = [Entry(root, True, 0, "")]
    *parts, last = pattern[len(root) :].strip("/").split("/")
    for part in [*parts, "**", "*"] if last == "**" else [*parts, last]:
        folders = [entry for entry in found if entry.is_folder]
        if part != "**":
            found = _children(tree, folders, part)
            continue
        found = list(folders)
        while folders:
            below = _children(tree, folders, "*")
            folders = [entry for entry in below if entry.is_folder and not entry.is_link]
            found += folders
    return sorted({entry.path: entry for entry in found}.values())


def _children(tree: Tree, folders: list[Entry], pattern: str) -> list[Entry]:
    hidden = "" if pattern.startswith(".") else r"(?!\.)"
    wanted = re.compile(hidden + fnmatch.translate(pattern)).match
    listings = concurrently(lambda each: tree.entries(each.path, wanted), folders, tree.remote)
    return [entry for listing in listings for entry in listing]


def _entry(path: str, info: dict[str, Any]) -> Entry:
    return Entry(path, info["type"] == "directory", *Identity.of(info), info["type"] == "link")
