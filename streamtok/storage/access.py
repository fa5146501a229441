"""The options that reach fsspec. They may hold secrets, so they are never stored or printed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Access:
    """A run applies this around all its work, in its first process and in each worker."""

    def knowing(self, *addresses: object) -> Access:
        """Return an `Access` that can open what lies at or below these addresses."""
        return self

    def with_environment(self) -> Access:
        """Return an `Access` that takes this process's storage credentials to other machines."""
        return self

    @contextmanager
    def applied(self) -> Iterator[None]:
        yield
