"""Chooses the class that makes the requests for a URL."""

from __future__ import annotations

from .addresses import split_caches
from .buckets import AzureFile, GcsFile, S3File
from .hub import HubFile
from .remote import Identity, RemoteFile
from .urls import WEB, split_chain
from .web import WebFile

# By the package of the client, since a user may register another client for the same scheme.
_KINDS: dict[str, type[RemoteFile]] = {
    "s3fs": S3File,
    "gcsfs": GcsFile,
    "adlfs": AzureFile,
    "huggingface_hub": HubFile,
}


def remote_file(url: str, listed: Identity | None = None) -> RemoteFile:
    """Return the `RemoteFile` for a URL, of the subclass that suits its store.

    Where the store can tell, a fetch fails unless the file is still the `listed` one.
    """
    import fsspec

    if listed and listed.codec:  # a cache would hold the decompressed bytes
        url = split_caches(url)[1]
    scheme = url.partition("://")[0]
    # Hub buckets have no commits to pin.
    if len(split_chain(url)) > 1 or url.startswith("hf://buckets/"):
        return RemoteFile(url, listed)
    if scheme in WEB:
        return WebFile(url, listed)
    packages = (
        kind.__module__.partition(".")[0] for kind in fsspec.get_filesystem_class(scheme).__mro__
    )
    return next((_KINDS[each] for each in packages if each in _KINDS), RemoteFile)(url, listed)
