"""Cuts the blocks of a unit into parts."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import NamedTuple

from ...corpus.interface import Section
from .source import Source, SourceBlock
from .units import Unit


class PartStart(NamedTuple):
    """Comes before the blocks of a part."""

    unit: Unit
    number: int


class PartEnd(NamedTuple):
    """Comes after the blocks of a part."""

    last: bool  # of its input


def read_parts(
    source: Source, unit: Unit
) -> Generator[PartStart | SourceBlock | PartEnd, None, None]:
    """Yield the blocks of each part that the unit wants, between the part's start and its end."""
    section = unit.section
    with closing(source.blocks(unit)) as stream:
        blocks = _BlockQueue(stream, section)
        for number in unit.wanted():
            blocks.skip_to(number)
            if blocks.ended and section.parts is None and number > 0:
                return
            yield PartStart(unit, number)
            yield from blocks.of_part(number)
            if section.parts is None:
                yield PartEnd(blocks.ended)
            else:
                yield PartEnd(unit.ends_input and number + 1 == section.first_part + section.parts)


class _BlockQueue:
    """A section's blocks, with the number of the part that the next one belongs to."""

    def __init__(self, stream: Iterator[SourceBlock], section: Section) -> None:
        """Read the first block ahead, and start at the section's first part."""
        self._stream = stream
        self._section = section
        self._next = next(stream, None)
        self._part = section.first_part
        self._filled = 0

    @property
    def ended(self) -> bool:
        """Whether the section has no block left."""
        return self._next is None

    def skip_to(self, part: int) -> None:
        """Read past the blocks of all earlier parts, without parsing them."""
        while self._part < part and not self.ended:
            for _ in self.of_part(self._part):
                pass

    def of_part(self, part: int) -> Iterator[SourceBlock]:
        """Yield the next blocks until they fill this part, or all the rest for a section's last."""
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
