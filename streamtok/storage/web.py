"""Requests to web servers."""

from __future__ import annotations

import hashlib
import re
import threading
from contextlib import suppress
from typing import Any, cast
from urllib.parse import urldefrag, urljoin

from ..errors import JobError
from .access import SAMPLED, current_access
from .addresses import locate
from .failures import ChangedError, is_transient, status_of
from .remote import Identity, RemoteFile, run_async
from .urls import Link

_SAMPLE_BYTES = 1 << 16
_HTML = "text/html"
_HREF = re.compile(r"""<a\s+(?:[^>]*?\s)?href=["']([^"']+)""", re.IGNORECASE)
_BARE_URL = re.compile(r"https?://[-\w@:%+.~#?&/=;]+")
# If a server ignores ranges, this much of its download is kept. A read further back restarts it.
_WINDOW_BYTES = 48 << 20
_without_ranges: set[str] = set()


class WebFile(RemoteFile):
    """A file or an HTML index page on a web server.

    fsspec's own requests are not used: they take any refusal for a missing file, and a whole file
    for the range that was asked for.
    """

    def __init__(self, url: str, listed: Identity | None = None) -> None:
        """Look up fsspec's HTTP client and the real URL, with its secrets. Make no request."""
        super().__init__(url, listed)
        self._fs, self._revealed = locate(url)
        self._streaming = threading.Lock()
        self._window = bytearray()
        self._streamed = 0

    def info(self) -> dict[str, Any]:
        """Return the type, size and version.

        Where a query may choose the file, the version has a checksum of its start too. The query
        is not stored, and two files may well have the same size and time.
        """
        sampled = current_access().hides_selector(self.url)

        async def ask(method: str, **headers: str) -> dict[str, Any]:
            """Make one request, and return the `info` that its response shows."""
            async with await self._request(method, **headers) as answer:
                if Link.of(self._revealed).plain.endswith("/") and answer.content_type == _HTML:
                    return {"type": "directory", "size": 0}
                version = answer.headers.get("ETag") or answer.headers.get("Last-Modified") or ""
                if sampled:
                    version += SAMPLED + await _checksum_of_start(answer)
                return {"type": "file", "size": _size_in(answer), "ETag": version}

        try:
            if not sampled and (info := run_async(self._fs, ask, "HEAD"))["size"] is not None:
                return info
        except Exception as error:
            if is_transient(error):
                raise
        # Fall back on GET: a signed URL holds for one method, and not every server knows HEAD.
        try:
            return run_async(self._fs, ask, "GET", Range=f"bytes=0-{sampled * (_SAMPLE_BYTES - 1)}")
        except Exception as error:
            if status_of(error) != 416:
                raise
        return run_async(self._fs, ask, "GET")  # an empty file has no first byte

    def listing(self, path: str) -> list[dict[str, Any]]:
        """Return the `info` of the files and folders that this page links to in its own folder.

        Sizes are unknown. A file that is linked only with a query has the type "query".
        """
        from html import unescape

        async def get() -> str:
            """Return the page's HTML, or "" if the response is not HTML."""
            async with await self._request("GET") as answer:
                is_page = answer.headers.get("Content-Type", _HTML).startswith(_HTML)
                return str(await answer.text(errors="ignore")) if is_page else ""

        page = run_async(self._fs, get)
        targets = _HREF.findall(page) + (_BARE_URL.findall(page) if self._fs.simple_links else [])
        selected: dict[str, bool] = {}  # whether each link to it has a query that may matter
        for target in targets:
            with suppress(ValueError):  # it is no URL
                link = Link.of(urldefrag(urljoin(f"{path}/", unescape(target))).url)
                if link.plain.rstrip("/").rpartition("/")[0] == path:
                    selected[link.plain] = selected.get(link.plain, True) and bool(link.selector)
        return [
            {"name": url.rstrip("/"), "type": "directory", "size": 0}
            if url.endswith("/")
            else {"name": url, "type": "query" if has_query else "file", "size": None}
            for url, has_query in selected.items()
            if f"{url}/" not in selected
        ]

    def fetch(self, start: int, stop: int) -> bytes:
        """Return a byte range: by a Range request or, if the server ignores those, from a download.

        Raises `ChangedError` if the file is no longer the listed one.
        """
        if self.url not in _without_ranges:
            if (data := run_async(self._fs, self._range, start, stop)) is not None:
                return data
            _without_ranges.add(self.url)
        with self._streaming:
            try:
                return run_async(self._fs, self._stream, start, stop)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        """Close the long download from a server that ignores ranges, if one is open."""
        answer, self._handle = self._handle, None
        if answer is not None:
            self._fs.loop.call_soon_threadsafe(answer.close)

    async def _range(self, start: int, stop: int) -> bytes | None:
        """Return a byte range from one Range request, or None if the server ignores ranges."""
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
        """Return a byte range from one long download, for a server that ignores ranges."""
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
        """Send an HTTP request and return the open response, or raise for an error status.

        A 404 is `FileNotFoundError`. A listed file that has changed, or comes compressed, is a
        `JobError`.
        """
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
            raise FileNotFoundError(self.url)
        answer.raise_for_status()
        if self._listed:
            try:
                self._check(answer, self._listed)
            except JobError:
                answer.close()
                raise
        return answer

    def _check(self, answer: Any, listed: Identity) -> None:
        """Raise `JobError` if the response is compressed, or is not of the `listed` version."""
        if _is_encoded(answer):
            raise JobError(f"the server compresses {self.url} as it sends it: download it first")
        listed = listed._replace(version=listed.version.partition(SAMPLED)[0])
        header = "Last-Modified" if listed.version.endswith("GMT") else "ETag"
        if listed.differs(Identity(_size_in(answer), answer.headers.get(header, ""))):
            raise ChangedError.of(self.url)


async def _checksum_of_start(answer: Any) -> str:
    """Return a short SHA-256 checksum of the first 64 KiB of a response."""
    start = b""
    while data := await answer.content.read(_SAMPLE_BYTES - len(start)):
        start += data
    return hashlib.sha256(start).hexdigest()[:16]


def _is_encoded(answer: Any) -> bool:
    """Tell whether the server compressed the response, whose sizes then count compressed bytes."""
    return answer.headers.get("Content-Encoding", "") not in ("", "identity")


def _size_in(answer: Any) -> int | None:
    """Return the whole file's size according to a response's headers, or None if unknown."""
    if _is_encoded(answer):
        return None
    if answer.status != 206:
        return cast(int | None, answer.content_length)
    total = re.search(r"/(\d+)$", answer.headers.get("Content-Range", ""))
    return int(total[1]) if total else None
