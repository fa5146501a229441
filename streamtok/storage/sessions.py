"""Keeps a forked process away from its parent's connections."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from typing import Any

_inherited: list[object] = []
_at_fork: list[object] = []


def forget_sessions() -> None:
    """Make fsspec connect anew, with the environment as it is now."""
    if fsspec := sys.modules.get("fsspec"):
        fsspec.config.set_conf_env(fsspec.config.conf)
    for kind in _file_systems():
        kind.clear_instance_cache()


def _file_systems() -> Iterator[Any]:
    base = getattr(sys.modules.get("fsspec"), "AbstractFileSystem", None)
    kinds = [base] if base else []
    while kinds:
        yield (kind := kinds.pop())
        kinds += kind.__subclasses__()


def _before_fork() -> None:
    _at_fork[:] = [fs for kind in _file_systems() for fs in list(kind._cache.values())]


def _in_child() -> None:
    """fsspec drops its instances here, and one that is collected would close a shared socket."""
    _inherited.extend(_at_fork)
    if asyn := sys.modules.get("fsspec.asyn"):
        asyn.reset_lock()  # the thread of its event loop is gone


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_at_fork.clear, after_in_child=_in_child
    )
