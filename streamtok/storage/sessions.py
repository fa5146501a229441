"""Makes fsspec's clients safe to fork: a child must not use or close its parent's connections."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

# gcsfs's own switch for gRPC, which zonal buckets need. It is on unless it is set.
_GRPC_SWITCH = "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT"
_GCS_OVER_HTTP = "streamtok-gcs"

_opened: WeakValueDictionary[int, object] = WeakValueDictionary()
_inherited: list[object] = []
_at_fork: list[object] = []


def can_fork() -> bool:
    """Whether forked workers can use storage. An open gRPC channel of gcsfs would crash them."""
    return not ("gcsfs" in sys.modules and _wants_grpc())


def forkable_scheme(scheme: str) -> str:
    """Return the fsspec scheme to use in place of `scheme`, so that workers can be forked.

    For GCS that is a client that uses only HTTP, unless the user has asked for gRPC.
    """
    if scheme not in ("gs", "gcs") or _wants_grpc():
        return scheme
    import fsspec

    if fsspec.get_filesystem_class(scheme).__module__ != "gcsfs.extended_gcsfs":
        return scheme  # an older gcsfs, or the user's own class
    _register_gcs_over_http()
    return _GCS_OVER_HTTP


def _wants_grpc() -> bool:
    """Whether the user has switched on gRPC for gcsfs, by its environment variable."""
    return os.environ.get(_GRPC_SWITCH, "").lower() in ("true", "1")


@cache
def _register_gcs_over_http() -> None:
    """Register gcsfs's plain HTTP client with fsspec, under a scheme of our own.

    Such a scheme also works in a chain of URLs, and leaves the user's `gs://` as it is.
    """
    import fsspec
    from gcsfs.core import GCSFileSystem

    class GcsOverHttp(GCSFileSystem):  # type: ignore[misc]
        """The plain HTTP client of gcsfs, which also accepts our own scheme."""

        protocol = (*GCSFileSystem.protocol, _GCS_OVER_HTTP)

    fsspec.register_implementation(_GCS_OVER_HTTP, GcsOverHttp, clobber=True)


def forget_sessions() -> None:
    """Make fsspec connect anew, with the environment as it is now."""
    if fsspec := sys.modules.get("fsspec"):
        fsspec.config.set_conf_env(fsspec.config.conf)
    for kind in _file_systems():
        kind.clear_instance_cache()


def _file_systems() -> Iterator[Any]:
    """Yield every fsspec file system class that has been imported."""
    base = getattr(sys.modules.get("fsspec"), "AbstractFileSystem", None)
    kinds = [base] if base else []
    while kinds:
        yield (kind := kinds.pop())
        kinds += kind.__subclasses__()


def keep_after_fork(fs: object) -> None:
    """Keep a forked child from closing this file system, if it is still in use at the fork."""
    _opened[id(fs)] = fs


def _cached_file_systems() -> list[object]:
    """Return the instances in fsspec's cache, which has those that the user's code opened too.

    No public function lists them, so this finds none if fsspec changes its private cache.
    """
    caches = (getattr(kind, "_cache", None) for kind in _file_systems())
    return [fs for each in caches if isinstance(each, dict) for fs in list(each.values())]


def _before_fork() -> None:
    """Note the file systems that are open, for `_in_child` to keep alive."""
    _at_fork[:] = [*(each() for each in _opened.valuerefs()), *_cached_file_systems()]


def _in_child() -> None:
    """After a fork, keep the parent's file systems alive and reset fsspec's event loop.

    One that was garbage collected would close a socket that the parent still uses.
    """
    _inherited.extend(_at_fork)
    if asyn := sys.modules.get("fsspec.asyn"):
        asyn.reset_lock()  # the thread of its event loop is gone


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_at_fork.clear, after_in_child=_in_child
    )
