"""The step that cuts out added tokens."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...kernel._native import encode as native
from ...text.charset import CharSet
from ...text.unicode import charset
from ..cuts.pairs import Mask, Pairs, everything, maybe
from ..interface import Added
from ..tables import code_table
from .base import KernelStep

# As in kernel/steps/added_tokens.h.
_SPACE, _WORD = 1, 2


def _firsts(tokens: Iterable[Added]) -> Mask:
    """Return a mask of the characters that any of these added tokens may start with."""
    return maybe(CharSet.of(token.pattern[0] for token in tokens))


def _lasts(tokens: Iterable[Added]) -> Mask:
    """Return a mask of the characters that any of these added tokens may end with."""
    return maybe(CharSet.of(token.pattern[-1] for token in tokens))


@dataclass
class AddedTokensStep(KernelStep):
    """Cuts added tokens out of the text."""

    tokens: Sequence[Added]
    is_outer: bool  # matched on the raw text before it is cut, and so no part of the proof
    precedes_prefix: bool = False  # a later step treats the text after a token differently

    def install(self, program: native.Program) -> None:
        """Add the search for these tokens, with their ids and flags, to the kernel's program."""
        tokens = self.tokens
        ids = np.array([token.id for token in tokens], np.int32)
        options = [t.single_word | t.lstrip << 1 | t.rstrip << 2 | t.special << 3 for t in tokens]
        kinds = [(charset("white_space"), _SPACE), (charset("rust_word"), _WORD)]
        program.add_tokens(
            native.Entries([token.pattern for token in tokens], ids),
            np.array(options, np.uint8),
            code_table(kinds if any(option & 7 for option in options) else []),
            self.is_outer,
        )

    def cuts(self, later: Pairs) -> Pairs:
        """Keep the cuts that no token spans, swallows spaces across or looks across."""
        inside = {pair for token in self.tokens for pair in pairwise(map(ord, token.pattern))}
        pairs = later & Pairs.without([a for a, _ in inside], [b for _, b in inside])
        space, word = maybe(charset("white_space")), maybe(charset("rust_word"))
        if any(token.lstrip or token.rstrip for token in self.tokens):
            pairs &= Pairs.of(~space, everything())
            pairs &= ~Pairs.of(_lasts(token for token in self.tokens if token.rstrip), space)
        if alone := [token for token in self.tokens if token.single_word]:
            pairs &= ~(Pairs.of(word, _firsts(alone)) | Pairs.of(_lasts(alone), word))
        if self.precedes_prefix:
            pairs &= Pairs.of(~_lasts(self.tokens), everything())
        return pairs

    def cuts_within_words(self, later: Pairs) -> Pairs:
        """Like `cuts`, less those beside an added token or spaces that one may swallow."""
        lasts, firsts = _lasts(self.tokens), _firsts(self.tokens)
        if any(token.lstrip or token.rstrip for token in self.tokens):
            space = maybe(charset("white_space"))
            lasts, firsts = lasts | space, firsts | space
        return self.cuts(later) & Pairs.of(~lasts, ~firsts)
