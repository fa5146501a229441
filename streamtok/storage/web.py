"""Requests to web servers."""

from __future__ import annotations

import re
import threading
from typing import Any, cast

from ..errors import JobError
from .addresses import locate
from .failures import ChangedError, is_transient, status_of
from .redacting import clean
from .remote import Identity, RemoteFile, run_async

# How far back a read can go in a download without ranges, before that has to start again.
_WINDOW_BYTES = 48 << 20
_without_ranges: set[str] = set()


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
            if (info := run_async(self._fs, ask, "HEAD"))["size"] is not None:
                return info
        except Exception as error:
            if is_transient(error):
                raise
        # A signature holds for one method, and not every server knows HEAD.
        try:
            return run_async(self._fs, ask, "GET", Range="bytes=0-0")
        except Exception as error:
            if status_of(error) != 416:
                raise
        return run_async(self._fs, ask, "GET")  # an empty file has no first byte

    def fetch(self, start: int, stop: int) -> bytes:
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
