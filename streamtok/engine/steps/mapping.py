"""Steps that rewrite one character at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ...kernel._native import encode as native
from ...text.byte_alphabet import BYTE_CHARS
from ...text.charset import CharSet
from ..cuts.pairs import ANY, Codes, Images, Pairs, surely
from ..tables import code_points, code_table, strings
from .base import RewritingStep

# As in kernel/steps/steps.h.
_PAD, _FIRST_STRING = 1, 2


@dataclass
class MapStep(RewritingStep):
    """Replaces, deletes, or puts spaces around characters. None may get two of these changes."""

    replaced: Mapping[int, str] = field(default_factory=dict)
    deleted: CharSet = field(default_factory=CharSet)
    padded: CharSet = field(default_factory=CharSet)

    def install(self, program: native.Program) -> None:
        """Add the table of replaced, deleted and padded characters to the kernel's program."""
        values = {code: value for value, code in enumerate(self.replaced, _FIRST_STRING + 1)}
        table = code_table([(self.padded, _PAD), (self.deleted, _FIRST_STRING)], values)
        program.add_map(table, strings(["", *self.replaced.values()]))

    @property
    def deletes(self) -> bool:
        """Whether any character is deleted, or replaced by the empty string."""
        return bool(self.deleted) or not all(self.replaced.values())

    def spaced_cuts(self, later: Pairs, blank: int) -> Pairs:
        """Apply the rule of `cuts` if the step leaves the blank alone, or else allow none."""
        if not later or blank in self.replaced or surely(self.deleted | self.padded)[blank]:
            return Pairs.none()
        return self.cuts(later)

    def _images(self, end: int) -> Images:
        """Return the character at one `end`, 0 or -1, of what each character becomes."""
        images = Images()
        images.main[surely(self.deleted)] = ANY
        images.main[surely(self.padded)] = ord(" ")
        ends = [ord(text[end]) if text else ANY for text in self.replaced.values()]
        images.assign(list(self.replaced), ends)
        return images

    def lasts(self) -> Images:
        """Return the last character of what each character becomes, or ANY if it is deleted."""
        return self._images(-1)

    def firsts(self) -> list[Images]:
        """Return one map, to the first character of what each becomes, or ANY if it is deleted."""
        return [self._images(0)]


class ByteMapStep(RewritingStep):
    """Turns each byte into its character of the byte-level alphabet."""

    deletes = False

    def install(self, program: native.Program) -> None:
        """Add the mapping of bytes to byte-level characters to the kernel's program."""
        program.add_byte_map(strings(BYTE_CHARS))

    def lasts(self) -> Images:
        """Return the byte-level character of each character's last UTF-8 byte."""
        codes = np.arange(ANY)
        return _images(np.where(codes < 0x80, codes, 0x80 | codes & 0x3F))

    def firsts(self) -> list[Images]:
        """Return one map, to the byte-level character of each character's first UTF-8 byte."""
        codes = np.arange(ANY)
        leads = np.where(codes < 0x800, 0xC0 | codes >> 6, 0xE0 | codes >> 12)
        return [_images(np.where(codes < 0x80, codes, leads))]


def _images(bytes_by_char: Codes) -> Images:
    """Return the `Images` that map each character to the byte-level form of its given byte."""
    return Images(np.append(code_points(BYTE_CHARS)[bytes_by_char], ANY).astype(np.intp))
