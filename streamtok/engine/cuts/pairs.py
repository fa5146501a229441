"""Sets of pairs of neighbouring characters."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...text.charset import CharSet

# Proofs cover the Basic Multilingual Plane. One more index stands for any character at all: a
# later code point, or whatever lies beyond a deleted character.
ANY = 0x10000
SIZE = ANY + 1
SPACE, TAB = ord(" "), ord("\t")

Mask = NDArray[np.bool_]
Codes = NDArray[np.intp]

_ONE_CLASS: Codes = np.broadcast_to(np.intp(0), SIZE)


def known(codes: ArrayLike) -> Codes:
    """Return code points as indexes, with ANY for those past the Basic Multilingual Plane."""
    result: Codes = np.minimum(np.asarray(codes, np.intp), ANY)
    return result


def spread(edges: ArrayLike, values: ArrayLike) -> Codes:
    """Return an array by character index, with `values[i]` from `edges[i]` up to the next edge.

    `edges` are ascending code points, of which the first is 0.
    """
    return np.repeat(np.asarray(values, np.intp), np.diff(known(edges), append=SIZE))


def surely(chars: CharSet) -> Mask:
    """Return a mask of the characters in a set, with ANY unmarked: it is not sure to be one."""
    mask: Mask = spread([0, *chars.edges], np.arange(len(chars.edges) + 1) % 2) == 1
    mask[ANY] = False
    return mask


def maybe(chars: CharSet) -> Mask:
    """Return a mask of the characters in a set, with ANY marked unless the set is empty."""
    return ~surely(~chars) if chars else np.zeros(SIZE, bool)


def everything() -> Mask:
    """Return a mask of all characters."""
    return np.ones(SIZE, bool)


@dataclass
class Images:
    """The characters that each character may leave at one end of a step's output.

    It leaves `main`, or one of the `targets` whose entry in `sources` is that character.
    """

    main: Codes = field(default_factory=lambda: np.arange(SIZE))
    sources: Codes = field(default_factory=lambda: known([]))
    targets: Codes = field(default_factory=lambda: known([]))

    def assign(self, codes: ArrayLike, images: ArrayLike) -> None:
        """Set the main image of each of `codes` to its entry in `images`. That of ANY stays."""
        self.main[known(codes)] = known(images)
        self.main[ANY] = ANY

    def all_in(self, mask: Mask) -> Mask:
        """Return a mask of the characters whose every image is marked in `mask`."""
        result = mask[self.main]
        result[self.sources[~mask[self.targets]]] = False
        return result


@dataclass(frozen=True)
class Pairs:
    """A set of pairs of characters: the (a, b) for which `allowed[left[a], right[b]]` holds."""

    left: Codes
    right: Codes
    allowed: Mask

    @staticmethod
    def of(left: Mask, right: Mask) -> Pairs:
        """Return every pair of a marked left character and a marked right one."""
        allowed = np.array([[False, False], [False, True]])
        return Pairs(left.astype(np.intp), right.astype(np.intp), allowed)

    @staticmethod
    def none() -> Pairs:
        """Return the empty set of pairs."""
        return Pairs(_ONE_CLASS, _ONE_CLASS, np.zeros((1, 1), bool))

    @staticmethod
    def without(lefts: ArrayLike, rights: ArrayLike) -> Pairs:
        """Return a set that lacks each pair of code points (`lefts[i]`, `rights[i]`).

        It has most other pairs. Some are left out too, to keep the classes few.
        """
        firsts, seconds = known(lefts), known(rights)
        uses = np.bincount(np.concatenate([firsts, seconds]), minlength=SIZE)
        uses[:128] = 0
        common = np.argpartition(uses, -4)[-4:]  # such as the sign that stands for a space
        left, right = _classes(firsts, seconds, common), _classes(seconds, firsts, common)
        allowed = np.ones((left.max() + 1, right.max() + 1), bool)
        allowed[left[firsts], right[seconds]] = False
        allowed[left[ANY]] = allowed.all(axis=0)
        return Pairs(left, right, allowed)._compacted()

    def __bool__(self) -> bool:
        """Whether the set allows any pair."""
        return bool(self.allowed.any())

    def allows(self, left: str, right: str) -> bool:
        """Whether the pair of these two characters is in the set."""
        return bool(self.allowed[self.left[ord(left)], self.right[ord(right)]])

    def before(self, right: int) -> Mask:
        """Return a mask of the characters a for which (a, `right`) is in the set."""
        mask: Mask = self.allowed[self.left, self.right[right]]
        return mask

    def __invert__(self) -> Pairs:
        """Return all the pairs that are not in this set."""
        return Pairs(self.left, self.right, ~self.allowed)

    def __and__(self, other: Pairs) -> Pairs:
        """Return the pairs that are in both sets."""
        if not self or not other:
            return Pairs.none()
        left, my_rows, their_rows = _crossed(self.left, other.left)
        right, my_columns, their_columns = _crossed(self.right, other.right)
        allowed = self.allowed[my_rows][:, my_columns] & other.allowed[their_rows][:, their_columns]
        return Pairs(left, right, allowed)._compacted()

    def __or__(self, other: Pairs) -> Pairs:
        """Return the pairs that are in either set."""
        return ~(~self & ~other) if self and other else self or other

    def pull_left(self, images: Images) -> Pairs:
        """Return the pairs (a, b) for which this set has (x, b) for every image x of a."""
        result = Pairs(self.left[images.main], self.right, self.allowed)
        rows = self.left[images.targets]
        for row in np.flatnonzero(np.bincount(rows)):
            is_source = np.zeros(SIZE, np.intp)
            is_source[images.sources[rows == row]] = 1
            limits = np.stack([np.ones_like(self.allowed[row]), self.allowed[row]])
            result &= Pairs(is_source, self.right, limits)
        return result

    def pull_right(self, images: Images) -> Pairs:
        """Return the pairs (a, b) for which every image x of b is not ANY and (a, x) is here."""
        is_known = images.all_in(np.arange(SIZE) != ANY)
        return self._flipped().pull_left(images)._flipped() & Pairs.of(everything(), is_known)

    def _flipped(self) -> Pairs:
        """Return the set with each pair (a, b) turned into (b, a)."""
        return Pairs(self.right, self.left, self.allowed.T)

    def _compacted(self) -> Pairs:
        """Return the same pairs, with classes that behave alike made one."""
        rows, row_of = _distinct_rows(self.allowed)
        columns, column_of = _distinct_rows(rows.T)
        return Pairs(row_of[self.left], column_of[self.right], columns.T)


def _distinct_rows(matrix: Mask) -> tuple[Mask, Codes]:
    """Return a matrix's distinct rows, and each row's number among them."""
    first_of: dict[bytes, int] = {}
    firsts = [first_of.setdefault(row.tobytes(), number) for number, row in enumerate(matrix)]
    kept = list(first_of.values())
    return matrix[kept], np.searchsorted(kept, firsts)


def _numbered(values: Codes) -> tuple[Codes, Codes]:
    """Return each value's rank among the distinct values, and those values in ascending order.

    The values must be small and not negative.
    """
    is_used = np.bincount(values) > 0
    return (np.cumsum(is_used) - 1)[values], np.flatnonzero(is_used)


def _crossed(first: Codes, second: Codes) -> tuple[Codes, Codes, Codes]:
    """Return a class for each character that stands for its classes in `first` and `second`.

    Also return two arrays that give each new class's class in `first`, and in `second`.
    """
    count = int(second.max()) + 1
    classes, both = _numbered(first * count + second)
    return classes, both // count, both % count


def _classes(chars: Codes, partners: Codes, common: Codes) -> Codes:
    """Return a class for each character index, by the kinds of character that it is paired with.

    The pairs are (`chars[i]`, `partners[i]`).

    ASCII and `common` characters each have a class of their own.
    """
    kind = np.zeros(SIZE, np.intp)
    kind[:128] = [1 + chr(code).isalnum() + 2 * chr(code).isspace() for code in range(128)]
    kind[common] = 4 + np.arange(len(common))
    partner_kinds = kind[partners]
    classes = np.zeros(SIZE, np.intp)
    for bit in range(kind.max() + 1):
        classes[chars[partner_kinds == bit]] |= 1 << bit
    alone = np.concatenate([np.arange(128), common, [ANY]])
    classes[alone] = classes.max() + 1 + np.arange(len(alone))
    return _numbered(classes)[0]
