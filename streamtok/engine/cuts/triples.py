"""Cuts that are safe only after a certain character, such as the one before `name` in `().name`."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .pairs import Mask, Pairs

ASCII = 128


@dataclass(frozen=True)
class Triples:
    """The characters (z, a, b) for which `joined[z, a]` holds and (a, b) is one of `cuts`.

    Each stands for a cut between a and b where z comes before a. Both z and a are ASCII.
    """

    joined: Mask
    cuts: Pairs

    @staticmethod
    def none() -> Triples:
        """Return the empty set of triples."""
        return Triples(np.zeros((ASCII, ASCII), bool), Pairs.none())

    def ascii_cuts(self) -> Mask:
        """Return whether each pair of ASCII characters (a, b) is in some triple."""
        cuts = self.cuts.allowed[np.ix_(self.cuts.left[:ASCII], self.cuts.right[:ASCII])]
        return cuts & self.joined.T.any(axis=1, keepdims=True)

    def __bool__(self) -> bool:
        """Whether the set has any triple of ASCII characters."""
        return bool(self.ascii_cuts().any())
