"""The types that the readers in `formats/` share, and the rules that size their parts.

An input is divided into *sections*, which can be opened without reading what lies before them. A
section is read as a stream of *blocks* of a few megabytes, and successive blocks make up a *part*,
which becomes one shard. All these boundaries follow from the input's bytes and the part size alone.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from ..errors import InputError
from ..storage.packed_list import PackedList

BLOCK_BYTES = 4 << 20
DOCUMENT_LIMIT = 1 << 30
# A document past this size is not copied.
LONG_DOCUMENT = 16 << 20
TOO_LONG = "is longer than 1 GiB: split that document"
# The column that takes the fields of a JSON object which get none of their own.
METADATA = "metadata"
NOT_UTF8 = "it is not valid UTF-8: save the file as UTF-8"

# By default an input makes this many parts, as far as their size stays within the bounds.
_PARTS = 16
_PART_BYTES = (16_000_000, 256_000_000)
STREAM_READERS = 8


class BadFileError(InputError):
    """A file cannot be read as its kind. The message gives the cause and remedy, not the name."""


@dataclass(frozen=True)
class InputFile:
    """A file to read, with the kind, codec, size and version that it had when it was listed."""

    url: str
    kind: str
    codec: str | None
    size: int
    version: str  # changes when the content does
    label: str  # the path below the folder or pattern that the user named
    dataset: Any = field(default=None, compare=False)  # a `datasets.Dataset` in place of a file


class Section(NamedTuple):
    """A range of an input that can be read on its own, and how it divides into parts."""

    start: int  # in row groups, rows or bytes, as suits the kind
    stop: int | None
    size: int  # an estimate of the decoded bytes
    part_size: int
    first_part: int = 0
    parts: int | None = None  # None: as many as it turns out to have; only for a whole input
    readers: int = STREAM_READERS  # 1 if it is one block, which threads cannot share
    form: str = ""  # what the survey found, for a kind of file that has several forms

    @property
    def block_size(self) -> int:
        """The bytes in a block: at most `BLOCK_BYTES`, such that equal blocks fill a part."""
        return -(-self.part_size // -(-self.part_size // BLOCK_BYTES))


class Layout(NamedTuple):
    """The result of scanning one input: its sections, and the columns to read from it."""

    sections: list[Section]
    columns: dict[str, str]  # the input's name or path for each column to read, and ours
    schema: pa.Schema  # the columns to carry into the output
    present: list[str] | None  # all its columns, if they can be known
    dropped: tuple[str, ...] = ()  # the names in `drop` that it is known to have


class Problem(NamedTuple):
    """A row, or the rest of a file, that cannot be used."""

    url: str
    place: str  # such as "line 7"; empty for the whole file
    cause: str

    def __str__(self) -> str:
        """Return the problem as a message, such as "a.jsonl, line 7: CAUSE"."""
        return f"{self.url}{', ' if self.place else ''}{self.place}: {self.cause}"


def packed_problems(problems: Iterable[Problem] = ()) -> PackedList[Problem]:
    """Return these problems as a list that compresses all but the first, to save memory."""
    return PackedList(Problem._make, problems)


class FileBatch(NamedTuple):
    """The parsed rows of one block, with the bad rows that were left out.

    The text columns may have any Arrow layout, and are not yet checked to be UTF-8.
    """

    table: pa.Table
    place: Callable[[int], str]  # where a row of the table is in the input
    problems: Sequence[Problem] = ()  # the bad rows, which the table lacks
    left_out: Sequence[int] = ()  # the positions of bad and blank rows among all of the block
    texts: tuple[str, ...] = ()  # the names of the text columns
    blank: Sequence[int] = ()  # those of `left_out` that are no problem

    def split(self, rows: int) -> Iterator[FileBatch]:
        """Yield the table in batches of up to that many rows, without the problems."""

        def place(start: int, row: int) -> str:
            """Return where a row of the batch that begins at row `start` is in the input."""
            return self.place(start + row)

        for start in range(0, self.table.num_rows, rows):
            yield FileBatch(self.table.slice(start, rows), partial(place, start), texts=self.texts)


class FileBlock(NamedTuple):
    """A few megabytes of an input that have been read, and the function that parses them."""

    size: int
    load: Callable[[], FileBatch]  # may be called later, and from any thread


def choose_part_size(size: int, asked: int | None) -> int:
    """Return the `asked` bytes per part, or else the default for an input of `size` bytes."""
    return asked or min(max(size // _PARTS, _PART_BYTES[0]), _PART_BYTES[1])


def whole_section(size: int, part_size: int | None, readers: int = STREAM_READERS) -> Section:
    """Return the one section of an input of `size` bytes that must be read from its start."""
    return Section(0, None, size, choose_part_size(size, part_size), readers=readers)


def even_sections(length: int, size: int, part_size: int | None) -> list[Section]:
    """Divide `length` rows or bytes, which hold `size` bytes, into sections of one part each."""
    part_size = choose_part_size(size, part_size)
    count = max(1, min(-(-size // part_size), length))
    bounds = [length * number // count for number in range(count + 1)]
    return [
        Section(bounds[number], bounds[number + 1], size // count, part_size, number, 1)
        for number in range(count)
    ]
