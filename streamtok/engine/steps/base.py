"""The contract of a kernel step: installing itself, and proving which cuts it allows."""

from enum import IntFlag

import numpy as np

from ...kernel._native import encode as native
from ..cuts.pairs import ANY, SIZE, Images, Mask, Pairs
from ..cuts.triples import Triples


class Place(IntFlag):
    """Where a chunk lies, as far as a step may need to know. As in kernel/steps/step.h."""

    STARTS_SEGMENT = 1
    ENDS_SEGMENT = 2
    STARTS_ROW = 4


class KernelStep:
    """One of the kernel's primitives, with its rules for safe cuts."""

    @property
    def places(self) -> Place:
        """The `Place` flags, such as a segment's start, at which this step acts differently."""
        return Place(0)

    def install(self, program: native.Program) -> None:
        """Add this step to the end of the kernel's program."""
        raise NotImplementedError

    def cuts(self, later: Pairs) -> Pairs:
        """Return the pairs of input characters between which a cut is safe.

        `later` has the pairs of output characters between which all later steps allow one.
        """
        raise NotImplementedError

    def cuts_within_words(self, later: Pairs) -> Pairs:
        """Return those of `cuts` at which this step surely ends no piece; by default, all."""
        return self.cuts(later)

    def spaced_cuts(self, later: Pairs, blank: int) -> Pairs:
        """Like `cuts`, for pairs (a, b) that stand for a cut between a and a blank before b.

        The blank is a space or a tab. These cuts part the last of an indent from the others, so
        that it joins the next word.

        By default there are none.
        """
        return Pairs.none()

    def triple_cuts(self, later: Triples) -> Triples:
        """Like `cuts`, for cuts that depend on the character before the pair; by default, none."""
        return Triples.none()

    def starts(self, later: Mask) -> Mask:
        """Return a mask of the characters that a segment may start with and still be cut.

        `later` is the same mask for this step's output.

        If the first chunk of a segment vanished, the second would start it without knowing.
        """
        return later


class RewritingStep(KernelStep):
    """A step whose output at a safe cut depends only on the character on the same side."""

    def independent(self) -> Pairs | None:
        """Return the cuts that this step alone allows, or None for all."""
        return None

    def lasts(self) -> Images:
        """Return what each character before a cut may leave at the end of the output."""
        raise NotImplementedError

    def firsts(self) -> list[Images]:
        """Return what each character after a cut may leave at the start, as a chain of maps."""
        raise NotImplementedError

    @property
    def deletes(self) -> bool:
        """Whether the step may leave nothing of a character."""
        raise NotImplementedError

    def cuts(self, later: Pairs) -> Pairs:
        """Return the cuts that this step allows, and whose rewritten sides are a `later` cut."""
        if not later:
            return later
        pairs = later.pull_left(self.lasts())
        for images in reversed(self.firsts()):
            pairs = pairs.pull_right(images)
        own = self.independent()
        return pairs if own is None else pairs & own

    def starts(self, later: Mask) -> Mask:
        """Return a mask of the characters whose output surely starts with one in `later`."""
        if later.all() and not self.deletes:
            return later
        for images in reversed(self.firsts()):
            later = images.all_in(later & (np.arange(SIZE) != ANY))
        return later
