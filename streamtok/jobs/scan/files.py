"""Files, or a `datasets.Dataset`, as the source of a scan."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...corpus import Corpus, FileBatch, Problem, Selection, SurveyedFile, survey_corpus
from ...corpus.interface import (
    BLOCK_BYTES,
    BadFileError,
    FileBlock,
    InputFile,
    Section,
    packed_problems,
)
from ...corpus.names import find_name
from ...corpus.opening import check_unchanged, reading
from ...corpus.schemas import STORED
from ...corpus.survey import SKIP_HINT, kind_of
from ...pipeline.rows import NO_ORIGIN, AsRead, Rows, RowTrace
from ...shards.manifest import Input
from .limit import LimitCut
from .source import LoadedBlock, Source, SourceBlock
from .units import Unit, one_part

# Coalesced shards take the first of these sizes that makes no more than so many of them.
_COALESCED_BYTES = (32_000_000, 64_000_000, 128_000_000, 256_000_000)
_COALESCED_SHARDS = 6
_MOST_FILES_IN_A_BLOCK = 256
# The kinds of file whose values come as text, whatever they stand for.
_JSON, _CSV = ("jsonl",), ("csv", "tsv")


class FileSection(NamedTuple):
    """A section of an input, with all that it takes to read it. A unit's address lists them."""

    file: InputFile
    columns: dict[str, str]
    section: Section
    cut: LimitCut | None = None  # if the job's limit ends within it


class FileSource(Source):
    """Reads the selected columns of files.

    Args:
        part_size: The decoded bytes in a part. Default: by the size of each file.
        cut: Where the job's limit ends, in the last of the files.
    """

    remedy = SKIP_HINT

    def __init__(
        self,
        files: Sequence[InputFile],
        selection: Selection,
        part_size: int | None = None,
        cut: LimitCut | None = None,
    ) -> None:
        """Take the handling of bad rows and the text columns from `selection`. Read nothing."""
        self.files, self.selection, self._part_size = files, selection, part_size
        self.skips, self.texts = selection.read.on_error == "skip", selection.texts
        self._cut = cut
        self._dataset = files[0].dataset if files else None

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the list of files, since each unit names its own."""
        return {name: v for name, v in vars(self).items() if name not in ("files", "corpus")}

    @cached_property
    def corpus(self) -> Corpus:
        """The columns and sections of each file, and the files that cannot be read."""
        corpus = survey_corpus([*self.files], self.selection, part_size=self._part_size)
        self.carry(corpus.schema)
        if self._cut:
            corpus.sources[-1] = self._cut.shortened(corpus.sources[-1])
        return corpus

    def carry(self, schema: pa.Schema) -> None:
        """Set the types in which the carried columns are read to those of `schema`."""
        types = dict(zip(schema.names, schema.types, strict=True))
        self.selection = replace(self.selection, types=types)

    def units(self, names: Mapping[str, str] | None = None, coalesce: bool = False) -> list[Unit]:
        """Return the units, largest first.

        `names` are those of the inputs by their URL, if not the URLs themselves. With `coalesce`,
        neighbouring small inputs share a unit.
        """
        surveyed = self.corpus.sources
        limit = (self._part_size or _coalesced_size(surveyed)) if coalesce else None
        units = [unit for group in _groups(surveyed, limit) for unit in units_of(group, names)]
        if self._cut:
            units = [_with_cut(unit, self._cut, unit is units[-1]) for unit in units]
        return sorted(units, key=lambda unit: -unit.section.size)

    def check(self, unit: Unit) -> None:
        """Raise `JobError` if a file of the unit has changed. A dataset is not checked."""
        if self._dataset is None:
            for file in {each.file.url: each.file for each in self._sections(unit)}.values():
                check_unchanged(file)

    def blocks(self, unit: Unit) -> Generator[SourceBlock, None, None]:
        """Yield the blocks of a section, or those of small inputs gathered up to a block's size."""
        held: list[tuple[InputFile, FileBlock | Problem]] = []
        size, gathers = 0, len(unit.address) > 1
        for file, block in self._file_blocks(unit):
            held.append((file, block))
            size += block.size if isinstance(block, FileBlock) else 0
            del block
            if not gathers or size >= BLOCK_BYTES or len(held) >= _MOST_FILES_IN_A_BLOCK:
                yield SourceBlock(size, partial(self._load, held))
                held, size = [], 0
        if held:
            yield SourceBlock(size, partial(self._load, held))

    def _sections(self, unit: Unit) -> Iterator[FileSection]:
        """Yield the sections that a unit's address lists."""
        for facts, columns, section, *cut in unit.address:
            file = replace(InputFile(*facts), dataset=self._dataset)
            yield FileSection(file, columns, Section(*section), *map(LimitCut._make, cut))

    def _file_blocks(self, unit: Unit) -> Iterator[tuple[InputFile, FileBlock | Problem]]:
        """Yield each block with its file, or else why the rest of that file cannot be read."""
        for file, columns, section, cut in self._sections(unit):
            try:
                with reading(file):
                    blocks = kind_of(file).blocks(file, section, columns, self.selection)
                    blocks = cut.blocks_of(blocks) if cut else blocks
                    yield from map(lambda block, file=file: (file, block), blocks)  # type: ignore[misc]
            except BadFileError as error:
                yield file, Problem(file.url, "", str(error))

    def _load(self, blocks: list[tuple[InputFile, FileBlock | Problem]]) -> LoadedBlock:
        """Parse blocks into one `LoadedBlock`, with their bad rows and any damage to their files.

        Neighbouring blocks of the same kind and columns become one batch.
        """
        parsed: list[_ParsedBlock] = []
        rows_read: Counter[str] = Counter()
        bad_rows, damage, first = packed_problems(), [], 0
        for file, block in blocks:
            if isinstance(batch := _parse(file, block), Problem):
                damage.append(batch)
                continue
            count = batch.table.num_rows + len(batch.left_out)
            origins = np.arange(first, first + count, dtype=np.int64)
            if batch.table.num_rows:
                origins = np.delete(origins, [*batch.left_out]) if batch.left_out else origins
                parsed.append(_ParsedBlock(file, origins, batch))
            bad_rows.extend(batch.problems)
            rows_read[file.url] += count
            first += count
        alike = groupby(parsed, lambda each: (each.file.kind, each.batch.table.schema))
        batches = [self._rows(kind, [*group]) for (kind, _), group in alike]
        places = [(each.file.url, each.origins, each.batch.place) for each in parsed]
        return LoadedBlock(batches, partial(_locate, places), rows_read, bad_rows, damage)

    def _rows(self, kind: str, parsed: list[_ParsedBlock]) -> Rows:
        """Return the tables of one kind of file as one batch."""
        table = pa.concat_tables(each.batch.table for each in parsed)
        columns = Rows.of(table).columns
        twins = [name for name in columns if name.startswith(STORED)]
        stored = {name.removeprefix(STORED): columns.pop(name) for name in twins}
        selection, as_read = self.selection, AsRead(stored)
        if kind in (*_JSON, *_CSV):
            # The text to encode is a string in every format, unless it is a chat.
            texts = () if selection.structured else selection.texts
            read = frozenset((*selection.reads, *selection.texts))
            untyped = frozenset(name for name in read if not find_name(name, texts))
            as_read = AsRead(stored, untyped, read if kind in _CSV else frozenset())
        return Rows(columns, RowTrace(np.concatenate([each.origins for each in parsed])), as_read)


