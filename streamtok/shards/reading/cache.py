"""Keeps what was loaded lately, within a bound."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Protocol, TypeVar

CACHE_BYTES = 1 << 30


class _Sized(Protocol):
    """A cache entry, whose `memory` is the bytes that it counts as."""

    @property
    def memory(self) -> int:
        """The bytes that this entry counts as towards the cache's limit."""


T = TypeVar("T", bound=_Sized)


class Cache:
    """Holds entries of up to `limit` bytes in all, and drops those that were not used lately.

    It has two generations, and drops the older whenever the newer is full. That takes no lock,
    which a fork could inherit held. Threads that race load an entry twice.
    """

    def __init__(self, limit: int = CACHE_BYTES) -> None:
        """Start empty, with half of `limit` for each generation."""
        self._room = limit // 2
        self._newer: dict[Hashable, Any] = {}
        self._older: dict[Hashable, Any] = {}
        self._filled = 0
        self._checked: dict[Hashable, set[Any]] = {}

    def checked_in(self, folder: Hashable) -> set[Any]:
        """Return the set in which callers note a folder's files that matched their checksums.

        It starts empty, and is never dropped.
        """
        return self._checked.setdefault(folder, set())

    def get(self, key: Hashable) -> Any:
        """Return the entry for a key and mark it as lately used, or return None."""
        entry = self._newer.get(key)
        if entry is None and (older := self._older.pop(key, None)) is not None:
            return self.put(key, older)
        return entry

    def put(self, key: Hashable, entry: T) -> T:
        """Keep an entry and return it, first dropping the older generation if the newer is full."""
        if self._filled + entry.memory > self._room:
            self._older, self._newer, self._filled = self._newer, {}, 0
        self._newer[key] = entry
        self._filled += entry.memory
        return entry

    def __reduce__(self) -> tuple[type[Cache], tuple[int]]:
        """Pickle as an empty cache with the same limit."""
        return Cache, (2 * self._room,)
