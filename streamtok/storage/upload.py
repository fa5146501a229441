"""Atomic uploads of remote files. Each class has the methods of `atomic.Draft`."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from .addresses import locate
from .failures import retried

_PART_BYTES = 16 << 20
_PARTS_IN_ONE_REQUEST = 3
# Of S3's 10,000 parts, the rest are kept for a file that is far larger than was expected.
_EQUAL_PARTS = 9000
_PARTS_PER_DOUBLING = 50
_LARGEST_PART_BYTES = 4 << 30


def part_size(number: int, expected: int = 0) -> int:
    """Return the size of part `number` (from 1) in a multipart upload of about `expected` bytes.

    Parts are equal for as long as they can be, since Cloudflare R2 refuses others.
    """
    doublings = max(0, -((_EQUAL_PARTS - number) // _PARTS_PER_DOUBLING))
    return min(max(_PART_BYTES, -(-expected // _EQUAL_PARTS)) << doublings, _LARGEST_PART_BYTES)


class Upload:
    """Writes one remote file, which appears under its URL only at `commit`.

    A small file is sent in one request. A large one is streamed, which cannot be retried.

    With a `temporary` URL the file is written there and renamed. An object store needs none,
    since it shows no upload until that is complete.
    """

    def __init__(self, url: str, temporary: str | None) -> None:
        """Prepare an upload to `url`, by way of any `temporary` URL. Nothing is sent yet."""
        self._url, self._temporary = url, temporary
        self.expected = 0  # about how many bytes will be written, if that is known
        self._buffer = bytearray()
        self._parts = 0
        self._file: Any = None

    def write(self, data: bytes | memoryview) -> None:
        """Buffer the bytes. Once the file has reached 48 MiB, send each full part."""
        self._buffer += data
        if not self._parts and len(self._buffer) < _PARTS_IN_ONE_REQUEST * _PART_BYTES:
            return
        while len(self._buffer) >= (size := part_size(self._parts + 1, self.expected)):
            self._send_part(size)

    def close(self) -> None:
        """Send what is still buffered, and complete the temporary file if there is one.

        A small file without a temporary URL is sent only by `commit`.
        """
        if self._parts and self._buffer:
            self._send_part(len(self._buffer))
        if self._temporary and self._parts:
            self._file.close()
        elif self._temporary:
            self._send_whole(self._temporary)

    def commit(self) -> None:
        """Make the file visible under its URL."""
        if self._temporary:
            fs, path = locate(self._temporary)
            retried(lambda: fs.mv(path, locate(self._url)[1]))
        elif self._parts:
            self._complete()
        else:
            self._send_whole(self._url)

    def discard(self) -> None:
        """Abort the upload and delete the temporary file, ignoring errors."""
        # Whatever stopped the writing may stop this too, and it is the error worth reporting.
        with suppress(Exception):
            self._abort()
        if self._temporary:
            with suppress(Exception):
                fs, path = locate(self._temporary)
                fs.rm_file(path)

    def _send_whole(self, url: str) -> None:
        """Upload the whole buffer to `url` in one request."""
        fs, path = locate(url)
        retried(lambda: fs.pipe_file(path, bytes(self._buffer)))

    def _send_part(self, size: int) -> None:
        """Send the first `size` bytes of the buffer as the next part, and drop them from it."""
        self._parts += 1
        self._send(bytes(memoryview(self._buffer)[:size]))
        del self._buffer[:size]

    def _send(self, part: bytes) -> None:
        """Write one part to the remote file, opening that first if need be."""
        if self._file is None:
            fs, path = locate(self._temporary or self._url)
            options = {} if self._temporary else {"autocommit": False}
            self._file = retried(lambda: fs.open(path, "wb", **options))
        self._file.write(part)

    def _complete(self) -> None:
        """Finish an upload in parts to an object store, which makes it visible."""
        self._file.close()  # not before, since some stores show a closed upload
        self._file.commit()

    def _abort(self) -> None:
        """Give up an upload in parts, without making it visible."""
        if self._file is not None and self._temporary:
            self._file.close()
        elif self._file is not None:
            try:
                self._file.discard()
            finally:
                self._file.closed = True  # or its destructor would finish the upload


class S3Upload(Upload):
    """An upload to S3, each part of which is retried by itself."""

    def __init__(self, url: str) -> None:
        """Prepare an upload straight to `url`, with no temporary file. Nothing is sent yet."""
        super().__init__(url, None)
        self._upload: dict[str, str] = {}
        self._sent: list[dict[str, Any]] = []

    def _send(self, part: bytes) -> None:
        """Upload one part and keep its receipt, first starting the multipart upload if need be."""
        if not self._upload:
            self._upload = {"UploadId": self._call("create_multipart_upload")["UploadId"]}
        answer = self._call("upload_part", PartNumber=self._parts, Body=part)
        receipts = {name: answer[name] for name in ("ETag", "ChecksumSHA256") if name in answer}
        self._sent.append({"PartNumber": self._parts, **receipts})

    def _complete(self) -> None:
        """Complete the multipart upload from its parts' receipts, making the object visible."""
        self._call("complete_multipart_upload", MultipartUpload={"Parts": self._sent})

    def _abort(self) -> None:
        """Abort the multipart upload, if one was started, without retries."""
        if self._upload:
            fs, path = locate(self._url)
            bucket, key, _ = fs.split_path(path)
            fs.call_s3("abort_multipart_upload", Bucket=bucket, Key=key, **self._upload)

    def _call(self, method: str, **request: Any) -> Any:
        """Call an S3 API method on this key and upload, with retries, and return its answer."""
        fs, path = locate(self._url)
        bucket, key, _ = fs.split_path(path)
        request |= {"Bucket": bucket, "Key": key, **self._upload}
        return retried(lambda: fs.call_s3(method, fs.req_kw, **request))
