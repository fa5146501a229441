"""Reads a unit's blocks in order, and tells which part each belongs to."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from ..corpus import Problem, Selection
from ..corpus.interface import BadFileError, Block, InputFile, Section
from ..corpus.opening import check_unchanged, reading
from ..corpus.scanning import kind_of
from .units import Unit


class Start(NamedTuple):
    unit: Unit
    number: int


class Piece(NamedTuple):
    """A block, or else why the rest of its section cannot be read."""

    file: InputFile
    content: Block | Problem

    @property
    def size(self) -> int:
        return 0 if isinstance(self.content, Problem) else self.content.size


class End(NamedTuple):
    last: bool  # of its source


@dataclass(frozen=True)
class Reader:
    """Reads the units of one corpus. Each worker gets a copy."""

    selection: Selection
    dataset: Any = None

    @property
    def skips(self) -> bool:
        return self.selection.read.on_error == "skip"

    def check(self, file: InputFile) -> None:
        """Raise `JobError` unless the file is still the one that was planned."""
        if self.dataset is None:
            check_unchanged(file)

    def skipping(self) -> Reader:
        """Return a reader that passes over bad files and rows."""
        read = replace(self.selection.read, on_error="skip")
        return replace(self, selection=replace(self.selection, read=read))

    def read(self, unit: Unit) -> Generator[Start | Piece | End, None, None]:
        """Yield the pieces of each wanted part, between its start and its end."""
        section = unit.section
        with closing(self._pieces(unit)) as stream:
            pieces = _Pieces(stream, section)
            for number in unit.wanted():
                pieces.skip_to(number)
                if pieces.ended and section.parts is None and number > 0:
                    return
                yield Start(unit, number)
                yield from pieces.of_part(number)
                if section.parts is None:
                    yield End(pieces.ended)
                else:
                    yield End(unit.ends_source and number + 1 == section.first_part + section.parts)

    def _pieces(self, unit: Unit) -> Generator[Piece, None, None]:
        for _, file, columns, section in unit.spans:
            file = file if self.dataset is None else replace(file, dataset=self.dataset)
            try:
                with reading(file):
                    blocks = kind_of(file).blocks(file, section, columns, self.selection)
                    yield from map(partial(Piece, file), blocks)
            except BadFileError as error:
                yield Piece(file, Problem(file.url, "", str(error)))


class _Pieces:
    """A section's pieces, with the number of the part that the next one belongs to."""

    def __init__(self, stream: Iterator[Piece], section: Section) -> None:
        self._stream = stream
        self._section = section
        self._next = next(stream, None)
        self._part = section.first_part
        self._filled = 0

    @property
    def ended(self) -> bool:
        return self._next is None

    def skip_to(self, part: int) -> None:
        while self._part < part and not self.ended:
            for _ in self.of_part(self._part):
                pass

    def of_part(self, part: int) -> Iterator[Piece]:
        section = self._section
        while self._part == part and self._next is not None:
            self._filled += self._next.size
            yield self._next
            self._next = None  # it may be one huge document, so it goes before the next is read
            takes_rest = self._part - section.first_part + 1 == section.parts
            if self._filled >= section.part_size and not takes_rest:
                self._part += 1
                self._filled = 0
            self._next = next(self._stream, None)
