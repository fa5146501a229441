"""Follows a row or a token of a shard back to the input row that it was made from."""

from __future__ import annotations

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
from .shard import ShardReader


class Origin(NamedTuple):
    """A row of an input file. Rows count from 0, those that were skipped or dropped included."""

    file: str
    row: int

    def __str__(self) -> str:
        return f"{self.file}, row {self.row}"


class _Entries(NamedTuple):
    numbers: NDArray[np.int64]
    borders: Borders

    @property
    def memory(self) -> int:
        return 2 * self.numbers.nbytes


class Tracer:
    def __init__(self, folder: JobFolder, cache: Cache) -> None:
        self._folder, self._cache = folder, cache
        self._sources: dict[str, Tracer] = {}

    def __reduce__(self) -> tuple[type[Tracer], tuple[JobFolder, Cache]]:
        return Tracer, (self._folder, self._cache)

    def of_row(self, reader: ShardReader, row: int) -> Origin:
        """For a packed row, that of its first token."""
        if self._folder.pack:
            return self.of_token(reader, reader.row_span(row)[0])
        if entries := self._entries(reader):
            return self._resolve(reader.shard, int(entries.numbers[row]))
        return self._by_order(reader.shard, row)

    def of_token(self, reader: ShardReader, token: int) -> Origin:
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
        entries: _Entries | None = self._cache.get(key := (self._folder, reader.number, "origins"))
        if entries is None:
            with self._folder.reading():
                origins = read_origins(self._folder.folder, reader.shard)
            if origins:
                entries = self._cache.put(key, _Entries(origins[0], Borders.of(origins[1])))
        return entries

    def _check_order(self, shard: Shard) -> None:
        if "shuffle" in self._folder.manifest.options:
            raise self._unrecorded("shuffled the documents")

    def _by_order(self, shard: Shard, row: int) -> Origin:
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
        if number == UNKNOWN and "transform_id" in self._folder.manifest.options:
            raise InputError(
                f"the origin is not known: the transform that made {self._folder.url} returned "
                "this row without its '__row__'. Pass that column on unchanged, and encode again"
            )
        if number == UNKNOWN:
            raise self._unrecorded("began the job")
        if self._folder.manifest.has_exchange:
            at = bisect_right(self._first_origins, number) - 1
            shard, number = self._encoded[at], number - self._first_origins[at]
        return self._in_inputs(shard, number)

    def _in_inputs(self, shard: Shard, row: int) -> Origin:
        """`row` counts all that were read for a shard which was made straight from the inputs."""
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
        """The inputs of a mix are the shards of other folders, each with its epoch after a #."""
        url, _, name = input.url.rpartition("#")[0].rpartition("/")
        place = f"it is row {row:,} of {url}/{name}"
        if url not in self._sources:
            try:
                self._sources[url] = Tracer(JobFolder(url, self._folder.access), self._cache)
            except StreamtokError as error:
                raise InputError(f"{place}, which cannot be followed further: {error}") from None
        tracer = self._sources[url]
        number = tracer._numbers.get(name)
        if number is None or tracer._folder.shard_version(number) != input.version:
            raise InputError(f"{place}, which has changed since it was mixed")
        return tracer.of_row(ShardReader(tracer._folder, number, self._cache), row)

    def _unrecorded(self, deed: str) -> InputError:
        return InputError(
            f"the origin is not known: an earlier release, which recorded none, wrote "
            f"{self._folder.url} and {deed}. Encode it again to record them"
        )

    @cached_property
    def _encoded(self) -> list[Shard]:
        return self._folder.manifest.encoded()

    @cached_property
    def _first_origins(self) -> list[int]:
        return [0, *accumulate(shard.rows_read for shard in self._encoded)]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {shard.files[0].name: at for at, shard in enumerate(self._folder.shards)}

    @cached_property
    def _parts(self) -> dict[str, list[Shard]]:
        parts = defaultdict(list)
        for shard in self._encoded:
            parts[shard.source].append(shard)
        return parts

    @cached_property
    def _inputs(self) -> dict[str, list[Input]]:
        inputs = defaultdict(list)
        for input in self._folder.manifest.inputs:
            if input.skipped is None:
                inputs[input.source].append(input)
        return inputs
