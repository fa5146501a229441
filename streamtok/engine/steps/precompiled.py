"""The step for SentencePiece's precompiled character map."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...kernel._native import encode as native
from ...text.charset import CharSet
from ...text.unicode import graphemes
from ..cuts.pairs import ANY, Codes, Images, Mask, Pairs, everything, known, maybe, surely
from ..tables import boundaries, code_points, code_table
from .base import RewritingStep

# As in kernel/steps/steps.h: kinds are numbered from 1, and flags are bits from 16.
_KINDS = "CR LF Control Extend ZWJ Regional_Indicator Prepend SpacingMark L V T LV LVT"
_FLAGS = "Extended_Pictographic InCB_Consonant InCB_Linker InCB_Extend"

_LONGEST_KEY = 5  # no longer text is ever looked up
_MAX_PATHS = 1_000_000


class _Keys(NamedTuple):
    """For each key of a character map: its first character, whether that is all, and its result.

    Of the result, `firsts` and `lasts` have the two end characters, or ANY if it is empty.
    """

    chars: Codes
    is_single: Mask
    firsts: Codes
    lasts: Codes


def _having(names: str) -> CharSet:
    """Return the characters that have any of the grapheme properties in `names`, a spaced list."""
    return CharSet.from_ranges(
        span for name in names.split() for span in graphemes()[name].ranges()
    )


def _walk(units: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]] | None:
    """Return a double-array trie's keys and their values, or None if it has too many paths.

    A key is packed into an integer, a byte each from the low end.
    """
    labels = units & 0xFF
    places = np.flatnonzero((units >> 31 == 0) & (labels != 0))
    places = places[np.argsort(places ^ labels[places], kind="stable")]
    parents = places ^ labels[places]
    children = np.arange(len(units)) ^ (units >> 10 << (units >> 6 & 8))

    nodes, paths = children[:1], np.zeros(1, np.int64)
    keys, leaves = [], []
    for depth in range(_LONGEST_KEY):
        first = np.searchsorted(parents, nodes)
        counts = np.searchsorted(parents, nodes, "right") - first
        starts = boundaries(counts)
        if starts[-1] > _MAX_PATHS:
            return None
        reached = places[np.repeat(first - starts[:-1], counts) + np.arange(starts[-1])]
        nodes, paths = children[reached], np.repeat(paths, counts) | labels[reached] << 8 * depth
        is_key = units[reached] >> 8 & 1 == 1
        keys.append(paths[is_key])
        leaves.append(nodes[is_key])
        nodes, paths = nodes[~is_key], paths[~is_key]  # the shortest key wins
    return np.concatenate(keys), units.take(np.concatenate(leaves), mode="clip") & 0x7FFFFFFF


@dataclass
class PrecompiledStep(RewritingStep):
    """Applies SentencePiece's character map to each grapheme cluster."""

    charsmap: bytes

    @property
    def deletes(self) -> bool:
        """True: a character map may replace a character by nothing."""
        return True

    @cached_property
    def _units(self) -> NDArray[np.uint32]:
        """The map's double-array trie."""
        return np.frombuffer(
            self.charsmap, np.uint32, int.from_bytes(self.charsmap[:4], "little") // 4, 4
        )

    @property
    def _replacements(self) -> str:
        """The map's replacement strings as one text, each ended by a NUL."""
        return self.charsmap[4 + self._units.nbytes :].decode()

    def install(self, program: native.Program) -> None:
        """Add the map's trie and replacements, and the grapheme properties, to the program."""
        sets = [(graphemes()[name], kind) for kind, name in enumerate(_KINDS.split(), 1)]
        sets += [(graphemes()[name], 16 << bit) for bit, name in enumerate(_FLAGS.split())]
        program.add_precompiled(self._units, self._replacements, code_table(sets))

    @cached_property
    def _keys(self) -> _Keys | None:
        """The map's keys, or None if it is too odd to reason about."""
        if (walked := _walk(self._units.astype(np.int64))) is None:
            return None
        keys, values = walked
        lead, second, third = keys & 0xFF, keys >> 8 & 0xFF, keys >> 16 & 0xFF
        size = 1 + (lead >= 0x80) + (lead >= 0xE0) + (lead >= 0xF0)
        two = (lead & 0x1F) << 6 | second & 0x3F
        chars = known(np.choose(size - 1, [lead, two, two << 6 | third & 0x3F, ANY]))
        # Bytes that are no UTF-8 decode to some character here, but no text ever has them.
        encoded = np.choose(size - 1, [0, 0x80C0, 0x8080E0, 0x808080F0])
        is_whole = keys & np.choose(size - 1, [0, 0xC0E0, 0xC0C0F0, 0xC0C0C0F8]) == encoded
        is_shortest = chars >= np.choose(size - 1, [0, 0x80, 0x800, 0])
        if not (is_whole & is_shortest).all() or surely(graphemes()["Prepend"])[chars].any():
            return None

        text = self._replacements + "\0"
        codes, data = known(code_points(text)), np.frombuffer(text.encode(), np.uint8)
        starts = (np.cumsum(data & 0xC0 != 0x80) - 1).take(values, mode="clip")
        zeros = np.flatnonzero(codes == 0)
        ends = zeros[np.searchsorted(zeros, starts)]
        firsts, lasts = np.where(starts < ends, [codes[starts], codes[ends - 1]], ANY)
        return _Keys(chars, keys >> 8 * size == 0, firsts, lasts)

    def cuts(self, later: Pairs) -> Pairs:
        """Apply the rule of `RewritingStep`, or allow no cut if the map's keys are unknown."""
        return super().cuts(later) if later and self._keys else Pairs.none()

    def independent(self) -> Pairs:
        """Return the pairs that are a boundary between grapheme clusters in any context."""
        pairs = Pairs.of(everything(), ~maybe(_having("Extend ZWJ SpacingMark V T")))
        for lefts, rights in [
            (_having("Prepend"), ~CharSet()),
            (_having("CR"), _having("LF")),
            (_having("L"), _having("L LV LVT")),
            (_having("ZWJ"), _having("Extended_Pictographic")),
            (_having("InCB_Linker InCB_Extend"), _having("InCB_Consonant")),
        ]:
            pairs &= ~Pairs.of(maybe(lefts), maybe(rights))
        return pairs

    def lasts(self) -> Images:
        """Return what each character may leave at the end of its cluster's replacement."""
        assert self._keys
        chars, is_single, _, lasts = self._keys
        after_cr = lasts[chars == ord("\r")]
        images = Images(sources=known([ord("\n")] * len(after_cr)), targets=after_cr)
        images.assign(chars[is_single], lasts[is_single])
        # These go when a key starts their cluster. All other clusters are too long for that.
        images.main[maybe(_having("Extend ZWJ SpacingMark"))] = ANY
        return images

    def firsts(self) -> list[Images]:
        """Return one map, from each character to how the replacements of its keys may start."""
        assert self._keys
        chars, is_single, firsts, _ = self._keys
        images = Images(sources=chars[~is_single], targets=firsts[~is_single])
        images.assign(chars[is_single], firsts[is_single])
        return [images]
