"""Lists folders and matches glob patterns. Local paths do not need fsspec.

A failure is always raised, and never mistaken for a missing file.
"""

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

from ..errors import InputError
from .access import current_access
from .addresses import Address, is_remote, local_path, split_caches
from .failures import is_missing, retried
from .remote import Identity, concurrently
from .stores import remote_file
from .urls import WEB, Link

T = TypeVar("T")

_WILD = re.compile(r"[*?[]")


class Entry(NamedTuple):
    """A file or folder in a listing. `version` is its ETag or modification time."""

    path: str
    is_folder: bool
    size: int | None
    version: str
    is_link: bool = False

    @property
    def name(self) -> str:
        """The last part of the path. The nameless folder in a key such as `a//b` is called `/`."""
        return self.path.rpartition("/")[2] or "/"

    @property
    def codec(self) -> str | None:
        """The compression that the store declares for the file, whatever its name says."""
        return Identity(self.size, self.version).codec


class LocalTree:
    """Lists and reads the local file system."""

    remote = False

    def url(self, path: str) -> str:
        """Return the address of a path, which for a local file is the path itself."""
        return path

    def has_wildcards(self, path: str) -> bool:
        """Whether a path has `*`, `?` or `[`, and so may be a glob pattern."""
        return bool(_WILD.search(path))

    def entry(self, path: str, is_link: bool = False) -> Entry | None:
        """Return the entry at a path, or None if nothing is there.

        With `is_link`, a broken link gives an empty file's entry.
        """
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
        """List the entries of a folder whose names pass `wanted`. A missing folder is empty."""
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
        """Return a file's bytes from `start` to `stop`, or to its end."""
        with open(path, "rb") as file:
            file.seek(start)
            return file.read(None if stop is None else stop - start)

    def real(self, path: str) -> str:
        """Return the path with symbolic links resolved."""
        return os.path.realpath(path)


class RemoteTree:
    """Lists and reads a remote file system, with retries. It has the methods of `LocalTree`."""

    remote = True

    def __init__(self, address: Address) -> None:
        """Serve the file system of `address`, whose `url` turns paths into secret-free URLs."""
        self.url = address.url
        self._web = address.scheme in WEB

    def has_wildcards(self, path: str) -> bool:
        """Whether a path is a glob pattern. On the web, `?` starts a query instead."""
        return bool(re.search(r"[*[]", path.partition("?")[0]) if self._web else _WILD.search(path))

    def entry(self, path: str) -> Entry | None:
        """Return the entry at a path, or None if nothing is there."""
        if self._web and path.endswith("/") and not self._has_selector(path):  # a page of links
            return Entry(path.rstrip("/"), True, 0, "")
        if (info := self._ask(lambda url: remote_file(url).info(), path)) is None:
            return None
        return _entry(path.rstrip("/") if self._web and info["type"] != "file" else path, info)

    def entries(self, folder: str, wanted: Callable[[str], object] = bool) -> list[Entry]:
        """List the entries of a folder whose names pass `wanted`. A missing folder is empty.

        Raises `InputError` for a name that is both file and folder, or linked only with a query.
        """
        path = f"{folder}/" if self._web else folder
        found: dict[str, Entry] = {}
        for info in self._ask(lambda url: remote_file(url).listing(folder), path) or []:
            entry = _entry(info["name"], info)
            if entry.path == folder or not wanted(entry.name):
                continue
            if info["type"] == "query":
                raise InputError(
                    f"the page links to {entry.path} only with a query, which may choose the file: "
                    "name each such URL as an input, or leave it out by a pattern"
                )
            if found.setdefault(entry.path, entry).is_folder != entry.is_folder:
                raise InputError(
                    f"{self.url(entry.path)} is both a file and a folder: rename one, or name "
                    "the file and the folder's files as inputs"
                )
        # An HTML index gives no sizes, and a symbolic link on a server gives its own size.
        return [each for each in concurrently(self._completed, found.values(), self._web) if each]

    def read(self, path: str, start: int = 0, stop: int | None = None) -> bytes:
        """Return a file's bytes from `start` to `stop` or its end, or raise `FileNotFoundError`."""

        def read(url: str) -> bytes:
            """Make one attempt to read the range from this URL."""
            with closing(remote_file(url)) as file:
                if stop is None:
                    return file.read()[start:]
                return file.fetch(start, stop) if start < stop else b""

        if (data := self._ask(read, path)) is None:
            raise FileNotFoundError(errno.ENOENT, f"there is no file {self.url(path)}")
        return data

    def real(self, path: str) -> str:
        """Return the path unchanged: remote links are not resolved."""
        return path

    def _has_selector(self, path: str) -> bool:
        """Whether the path's real URL has a query that may choose the content."""
        name = split_caches(self.url(path))[1]
        return bool(Link.of(current_access().revealed(name)).selector)

    def _completed(self, entry: Entry) -> Entry | None:
        """Return the entry, looked up anew if it is a link or has no size; None if it is gone."""
        known = entry.is_folder or (entry.size is not None and not entry.is_link)
        return entry if known else self.entry(entry.path)

    def _ask(self, request: Callable[[str], T], path: str) -> T | None:
        """Call `request` with a path's URL, with retries. Return None if nothing is there.

        The request goes to the store itself, past any fsspec cache.
        """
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
    """Return the tree that lists and reads a path or URL, and the path within that tree."""
    if not is_remote(address):
        return LocalTree(), local_path(address)
    parts = Address(address)
    return RemoteTree(parts), parts.path


def pattern_root(pattern: str) -> str:
    """Return the folder in which a glob pattern's first wildcard lies: `a/b` for `a/b/c*/d`."""
    return posixpath.dirname(_WILD.split(pattern)[0])


def matches(tree: Tree, pattern: str) -> list[Entry]:
    """Return the files and folders that match a pattern.

    As in a shell, a wildcard matches no hidden name, `**` follows no link, and `//` is one slash.
    """
    root = pattern_root(pattern)
    found = [Entry(root, True, 0, "")]
    *parts, last = re.split("/+", pattern[len(root) :].strip("/"))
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
    """Return the entries directly in `folders` whose names match a glob pattern.

    A folder with an empty name, as in the key `a//b`, is searched as part of its parent.
    """
    hidden = "" if pattern.startswith(".") else r"(?!\.)"
    wanted = re.compile(hidden + fnmatch.translate(pattern)).match
    found: list[Entry] = []
    while folders:
        listings = concurrently(
            lambda each: tree.entries(each.path, lambda name: name == "/" or wanted(name)),
            folders,
            tree.remote,
        )
        entries = [entry for listing in listings for entry in listing]
        folders = [entry for entry in entries if entry.name == "/"]
        found += [entry for entry in entries if entry.name != "/"]
    return found


def _entry(path: str, info: dict[str, Any]) -> Entry:
    """Convert an fsspec `info` dict to an `Entry`."""
    return Entry(path, info["type"] == "directory", *Identity.of(info), info["type"] == "link")
