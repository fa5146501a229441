"""A list that stays small in memory and in JSON, however many similar items it gets."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar, overload

T = TypeVar("T")

PLAIN_ITEMS = 100
_PACK_ITEMS = 1 << 14


class Pack(NamedTuple):
    """A run of `size` items, stored as a JSON list that is compressed with xz and in base64."""

    size: int
    text: str

    @classmethod
    def of(cls, items: list[Any]) -> Pack:
        """Compress a list of JSON values."""
        import lzma

        data = lzma.compress(json.dumps(items).encode(), preset=0)
        return cls(len(items), base64.b64encode(data).decode())

    def items(self) -> list[Any]:
        """Decompress the JSON values."""
        import lzma

        return list(json.loads(lzma.decompress(base64.b64decode(self.text))))


class PackedList(Sequence[T]):
    """A list that keeps its first `PLAIN_ITEMS` items as they are, and compresses the others.

    `restore` makes an item of its JSON value. The list pickles if that function does.
    """

    def __init__(self, restore: Callable[[Any], T], items: Iterable[T] = ()) -> None:
        """Start the list with `items`, compressing those past the first `PLAIN_ITEMS`."""
        self.plain: list[T] = []
        self._restore = restore
        self._packs: list[tuple[Pack, Callable[[Any], T]]] = []
        self.extend(items)

    @classmethod
    def stored(
        cls, restore: Callable[[Any], T], plain: Iterable[Any], packs: Iterable[Pack]
    ) -> PackedList[T]:
        """Rebuild a saved list from the JSON values of its `plain` items and from its `packs`."""
        items = cls(restore)
        items.plain = [*map(restore, plain)]
        items._packs = [(pack, restore) for pack in packs]
        return items

    @property
    def packs(self) -> tuple[Pack, ...]:
        """The compressed items, which follow those in `plain`."""
        return tuple(pack for pack, _ in self._packs)

    def extend(self, items: Iterable[T]) -> None:
        """Append items. Those that another `PackedList` has compressed stay so."""
        if isinstance(items, PackedList):
            self.extend(items.plain)
            self._packs += items._packs
            return
        rest = iter(items)
        if not self._packs:
            self.plain += islice(rest, max(0, PLAIN_ITEMS - len(self.plain)))
        while some := [*islice(rest, _PACK_ITEMS)]:
            self._packs.append((Pack.of(some), self._restore))

    def __add__(self, other: Iterable[T]) -> PackedList[T]:
        """Return a new list of these items and then `other`'s, without decompressing any."""
        both = PackedList(self._restore, self)
        both.extend(other)
        return both

    def __len__(self) -> int:
        """Return the number of items, without decompressing any."""
        return len(self.plain) + sum(pack.size for pack, _ in self._packs)

    def __iter__(self) -> Iterator[T]:
        """Yield the items in order, decompressing one pack at a time."""
        return self._from(0)

    @overload
    def __getitem__(self, index: int) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[T]: ...

    def __getitem__(self, index: int | slice) -> T | Sequence[T]:
        """Return an item, or a tuple for a slice, decompressing what that needs."""
        wanted = range(len(self))[index]
        if isinstance(wanted, int):
            return next(self._from(wanted))
        if wanted.step < 0:
            return tuple(self)[index]
        return tuple(islice(self._from(wanted.start), 0, len(wanted) * wanted.step, wanted.step))

    def __repr__(self) -> str:
        """Return the number of items and the first three."""
        return f"<{len(self):,} items, beginning with {self[:3]}>"

    def _from(self, start: int) -> Iterator[T]:
        """Yield the items from that index on, and decompress none before it."""
        yield from self.plain[start:]
        start -= len(self.plain)
        for pack, restore in self._packs:
            if start < pack.size:
                yield from map(restore, pack.items()[max(0, start) :])
            start -= pack.size
