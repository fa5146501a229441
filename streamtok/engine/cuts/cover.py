"""Fits sets of pairs into the eight bits a side that the kernel's vector code tests."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .pairs import ANY, SIZE, SPACE, TAB, Mask, Pairs
from .triples import ASCII, Triples

Bits = NDArray[np.uint8]
Weights = NDArray[np.float64]


class Cover(NamedTuple):
    """The bits of each character, such that `after[a] & before[b]` implies a cut between a and b.

    If there are `blanks`, the top bit means instead a cut between a and one of them that b follows.
    """

    after: Bits
    before: Bits
    blanks: str


def cover(pairs: Pairs, spaced: Callable[[int], Pairs]) -> Cover:
    """Return eight bits a side for each character, which mark the likeliest safe cuts.

    `spaced` gives the pairs (a, b) that allow a cut before a given blank between them.
    """
    weights = _likelihoods()
    weights[ANY] = 0
    spaced_after, spaced_before, blanks = _spaced_cover(~pairs.before(SPACE), spaced, weights)

    # A space stays with the word after it, which halves the number of chunks in prose.
    left_weights = _likelihoods()
    left_weights[SPACE] = 0
    after, before = _bits(pairs, left_weights, weights, 7 if blanks else 8)
    after[SPACE] = 0
    if blanks:
        after |= spaced_after << 7
        before |= spaced_before << 7
    before[ANY] = 0
    return Cover(after, before, blanks)


def cover_triples(triples: Triples) -> tuple[str, str, str]:
    """Return three strings of ASCII such that any (z, a, b) taken from them is in `triples`.

    The strings are chosen to cover likely triples, and are empty if there is none to cover.
    """
    cuts, joined = triples.ascii_cuts(), triples.joined.T
    cuts[[SPACE, TAB]] = False  # a cut before a blank needs the character after it
    candidates = np.flatnonzero(cuts.any(axis=1))
    if not len(candidates):
        return "", "", ""
    # A candidate for a takes all its neighbours, and the other candidates that allow all of those.
    joined, cuts = joined[candidates], cuts[candidates]
    sides = np.hstack([joined, cuts])
    shares = np.logical_and.reduce(sides[:, None] <= sides, axis=2)
    weights = _ascii_likelihoods()
    best = np.argmax((joined @ weights) * (shares @ weights[candidates]) * (cuts @ weights))
    sets = np.flatnonzero(joined[best]), candidates[shares[best]], np.flatnonzero(cuts[best])
    firsts, seconds, thirds = ("".join(map(chr, codes)) for codes in sets)
    return firsts, seconds, thirds


def _spaced_cover(is_uncut: Mask, spaced: Callable[[int], Pairs], weights: Weights) -> Cover:
    """Return a one-bit `Cover` of the cuts before a blank that depend on what follows it.

    It is chosen for the characters in `is_uncut`, which have no direct cut before a space. Its
    `blanks` are empty if the bit is of no use.
    """
    after, before = _bits(spaced(SPACE), weights * is_uncut, weights, 1)
    before[ANY] = 0
    if not (after[SPACE] and before.any() and is_uncut[SPACE]):
        return Cover(after, before, "")
    # Tabs share the bit if that costs no space its cut.
    unsafe = Pairs.of(after > 0, before > 0) & ~spaced(TAB)
    bars_tab = np.isin(unsafe.left, np.nonzero(unsafe.allowed)[0])
    if (bars_tab & is_uncut).any():
        return Cover(after, before, " ")
    after[bars_tab] = 0
    return Cover(after, before, " \t")


def _likelihoods() -> Weights:
    """Return a guess of how common each character is. A bad one only picks less useful cuts."""
    weights = np.full(SIZE, 0.0005)
    weights[ASCII:0x3100] = 0.002
    weights[:ASCII] = _ascii_likelihoods()
    return weights


def _ascii_likelihoods() -> Weights:
    """Return a guess of how common each ASCII character is, as relative weights."""
    weights = np.full(ASCII, 0.0005)
    weights[0x21:0x7F] = 0.2
    weights[ord("a") : ord("z") + 1] = 1
    weights[[SPACE, ord("\n"), ord("."), ord(",")]] = 15, 2, 1, 1
    return weights


def _bits(pairs: Pairs, lefts: Weights, rights: Weights, count: int) -> tuple[Bits, Bits]:
    """Return `count` bits for each character as a left side, and as a right, that cover `pairs`.

    Two characters share a bit only if they are one of `pairs`. `lefts` and `rights` weigh the
    characters on each side, and each bit greedily takes the heaviest pairs that are left.
    """
    height, width = pairs.allowed.shape
    gains = pairs.allowed * np.outer(
        np.bincount(pairs.left, lefts, height), np.bincount(pairs.right, rights, width)
    )

    # A candidate starts from one row or one column, and takes all that it can.
    forbidden = (~pairs.allowed).astype(np.float32)
    columns = np.concatenate([pairs.allowed, pairs.allowed.T @ forbidden == 0])
    rows = columns @ forbidden.T == 0

    after, before = np.zeros(height, np.uint8), np.zeros(width, np.uint8)
    for bit in range(count):
        best = np.argmax((rows @ gains * columns).sum(axis=1))
        after[rows[best]] |= 1 << bit
        before[columns[best]] |= 1 << bit
        gains[np.ix_(rows[best], columns[best])] = 0
    return after[pairs.left], before[pairs.right]
