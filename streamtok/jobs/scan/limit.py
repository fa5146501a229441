"""`--limit`: finds where the first N rows of a job's inputs end, and cuts the reading there.

Planning reads the inputs in order until it has counted that many rows. The job is then one over
just those files, with a *cut* in the last, so that workers and ranks divide it as any other.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from ...corpus import FileBatch, Selection, SurveyedFile
from ...corpus.interface import BadFileError, FileBlock, InputFile, packed_problems
from ...corpus.opening import reading
from ...corpus.survey import SKIP_HINT, kind_of, survey_file
from ...errors import InputError
from ...options import check_number, option
from ...shards.manifest import Input

# In an input's version, this comes before the number of rows that the job takes from it.
_FIRST_ROWS = ";rows="


@dataclass(frozen=True)
class Limit:
    """The option that makes a job a trial."""

    limit: int | None = option(
        None,
        "For a trial, read only the first N rows of the inputs, before any is dropped. The whole "
        "job then needs another folder, or --overwrite.",
        "N",
        parse=int,
    )

    def __post_init__(self) -> None:
        """Raise `InputError` if the limit is given and is not a positive whole number."""
        if self.limit is not None:
            check_number("limit", self.limit, "a positive whole number", low=1)


class LimitCut(NamedTuple):
    """The place of the last row that a job with a limit reads."""

    url: str
    section: int  # the number in the file of its section
    size: int  # the decoded bytes of that section, up to the end of its block
    block: int  # the number in the section of its block
    rows: int  # those to take of that block, good or bad
    file_rows: int  # those to take of the whole file

    def shortened(self, surveyed: SurveyedFile) -> SurveyedFile:
        """Return the file without the sections after the cut."""
        *whole, last = surveyed.layout.sections[: self.section + 1]
        sections = [*whole, last._replace(size=self.size)]
        return surveyed._replace(layout=surveyed.layout._replace(sections=sections))

    def marked(self, input: Input) -> Input:
        """Return the cut input with its row count in its version, and any other input as it is.

        So no shard outlasts a moved cut.
        """
        if input.url != self.url:
            return input
        return input._replace(version=f"{input.version}{_FIRST_ROWS}{self.file_rows}")

    def blocks_of(self, blocks: Iterator[FileBlock]) -> Iterator[FileBlock]:
        """Yield the blocks of the section up to the cut, and read no more."""
        yield from islice(blocks, self.block)
        for block in islice(blocks, 1):
            yield FileBlock(block.size, partial(_first_rows, block, self.rows))


def find_cut(
    files: Iterable[InputFile], selection: Selection, part_size: int | None, limit: int
) -> tuple[list[InputFile], LimitCut | None]:
    """Return the files that hold the first `limit` rows, and the cut unless there are fewer rows.

    No later file is drawn from `files`. A bad one raises `InputError`, unless it is skipped.
    """
    read, left = [], limit
    for file in files:
        read.append(file)
        before = left
        try:
            for section, size, block, rows in _counted_blocks(file, selection, part_size):
                if rows >= left:
                    return read, LimitCut(file.url, section, size, block, left, before)
                left -= rows
        except BadFileError as error:
            if selection.read.on_error != "skip":
                raise InputError(
                    f"{file.url}: {error}" + f". {SKIP_HINT}" * (left < limit)
                ) from None
    return read, None


def has_first_inputs(files: Sequence[InputFile], inputs: Sequence[Input]) -> bool:
    """Tell whether a job's stored inputs are these files or, if they have a cut, the first ones."""
    listed = [(file.url, file.size, file.version) for file in files]
    stored = [(each.url, each.size, each.version.partition(_FIRST_ROWS)[0]) for each in inputs]
    has_cut = bool(inputs) and _FIRST_ROWS in inputs[-1].version
    return stored == (listed[: len(stored)] if has_cut else listed)


def _counted_blocks(
    file: InputFile, selection: Selection, part_size: int | None
) -> Iterator[tuple[int, int, int, int]]:
    """Yield (section number, its bytes so far, block number in it, rows) for each block of a file.

    Where a job would skip damage, so does this. Otherwise it raises `BadFileError`.
    """
    surveyed = survey_file(file, selection, part_size)
    if not isinstance(surveyed, SurveyedFile):
        raise BadFileError(surveyed.cause)
    layout, skips = surveyed.layout, selection.read.on_error == "skip"
    own = replace(selection, types=dict(zip(layout.schema.names, layout.schema.types, strict=True)))
    for number, section in enumerate(layout.sections):
        size = 0
        with suppress(*[BadFileError] * skips), reading(file):
            for at, block in enumerate(kind_of(file).blocks(file, section, layout.columns, own)):
                size, rows = size + block.size, 0
                with suppress(*[BadFileError] * skips), reading(file):
                    batch = block.load()
                    rows = batch.table.num_rows + len(batch.left_out)
                yield number, size, at, rows


def _first_rows(block: FileBlock, count: int) -> FileBatch:
    """Parse a block, and return its first rows, with the problems of only those."""
    batch = block.load()
    left_out = [row for row in batch.left_out if row < count]
    bad = len({*left_out} - {*batch.blank})
    return batch._replace(
        table=batch.table.slice(0, count - len(left_out)),
        problems=packed_problems(islice(batch.problems, bad)),
        left_out=left_out,
    )
