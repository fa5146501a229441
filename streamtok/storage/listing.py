"""Lists folders and matches patterns, locally without fsspec."""

from __future__ import annotations

import glob
import os
import stat
from typing import Any, NamedTuple

from .addresses import is_remote, local_path, locate

# What each file system calls the fact that changes with a file's content.
_VERSION_KEYS = (
    "ETag",
    "etag",
    "blob_id",
    "mtime",
    "LastModified",
    "last_modified",
    "Last-Modified",
    "created",
)


class Entry(NamedTuple):
    path: str
    is_folder: bool
    size: int | None
    version: str


class LocalTree:
    def url(self, path: str) -> str:
        return path

    def entry(self, path: str) -> Entry | None:
        try:
            facts = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        version = facts.st_mtime or getattr(facts, "st_birthtime", facts.st_ctime) or ""
        return Entry(path, stat.S_ISDIR(facts.st_mode), facts.st_size, str(version))

    def entries(self, folder: str) -> list[Entry]:
        prefix = f"{folder.rstrip('/')}/"
        return self._entries([prefix + name for name in os.listdir(folder)])

    def matches(self, pattern: str) -> list[Entry]:
        paths = {path.replace(os.sep, "/") for path in glob.iglob(pattern, recursive=True)}
        return self._entries(sorted(path.rstrip("/") for path in paths))

    def _entries(self, paths: list[str]) -> list[Entry]:
        """A broken link is listed, to be refused or skipped as a bad file."""
        found = []
        for path in paths:
            try:
                entry = self.entry(path)
            except OSError:
                if not os.path.islink(path):
                    raise
                entry = None
            if entry or os.path.islink(path):
                found.append(entry or Entry(path, False, 0, ""))
        return found

    def read(self, path: str) -> bytes:
        with open(path, "rb") as file:
            return file.read()

    def real(self, path: str) -> str:
        return os.path.realpath(path)


class RemoteTree:
    def __init__(self, address: str) -> None:
        self._fs = locate(address)[0]
        self._fs.invalidate_cache()
        # An archive's members are opened through the whole chain, as in zip://a.txt::all.zip.
        self._chain = address[address.index("::") :] if "::" in address else ""

    def url(self, path: str) -> str:
        return str(self._fs.unstrip_protocol(path)) + self._chain

    def entry(self, path: str) -> Entry | None:
        if self._fs.isfile(path):
            return _entry(path, self._fs.info(path))
        return Entry(path, True, 0, "") if self._fs.isdir(path) else None

    def entries(self, folder: str) -> list[Entry]:
        found = (_entry(info["name"], info) for info in self._fs.ls(folder, detail=True))
        return [entry for entry in found if entry.path != folder]

    def matches(self, pattern: str) -> list[Entry]:
        """As in a shell, a wildcard does not match a hidden name."""
        found = self._fs.glob(pattern, detail=True).items()
        return [_entry(*each) for each in found if each[0].count("/.") <= pattern.count("/.")]

    def read(self, path: str) -> bytes:
        return bytes(self._fs.cat_file(path))

    def real(self, path: str) -> str:
        return path


Tree = LocalTree | RemoteTree


def tree_of(address: str) -> tuple[Tree, str]:
    """Return what lists an address, and the address's path in it."""
    if is_remote(address):
        return RemoteTree(address), locate(address)[1]
    return LocalTree(), local_path(address)


def _entry(path: str, info: dict[str, Any]) -> Entry:
    version = next((str(info[key]) for key in _VERSION_KEYS if info.get(key)), "")
    return Entry(path.rstrip("/"), info["type"] == "directory", info.get("size"), version)
