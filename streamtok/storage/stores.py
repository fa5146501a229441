"""Chooses the class that makes the requests for a URL."""

from __future__ import annotations

from .buckets import S3File
from .redacting import WEB
from .remote import Identity, RemoteFile
from .web import WebFile


def remote_file(url: str, listed: Identity | None = None) -> RemoteFile:
    """Where the store can tell, a fetch fails unless the file is still the `listed` one."""
    scheme = "" if "::" in url else url.partition("://")[0]
    kind = WebFile if scheme in WEB else S3File if scheme in ("s3", "s3a") else RemoteFile
    return kind(url, listed)
