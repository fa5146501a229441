"""`windows`: training examples of one length, each a pure function of its index."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError, warn
from ...options import check_number
from ...storage.access import Access
from ...storage.redacting import clean
from ..digests import digest
from ..formats.labels import IGNORED
from .cache import CACHE_BYTES, Cache
from .folder import JobFolder
from .tokens import CONTEXT, Tokens
from .tracing import Origin
from .weights import Name, SourceKey, Weighted, check_sources, split_weights, warn_of_other_ends
from .window_plan import LastUse, WindowPlan

if TYPE_CHECKING:
    from .search.hits import Hit


def windows(
    sources: Weighted,
    length: int,
    *,
    seed: int | None = 0,
    tokens: int | float | str | None = None,
    after: Windows | None = None,
    eos: Literal["none"] | None = None,
    pad_seq_lengths: bool = False,
    storage_options: Mapping[str, Any] | None = None,
) -> Windows:
    """Cut the tokens of finished jobs into windows of `length`, as a map-style dataset.

        first = windows({"web": 0.7, "code": 0.3}, length=2048, seed=1, tokens=10**10)
        first[0]["input_ids"]  # also position_ids, seq_lengths, source and perhaps labels
        second = windows({"web": 0.3, "math": 0.7}, length=2048, tokens=10**9, after=first)

    Args:
        sources: A job's folder, a list of them, or a dict of each one's share of the tokens. If
            any has labels or a loss mask, every window has `labels`.
        length: The tokens in a window.
        seed: Chooses the order. None keeps each source's.
        tokens: How many to take in all, such as `10**9` or `"1B"`. Default: one pass, which under
            weights ends before any window would come twice.
        after: The windows of the stage before. Each source goes on where that stage and those
            before it left it, and repeats nothing until it is used up.
        eos: "none" takes documents that have no EOS. By default a source is refused if it lacks one
            that it would have got in a format such as megatron.
        pad_seq_lengths: Fill that field up with zeros to `length`, for loaders that stack it.
        storage_options: Options for fsspec.
    """
    check_number("length", length, "a positive whole number", low=1, high=2**31)
    if seed is not None:
        check_number("seed", seed, "None or a whole number from 0")
    if not isinstance(after, Windows | None):
        raise InputError(
            f"after must be the `windows` of the stage before, not {type(after).__name__}: "
            "only a mix can follow a mix, with `mix --after`"
        )
    if eos not in (None, "none"):
        raise InputError(
            f"windows add no token, so eos must be None or 'none', not {eos!r}: to add one, mix "
            "the sources with --eos"
        )
    names, weights = split_weights(sources)
    access = Access(storage_options).knowing(names)
    folders = [JobFolder(name, access) for name in names]
    check_sources(folders)
    for folder in folders:
        if folder.padded:
            raise InputError(
                f"{folder.url} is padded, and windows would hold its pads as tokens: "
                "encode it without padding"
            )
        folder.check_masks()
    history = {} if after is None else after._history
    plan = WindowPlan.of(folders, weights, length, seed, tokens, history)
    if eos is None:
        drawn = [folder for at, folder in enumerate(folders) if not weights or weights[at]]
        if not all("eos" in folder.manifest.options for folder in drawn):
            from .ends import check_ends  # it imports the tokenizer

            check_ends(drawn)
        warn_of_other_ends([folder.manifest.options for folder in drawn])
    plan.warn_of_repeats(folders)
    if seed is not None:
        _warn_of_decoding(folders)
    cache = Cache()
    return Windows(
        [clean(name) if isinstance(name, str) else name for name in names],
        folders,
        [Tokens(folder, cache) for folder in folders],
        plan,
        {**history, **plan.last_uses(folders, length)},
        length,
        seed,
        bool(pad_seq_lengths),
        any(folder.loss_columns for folder in folders),
    )


@dataclass(frozen=True, repr=False, eq=False)
class Windows:
    """A map-style dataset of windows, each a dict of NumPy arrays.

    A source's documents lie end to end, and what is left after its last window is not used.
    """

    _names: Sequence[Name]
    _folders: Sequence[JobFolder]
    _sources: Sequence[Tokens]
    _plan: WindowPlan
    _history: Mapping[SourceKey, LastUse]  # up to the end of this stage
    length: int
    seed: int | None
    _pads: bool
    _labelled: bool

    def __repr__(self) -> str:
        """Describe the content, with no path, since Grain compares this with its checkpoint's."""
        data = digest([folder.digest for folder in self._folders], self._plan.sums)
        if any(order.earlier_draws for order in self._plan.orders):
            data = self.fingerprint
        return f"Windows({len(self)} of {self.length}, seed={self.seed}, data={data})"

    @cached_property
    def fingerprint(self) -> str:
        """A digest for a checkpoint to keep, which changes if the window at any index would.

        It stays when a source moves, and when `tokens` makes the stage longer or shorter.
        """
        contents = [
            [folder.loss_columns]
            + [(s.rows, s.tokens, [file.sha256 for file in s.all_files]) for s in folder.shards]
            for folder in self._folders
        ]
        plan = self._plan
        return digest(contents, plan.orders, plan.sums, plan.first_sums, self.length, self._pads)

    def __len__(self) -> int:
        """Return the number of windows in this stage."""
        return self._plan.size

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Yield each window, in the order of their indices."""
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: SupportsIndex) -> dict[str, Any]:
        """Return a window: `input_ids`, `position_ids`, `seq_lengths`, `source`, any `labels`."""
        source, start = self._source_and_start(index)
        tokens, length = self._sources[source], self.length
        bounds = np.array(tokens._bounds(start, start + length), np.int64)
        firsts = bounds[:-1]
        lengths = bounds[1:] - firsts
        positions = np.arange(start, start + length, dtype=np.int64)
        positions -= firsts.repeat(lengths)
        window = {
            "input_ids": (ids := tokens.read(start, start + length)),
            "position_ids": positions,
            "seq_lengths": _padded(lengths, length) if self._pads else lengths,
            "source": self._names[source],
        }
        if self._labelled:
            window["labels"] = labels = tokens._labels_for(ids, start)
            labels[firsts - start] = IGNORED  # these would be predicted from another document
        return window

    def __getitems__(self, indices: Sequence[SupportsIndex]) -> list[dict[str, Any]]:
        """Return a batch that PyTorch's default collation takes: equal shapes, and no `Path`."""
        items = [self[index] for index in indices]
        most = max((len(item["seq_lengths"]) for item in items), default=0)
        for item in items:
            item["seq_lengths"] = _padded(item["seq_lengths"], most)
            item["source"] = os.fspath(item["source"])
        return items

    def locate(self, index: SupportsIndex) -> list[Origin]:
        """Return the input file and row of each document in a window, in their order."""
        source, start = self._source_and_start(index)
        tokens = self._sources[source]
        spans = tokens.documents(start, start + self.length)
        return [tokens.locate(token=first) for first, _ in spans]

    def find(
        self, text: str, *, context: int = CONTEXT, workers: int | None = None
    ) -> Iterator[Hit]:
        """Yield each place where a source holds `text`, as the `find` of `open_tokens` does."""
        searches = [each.find(text, context=context, workers=workers) for each in self._sources]
        return chain.from_iterable(searches)

    def holding(self, hit: Hit) -> list[int]:
        """Return the index of each window that holds a hit of `find`, or a part of it, in order.

        There is none if this stage does not come to the hit, or does not have its folder.
        """
        numbers = range(hit.token // self.length, (hit.stop - 1) // self.length + 1)
        return sorted(
            index
            for source, folder in enumerate(self._folders)
            if folder.digest == hit.folder_digest
            for number in numbers
            for index in self._plan.indices_of(source, number)
        )

    def _source_and_start(self, index: SupportsIndex) -> tuple[int, int]:
        """Return a window's source number and its first token there, or raise `IndexError`."""
        at, size = operator.index(index), self._plan.size
        if not -size <= at < size:
            raise IndexError(f"there is no window {at:,}: there are {size:,}")
        source, number = self._plan.window_at(at % size)
        return source, number * self.length


def _padded(lengths: NDArray[np.int64], size: int) -> NDArray[np.int64]:
    """Return `lengths`, filled up with zeros to `size`."""
    padded = np.zeros(size, np.int64)
    padded[: len(lengths)] = lengths
    return padded


def _warn_of_decoding(folders: Sequence[JobFolder]) -> None:
    """Warn if the folders that cannot be memory-mapped, and so are decoded, overflow the cache.

    Shuffled windows of them are slow to read.
    """
    decoded = [folder for folder in folders if not folder.format.is_stream and not _maps(folder)]
    if sum(4 * each.tokens * (1 + len(each.loss_columns)) for each in decoded) > CACHE_BYTES:
        binary = "olmo" if any(folder.loss_columns for folder in decoded) else "megatron"
        warn(
            f"most shuffled windows of {decoded[0].url} will each decode a row group, which is "
            f"slow: mix it into the {binary} format, or mix it and pass seed=None"
        )


def _maps(folder: JobFolder) -> bool:
    """Tell whether a folder has Arrow shards that are mapped into memory."""
    plain = folder.format.suffixes == (".arrow",) and folder.write_options.compression != "zstd"
    return plain and folder.folder.local
