"""Follows a row or a token of a shard back to the input row that it was made from."""

from __future__ import annotations

import math
import time
from bisect import bisect_right
from collections import defaultdict
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError, StreamtokError
from ..formats.blocks import Borders
from ..manifest import Input, Shard
from ..origins import UNKNOWN, keeps_order, read_origins
from .cache import Cache
from .folder import JobFolder
from .mix_sources import source_shard
from .shard import ShardReader

# A search may ask for millions of origins, and failing to open a remote source takes long.
_RETRY_SECONDS = 60


class Origin(NamedTuple):
    """A row of an input file. Rows count from 0, those that were skipped or dropped included."""

    file: str
    row: int

    def __str__(self) -> str:
        """Return the origin as text, such as "/data/a.jsonl, row 9"."""
        return f"{self.file}, row {self.row}"


class _Entries(NamedTuple):
    """The origins in a shard's side file, and the tokens that each one covers."""

    numbers: NDArray[np.int64]
    borders: Borders

    @property
    def memory(self) -> int:
        """The bytes that this counts as in a cache."""
        return 2 * self.numbers.nbytes


class Tracer:
    """Finds the origins of one folder's rows and tokens. Raises `InputError` for an unknown one."""

    def __init__(self, folder: JobFolder, cache: Cache) -> None:
        self._folder, self._cache = folder, cache
        self._sources: dict[str, Tracer] = {}
        self._failures: dict[str, tuple[float, str]] = {}  # when and why a source did not open

    def of_row(self, reader: ShardReader, row: int) -> Origin:
        """Return the input file and row of a shard's row. A packed row has its first token's."""
        if self._folder.pack:
            return self.of_token(reader, reader.row_span(row)[0])
        if entries := self._entries(reader):
            return self._resolve(reader.shard, int(entries.numbers[row]))
        return self._by_order(reader.shard, row)

    def of_token(self, reader: ShardReader, token: int) -> Origin:
        """Return the input file and row of a shard's token, or raise `InputError` if unknown."""
        if entries := self._entries(reader):
            number = entries.numbers[entries.borders.piece_at(token)]
            return self._resolve(reader.shard, int(number))
        if not self._folder.pack:
            self._check_order(reader.shard)
            return self._by_order(reader.shard, reader.row_at(token))
        if self._folder.manifest.has_exchange:
            raise self._unrecorded("packed the documents, and shuffled or joined them")
        shard, (borders, whole) = reader.shard, reader.documents()
        if not (borders and whole):
            raise self._unrecorded("packed the documents with no sure mark between them")
        if len(borders.starts) + 1 != shard.rows_read:
            raise self._unrecorded(f"left rows out of {shard.name}")
        return self._in_inputs(shard, borders.piece_at(token))

    def _entries(self, reader: ShardReader) -> _Entries | None:
        """Return the entries of a shard's side file, or None if it has none."""
        entries: _Entries | None = self._cache.get(key := (self._folder, reader.number, "origins"))
        if entries is None and reader.shard.origins:
            with self._folder.reading():
                origins = read_origins(self._folder.folder, reader.shard)
            if origins:
                entries = self._cache.put(key, _Entries(origins[0], Borders.of(origins[1])))
        return entries

    def _check_order(self, shard: Shard) -> None:
        """Raise `InputError` if the job shuffled its rows, so that their order tells no origin.

        Call it only for a shard that has no side file of origins.
        """
        if "shuffle" in self._folder.manifest.options:
            raise self._unrecorded("shuffled the documents")

    def _by_order(self, shard: Shard, row: int) -> Origin:
        """Return the input file and row of a shard's row, going by its position alone.

        Raises `InputError` if the job shuffled, dropped or added rows.
        """
        self._check_order(shard)
        manifest = self._folder.manifest
        if manifest.has_exchange:  # joined, from the shards in their order
            firsts = [0, *accumulate(each.rows for each in self._encoded)]
            at = bisect_right(firsts, row) - 1
            shard, row = self._encoded[at], row - firsts[at]
        if not keeps_order(manifest, shard):
            raise self._unrecorded(f"left rows out of {shard.name}, or added some")
        return self._in_inputs(shard, row)

    def _resolve(self, shard: Shard, number: int) -> Origin:
        """Return the input file and row for the origin `number` in a shard's side file.

        Raises `InputError` if that is not known.
        """
        if number == UNKNOWN and "transform_id" in self._folder.manifest.options:
            raise InputError(
                f"the origin is not known: the transform that made {self._folder.url} returned "
                "this row without its '__row__', or changed the length of a packed row. Pass that "
                "column on unchanged, and encode again"
            )
        if number == UNKNOWN:
            raise self._unrecorded("began the job")
        if self._folder.manifest.has_exchange:
            at = bisect_right(self._first_origins, number) - 1
            shard, number = self._encoded[at], number - self._first_origins[at]
        return self._in_inputs(shard, number)

    def _in_inputs(self, shard: Shard, row: int) -> Origin:
        """Return the input file and row of the nth row read for a shard, or raise `InputError`.

        The shard must be one that was made straight from the inputs.
        """
        inputs = self._inputs[shard.source]
        if "mix" in self._folder.manifest.options:
            return self._in_source(inputs[0], row)
        if len(inputs) == 1:
            earlier = [each for each in self._parts[shard.source] if each.part < shard.part]
            input, row = inputs[0], row + sum(each.rows_read for each in earlier)
            damaged = any(each.damage for each in (*earlier, shard))
        elif shard.input_rows:
            firsts = [0, *accumulate(shard.input_rows)]
            at = bisect_right(firsts, row) - 1
            input, row = inputs[at], row - firsts[at]
            damaged = f"\n{input.url}: " in f"\n{shard.damage}"
        else:
            raise self._unrecorded(f"put several inputs into {shard.name}")
        if damaged:
            raise InputError(
                f"it comes from {input.url}, but its row is not known, since a damaged part of "
                "that file was skipped: replace the file, and run the job's command again"
            )
        return Origin(input.url, row)

    def _in_source(self, input: Input, row: int) -> Origin:
        """Follow a row of a mix's input, a shard of another folder, back to its file and row.

        Raises `InputError` if that folder cannot be opened, or has changed.
        """
        url, name = source_shard(input)
        place = f"it is row {row:,} of {url}/{name}"
        if url not in self._sources:
            failed, cause = self._failures.get(url, (-math.inf, ""))
            if time.monotonic() - failed > _RETRY_SECONDS:
                try:
                    self._sources[url] = Tracer(JobFolder(url, self._folder.access), self._cache)
                except StreamtokError as error:
                    self._failures[url] = time.monotonic(), (cause := str(error))
            if url not in self._sources:
                raise InputError(f"{place}, which cannot be followed further: {cause}")
        tracer = self._sources[url]
        number = tracer._numbers.get(name)
        if number is None or tracer._folder.shard_version(number) != input.version:
            raise InputError(f"{place}, which has changed since it was mixed")
        return tracer.of_row(ShardReader(tracer._folder, number, self._cache), row)

    def _unrecorded(self, deed: str) -> InputError:
        """Return the error for a folder without side files, whose job did `deed` to the rows."""
        return InputError(
            f"the origin is not known: an earlier release, which recorded none, wrote "
            f"{self._folder.url} and {deed}. Encode it again to record them"
        )

    @cached_property
    def _encoded(self) -> list[Shard]:
        """The shards that were made straight from the inputs, in their order."""
        return self._folder.manifest.encoded()

    @cached_property
    def _first_origins(self) -> list[int]:
        """The rows that were read before each shard that was made straight from the inputs."""
        return [0, *accumulate(shard.rows_read for shard in self._encoded)]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        """The number of each shard, by the name of its first file."""
        return {shard.files[0].name: at for at, shard in enumerate(self._folder.shards)}

    @cached_property
    def _parts(self) -> dict[str, list[Shard]]:
        """The shards that were made straight from the inputs, in order, by their source's name."""
        parts = defaultdict(list)
        for shard in self._encoded:
            parts[shard.source].append(shard)
        return parts

    @cached_property
    def _inputs(self) -> dict[str, list[Input]]:
        """The readable inputs by their source's name: several, if they share a shard."""
        inputs = defaultdict(list)
        for input in self._folder.manifest.inputs:
            if input.skipped is None:
                inputs[input.source].append(input)
        return inputs
