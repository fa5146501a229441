"""Direct requests to S3, GCS and Azure, where fsspec's clients would lose keys or alter bytes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..errors import JobError
from .addresses import locate
from .failures import ChangedError, status_of
from .remote import RemoteFile, run_async

# A key in a bucket with the object's `info`, or a common prefix (a folder) with None.
_Key = tuple[str, dict[str, Any] | None]
_AZURE_TIMEOUTS = ("timeout", "connection_timeout", "read_timeout")


class BucketFile(RemoteFile):
    """An object or key prefix in a bucket. `fetch` returns stored bytes, never decompressed."""

    def listing(self, path: str) -> list[dict[str, Any]]:
        """Return the `info` of each file and folder directly below a key prefix.

        Keys that start with `in//` are listed in a folder with an empty name, whose path is `in/`.
        """
        if not path:
            return super().listing(path)
        fs = locate(self.url)[0]
        bucket = fs.split_path(path)[0]
        files, folders = [], {}
        for key, info in self._keys(fs, bucket, f"{path}/"[len(bucket) + 1 :]):
            name = f"{bucket}/{key.removesuffix('/')}"
            if info is None:
                folders[name] = {"name": name, "type": "directory", "size": 0}
            elif not key.endswith("/"):  # a key that ends in / is only a folder marker
                files.append({**info, "name": name, "type": "file"})
        # Some tools mark a folder with an empty object of its name.
        files = [file for file in files if file["size"] or file["name"] not in folders]
        return [*files, *folders.values()]

    def _keys(self, fs: Any, bucket: str, prefix: str) -> Iterator[_Key]:
        """Yield the keys and longer prefixes directly below a prefix. Each subclass does this."""
        raise NotImplementedError


class S3File(BucketFile):
    """An object or key prefix in S3, reached through the client of s3fs."""

    def read(self) -> bytes:
        """Return the whole object, from one GetObject request."""
        return self._get()

    def fetch(self, start: int, stop: int) -> bytes:
        """Return a byte range, or raise `ChangedError` if the object is not the listed one."""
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
        """Return the body of a GetObject request for this file, with these extra parameters."""
        fs, path = locate(self.url)
        bucket, key, version = fs.split_path(path)
        request |= fs.req_kw | ({"VersionId": version} if version else {})
        body = fs.call_s3("get_object", Bucket=bucket, Key=key, **request)["Body"]
        try:
            return bytes(run_async(fs, body.read))
        except BaseException:
            fs.loop.call_soon_threadsafe(body.close)
            raise

    def _keys(self, fs: Any, bucket: str, prefix: str) -> Iterator[_Key]:
        """Yield each key directly below a prefix with its `info`, and each folder with None."""
        request = {"Bucket": bucket, "Prefix": prefix, "Delimiter": "/", **fs.req_kw}
        while True:
            page = fs.call_s3("list_objects_v2", **request)
            yield from ((each["Prefix"], None) for each in page.get("CommonPrefixes", ()))
            for each in page.get("Contents", ()):
                yield each["Key"], {**each, "size": each["Size"]}
            if not page.get("IsTruncated"):
                return
            request["ContinuationToken"] = page["NextContinuationToken"]


class GcsFile(BucketFile):
    """An object or key prefix in Google Cloud Storage, reached through the client of gcsfs."""

    def fetch(self, start: int, stop: int) -> bytes:
        """Return a range of the stored bytes, or raise `JobError` if the server unpacks them."""
        # An object stored with gzip encoding must arrive compressed. Google decompresses it for a
        # client that does not accept gzip, and aiohttp does so for one that does, unless told not
        # to.
        session = locate(self.url)[0].session_kwargs
        headers = {**session.get("headers", {}), "Accept-Encoding": "gzip"}
        raw = {**session, "headers": headers, "auto_decompress": False}
        fs, path = locate(self.url, session_kwargs=raw)
        data = bytes(fs.cat_file(path, start=start, end=stop))
        if len(data) <= stop - start:
            return data
        # The range was ignored, as it may be for a compressed object.
        if start and self._listed and len(data) != self._listed.size:
            raise JobError(f"the server unpacks {self.url} as it sends it: download it first")
        return data[start:stop]

    def _keys(self, fs: Any, bucket: str, prefix: str) -> Iterator[_Key]:
        """Yield each key directly below a prefix with its `info`, and each folder with None."""
        request = {"prefix": prefix or None, "delimiter": "/", "json_out": True}
        while True:
            page = fs.call("GET", "b/{}/o", bucket, **request)
            yield from ((each, None) for each in page.get("prefixes", ()))
            for each in page.get("items", ()):
                yield (
                    each["name"],
                    {"mtime": each.get("updated"), **each, "size": int(each["size"])},
                )
            if not page.get("nextPageToken"):
                return
            request["pageToken"] = page["nextPageToken"]


class AzureFile(BucketFile):
    """A blob or key prefix in Azure Blob Storage, reached through the client of adlfs."""

    def fetch(self, start: int, stop: int) -> bytes:
        """Return the stored bytes from `start` to `stop`, without decompressing them.

        Raises `JobError` if the blob has gzip encoding and the Azure client is too old for that.
        """
        fs, path = locate(self.url)
        container, key, version = fs.split_path(path)
        options = {
            name: value for name, value in fs.storage_options.items() if name in _AZURE_TIMEOUTS
        }

        async def download() -> bytes:
            """Return the stored bytes of the range."""
            async with fs.service_client.get_blob_client(container, key) as blob:
                stream = await blob.download_blob(
                    start, stop - start, version_id=version, decompress=False, **options
                )
                return bytes(await stream.readall())

        try:
            return bytes(self._call(fs, download))
        except TypeError:  # an older client knows no `decompress`
            if self._listed and self._listed.codec:
                raise JobError(
                    f"{self.url} is stored with gzip encoding, and reading it needs a newer "
                    "client: pip install --upgrade azure-storage-blob"
                ) from None
            return super().fetch(start, stop)

    def _keys(self, fs: Any, bucket: str, prefix: str) -> Iterator[_Key]:
        """Yield each blob directly below a prefix with its `info`, and each folder with None."""

        async def walk() -> list[Any]:
            """Return the blobs and prefixes directly below the prefix."""
            async with fs.service_client.get_container_client(bucket) as container:
                return [each async for each in container.walk_blobs(prefix or None, ["metadata"])]

        for blob in self._call(fs, walk):
            marks = {name.lower(): value for name, value in (blob.get("metadata") or {}).items()}
            if blob.get("size") is None or "true" in map(
                marks.get, ("hdi_isfolder", "is_directory")
            ):
                yield blob.name, None
            else:
                # Jobs have stored ETags in adlfs's form, which has quotes.
                etag = '"{}"'.format(blob.etag.strip('"'))
                yield blob.name, {**blob, "etag": etag}

    def _call(self, fs: Any, request: Any) -> Any:
        """Return an async function's result on the client's loop. A 404 is `FileNotFoundError`."""
        try:
            return run_async(fs, request)
        except Exception as error:
            if status_of(error) == 404:
                raise FileNotFoundError(self.url) from error
            raise
