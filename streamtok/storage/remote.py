"""Single requests to a remote file system, through fsspec. Callers do the retrying."""

from __future__ import annotations

import os
import threading
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from contextvars import copy_context
from typing import Any, NamedTuple, TypeVar, cast

from ..errors import JobError
from .addresses import locate, split_caches
from .failures import DROPPED

T = TypeVar("T")
U = TypeVar("U")

_REQUESTS = 16
# The keys of `info` under which file systems give a value that changes with a file's content.
_VERSION_KEYS = ("ETag", "etag", "blob_id", "mtime", "LastModified", "last_modified", "created")
# Ends the version of an object that is stored with `Content-Encoding: gzip`. Release 0.1 read only
# the start of one, and the other version makes a resumed job read it again.
_GZIP = ";gzip"


class Identity(NamedTuple):
    """A file's size and version (ETag or modification time), which change with its content."""

    size: int | None
    version: str

    @classmethod
    def of(cls, info: Any) -> Identity:
        """Read the size and version from an fsspec `info` dict."""
        version = next((str(info[key]) for key in _VERSION_KEYS if info.get(key)), "")
        settings = info.get("content_settings")  # on Azure
        encoding = settings.get("content_encoding") if settings else info.get("contentEncoding")
        is_gzip = str(encoding).lower() in ("gzip", "x-gzip")
        return cls(info.get("size"), version + _GZIP * is_gzip)

    @property
    def codec(self) -> str | None:
        """The compression that the store declares. Sizes and ranges are of the compressed bytes."""
        return "gzip" if self.version.endswith(_GZIP) else None

    def differs(self, other: Identity) -> bool:
        """Whether the two have conflicting sizes or versions. An unknown value conflicts with none.

        Quotes around an ETag do not count.
        """
        ours, theirs = (each.version.removeprefix("W/").strip('"') for each in (self, other))
        sizes = {self.size, other.size} - {None}
        return len(sizes) > 1 or bool(ours and theirs and ours != theirs)


class RemoteFile:
    """Makes requests about one URL through fsspec. Subclasses serve particular stores.

    `listed` is the file's size and version when it was listed. Where the store can tell, reading
    fails if the file has changed since.
    """

    def __init__(self, url: str, listed: Identity | None = None) -> None:
        self.url = url
        self._listed = listed
        self._handle: Any = None

    @property
    def parallel(self) -> bool:
        """Whether several threads may fetch at once."""
        fs = locate(self.url)[0]
        return not split_caches(self.url)[0] and (fs.async_impl or fs.protocol == "memory")

    def info(self) -> dict[str, Any]:
        """Return the file's type, size and version, under fsspec's names."""
        fs, path = locate(self.url)
        fs.invalidate_cache()
        return dict(fs.info(path))

    def listing(self, path: str) -> list[dict[str, Any]]:
        """List the folder at this URL: the `info` of each entry, with its path as `name`.

        `path` is the folder's exact path in the store, which only subclasses need.
        """
        fs, path = locate(self.url)
        fs.invalidate_cache()
        return [{**info, "name": info["name"].rstrip("/")} for info in fs.ls(path, detail=True)]

    def read(self) -> bytes:
        """Return the whole content of the file."""
        fs, path = locate(self.url)
        return bytes(fs.cat_file(path))

    def fetch(self, start: int, stop: int) -> bytes:
        """Return the bytes from `start` to `stop`, or fewer if the file ends sooner."""
        if self._handle is None:
            fs, path = locate(self.url)
            if self.parallel:
                return bytes(fs.cat_file(path, start=start, end=stop))
            self._handle = fs.open(path, "rb", cache_type="none")
            if split_caches(self.url)[0] and self._listed:
                self._check_copy(self._listed)
        try:
            self._handle.seek(start)
            return bytes(self._handle.read(stop - start))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Close the handle that `fetch` keeps, if any, ignoring errors. A fetch reopens it."""
        handle, self._handle = self._handle, None
        if handle is not None:
            with suppress(Exception):
                handle.close()

    def _check_copy(self, listed: Identity) -> None:
        """Raise `JobError` if the copy in an fsspec cache differs in size from the listed file."""
        if self._handle.seek(0, os.SEEK_END) != listed.size:
            raise JobError(f"the cached copy of {self.url} is not that file: empty the cache")


def concurrently(function: Callable[[T], U], items: Iterable[T], remote: bool) -> list[U]:
    """Return `function` of each item, in order. The calls run in threads if `remote` is true."""
    items = list(items)
    if not remote or len(items) < 2:
        return list(map(function, items))
    from concurrent.futures import ThreadPoolExecutor

    context, dropped = copy_context(), threading.Event()
    context.run(DROPPED.set, dropped)
    with ThreadPoolExecutor(_REQUESTS) as threads:
        try:
            return list(threads.map(lambda item: context.copy().run(function, item), items))
        finally:
            dropped.set()


def run_async(
    fs: Any, coroutine: Callable[..., Awaitable[T]], *arguments: Any, **options: Any
) -> T:
    """Call an async function with these arguments on the event loop of `fs`; return its result."""
    from fsspec.asyn import sync

    return cast(T, sync(fs.loop, coroutine, *arguments, **options))
