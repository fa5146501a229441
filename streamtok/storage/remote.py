"""Single requests about one remote file or folder. Their callers retry them."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from contextvars import copy_context
from typing import Any, NamedTuple, TypeVar, cast

from ..errors import JobError
from .addresses import locate, split_caches
from .failures import DROPPED, ChangedError, is_transient, status_of
from .redacting import WEB, clean

T = TypeVar("T")
U = TypeVar("U")

_REQUESTS = 16
# What each file system calls the fact that changes with a file's content.
_VERSION_KEYS = ("ETag", "etag", "blob_id", "mtime", "LastModified", "last_modified", "created")
# How far back a read can go in a download without ranges, before that has to start again.
_WINDOW_BYTES = 48 << 20
_without_ranges: set[str] = set()


class Identity(NamedTuple):
    size: int | None
    version: str

    @classmethod
    def of(cls, info: Any) -> Identity:
        version = next((str(info[key]) for key in _VERSION_KEYS if info.get(key)), "")
        return cls(info.get("size"), version)

    def differs(self, other: Identity) -> bool:
        """A listing and an answer may quote one ETag differently, or leave a fact out."""
        ours, theirs = (each.version.removeprefix("W/").strip('"') for each in (self, other))
        sizes = {self.size, other.size} - {None}
        return len(sizes) > 1 or bool(ours and theirs and ours != theirs)


class RemoteFile:
    """A file of any fsspec file system. `fetch` returns less than a range only at the end."""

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
        fs, path = locate(self.url)
        if fs.protocol == "hf" and fs.resolve_path(path).path:  # or it lists the whole folder
            return dict(fs.info(path, refresh=True, expand_info=True))
        fs.invalidate_cache()
        return dict(fs.info(path))

    def listing(self) -> list[dict[str, Any]]:
        fs, path = locate(self.url)
        fs.invalidate_cache()
        return list(fs.ls(path, detail=True))

    def read(self) -> bytes:
        fs, path = locate(self.url)
        return bytes(fs.cat_file(path))

    def fetch(self, start: int, stop: int) -> bytes:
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
        handle, self._handle = self._handle, None
        if handle is not None:
            with suppress(Exception):
                handle.close()

    def _check_copy(self, listed: Identity) -> None:
        if self._handle.seek(0, os.SEEK_END) != listed.size:
            raise JobError(f"the cached copy of {self.url} is not that file: empty the cache")


class S3File(RemoteFile):
    def listing(self) -> list[dict[str, Any]]:
        """`ls` would go on to list the whole parent of an empty folder."""
        fs, path = locate(self.url)
        return list(_run(fs, fs._lsdir, path, refresh=True)) if path else super().listing()

    def read(self) -> bytes:
        return self._get()

    def fetch(self, start: int, stop: int) -> bytes:
        version = self._listed and self._listed.version
        condition = {"IfMatch": version} if version else {}
        try:
            return self._get(Range=f"bytes={start}-{stop - 1}", **condition)
        except OSError as error:
            if status_of(error) in (412, 416) and self._listed:
                raise ChangedError.of(self.url) from None
            if status_of(error) == 416:
                return b""
            raise

    def _get(self, **request: str) -> bytes:
        fs, path = locate(self.url)
        bucket, key, version = fs.split_path(path)
        request |= fs.req_kw | ({"VersionId": version} if version else {})

        async def get() -> bytes:
            answer = await fs._call_s3("get_object", Bucket=bucket, Key=key, **request)
            try:
                return bytes(await answer["Body"].read())
            finally:
                answer["Body"].close()

        return _run(fs, get)


class WebFile(RemoteFile):
    """fsspec's own requests take any refusal for a missing file, and a whole file for a range."""

    def __init__(self, url: str, listed: Identity | None = None) -> None:
        super().__init__(url, listed)
        self._fs, self._revealed = locate(url)
        self._streaming = threading.Lock()
        self._window = bytearray()
        self._streamed = 0

    def info(self) -> dict[str, Any]:
        async def ask(method: str, **headers: str) -> dict[str, Any]:
            async with await self._request(method, **headers) as answer:
                version = answer.headers.get("ETag") or answer.headers.get("Last-Modified")
                return {"type": "file", "size": _size_in(answer), "ETag": version}

        try:
            if (info := _run(self._fs, ask, "HEAD"))["size"] is not None:
                return info
        except Exception as error:
            if is_transient(error):
                raise
        # A signature holds for one method, and not every server knows HEAD.
        try:
            return _run(self._fs, ask, "GET", Range="bytes=0-0")
        except Exception as error:
            if status_of(error) != 416:
                raise
        return _run(self._fs, ask, "GET")  # an empty file has no first byte

    def fetch(self, start: int, stop: int) -> bytes:
        if self.url not in _without_ranges:
            if (data := _run(self._fs, self._range, start, stop)) is not None:
                return data
            _without_ranges.add(self.url)
        with self._streaming:
            try:
                return _run(self._fs, self._stream, start, stop)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        answer, self._handle = self._handle, None
        if answer is not None:
            self._fs.loop.call_soon_threadsafe(answer.close)

    async def _range(self, start: int, stop: int) -> bytes | None:
        try:
            answer = await self._request("GET", Range=f"bytes={start}-{stop - 1}")
        except Exception as error:
            if status_of(error) != 416:
                raise
            return b""
        async with answer:
            if answer.status == 206:
                if not answer.headers.get("Content-Range", "").startswith(f"bytes {start}-"):
                    return None
            elif start or (answer.content_length or stop + 1) > stop:
                return None
            return bytes(await answer.read())[: stop - start]

    async def _stream(self, start: int, stop: int) -> bytes:
        """Take a range from one download of the whole file."""
        window = self._window
        if self._handle is None or start < self._streamed - len(window):
            self.close()
            self._handle, self._streamed = await self._request("GET"), 0
            window.clear()
        while self._streamed < stop and (data := await self._handle.content.readany()):
            window += data
            self._streamed += len(data)
            del window[: -max(_WINDOW_BYTES, self._streamed - start)]
        first = self._streamed - len(window)
        if self._streamed < stop:
            self.close()
        return bytes(window[start - first : stop - first])

    async def _request(self, method: str, **headers: str) -> Any:
        import aiohttp

        # By default a download may take five minutes in all.
        timeout = aiohttp.ClientTimeout(sock_connect=30, sock_read=60)
        options = {"allow_redirects": True, "timeout": timeout} | self._fs.kwargs
        options["headers"] = {**options.get("headers", {}), **headers}
        options["headers"]["Accept-Encoding"] = "identity"
        session = await self._fs.set_session()
        answer = await session.request(method, self._fs.encode_url(self._revealed), **options)
        if answer.status == 404:
            answer.close()
            raise FileNotFoundError(clean(self.url))
        answer.raise_for_status()
        if self._listed:
            try:
                self._check(answer, self._listed)
            except JobError:
                answer.close()
                raise
        return answer

    def _check(self, answer: Any, listed: Identity) -> None:
        if _is_encoded(answer):
            raise JobError(f"the server compresses {self.url} as it sends it: download it first")
        header = "Last-Modified" if listed.version.endswith("GMT") else "ETag"
        if listed.differs(Identity(_size_in(answer), answer.headers.get(header, ""))):
            raise ChangedError.of(self.url)


def remote_file(url: str, listed: Identity | None = None) -> RemoteFile:
    """Where the store can tell, a fetch fails unless the file is still the `listed` one."""
    scheme = "" if "::" in url else url.partition("://")[0]
    kind = WebFile if scheme in WEB else S3File if scheme in ("s3", "s3a") else RemoteFile
    return kind(url, listed)


def concurrently(function: Callable[[T], U], items: Iterable[T], remote: bool) -> list[U]:
    """Map a function that makes requests, in threads if those are `remote`."""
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


def _run(fs: Any, coroutine: Callable[..., Awaitable[T]], *arguments: Any, **options: Any) -> T:
    from fsspec.asyn import sync

    return cast(T, sync(fs.loop, coroutine, *arguments, **options))


def _is_encoded(answer: Any) -> bool:
    """Then its sizes and ranges are not those of the bytes that aiohttp gives."""
    return answer.headers.get("Content-Encoding", "") not in ("", "identity")


def _size_in(answer: Any) -> int | None:
    if _is_encoded(answer):
        return None
    if answer.status != 206:
        return cast(int | None, answer.content_length)
    total = re.search(r"/(\d+)$", answer.headers.get("Content-Range", ""))
    return int(total[1]) if total else None
