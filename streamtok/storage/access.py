"""The options that reach fsspec. They may hold secrets, so they are never stored or printed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Access:
    """A run applies this around all its work, in its first process and in each worker."""

    @contextmanager
    def applied(self) -> Iterator[None]:
        yield
