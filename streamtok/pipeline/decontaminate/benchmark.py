"""A benchmark that has been read, and what a job learns of its overlaps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...engine.interface import Texts

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Benchmark:
    """The texts of a benchmark. An *item* is a row of its files, and may have several texts.

    Items are numbered through the files in their order.
    """

    name: str
    files: tuple[str, ...]
    file_starts: NDArray[np.int64]  # the number of each file's first item
    texts: Texts  # none is null
    items: NDArray[np.int64]  # the item of each text
    checksum: str  # of the texts and their items

    @classmethod
    def of(
        cls,
        name: str,
        files: dict[str, int],
        texts: Texts,
        items: NDArray[np.int64],
    ) -> Benchmark:
        """Return a benchmark of these texts, with its checksum computed.

        `files` maps each file to the number of its first item, and `items` has each text's item.
        """
        from xxhash import xxh3_128

        data, starts = (
            texts.data[texts.starts[0] : texts.starts[-1]],
            texts.starts - texts.starts[0],
        )
        digest = xxh3_128(b"%d " % len(items))
        for values in (items, starts, data):
            digest.update(values.data)
        firsts = np.array([*files.values()], np.int64)
        return cls(name, tuple(files), firsts, Texts(data, starts), items, digest.hexdigest())


class FoundItems(NamedTuple):
    """The items of one benchmark that a batch of rows has. Each array has an entry a match."""

    checksum: str  # of the benchmark
    items: NDArray[np.int64]
    origins: NDArray[np.int64]  # of the rows, or negative if that is not known
    excerpts: pa.Array  # the first run that the row shares with the item

    def shifted(self, first: int) -> FoundItems:
        """Return a copy with `first` added to each origin that is known."""
        return self._replace(origins=self.origins + first * (self.origins >= 0))

    def to_json(self) -> list[Any]:
        """Return the members as plain values, for a scan that stages its results."""
        return [
            self.checksum,
            self.items.tolist(),
            self.origins.tolist(),
            self.excerpts.to_pylist(),
        ]

    @classmethod
    def from_json(cls, stored: list[Any]) -> FoundItems:
        """Rebuild an instance from the list that `to_json` has returned."""
        checksum, items, origins, excerpts = stored
        numbers = np.array(items, np.int64), np.array(origins, np.int64)
        return cls(checksum, *numbers, pa.array(excerpts, pa.large_string()))
