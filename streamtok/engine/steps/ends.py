"""Steps that act on the ends of a segment or piece."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...kernel._native import encode as native
from ...text.charset import CharSet
from ...text.unicode import charset
from ..cuts.pairs import ANY, SIZE, Mask, Pairs, everything, maybe, surely
from ..cuts.triples import Triples
from ..tables import code_table
from .base import KernelStep, Place


@dataclass
class StripStep(KernelStep):
    """Removes white space from the ends of a segment."""

    left: bool
    right: bool

    @property
    def places(self) -> Place:
        """The `Place` flags of those ends of a segment that this step strips."""
        return Place(self.left * Place.STARTS_SEGMENT | self.right * Place.ENDS_SEGMENT)

    def install(self, program: native.Program) -> None:
        """Add the stripping of white space to the kernel's program."""
        program.add_strip(code_table([(charset("white_space"), 1)]), self.left, self.right)

    def cuts(self, later: Pairs) -> Pairs:
        """Keep the cuts after a character that is no space, at which stripping stops."""
        return later & Pairs.of(~maybe(charset("white_space")), everything())

    def starts(self, later: Mask) -> Mask:
        """Return `later` without white space, or as it is if it marks every character."""
        return later if later.all() else later & ~maybe(charset("white_space"))


@dataclass
class PrefixStep(KernelStep):
    """Puts `content` before each segment, each piece that a split made, or the row's first one."""

    content: str
    before: Literal["segment", "piece", "row"]
    unless_present: bool = True

    @property
    def places(self) -> Place:
        """The `Place` flag of the segment's or row's start that gets the prefix; 0 for pieces."""
        places = {"segment": Place.STARTS_SEGMENT, "piece": Place(0), "row": Place.STARTS_ROW}
        return places[self.before]

    def install(self, program: native.Program) -> None:
        """Add the insertion of the prefix to the kernel's program."""
        program.add_prefix(self.content, self.unless_present, self.before == "row")

    def cuts(self, later: Pairs) -> Pairs:
        """Keep all `later` cuts or, if each piece gets the prefix, only those before `content`."""
        if self.before != "piece":
            return later
        # A split makes the start of a chunk look like the start of a piece.
        return later & Pairs.of(everything(), surely(CharSet.of(self.content)))

    def spaced_cuts(self, later: Pairs, blank: int) -> Pairs:
        """Keep all `later` cuts before a blank, or none if each piece gets the prefix."""
        return later if self.before != "piece" else Pairs.none()

    def triple_cuts(self, later: Triples) -> Triples:
        """Keep all `later` triples, or none if each piece gets the prefix."""
        return later if self.before != "piece" else Triples.none()

    def starts(self, later: Mask) -> Mask:
        """Return `later` if the prefix is added only where missing, or else a uniform mask.

        That mask marks all characters if `later` marks the prefix's first one, and none if not.
        """
        if self.unless_present:
            return later
        return np.full(SIZE, later[min(ord(self.content[0]), ANY)])
