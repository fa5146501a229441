"""Steps that replace the matches of a pattern, and steps that split text into pieces."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from ...kernel._native import encode as native
from ...text.unicode import scripts
from ..automaton import Automaton
from ..cuts.matches import Matches, can_be_empty, matches_of
from ..cuts.pairs import ANY, Images, Mask, Pairs, everything, known
from ..cuts.triples import ASCII, Triples
from ..tables import code_table
from .base import KernelStep, RewritingStep


def _flattened(automaton: Automaton) -> native.Automaton:
    """Return the kernel's form of an automaton."""
    width = len(automaton.start)
    moves = automaton.next.astype(np.uint32) * width << 1 | automaton.accept
    return native.Automaton(
        native.CodeTable(automaton.edges, automaton.classes.astype(np.uint32)),
        moves.astype(np.uint32).ravel(),
        automaton.start.astype(np.uint32) * width,
        np.zeros(0, np.uint8) if automaton.symbols is None else automaton.symbols.ravel(),
    )


@dataclass
class ReplaceStep(RewritingStep):
    """Replaces each match of a pattern with `content`."""

    automaton: Automaton
    content: str

    def install(self, program: native.Program) -> None:
        """Add the pattern's automaton and its replacement to the kernel's program."""
        program.add_replace(_flattened(self.automaton), self.content)

    @cached_property
    def _matches(self) -> Matches:
        """The pattern's safe cuts, and the characters that its matches may hold."""
        return matches_of(self.automaton)

    @property
    def deletes(self) -> bool:
        """Whether matches are replaced by nothing."""
        return not self.content

    def independent(self) -> Pairs:
        """Return the cuts that change no match, or none if the pattern can match empty text."""
        # The images leave out text that replaces an empty match.
        return Pairs.none() if can_be_empty(self.automaton) else self._matches.independent

    def _images(self, end: int, may_be_replaced: Mask) -> Images:
        """Return images in which the characters `may_be_replaced` may become `content[end]`.

        `end` is 0 or -1. With an empty `content`, their image is ANY.
        """
        image = min(ord(self.content[end]), ANY) if self.content else ANY
        sources = np.flatnonzero(may_be_replaced)
        images = Images(sources=sources, targets=known(np.full(len(sources), image)))
        images.main[~self._matches.may_miss] = image
        return images

    def lasts(self) -> Images:
        """Return what each character may leave before a cut: itself, or the end of `content`."""
        # No match spans a safe cut, so one that holds the character before the cut ends with it.
        return self._images(-1, self._matches.may_end)

    def firsts(self) -> list[Images]:
        """Return what each character may leave after a cut: itself, or the start of `content`."""
        return [self._images(0, self._matches.may_match)]


# For each behaviour, when a segment joins the one before: by whether that one, and then this one,
# is a delimiter.
_JOINS = {
    "Removed": (),
    "Isolated": (),
    "MergedWithPrevious": ((False, True),),
    "MergedWithNext": ((True, False),),
    "Contiguous": ((False, False), (True, True)),
}


@dataclass
class SplitStep(KernelStep):
    """Splits text at the matches of a pattern, with a behaviour of the `Split` pre-tokenizer."""

    automaton: Automaton
    behavior: str
    invert: bool = False

    def _drops(self, is_match: bool) -> bool:
        """Whether the split removes matches (if `is_match`) or the gaps between them (if not)."""
        return self.behavior == "Removed" and is_match != self.invert

    def _joins(self, after_match: bool, is_match: bool) -> bool:
        """Whether a part joins the one before. The flags say which of the two are matches."""
        return (after_match != self.invert, is_match != self.invert) in _JOINS[self.behavior]

    def install(self, program: native.Program) -> None:
        """Add the automaton to the program, with bits for which parts are dropped or joined."""
        flags = False, True
        drops = sum(self._drops(flag) << flag for flag in flags)
        joins = sum(self._joins(a, b) << 2 * a + b for a, b in product(flags, flags))
        program.add_split(_flattened(self.automaton), drops, joins)

    @cached_property
    def _matches(self) -> Matches:
        """The pattern's safe cuts, and the characters that its matches may hold."""
        return matches_of(self.automaton)

    @cached_property
    def _may_go_on(self) -> Pairs:
        """The pairs of neighbouring characters that may lie in one piece after the split."""
        may_be = {True: self._matches.may_match, False: self._matches.may_miss}
        pairs = Pairs.none()
        for left, right in product(may_be, may_be):
            is_one_gap = not left and not right and not self._drops(False)
            if is_one_gap or self._joins(left, right):
                pairs |= Pairs.of(may_be[left], may_be[right])
        return pairs

    def cuts(self, later: Pairs) -> Pairs:
        """Keep the cuts that change no match, where a piece surely ends or later steps agree."""
        return self._matches.independent & (~self._may_go_on | later)

    def cuts_within_words(self, later: Pairs) -> Pairs:
        """Keep the `later` cuts that change no match, and lie inside a gap that is not removed."""
        in_gap = ~self._matches.may_match & (not self._drops(False))
        return self._matches.independent & later & Pairs.of(in_gap, in_gap)

    def spaced_cuts(self, later: Pairs, blank: int) -> Pairs:
        """Keep the cuts before a blank that change no match, and that later steps allow.

        Later steps see what follows the blank only if both lie in one gap.
        """
        safe = Pairs.of(~self._may_go_on.before(blank), everything())
        if not self._matches.may_match[blank]:
            safe |= later & Pairs.of(everything(), ~self._matches.may_match)
        return self._matches.spaced[blank] & safe

    def triple_cuts(self, later: Triples) -> Triples:
        """Return the `later` triples whose z and a lie outside all matches, if there are any.

        Otherwise return the pattern's own triples at which a piece surely ends.
        """
        in_gap = ~self._matches.may_match[:ASCII]
        if kept := Triples(later.joined & np.outer(in_gap, in_gap), later.cuts):
            return Triples(kept.joined, kept.cuts & self._matches.independent)
        own = self._matches.triples
        return Triples(own.joined, own.cuts & ~self._may_go_on) if own and self._may_go_on else own


@dataclass
class FixedLengthStep(KernelStep):
    """Splits text into pieces of `length` characters. No cut is safe."""

    length: int

    def install(self, program: native.Program) -> None:
        """Add the split after every `length` characters to the kernel's program."""
        program.add_fixed_length(self.length)

    def cuts(self, later: Pairs) -> Pairs:
        """Allow no cut, since one would restart the count of characters."""
        return Pairs.none()


class ScriptsStep(KernelStep):
    """Splits text where its script changes. No cut is safe."""

    def install(self, program: native.Program) -> None:
        """Add the split, with a table of each character's script, to the kernel's program."""
        numbered = enumerate(scripts().values(), 1)
        program.add_scripts(code_table((members, number) for number, members in numbered))

    def cuts(self, later: Pairs) -> Pairs:
        """Allow no cut."""
        return Pairs.none()
