"""Gives each file one address: an absolute path if it is local, or else a URL."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from ..errors import InputError

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

_LOCAL_SCHEME = re.compile(r"^(file|local):(//)?")


def is_remote(address: str) -> bool:
    return "://" in address and not _LOCAL_SCHEME.match(address)


def local_path(name: str) -> str:
    path = os.path.join(os.getcwd(), os.path.expanduser(_LOCAL_SCHEME.sub("", name)))
    path = path.replace(os.sep, "/")
    # Only the system knows where `..` leads from a link.
    if "/../" in f"{path}/":
        head, _, tail = f"{path}/".rpartition("/../")
        path = f"{os.path.realpath(f'{head}/..').rstrip('/')}/{tail}"
    return os.path.normpath(path).replace(os.sep, "/")


def locate(url: str | os.PathLike[str]) -> tuple[AbstractFileSystem, str]:
    """Return the file system of a path or URL, and the absolute path within it."""
    import fsspec

    url = os.fspath(url)
    if not is_remote(url):
        return fsspec.filesystem("file"), local_path(url)
    try:
        fs, path = fsspec.core.url_to_fs(url)
    except ImportError as error:
        remedy = "pip install 'streamtok[s3]'" if url.startswith("s3") else str(error)
        raise InputError(f"{url} needs another package: {remedy}") from None
    except ValueError as error:
        raise InputError(f"cannot open {url}: {error}") from None
    return fs, path
