"""Requests to object stores, where their fsspec clients lose keys or bytes."""

from __future__ import annotations

from typing import Any

from .addresses import locate
from .failures import ChangedError, status_of
from .remote import RemoteFile, run_async


class S3File(RemoteFile):
    def listing(self) -> list[dict[str, Any]]:
        """`ls` would go on to list the whole parent of an empty folder."""
        fs, path = locate(self.url)
        return list(run_async(fs, fs._lsdir, path, refresh=True)) if path else super().listing()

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

        return run_async(fs, get)
