"""Gives each file one address: an absolute path if it is local, or else a URL."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from .access import current_access
from .redacting import clean
from .sessions import forkable_scheme, keep_after_fork
from .urls import WEB, split_chain

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

_LOCAL_SCHEME = re.compile(r"^(file|local):(//)?")
_CACHES = re.compile(r"((simplecache|filecache|blockcache|cached)(://)?::)*")
_EXTRAS = {"s3": "s3", "s3a": "s3", "http": "http", "https": "http"}
# The options that are passed on for HTTP URLs. fsspec hands them to aiohttp, which would refuse one
# that is meant for another store, such as the output's.
_WEB_OPTIONS = {"headers", "auth", "cookies", "params", "proxy", "proxy_auth", "ssl", "timeout"}
_WEB_OPTIONS |= {"client_kwargs", "get_client", "encoded", "allow_redirects"}


def is_remote(address: str) -> bool:
    """Whether an address is a URL with a scheme other than `file` or `local`."""
    return "://" in address and not _LOCAL_SCHEME.match(address)


def local_path(name: str) -> str:
    """Return the absolute, normalized path for a local name, which may have `~` or `file://`."""
    path = os.path.join(os.getcwd(), os.path.expanduser(_LOCAL_SCHEME.sub("", name)))
    path = path.replace(os.sep, "/")
    # After a symbolic link, `..` leads to the parent of its target, so the system must resolve it.
    if "/../" in f"{path}/":
        head, _, tail = f"{path}/".rpartition("/../")
        path = f"{os.path.realpath(f'{head}/..').rstrip('/')}/{tail}"
    return os.path.normpath(path).replace(os.sep, "/")


def split_caches(url: str) -> tuple[str, str]:
    """Split a URL into its fsspec cache prefixes, such as `simplecache::`, and the rest."""
    caches = match[0] if (match := _CACHES.match(url)) else ""
    return caches, url[len(caches) :]


class Address:
    """A URL parsed into scheme and path without connecting. `url` turns a path back into a URL."""

    def __init__(self, url: str) -> None:
        """Parse a URL or a chain. Raises `InputError` if its scheme is unknown or not installed."""
        from fsspec.core import strip_protocol

        access = current_access()
        self._caches, rest = split_caches(url)
        # An archive's members are opened through the whole chain, as in zip://a.txt::all.zip.
        link, *self._archives = map(access.name_of, split_chain(rest))
        link, self._number = access.split_number(link)
        self.scheme, _, rest = link.partition("://")
        kind = _file_system(self.scheme, url)
        self.path: str = strip_protocol(link) if "://" in link else link
        if self.scheme not in WEB:  # gcsfs and adlfs keep a trailing slash
            self.path = self.path.rstrip("/") or self.path
        host = rest.partition("/")[0]
        self._root = strip_protocol(f"{self.scheme}://{host}/x")[:-1]
        if self.scheme in WEB:
            self._root = self._prefix = ""
        elif host in self._root:  # a bucket, which is a part of the path
            self._root, self._prefix = "", f"{_protocols(kind)[0]}://"
        else:
            self._prefix = f"{self.scheme}://{host}/"

    def url(self, path: str) -> str:
        """Return the secret-free URL of a path in the same file system."""
        below = f"{path}/"[len(self._root) : -1]
        return self._caches + "::".join([self._prefix + below + self._number, *self._archives])


def locate(url: str | os.PathLike[str], **extra: Any) -> tuple[AbstractFileSystem, str]:
    """Return the fsspec file system of a path or URL, and the path in it, which may hold secrets.

    `extra` options are for the store itself, and replace the user's. Raises `InputError` if the
    scheme or the options are refused.
    """
    import fsspec

    url = os.fspath(url)
    if not is_remote(url):
        return fsspec.filesystem("file"), local_path(url)
    access = current_access()
    links = [access.revealed(link) for link in split_chain(url)]
    options = _options(links, dict(access.storage_options or {}))
    scheme, _, rest = links[-1].partition("://")
    if scheme in options:
        chosen = forkable_scheme(scheme)
        options[chosen] = options.pop(scheme) | extra
        links[-1] = f"{chosen}://{rest}" if chosen != scheme else links[-1]
    try:
        fs, path = fsspec.core.url_to_fs("::".join(links), **options)
    except (ValueError, TypeError) as error:
        cause = access.redact(str(error))
        raise InputError(f"cannot open {clean(url)}: {cause}") from None
    keep_after_fork(fs)
    return fs, path


def _options(links: list[str], given: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return, by scheme, the storage options `given` that apply to each URL of an fsspec chain.

    Options nested under a protocol's name are for that protocol alone, and the rest are for the
    chain's last URL.
    """
    from fsspec.registry import known_implementations, registry

    shared = {
        name: value
        for name, value in given.items()
        if not (isinstance(value, dict) and (name in known_implementations or name in registry))
    }
    options = {}
    for link in links:
        scheme = link.partition("://")[0]
        if "://" not in link and scheme not in known_implementations:
            continue  # a local archive
        protocols = _protocols(_file_system(scheme, "::".join(links)))
        own = dict(shared) if link is links[-1] else {}
        if scheme in WEB:
            own = {name: value for name, value in own.items() if name in _WEB_OPTIONS}
        elif "s3" in protocols:
            own.setdefault("use_listings_cache", False)
        for protocol in protocols:
            own |= given.get(protocol, {}) if protocol not in shared else {}
        options[scheme] = own
    return options


def _file_system(scheme: str, url: str) -> Any:
    """Return fsspec's class for a scheme, or raise `InputError` naming what to install."""
    import fsspec

    try:
        return fsspec.get_filesystem_class(scheme)
    except ImportError as error:
        remedy = f"pip install 'streamtok[{_EXTRAS[scheme]}]'" if scheme in _EXTRAS else error
        raise InputError(f"{clean(url)} needs another package: {remedy}") from None
    except ValueError as error:
        raise InputError(f"cannot open {clean(url)}: {error}") from None


def _protocols(kind: Any) -> tuple[str, ...]:
    """Return all the schemes that an fsspec file system class serves."""
    return (kind.protocol,) if isinstance(kind.protocol, str) else tuple(kind.protocol)
