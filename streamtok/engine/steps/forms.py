"""The step for the four Unicode normalization forms."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...kernel._native import encode as native
from ...text import unicode
from ...text.charset import CharSet
from ..cuts.pairs import ANY, Codes, Images, Mask, Pairs, known, surely
from ..cuts.triples import Triples
from ..tables import code_table, strings
from .base import RewritingStep

# As in kernel/steps/steps.h.
_UNSTABLE, _COMPOSES_BACK, _DECOMPOSITION_SHIFT = 1 << 8, 1 << 9, 10

# A Hangul syllable is one of 19 leading letters, one of 21 vowels, and maybe one of 27 trailers.
_SYLLABLES = np.arange(0xAC00, 0xD7A4)
_LEADERS = 0x1100 + (_SYLLABLES - 0xAC00) // (21 * 28)
_VOWELS = 0x1161 + (_SYLLABLES - 0xAC00) // 28 % 21
_TRAILERS = (_SYLLABLES - 0xAC00) % 28
_LAST_LETTERS = np.where(_TRAILERS, 0x11A7 + _TRAILERS, _VOWELS)
_VOWELS_AND_TRAILERS = CharSet((0x1161, 0x1176, 0x11A8, 0x11C3))


@dataclass
class FormStep(RewritingStep):
    """Applies a Unicode normalization form.

    Normalizing never reaches across an anchor: a character whose decomposition starts with one that
    is no combining mark and composes with nothing before it.
    """

    compat: bool
    composes: bool

    @property
    def deletes(self) -> bool:
        """False: normalizing leaves something of every character."""
        return False

    @cached_property
    def _parts(self) -> dict[int, str]:
        """The decomposition of each code point that has one in this form, apart from Hangul."""
        return unicode.decompositions(self.compat)

    @cached_property
    def _compositions(self) -> dict[tuple[int, int], int]:
        """The code point that each pair composes to. Empty if the form only decomposes."""
        return unicode.compositions() if self.composes else {}

    @cached_property
    def _composing_back(self) -> CharSet:
        """The characters that can compose with the one before them."""
        seconds = CharSet.of(chr(second) for _, second in self._compositions)
        return seconds | _VOWELS_AND_TRAILERS if self.composes else seconds

    @cached_property
    def _restored(self) -> set[int]:
        """The characters that decompose and then compose again."""
        canonical = unicode.decompositions(False)
        return {
            code for code in self._compositions.values() if self._parts[code] == canonical[code]
        }

    def install(self, program: native.Program) -> None:
        """Add the form's tables of combining classes and (de)compositions to the program."""
        values = defaultdict(int, unicode.combining_classes())
        for number, code in enumerate(self._parts, 1):
            values[code] |= number << _DECOMPOSITION_SHIFT | _UNSTABLE * (
                code not in self._restored
            )
        sets = [(self._composing_back, _COMPOSES_BACK)]
        if not self.composes:
            sets.append((CharSet((0xAC00, 0xD7A4)), _UNSTABLE))
        triples = [(*pair, code) for pair, code in self._compositions.items()]
        program.add_unicode(
            code_table(sets, values),
            strings(self._parts.values()),
            np.array(triples, np.uint32).ravel(),
        )

    @cached_property
    def _is_starter(self) -> Mask:
        """The characters that are no combining mark, and compose with nothing before them."""
        mask = surely(~self._composing_back)
        mask[known(list(unicode.combining_classes()))] = False
        return mask

    def _decomposed(self, end: int, hangul: Codes) -> Images:
        """Return the character at one `end`, 0 or -1, of each character's decomposition.

        `hangul` has that character for each Hangul syllable.
        """
        images = Images()
        images.assign(list(self._parts), [ord(text[end]) for text in self._parts.values()])
        images.assign(_SYLLABLES, hangul)
        return images

    def spaced_cuts(self, later: Pairs, blank: int) -> Pairs:
        """Apply the rule of `cuts`, since a blank is an anchor that no form changes."""
        return self.cuts(later)

    def triple_cuts(self, later: Triples) -> Triples:
        """Apply the rule of `cuts`: no form changes ASCII that ASCII or a safe cut follows."""
        return Triples(later.joined, self.cuts(later.cuts)) if later else later

    def lasts(self) -> Images:
        """Return the last character of each character's normal form, or ANY if it is unsure."""
        return self._lasts

    def firsts(self) -> list[Images]:
        """Return the maps to each character's first decomposed one, and on to any composites."""
        return self._firsts

    @cached_property
    def _lasts(self) -> Images:
        """The last character of each character's normal form, or ANY if it is unsure.

        An anchor before a cut is normalized as if it stood alone.
        """
        images = self._decomposed(-1, _LAST_LETTERS)
        is_anchor = self._is_starter[self._decomposed(0, _LEADERS).main]
        is_sure = self._is_starter[images.main]
        if self.composes:
            restored = known([*self._restored, *_SYLLABLES.tolist()])
            images.assign(restored, restored)
            is_sure[restored] = is_anchor[restored]
        else:
            is_sure |= is_anchor
        images.main[~is_sure] = ANY
        return images

    @cached_property
    def _firsts(self) -> list[Images]:
        """The maps to each character's first decomposed one, and on to any composites of that.

        A character that is no anchor has the image ANY.
        """
        decomposed = self._decomposed(0, _LEADERS)
        decomposed.main[~self._is_starter[decomposed.main]] = ANY
        if not self.composes:
            return [decomposed]
        composites = list(self._compositions.values())
        canonical = unicode.decompositions(False)
        bases = np.append(known([ord(canonical[code][0]) for code in composites]), _LEADERS)
        return [decomposed, Images(sources=bases, targets=np.append(known(composites), _SYLLABLES))]
