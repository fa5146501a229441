"""`windows`: training examples of one length, each a pure function of its index."""

from __future__ import annotations

import operator
import os
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError, warn
from ...options import check_number
from ...storage.access import Access
from ...storage.redacting import clean
from ..manifest import digest
from .cache import CACHE_BYTES, Cache
from .folder import LEARNED, JobFolder
from .order import dealt, interleaved, permuted
from .tokens import Tokens
from .tracing import Origin
from .weights import Name, Weighted, check_sources, parse_tokens, split_weights, warn_of_other_ends


def windows(
    sources: Weighted,
    length: int,
    *,
    seed: int | None = 0,
    tokens: int | float | str | None = None,
    pad_seq_lengths: bool = False,
    storage_options: Mapping[str, Any] | None = None,
) -> Windows:
    """Cut the tokens of finished jobs into windows of `length`, as a map-style dataset.

        data = windows({"web": 0.7, "code": 0.3}, length=2048, seed=1, tokens=10**10)
        data[0]["input_ids"]  # also position_ids, seq_lengths and source

    `sources` is a job's folder, a list of them, or a dict of each one's share of the tokens.
    `seed=None` keeps each source's order. Without `tokens` there is one pass, which under weights
    ends before any window would come twice. `pad_seq_lengths` fills that field up with zeros to
    `length`, for loaders that stack it.
    """
    check_number("length", length, "a positive whole number", low=1, high=2**31)
    if seed is not None:
        check_number("seed", seed, "None or a whole number from 0")
    names, weights = split_weights(sources)
    access = Access(storage_options).knowing(names)
    folders = [JobFolder(name, access) for name in names]
    check_sources(folders)
    warn_of_other_ends([folder.manifest.options for folder in folders])
    counts = [folder.tokens // length for folder in folders]
    for at, folder in enumerate(folders):
        if not counts[at] and (weights[at] if weights else not any(counts)):
            raise InputError(
                f"{folder.url} has {folder.tokens:,} tokens, too few for a window of {length:,}: "
                "leave it out, or choose a shorter length"
            )
        _warn_of_masks(folder)
    if seed is not None:
        _warn_of_decoding(folders)
    sums = [0, *accumulate(weights or counts)]
    size = _one_pass(sums, counts) if tokens is None else parse_tokens(tokens) // length
    if not size:
        raise InputError(f"tokens={tokens!r} is less than one window of {length:,}")
    cache = Cache()
    return Windows(
        [clean(name) if isinstance(name, str) else name for name in names],
        [Tokens(folder, cache) for folder in folders],
        sums,
        length,
        seed,
        size,
        pad_seq_lengths,
        digest([folder.digest for folder in folders], sums),
    )


@dataclass(frozen=True, repr=False, eq=False)
class Windows:
    """A source's documents lie end to end, and what is left after its last window is not used."""

    _names: Sequence[Name]
    _sources: Sequence[Tokens]
    _sums: Sequence[int]
    length: int
    seed: int | None
    _size: int
    _pads: bool
    _digest: str

    def __repr__(self) -> str:
        """Grain compares it with the one in a checkpoint, so it tells the content and no path."""
        return f"Windows({self._size} of {self.length}, seed={self.seed}, data={self._digest})"

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.__getitem__, range(self._size))

    def __getitem__(self, index: SupportsIndex) -> dict[str, Any]:
        source, start = self._find(index)
        tokens, length = self._sources[source], self.length
        spans = np.array(tokens.documents(start, start + length), np.int64)
        lengths = spans[:, 1] - spans[:, 0]
        positions = np.arange(start, start + length, dtype=np.int64)
        positions -= spans[:, 0].repeat(lengths)
        return {
            "input_ids": tokens.read(start, start + length),
            "position_ids": positions,
            "seq_lengths": _padded(lengths, length) if self._pads else lengths,
            "source": self._names[source],
        }

    def __getitems__(self, indices: Sequence[SupportsIndex]) -> list[dict[str, Any]]:
        """A batch for PyTorch, whose default collation needs equal shapes and takes no `Path`."""
        items = [self[index] for index in indices]
        most = max((len(item["seq_lengths"]) for item in items), default=0)
        for item in items:
            item["seq_lengths"] = _padded(item["seq_lengths"], most)
            item["source"] = os.fspath(item["source"])
        return items

    def locate(self, index: SupportsIndex) -> list[Origin]:
        """The input file and row of each document in a window, as `seq_lengths` lists them."""
        source, start = self._find(index)
        tokens = self._sources[source]
        spans = tokens.documents(start, start + self.length)
        return [tokens.locate(token=first) for first, _ in spans]

    def _find(self, index: SupportsIndex) -> tuple[int, int]:
        """Return the source of a window, and its first token there."""
        at = operator.index(index)
        if not -self._size <= at < self._size:
            raise IndexError(f"there is no window {at:,}: there are {self._size:,}")
        source, at = interleaved(at % self._size, self._sums)
        count = self._sources[source].total // self.length
        epoch, at = divmod(at, count)
        if self.seed is not None:
            at = permuted(at, count, f"{self.seed}/{source}/{epoch}")
        return source, at * self.length


def _one_pass(sums: Sequence[int], counts: Sequence[int]) -> int:
    """The most windows that can be dealt before a source runs out."""

    def repeats(size: int) -> bool:
        return any(map(operator.gt, dealt(size, sums), counts))

    return bisect_right(range(sum(counts) + 1), False, key=repeats) - 1


def _padded(lengths: NDArray[np.int64], size: int) -> NDArray[np.int64]:
    padded = np.zeros(size, np.int64)
    padded[: len(lengths)] = lengths
    return padded


def _warn_of_masks(folder: JobFolder) -> None:
    if names := [name for name in LEARNED if name in folder.manifest.schema]:
        warn(
            f"windows hold ids alone, and leave out the {' and '.join(names)} of {folder.url}, so "
            "every token would be learned: to keep them, mix with --pack and read those shards"
        )
    if folder.manifest.options.get("padding"):
        warn(f"the rows of {folder.url} are padded, and windows hold that padding as tokens")


def _warn_of_decoding(folders: Sequence[JobFolder]) -> None:
    decoded = [folder for folder in folders if not folder.format.ids_only and not _maps(folder)]
    if 4 * sum(folder.tokens for folder in decoded) > CACHE_BYTES:
        warn(
            f"most shuffled windows of {decoded[0].url} will each decode a row group, which is "
            "slow: mix it into the megatron format, or mix it and pass seed=None"
        )


def _maps(folder: JobFolder) -> bool:
    plain = folder.format.name == "arrow" and folder.write_options.compression != "zstd"
    return plain and folder.folder.local
