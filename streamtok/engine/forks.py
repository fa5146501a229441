"""Keeps a fork from copying a tokenizer that another thread has half compiled.

The child would wait for ever for the locks that this thread holds: those of imports and, before
Python 3.12, those of cached properties.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# A fork waits for this.
compiling = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=compiling.acquire,
        after_in_parent=compiling.release,
        after_in_child=compiling.release,
    )


class compiled_property(Generic[T]):
    """A cached property that is computed once, while `compiling` is held."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        """Return the instance's value, computing and storing it on first use."""
        known: dict[str, T] = vars(instance)
        name = self._compute.__name__
        with compiling:
            if name not in known:
                known[name] = self._compute(instance)
            return known[name]