class _ParsedBlock(NamedTuple):
    """A batch with its file, and with the origin of each row in a gathered block."""

    file: InputFile
    origins: np.ndarray[Any, np.dtype[np.int64]]
    batch: FileBatch


def units_of(group: Sequence[SurveyedFile], names: Mapping[str, str] | None = None) -> list[Unit]:
    """Return a unit for each section of one input, or a single unit for several inputs."""
    named = [names[file.url] if names else file.url for file, _ in group]
    coalesced = named[0] if len(group) > 1 else None
    inputs = tuple(
        Input(name, file.url, file.size, file.version, None, coalesced)
        for name, (file, _) in zip(named, group, strict=True)
    )
    sections = [
        ((f.url, f.kind, f.codec, f.size, f.version, f.label), layout.columns, section)
        for f, layout in group
        for section in layout.sections
    ]
    if coalesced:
        return [Unit(coalesced, inputs, one_part(sum(map(size_of, group))), sections)]
    return [Unit(named[0], inputs, each[-1], [each], each is sections[-1]) for each in sections]


def _with_cut(unit: Unit, cut: LimitCut, is_last: bool) -> Unit:
    """Return a unit with the cut in its input's version and, if it is the last, in its address."""
    address = [*unit.address[:-1], (*unit.address[-1], cut)] if is_last else unit.address
    return unit._replace(inputs=tuple(map(cut.marked, unit.inputs)), address=address)


def size_of(surveyed: SurveyedFile) -> int:
    """Return an estimate of an input's decoded bytes."""
    return sum(section.size for section in surveyed.layout.sections)


def _coalesced_size(surveyed: Sequence[SurveyedFile]) -> int:
    """Return the bytes in a shard that these inputs share, from `_COALESCED_BYTES`.

    Sizes come in steps, so new inputs seldom move borders.
    """
    needed = sum(map(size_of, surveyed)) / _COALESCED_SHARDS
    return next((size for size in _COALESCED_BYTES if size >= needed), _COALESCED_BYTES[-1])


def _groups(surveyed: Sequence[SurveyedFile], limit: int | None) -> Iterator[list[SurveyedFile]]:
    """Yield lists of neighbouring inputs of about `limit` bytes or, with None, each input alone."""
    group: list[SurveyedFile] = []
    filled = 0
    for each in surveyed:
        size = size_of(each)
        if group and (limit is None or size >= limit or filled + size // 2 >= limit):
            yield group
            group, filled = [], 0
        group.append(each)
        filled += size
    if group:
        yield group


def _parse(file: InputFile, block: FileBlock | Problem) -> FileBatch | Problem:
    """Return the rows of a block, or why it cannot be read."""
    if not isinstance(block, FileBlock):
        return block
    try:
        with reading(file):
            return block.load()
    except BadFileError as error:
        return Problem(file.url, "", str(error))


def _locate(places: Sequence[tuple[str, Any, Any]], origin: int, cause: str) -> Problem:
    """Return the `Problem` that names the file and the place of the row with this origin.

    `places` has each block's URL, its origins, and the function that names a row of it.
    """
    if origin == NO_ORIGIN:
        return Problem(places[0][0], "a row that a step made", cause)
    url, origins, place = places[bisect_right(places, origin, key=lambda each: each[1][0]) - 1]
    return Problem(url, place(int(origins.searchsorted(origin))), cause)
